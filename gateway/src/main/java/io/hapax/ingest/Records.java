package io.hapax.ingest;

import io.hapax.api.InsertResult;
import io.hapax.api.RefusedException;
import io.hapax.api.UnavailableException;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.rows.Batch;
import io.hapax.rows.InsertFormat;
import io.hapax.rows.Keys;
import io.hapax.scan.FallbackReason;
import io.hapax.scan.RowScanner;
import io.hapax.scan.Scan;
import io.hapax.scan.Scanners;
import io.hapax.types.TableSchema;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.function.Supplier;

/**
 * Stores records, each of which is a body of its own, in few commits. Every record is parsed by itself, so none can
 * change what another means, and it is stored whole or rejected whole. For one thread and one call.
 */
final class Records {
    /** Each takes a statement, and the caller should hear of progress every few seconds. */
    private static final int MAX_CONVERSIONS = 256;

    private static final int MAX_HEAP_BYTES = 8 << 20;

    private final IngestContext pipeline;
    private final Insert insert;
    private final String format;
    private final List<byte[]> records;
    private final TableSchema schema;
    private final InsertFormat asSent;

    private final List<RecordRows> parcels = new ArrayList<>();
    private final List<Integer> declined = new ArrayList<>();
    private final TreeMap<Integer, String> rejected = new TreeMap<>();
    private final Set<Integer> removed = new HashSet<>();
    private InsertResult receipt = InsertResult.NONE;
    private int taken;

    Records(IngestContext pipeline, Insert insert, String format, List<byte[]> records) throws IOException {
        this.pipeline = pipeline;
        this.insert = insert;
        this.format = format;
        this.records = new ArrayList<>(records);
        this.schema = insert.schemaFor(format);
        this.asSent = new InsertFormat(
                insert.columns(),
                format,
                ByteBuffer.allocate(0),
                insert.settings().overrides());
    }

    RecordsResult store(Consumer<FallbackReason> onConversion) throws IOException {
        scan(onConversion);
        if (!declined.isEmpty()) {
            convert();
        }
        if (insert.guard().takesRowsAsKeys()) {
            // Only the keys are read, so shapes do not matter, and the rows are parsed already.
            commit(unrejected(parcels), true);
        } else {
            parcels.forEach(this::checkKeySizes);
            for (List<RecordRows> group : RecordRows.byShape(unrejected(parcels))) {
                commit(group, false);
            }
        }
        int empty = taken - unrejected(parcels).size() - rejected.size();
        return new RecordsResult(taken, receipt, empty, rejected, removed);
    }

    private void scan(Consumer<FallbackReason> onConversion) {
        Supplier<RowScanner> scanners = Scanners.opener(
                format, schema, insert.columns(), insert.settings().changed());
        long heapBytes = 0;
        for (; taken < records.size() && declined.size() < MAX_CONVERSIONS && heapBytes < MAX_HEAP_BYTES; taken++) {
            byte[] record = withoutByteOrderMark(taken);
            if (record.length > 0) {
                Scan scan = scanners.get().scan(record, 0, record.length, true);
                Batch rows = scan.batch();
                if (scan.declined() != null) {
                    onConversion.accept(scan.declined());
                    declined.add(taken);
                } else if (rows != null) {
                    parcels.add(new RecordRows(taken, rows, 0, rows.keys().count()));
                    heapBytes += rows.keys().heapBytes();
                }
            }
        }
    }

    /** A record that is rejected here counts as having no bytes. */
    private byte[] withoutByteOrderMark(int index) {
        byte[] record = records.get(index);
        try {
            int start = ByteOrderMark.skip(format, record, 0, record.length);
            if (start > 0) {
                records.set(index, Arrays.copyOfRange(record, start, record.length));
            }
            return records.get(index);
        } catch (ClickHouseException error) {
            rejected.put(index, error.getMessage());
            return new byte[0];
        }
    }

    private void convert() throws IOException {
        try (var staging = stage()) {
            for (int index : declined) {
                Optional<String> reason = RecordValidator.of(records.get(index), format, insert.settings());
                if (reason.isEmpty()) {
                    reason = staging.add(index, asSent, records.get(index));
                }
                reason.ifPresent(why -> rejected.put(index, why));
            }
            declined.removeIf(rejected::containsKey);
            rejected.putAll(
                    staging.lackingKeys(new MissingKeys(insert, schema, insert.columns(), pipeline.volatility())));
            List<RecordRows> converted = staging.read();
            parcels.addAll(converted);
            parcels.sort(Comparator.comparingInt(RecordRows::index));
            if (converted.size() < declined.size()) {
                stopAt(declined.get(converted.size()), converted.isEmpty());
            }
        }
    }

