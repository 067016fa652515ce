package io.hapax.kafka;

import io.hapax.ingest.Records;
import io.hapax.ingest.RecordsResult;
import io.hapax.kafka.SourceStatus.Activity;
import io.hapax.kafka.decode.BadRecordException;
import io.hapax.kafka.decode.Decoding;
import io.hapax.kafka.decode.RowDecoder;
import io.hapax.kafka.decode.SourceRecord;
import io.hapax.kafka.decode.TooEarlyException;
import io.hapax.upsert.merge.AutoPartitions;
import java.io.IOException;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.Consumer;
import org.apache.commons.io.function.IORunnable;

/** Writes each of a source's records to its table or to its dead letters. Thread-safe. */
final class RecordWriter {
    /** Avro can decode to many times its size. */
    private static final int MAX_DECODED_BYTES = 4 * PartitionBatcher.FULL_BYTES;

    private final Services services;
    private final SourceSpec spec;
    private final Optional<Decoding> decoding;
    private final DeadLetters deadLetters;
    private final Consumer<Activity> onActivity;

    /**
     * @param end the index after the last record that was written
     * @param rejected the reasons of those that became dead letters, by index
     */
    record Written(int end, Map<Integer, String> rejected) {}

    RecordWriter(Services services, SourceSpec spec, ClientProperties properties, Consumer<Activity> onActivity)
            throws IOException {
        this.services = services;
        this.spec = spec;
        this.decoding = properties.decoding();
        this.deadLetters = new DeadLetters(services, spec);
        this.onActivity = onActivity;
    }

    /**
     * Writes one or more records from that index on. After a failure, calling again is safe.
     *
     * @param mayWait whether the first record may be put off, and not rejected, if it needs another that has not arrived
     * @param beforeCommit throws if the records must no longer be written
     * @throws TooEarlyException if it is put off
     */
    Written write(FetchedBatch batch, int from, boolean mayWait, IORunnable beforeCommit) throws IOException {
        boolean reload = spec.reloads(batch.records.get(from));
        int to = from + 1;
        while (to < batch.count() && spec.reloads(batch.records.get(to)) == reload) {
            to++;
        }
        var destination = Destination.of(services, spec.definition(), decoding, reload);
        var rejected = new TreeMap<Integer, String>();
        for (int index = from; index < to; index++) {
            String defect = batch.records.get(index).defect();
            if (defect != null) {
                rejected.put(index, defect);
            }
        }
        RowDecoder decoder = destination.decoder();
        Records rows = decoder == null ? batch.values : decode(decoder, batch, from, to, mayWait, rejected);
        RecordsResult result = services.ingest()
                .storeRecords(
                        destination.insert(),
                        destination.format(),
                        rows,
                        from,
                        Math.min(to, rows.count()),
                        beforeCommit);
        rejected.tailMap(result.end()).clear();
        rejected.putAll(result.rejected());
        // Such a row would have been dropped with its partition, so nothing is left to fix.
        rejected.values().removeIf(AutoPartitions::isRefusalOfExpiredRow);
        if (!rejected.isEmpty()) {
            deadLetters.add(batch, rejected, result.removed());
        }
        int count = result.end() - from;
        onActivity.accept(new Activity(
                count,
                count - result.stored() - rejected.size(),
                rejected.size(),
                result.rows().written(),
                result.rows().duplicates()));
        return new Written(result.end(), rejected);
    }

    /** The rows of the first of the records, at the records' own indexes. */
    private static Records decode(
            RowDecoder decoder, FetchedBatch batch, int from, int to, boolean mayWait, Map<Integer, String> rejected)
            throws IOException {
        Records values = batch.values;
        var rows = new Records(Math.min(values.sizeBytes(), PartitionBatcher.FULL_BYTES));
        for (int index = 0; index < to && rows.sizeBytes() < MAX_DECODED_BYTES; index++) {
            SourceRecord record = batch.records.get(index);
            try {
                if (index >= from && record.defect() == null) {
                    decoder.decode(record, values.bytes(), values.start(index), values.end(index), rows);
                    continue;
                }
            } catch (BadRecordException bad) {
                rejected.put(index, String.valueOf(bad.getMessage()));
            } catch (TooEarlyException early) {
                if (index > from) {
                    // What it waits for may be among the records before it.
                    break;
                } else if (mayWait) {
                    throw early;
                }
                rejected.put(index, String.valueOf(early.getMessage()));
            }
            rows.addEmpty();
        }
        return rows;
    }
}
