package io.hapax.kafka;

import java.nio.ByteBuffer;
import java.time.Duration;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.common.errors.SerializationException;
import org.apache.kafka.common.header.Headers;
import org.apache.kafka.common.serialization.Deserializer;
import org.jspecify.annotations.Nullable;

/**
 * Bounds a poll in decompressed bytes, which no option of the consumer does. As the deserializer it sees each record when
 * that is decompressed, and throws once the poll has enough. The consumer then returns the records so far, and offers the
 * same record again at the next poll. It returns views of the consumer's buffers. For the polling thread.
 */
final class PollLimit implements Deserializer<ByteBuffer> {
    private long polledBytes;

    /** Identifies the record that was last let through, whose key and value come in two calls. */
    private @Nullable Headers current;

    ConsumerRecords<ByteBuffer, ByteBuffer> poll(Consumer<ByteBuffer, ByteBuffer> consumer, Duration timeout) {
        polledBytes = 0;
        return consumer.poll(timeout);
    }

    @Override
    @SuppressWarnings("ReferenceEquality")
    public ByteBuffer deserialize(String topic, Headers headers, ByteBuffer data) {
        if (headers != current) {
            if (polledBytes >= PartitionBatcher.FULL_BYTES) {
                throw new SerializationException("The poll is full");
            }
            current = headers;
            polledBytes += FetchedBatch.sizeOf(headers.toArray());
        }
        polledBytes += data.remaining();
        return data;
    }

    @Override
    public ByteBuffer deserialize(String topic, byte[] data) {
        return ByteBuffer.wrap(data);
    }
}
