package io.hapax.kafka;

import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Writes the records of some partitions in their order: a worker writes one batch while the next fills. An offset is
 * returned only once every record before it is written. For the polling thread, except {@link #problem}.
 */
final class PartitionBatcher {
    static final int FULL_RECORDS = 16_000;
    static final int FULL_BYTES = 4 << 20;

    private static final Logger LOG = LoggerFactory.getLogger(PartitionBatcher.class);

    /** Each commit makes a part, so a batch that is not full waits this long for more. */
    private static final long LINGER_NANOS = Duration.ofMillis(200).toNanos();

    private static final Duration FIRST_RETRY = Duration.ofMillis(250);
    private static final int MAX_DOUBLINGS = 5;

    private final RecordWriter writer;
    private final Executor workers;
    private final StopSignal stop;

    private List<ConsumerRecord<byte[], byte[]>> gathered = new ArrayList<>();
    private final Map<TopicPartition, OffsetAndMetadata> reached = new HashMap<>();
    private long gatheredBytes;
    private long gatheringSinceNanos;
    private @Nullable CompletableFuture<Map<TopicPartition, OffsetAndMetadata>> inFlight;
    private volatile @Nullable String problem;

    PartitionBatcher(RecordWriter writer, Executor workers, StopSignal stop) {
        this.writer = writer;
        this.workers = workers;
        this.stop = stop;
    }

    /** @param next may lie past transaction markers and aborted records, which come with no record */
    void add(TopicPartition partition, List<ConsumerRecord<byte[], byte[]>> records, OffsetAndMetadata next) {
        if (reached.isEmpty()) {
            gatheringSinceNanos = System.nanoTime();
        }
        gathered.addAll(records);
        gatheredBytes += sizeOf(records);
        reached.put(partition, next);
    }

    private static long sizeOf(List<ConsumerRecord<byte[], byte[]>> records) {
        return records.stream()
                .mapToLong(record -> (long) record.serializedKeySize() + record.serializedValueSize())
                .sum();
    }

    /** Forgets what has gathered from partitions that are no longer this consumer's. */
    void drop(Collection<TopicPartition> partitions) {
        if (reached.keySet().removeAll(partitions)) {
            gathered.removeIf(record -> !reached.containsKey(new TopicPartition(record.topic(), record.partition())));
            gatheredBytes = sizeOf(gathered);
        }
    }

    boolean isFull() {
        return gatheredBytes >= FULL_BYTES || gathered.size() >= FULL_RECORDS;
    }

    boolean isIdle() {
        return inFlight == null && reached.isEmpty();
    }

    boolean isWriting() {
        return inFlight != null;
    }

    /** Why the batch in flight failed last time. */
    Optional<String> problem() {
        return Optional.ofNullable(problem);
    }

    /** Sends the next batch if it is due, and returns the offsets that have become safe to commit. */
    Map<TopicPartition, OffsetAndMetadata> advance() {
        Map<TopicPartition, OffsetAndMetadata> written = Map.of();
        if (inFlight != null && inFlight.isDone()) {
            written = inFlight.join();
            inFlight = null;
        }
        boolean due = isFull() || System.nanoTime() - gatheringSinceNanos >= LINGER_NANOS;
        if (inFlight == null && !reached.isEmpty() && due && !stop.isRaised()) {
            List<ConsumerRecord<byte[], byte[]>> batch = gathered;
            Map<TopicPartition, OffsetAndMetadata> offsets = Map.copyOf(reached);
            inFlight = CompletableFuture.supplyAsync(() -> write(batch) ? offsets : Map.of(), workers);
            gathered = new ArrayList<>();
            gatheredBytes = 0;
            reached.clear();
        }
        return written;
    }

    /** Tries until all is written, or returns false because the source is stopping. */
    private boolean write(List<ConsumerRecord<byte[], byte[]>> batch) {
        int done = 0;
        int failures = 0;
        while (done < batch.size() && !stop.isRaised()) {
            try {
                done += writer.write(batch.subList(done, batch.size()));
                failures = 0;
                problem = null;
            } catch (IOException | RuntimeException failure) {
                if (failure instanceof RuntimeException && failures == 0) {
                    LOG.error("Unexpected failure while storing Kafka records", failure);
                }
                problem = failure instanceof IOException ? failure.getMessage() : failure.toString();
                stop.await(FIRST_RETRY.multipliedBy(1L << Math.min(failures++, MAX_DOUBLINGS)));
            }
        }
        return done == batch.size();
    }
}
