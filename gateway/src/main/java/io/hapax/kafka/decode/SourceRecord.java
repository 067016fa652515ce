package io.hapax.kafka.decode;

import java.util.List;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.header.Header;
import org.jspecify.annotations.Nullable;

/**
 * A Kafka record without its value, which lies among those of its batch.
 *
 * @param timestamp in milliseconds since 1970
 * @param defect why the value could not be fetched; null if it was
 */
@SuppressWarnings("ArrayRecordComponent")
public record SourceRecord(
        TopicPartition partition,
        long offset,
        long timestamp,
        byte @Nullable [] key,
        List<Header> headers,
        boolean tombstone,
        @Nullable String defect) {
    /** The limit on a record after decompression, and on the rows that it is decoded to. */
    public static final int MAX_BYTES = 16 << 20;

    /** The value of the last header of that name. */
    byte @Nullable [] header(String name) {
        for (int index = headers.size() - 1; index >= 0; index--) {
            if (headers.get(index).key().equals(name)) {
                return headers.get(index).value();
            }
        }
        return null;
    }
}
