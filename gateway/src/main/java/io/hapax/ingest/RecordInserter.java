package io.hapax.ingest;

import io.hapax.api.InsertResult;
import io.hapax.api.RefusedException;
import io.hapax.api.UnavailableException;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.clickhouse.Request;
import io.hapax.rows.Batch;
import io.hapax.rows.InsertFormat;
import io.hapax.scan.RowScanner;
import io.hapax.scan.Scan;
import io.hapax.types.TableSchema;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Comparator;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Supplier;
import org.apache.commons.io.function.IORunnable;

/**
 * Stores records, each of which is a complete body, in few commits. No record can change how another is parsed, and each
 * is stored whole or rejected whole. For one thread and one call.
 */
final class RecordInserter {
    /** Each takes a statement, and the caller should see progress every few seconds. */
    private static final int MAX_CONVERSIONS = 256;

    private static final int MAX_HEAP_BYTES = 8 << 20;

    /** A compressed format can hold far more than its size. */
    private static final int MAX_CONVERTED_BYTES = 32 << 20;

    /** With these, a damaged length is a parse error and cannot exhaust ClickHouse's memory. */
    private static final Map<String, String> STRICT = Map.of(
            "input_format_parallel_parsing", "0",
            "format_binary_max_string_size", String.valueOf(MAX_CONVERTED_BYTES),
            "format_binary_max_array_size", String.valueOf(MAX_CONVERTED_BYTES));

    private final InsertDriver driver;
    private final Insert insert;
    private final String format;
    private final List<byte[]> records;
    private final TableSchema schema;

    private final List<RecordRows> parsed = new ArrayList<>();
    private final Map<Integer, Request.Body> unscanned = new LinkedHashMap<>();
    private final TreeMap<Integer, String> rejected = new TreeMap<>();
    private final Set<Integer> removed = new HashSet<>();
    private InsertResult result = InsertResult.NONE;
    private int taken;
    private long heapBytes;

    RecordInserter(InsertDriver driver, String format, List<byte[]> records) throws IOException {
        this.driver = driver;
        this.insert = driver.insert();
        this.format = format;
        this.records = records;
        this.schema = insert.schemaFor(format);
    }

    RecordsResult store() throws IOException {
        scan();
        if (!unscanned.isEmpty()) {
            convert();
        }
        for (RecordRows rows : parsed) {
            check(rows.index(), () -> driver.checkKeySizes(rows.batch().keys(), rows.from(), rows.to()));
        }
        if (insert.isUpsert()) {
            // The table reads only the keys, which are the parsed rows, so formats do not matter.
            commit(accepted(parsed), false);
        } else {
            for (List<RecordRows> group : RecordRows.byFormat(accepted(parsed))) {
                commit(group, true);
            }
        }
        int empty = taken - accepted(parsed).size() - rejected.size();
        return new RecordsResult(taken, result, empty, rejected, removed);
    }

    /** Runs a step on one record, and rejects the record if it is at fault. */
    private void check(int index, IORunnable step) throws IOException {
        try {
            step.run();
        } catch (ClickHouseException error) {
            if (!error.isBadInput() && !error.is(ErrorCode.LIMIT_EXCEEDED)) {
                throw error;
            }
            rejected.put(index, error.getMessage());
        }
    }

    private void scan() throws IOException {
        Supplier<RowScanner> scanners = driver.scanners(format, schema);
        for (; taken < records.size() && unscanned.size() < MAX_CONVERSIONS && heapBytes < MAX_HEAP_BYTES; taken++) {
            check(taken, () -> scan(taken, records.get(taken), scanners.get()));
        }
    }

    private void scan(int index, byte[] record, RowScanner scanner) throws ClickHouseException {
        int from = insert.firstRow(format, record, 0, record.length);
        if (from == record.length) {
            return;
        }
        Scan scan = scanner.scan(record, from, record.length, true);
        Batch rows = scan.batch();
        if (scan.declined() != null) {
            driver.countConversion(scan.declined());
            RecordFraming.requireWhole(format, insert.settings(), record, from, record.length);
            unscanned.put(index, out -> out.write(record, from, record.length - from));
        } else if (rows != null) {
            parsed.add(new RecordRows(index, rows, 0, rows.keys().count()));
            heapBytes += rows.keys().heapBytes();
        }
    }

    /** Parses each record in a statement of its own. */
    private void convert() throws IOException {
        if (!insert.freshSchema().equals(schema)) {
            throw new UnavailableException("The columns of " + insert.sink().table() + " have just changed");
        }
        var asSent = new InsertFormat(insert.columns(), format, ByteBuffer.allocate(0), STRICT);
        var counts = new LinkedHashMap<Integer, Long>();
        try (var conversion = new Conversion(driver, schema, insert.columns(), true)) {
            for (var record : unscanned.entrySet()) {
                check(record.getKey(), () -> {
                    long count = conversion
                            .add(asSent, record.getValue(), record.getValue())
                            .orElseThrow(() -> new IOException("ClickHouse's reply has no X-ClickHouse-Summary"));
                    if (count == 0) {
                        throw ErrorCode.BAD_ARGUMENTS.because("ClickHouse finds no row in the record");
                    }
                    counts.put(record.getKey(), count);
                });
            }
            if (!counts.isEmpty()) {
                readConverted(conversion, counts);
            }
        }
        parsed.sort(Comparator.comparingInt(RecordRows::index));
    }

