package io.hapax.kafka;

import io.hapax.ingest.Records;
import io.hapax.kafka.decode.SourceRecord;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.utils.Utils;

/**
 * Records that are written together. Their values are copied into one array, so that the consumer's buffers and its
 * objects for each record die young. For one thread at a time.
 */
final class FetchedBatch {
    final List<SourceRecord> records = new ArrayList<>();

    /** At the same indexes. */
    final Records values = new Records(1 << 10);

    private long otherBytes;

    void add(TopicPartition partition, ConsumerRecord<ByteBuffer, ByteBuffer> record) {
        ByteBuffer key = record.key();
        ByteBuffer value = record.value();
        Header[] headers = record.headers().toArray();
        long besideValue = (key == null ? 0 : key.remaining()) + sizeOf(headers);
        long size = besideValue + (value == null ? 0 : value.remaining());
        if (size > SourceRecord.MAX_BYTES) {
            addDefect(
                    partition,
                    record.offset(),
                    record.timestamp(),
                    "The record has " + size + " bytes, which is more than the limit of "
                            + (SourceRecord.MAX_BYTES >> 20) + " MiB");
            return;
        }
        otherBytes += besideValue;
        records.add(new SourceRecord(
                partition,
                record.offset(),
                record.timestamp(),
                key == null ? null : Utils.toArray(key),
                List.of(headers),
                value == null,
                null));
        if (value == null) {
            values.addEmpty();
        } else {
            values.add(value.array(), value.arrayOffset() + value.position(), value.arrayOffset() + value.limit());
        }
    }

    /** Reading a header also copies it out of the consumer's buffer. */
    static long sizeOf(Header[] headers) {
        long size = 0;
        for (Header header : headers) {
            size += header.key().length() + (header.value() == null ? 0 : header.value().length);
        }
        return size;
    }

    /** Adds a record that could not be fetched. */
    void addDefect(TopicPartition partition, long offset, long timestamp, String reason) {
        records.add(new SourceRecord(partition, offset, timestamp, null, List.of(), false, reason));
        values.addEmpty();
    }

    void add(SourceRecord record, byte[] value, int from, int to) {
        otherBytes += (record.key() == null ? 0 : record.key().length)
                + sizeOf(record.headers().toArray(Header[]::new));
        records.add(record);
        values.add(value, from, to);
    }

    /** A copy of the records from that index on, without those of the partitions. */
    FetchedBatch without(Set<TopicPartition> partitions, int from) {
        var kept = new FetchedBatch();
        for (int index = from; index < count(); index++) {
            if (!partitions.contains(records.get(index).partition())) {
                kept.add(records.get(index), values.bytes(), values.start(index), values.end(index));
            }
        }
        return kept;
    }

    int count() {
        return records.size();
    }

    long sizeBytes() {
        return values.sizeBytes() + otherBytes;
    }

    /** Empties the batch and keeps its arrays. */
    void clear() {
        records.clear();
        values.clear();
        otherBytes = 0;
    }
}
