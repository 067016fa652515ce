package io.hapax.kafka;

import static java.util.Objects.requireNonNull;

import io.hapax.kafka.decode.SourceRecord;
import io.hapax.kafka.decode.TooEarlyException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.function.BiConsumer;
import java.util.function.BooleanSupplier;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Writes the records of some partitions in their order: a worker writes one batch while the next fills. An offset is
 * returned only once every record before it is written. No record of a revoked partition is submitted to the table, where
 * it could overwrite what the partition's next consumer has written. For the polling thread, except {@link #problem}.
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
    private final BooleanSupplier isInGroup;
    private final Deferrals deferrals;

    private FetchedBatch filling = new FetchedBatch();

    /** The last batch that was written, kept for its arrays while records keep coming. */
    private @Nullable FetchedBatch spare;

    private final Map<TopicPartition, OffsetAndMetadata> reached = new HashMap<>();
    private long fillingSinceNanos;
    private @Nullable BatchWrite inFlight;
    private volatile @Nullable String problem;

    /** @param isInGroup false if the consumer may have been expelled from its group without knowing */
    PartitionBatcher(
            RecordWriter writer, Executor workers, StopSignal stop, BooleanSupplier isInGroup, Deferrals deferrals) {
        this.deferrals = deferrals;
        this.writer = writer;
        this.workers = workers;
        this.stop = stop;
        this.isInGroup = isInGroup;
    }

    /** @param next may lie past transaction markers and aborted records, which come with no record */
    void add(TopicPartition partition, List<ConsumerRecord<ByteBuffer, ByteBuffer>> records, OffsetAndMetadata next) {
        reach(partition, next);
        records.forEach(record -> filling.add(partition, record));
    }

    /** Adds a record that cannot be fetched, which becomes a dead letter. */
    void addDefect(TopicPartition partition, long offset, String reason) {
        reach(partition, new OffsetAndMetadata(offset + 1));
        filling.addDefect(partition, offset, 0, reason);
    }

    private void reach(TopicPartition partition, OffsetAndMetadata next) {
        if (reached.isEmpty()) {
            fillingSinceNanos = System.nanoTime();
        }
        reached.put(partition, next);
    }

    /** Drops the records of partitions that are no longer this consumer's, also from the batch in flight. */
    void revoke(Collection<TopicPartition> partitions) {
        if (reached.keySet().removeAll(partitions)) {
            filling = filling.without(Set.copyOf(partitions), 0);
        }
        if (inFlight != null) {
            inFlight.revoked.addAll(partitions);
        }
    }

    boolean isFull() {
        return filling.sizeBytes() >= FULL_BYTES || filling.count() >= FULL_RECORDS;
    }

    boolean isIdle() {
        return inFlight == null && reached.isEmpty();
    }

    /** Completes when the batch in flight is written or given up. */
    CompletableFuture<?> writing() {
        return inFlight == null ? CompletableFuture.completedFuture(true) : inFlight.succeeded;
    }

    /** Why the batch in flight failed last time. */
    Optional<String> problem() {
        return Optional.ofNullable(problem);
    }

    /**
     * Sends the next batch if it is due, and returns the offsets that have become safe to commit.
     *
     * @param seek is told where a partition must be read again from, because its next record was put off
     */
    Map<TopicPartition, OffsetAndMetadata> advance(BiConsumer<TopicPartition, Long> seek) {
        Map<TopicPartition, OffsetAndMetadata> written = Map.of();
        if (inFlight != null && inFlight.succeeded.isDone()) {
            inFlight.offsets.keySet().removeAll(inFlight.revoked);
            written = inFlight.succeeded.join() ? inFlight.offsets : Map.of();
            BatchWrite ended = inFlight;
            spare = ended.batch;
            inFlight = null;
            ended.deferred.removeAll(ended.revoked);
            revoke(ended.deferred);
            ended.deferred.forEach(partition -> seek.accept(
                    partition, requireNonNull(ended.offsets.get(partition)).offset()));
        }
        boolean due = isFull() || System.nanoTime() - fillingSinceNanos >= LINGER_NANOS;
        if (inFlight == null && !reached.isEmpty() && due && !stop.isRaised()) {
            inFlight = new BatchWrite(filling, new HashMap<>(reached));
            filling = spare == null ? new FetchedBatch() : spare;
            filling.clear();
            spare = null;
            reached.clear();
        } else if (isIdle() && spare != null) {
            spare = null;
            filling = new FetchedBatch();
        }
        return written;
    }

    /** The writing of one batch, on a worker. */
    private final class BatchWrite {
        final FetchedBatch batch;
        final Map<TopicPartition, OffsetAndMetadata> offsets;
        final Set<TopicPartition> revoked = ConcurrentHashMap.newKeySet();
        final Set<TopicPartition> deferred = new HashSet<>();
        final CompletableFuture<Boolean> succeeded;

        BatchWrite(FetchedBatch batch, Map<TopicPartition, OffsetAndMetadata> offsets) {
            this.batch = batch;
            this.offsets = offsets;
            this.succeeded = CompletableFuture.supplyAsync(this::run, workers);
        }

        /** Tries until all is written, or returns false because the source is stopping. */
        private boolean run() {
            FetchedBatch rest = batch;
            Set<TopicPartition> dropped = Set.of();
            int done = 0;
            int failures = 0;
            while (done < rest.count() && !stop.isRaised()) {
                if (!revoked.equals(dropped)) {
                    dropped = Set.copyOf(revoked);
                    rest = rest.without(dropped, done);
                    done = 0;
                    continue;
                }
                SourceRecord first = rest.records.get(done);
                try {
                    Set<TopicPartition> known = dropped;
                    done = writer.write(rest, done, deferrals.mayWait(first), () -> requireAssigned(known))
                            .end();
                    deferrals.noteProgress();
                    failures = 0;
                    problem = null;
                } catch (TooEarlyException early) {
                    deferrals.add(first);
                    deferred.add(first.partition());
                    offsets.put(first.partition(), new OffsetAndMetadata(first.offset()));
                    rest = rest.without(deferred, done);
                    done = 0;
                } catch (IOException | RuntimeException failure) {
                    if (failure instanceof RuntimeException && failures == 0) {
                        LOG.error("Unexpected failure while storing Kafka records", failure);
                    }
                    if (revoked.equals(dropped)) {
                        problem = failure instanceof IOException ? failure.getMessage() : failure.toString();
                        stop.await(FIRST_RETRY.multipliedBy(1L << Math.min(failures++, MAX_DOUBLINGS)));
                    }
                }
            }
            problem = null;
            return done == rest.count();
        }

        private void requireAssigned(Set<TopicPartition> dropped) throws IOException {
            if (!revoked.equals(dropped) || !isInGroup.getAsBoolean()) {
                throw new IOException("The consumer may have lost its partitions");
            }
        }
    }
}