    /** @param counts the number of rows of each converted record, in their order */
    private void readConverted(Conversion conversion, Map<Integer, Long> counts) throws IOException {
        MissingKeys missingKeys = conversion.findMissingKeys();
        byte[] bytes = conversion.read().readNBytes(MAX_CONVERTED_BYTES);
        boolean whole = bytes.length < MAX_CONVERTED_BYTES;
        Batch rows =
                new ConvertedRows(schema).scan(bytes, 0, bytes.length, whole).batch();
        long end = 0;
        for (var record : counts.entrySet()) {
            long from = end;
            end += record.getValue();
            if (rows != null && end <= rows.keys().count()) {
                var own = new RecordRows(record.getKey(), rows, (int) from, (int) end);
                parsed.add(own);
                check(own.index(), () -> missingKeys.check(own.from(), own.to()));
            } else if (whole) {
                throw new IOException("ClickHouse returned fewer converted rows than it had parsed");
            } else {
                stopAt(record.getKey(), from == 0);
                return;
            }
        }
    }

    /** Leaves a record whose converted rows did not fit to the next call, or rejects it if it was the first. */
    private void stopAt(int index, boolean first) {
        if (first) {
            rejected.put(
                    index, "The record's rows take more than the limit of " + (MAX_CONVERTED_BYTES >> 20) + " MiB");
        }
        taken = first ? index + 1 : index;
        rejected.tailMap(taken).clear();
        parsed.removeIf(rows -> rows.index() >= taken);
    }

    /**
     * A failed commit holds up the table, so after a refusal the unparsable records are looked for in a staging table. Only
     * other faults, such as a broken constraint, are found by halving the commit.
     */
    private void commit(List<RecordRows> group, boolean mayBeUnparsable) throws IOException {
        if (group.isEmpty()) {
            return;
        }
        var batch = new JoinedBatch(group);
        InsertDriver own = driverOf(group);
        try {
            InsertResult answer = InsertDriver.await(own.submit(batch, schema));
            rejectRemoved(group, answer.removedRows());
            result = result.plus(answer);
        } catch (RefusedException refusal) {
            if (mayBeUnparsable && refusal.isBadValue() && rejectUnparsable(group)) {
                commit(accepted(group), false);
            } else if (!refusal.isCausedByRows()) {
                throw refusal;
            } else if (group.size() == 1) {
                IOException reason = group.get(0).count() == 1 ? refusal : own.renumbered(refusal, batch, schema, 0);
                rejected.put(group.get(0).index(), reason.getMessage());
            } else {
                commit(group.subList(0, group.size() / 2), false);
                commit(group.subList(group.size() / 2, group.size()), false);
            }
        }
    }

    private InsertDriver driverOf(List<RecordRows> group) {
        return unscanned.containsKey(group.get(0).index()) ? driver.forConvertedRows() : driver;
    }

    /** Returns whether there were any. */
    private boolean rejectUnparsable(List<RecordRows> group) throws IOException {
        int before = rejected.size();
        try (var staging = driver.newStagingTable(schema, true)) {
            rejectUnparsable(group, staging);
        }
        return rejected.size() > before;
    }

    private void rejectUnparsable(List<RecordRows> group, StagingTable staging) throws IOException {
        var batch = new JoinedBatch(group);
        try {
            staging.insert(driverOf(group).withSettings(batch.format()), STRICT, batch::writeAll);
        } catch (ClickHouseException error) {
            if (!error.isBadInput()) {
                throw error;
            } else if (group.size() == 1) {
                rejected.put(group.get(0).index(), error.getMessage());
            } else {
                rejectUnparsable(group.subList(0, group.size() / 2), staging);
                rejectUnparsable(group.subList(group.size() / 2, group.size()), staging);
            }
        }
    }

    private void rejectRemoved(List<RecordRows> group, BitSet rows) {
        int from = 0;
        for (RecordRows record : rows.isEmpty() ? List.<RecordRows>of() : group) {
            int count = rows.get(from, from + record.count()).cardinality();
            if (count > 0) {
                removed.add(record.index());
                rejected.put(
                        record.index(),
                        count + " of the record's rows were not stored. "
                                + Ingest.removedKeys(insert.sink().table())
                                + ", or rewind the source with \"reload\": true to store them again");
            }
            from += record.count();
        }
    }

    private List<RecordRows> accepted(List<RecordRows> some) {
        return some.stream().filter(rows -> !rejected.containsKey(rows.index())).toList();
    }
}
