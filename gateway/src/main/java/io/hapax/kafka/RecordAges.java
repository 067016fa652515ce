package io.hapax.kafka;

import io.hapax.kafka.SourceStatus.Partition;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.apache.kafka.clients.consumer.CloseOptions;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Measures lag in seconds: the age of each partition's first record that is not stored. A broker tells a record's time only
 * with the record, so a consumer outside the group fetches it, at most every few seconds. For one thread.
 */
final class RecordAges implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(RecordAges.class);
    private static final long INTERVAL_MILLIS = 5000;
    private static final long TIMEOUT_NANOS = Duration.ofSeconds(2).toNanos();

    private final ClientProperties properties;
    private final Map<TopicPartition, Sample> samples = new HashMap<>();
    private @Nullable KafkaConsumer<byte[], byte[]> consumer;

    /** @param timestamp negative if it could not be read */
    private record Sample(long offset, long timestamp, long takenMillis) {}

    RecordAges(ClientProperties properties) {
        this.properties = properties;
    }

    /** The partitions with their lag in seconds. */
    List<Partition> addTo(List<Partition> partitions) {
        long now = System.currentTimeMillis();
        var due = new HashMap<TopicPartition, Partition>();
        for (Partition partition : partitions) {
            Sample last = samples.get(partition.id());
            if (partition.lag() == 0) {
                samples.remove(partition.id());
            } else if (last == null
                    || firstUnstored(partition) < last.offset
                    || (now - last.takenMillis >= INTERVAL_MILLIS
                            && (last.offset != firstUnstored(partition) || last.timestamp < 0))) {
                due.put(partition.id(), partition);
                samples.put(partition.id(), new Sample(firstUnstored(partition), -1, now));
            }
        }
        if (!due.isEmpty()) {
            sample(due, now);
        }
        return partitions.stream()
                .map(partition -> partition.withLagSeconds(ageOf(partition, now)))
                .toList();
    }

    private static long firstUnstored(Partition partition) {
        return Math.max(partition.start(), Objects.requireNonNullElse(partition.committed(), 0L));
    }

    /** A partition that has moved on since its sample keeps the age that it had then. */
    private @Nullable Long ageOf(Partition partition, long now) {
        Sample sample = samples.get(partition.id());
        if (sample == null) {
            return 0L;
        }
        long until = sample.offset == firstUnstored(partition) ? now : sample.takenMillis;
        return sample.timestamp < 0 ? null : Long.valueOf(Math.max(0, until - sample.timestamp) / 1000);
    }

    private void sample(Map<TopicPartition, Partition> due, long now) {
        try {
            if (consumer == null) {
                consumer = new KafkaConsumer<>(properties.forSampling());
            }
            KafkaConsumer<byte[], byte[]> reader = consumer;
            reader.assign(due.keySet());
            due.forEach((id, partition) -> reader.seek(id, firstUnstored(partition)));
            for (long deadline = System.nanoTime() + TIMEOUT_NANOS;
                    !due.isEmpty() && System.nanoTime() - deadline < 0; ) {
                var records = reader.poll(Duration.ofMillis(50));
                for (TopicPartition id : records.nextOffsets().keySet()) {
                    List<ConsumerRecord<byte[], byte[]>> first = records.records(id);
                    Partition partition = due.get(id);
                    // Transaction markers and aborted records count as lag, and come with no record.
                    if (partition != null && (!first.isEmpty() || reader.position(id) >= partition.end())) {
                        samples.put(
                                id,
                                new Sample(
                                        firstUnstored(partition),
                                        first.isEmpty() ? now : first.get(0).timestamp(),
                                        now));
                        due.remove(id);
                        reader.assign(due.keySet());
                    }
                }
            }
            reader.unsubscribe();
        } catch (KafkaException failure) {
            LOG.debug("Cannot read the time of the first unstored records: {}", failure.toString());
            close();
        }
    }

    @Override
    public void close() {
        if (consumer != null) {
            consumer.close(CloseOptions.timeout(Duration.ZERO));
            consumer = null;
        }
    }
}