    private RecordStaging stage() throws IOException {
        if (!insert.freshSchema().equals(schema)) {
            throw new UnavailableException("The columns of " + insert.guard().table() + " have just changed");
        }
        return new RecordStaging(pipeline.clickHouse(), insert.guard().table(), schema);
    }

    /** Leaves the record whose converted rows found no room to the next call, unless it had all the room there is. */
    private void stopAt(int index, boolean alone) {
        if (alone) {
            rejected.put(
                    index,
                    "The record's rows take more than the limit of " + (RecordStaging.MAX_CONVERTED_BYTES >> 20)
                            + " MiB");
        }
        taken = alone ? index + 1 : index;
        rejected.tailMap(taken).clear();
        parcels.removeIf(parcel -> parcel.index() >= taken);
    }

    private void checkKeySizes(RecordRows parcel) {
        Keys keys = parcel.batch().keys();
        for (int row = parcel.from(); row < parcel.to(); row++) {
            if (keys.end(row) - keys.start(row) > Ingest.MAX_KEY_BYTES) {
                rejected.put(
                        parcel.index(), "A key is larger than the limit of " + (Ingest.MAX_KEY_BYTES >> 10) + " KiB");
            }
        }
    }

    /**
     * A refused group is sifted once, which finds all that cannot be parsed. What is refused after that, such as a row
     * that breaks a constraint, is found by halving.
     */
    private void commit(List<RecordRows> group, boolean sifted) throws IOException {
        if (group.isEmpty()) {
            return;
        }
        JoinedBatch batch = join(group);
        try {
            InsertResult answer = BatchPipeline.await(pipeline.pauses().submit(insert, batch, schema));
            rejectRemoved(group, answer.removedRows());
            receipt = receipt.plus(answer);
        } catch (RefusedException refusal) {
            if (!sifted && refusal.isBadValue() && sift(batch, group)) {
                commit(unrejected(group), true);
            } else if (!RowErrors.fallsOnRows(refusal)) {
                throw refusal;
            } else if (group.size() == 1) {
                rejected.put(group.get(0).index(), reason(group.get(0), refusal.getMessage()));
            } else {
                commit(group.subList(0, group.size() / 2), true);
                commit(group.subList(group.size() / 2, group.size()), true);
            }
        }
    }

    private void rejectRemoved(List<RecordRows> group, BitSet rows) {
        int from = 0;
        for (RecordRows parcel : rows.isEmpty() ? List.<RecordRows>of() : group) {
            int to = from + parcel.to() - parcel.from();
            int count = rows.get(from, to).cardinality();
            if (count > 0) {
                removed.add(parcel.index());
                rejected.put(
                        parcel.index(),
                        count + " of the record's rows were not stored. "
                                + Ingest.removedKeys(insert.guard().table())
                                + ", or rewind the source with \"reload\": true to store them again");
            }
            from = to;
        }
    }

    /** The commit had none of the record's duplicates, so its error may count other rows. */
    private String reason(RecordRows parcel, String ofCommit) throws IOException {
        if (parcel.to() - parcel.from() == 1 || !RowNumbers.occurIn(ofCommit)) {
            return ofCommit;
        }
        try (var staging = stage()) {
            return staging.add(parcel.index(), asSent, records.get(parcel.index()))
                    .orElse(RowNumbers.unknown(ofCommit));
        }
    }

    private JoinedBatch join(List<RecordRows> group) {
        RecordRows first = group.get(0);
        boolean converted = declined.contains(first.index());
        Map<String, String> overrides = (converted ? insert.settings().withoutFormat() : insert.settings()).overrides();
        return new JoinedBatch(first.format().under(overrides), group);
    }

    /** Rejects the suspects that ClickHouse also refuses by themselves, and tells whether there were any. */
    private boolean sift(JoinedBatch batch, List<RecordRows> group) throws IOException {
        List<RecordRows> suspects;
        try (var staging = stage()) {
            suspects = staging.suspects(batch, group);
        }
        if (suspects.isEmpty()) {
            return false;
        }
        int before = rejected.size();
        try (var staging = stage()) {
            for (RecordRows suspect : suspects) {
                int index = suspect.index();
                staging.add(index, asSent, records.get(index)).ifPresent(why -> rejected.put(index, why));
            }
        }
        return rejected.size() > before;
    }

    private List<RecordRows> unrejected(List<RecordRows> some) {
        return rejected.isEmpty()
                ? some
                : some.stream()
                        .filter(parcel -> !rejected.containsKey(parcel.index()))
                        .toList();
    }
}
