package io.hapax.kafka;

import java.time.Duration;
import java.time.Instant;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.CloseOptions;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.NoOffsetForPartitionException;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.consumer.OffsetOutOfRangeException;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.AuthorizationException;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A source's Kafka consumer, from joining its group to leaving it. An offset is committed only once the records before it
 * are written. The polling thread never waits for ClickHouse: it pauses the partitions of a full batcher and keeps polling,
 * so it stays in the group. The methods that other threads call are thread-safe.
 */
final class ConsumerLoop {
    private static final Logger LOG = LoggerFactory.getLogger(ConsumerLoop.class);
    private static final int BATCHERS = 4;
    private static final Duration BUSY_POLL = Duration.ofMillis(10);
    private static final Duration IDLE_POLL = Duration.ofMillis(100);

    /** For each step of leaving: the writes in flight, the last commit, and closing the consumer. */
    private static final Duration LEAVE_TIMEOUT = Duration.ofSeconds(5);

    /** A group that has no offset for a partition after this long has probably had it expire. */
    private static final Duration NEW_GROUP = Duration.ofHours(1);

    private static final String REMEDY = ". Rewind the source to the start to go on with what Kafka has";

    private final SourceSpec spec;
    private final StopSignal stop = new StopSignal();
    private final List<PartitionBatcher> batchers;
    private final CompletableFuture<Void> ended = new CompletableFuture<>();
    private volatile boolean joined;
    private volatile @Nullable String gap;
    private volatile @Nullable String failure;

    ConsumerLoop(SourceSpec spec, ClientProperties properties, RecordWriter writer) {
        this.spec = spec;
        String name = "hapax-source-" + spec.name();
        batchers = Stream.generate(
                        () -> new PartitionBatcher(writer, task -> StopSignal.spawn(name + "-writer", task), stop))
                .limit(BATCHERS)
                .toList();
        StopSignal.spawn(name + "-consumer", () -> run(properties));
    }

    boolean hasJoined() {
        return joined;
    }

    boolean hasEnded() {
        return ended.isDone();
    }

    /** Which records Kafka deleted before they were stored. The loop ends there. */
    Optional<String> gap() {
        return Optional.ofNullable(gap);
    }

    Optional<String> problem() {
        return Optional.ofNullable(failure)
                .or(() -> batchers.stream()
                        .flatMap(batcher -> batcher.problem().stream())
                        .findFirst());
    }

    /** Returns once it has left the group, or has timed out. */
    void stop() {
        stop.raise();
        ended.copy()
                .completeOnTimeout(null, LEAVE_TIMEOUT.multipliedBy(4).toSeconds(), TimeUnit.SECONDS)
                .join();
    }

    private void run(ClientProperties properties) {
        try {
            Consumer<byte[], byte[]> consumer = new KafkaConsumer<>(properties.forConsumer());
            try {
                new Member(consumer).consume();
            } finally {
                stop.raise();
                consumer.close(CloseOptions.timeout(LEAVE_TIMEOUT));
            }
        } catch (RuntimeException error) {
            if (!(error instanceof KafkaException)) {
                LOG.error("Unexpected failure of the source {}", spec.name(), error);
            }
            failure = "Cannot consume: " + KafkaAdmin.explain(error);
        } finally {
            ended.complete(null);
        }
    }

    private PartitionBatcher batcherOf(TopicPartition partition) {
        return batchers.get(Math.floorMod(partition.topic().hashCode() + partition.partition(), BATCHERS));
    }

    /** The state of the polling thread. */
    private final class Member implements ConsumerRebalanceListener {
        private final Consumer<byte[], byte[]> consumer;

        /** For the assigned partitions, the first offsets that are not known to be written. */
        private final Map<TopicPartition, OffsetAndMetadata> written = new HashMap<>();

        private Map<TopicPartition, OffsetAndMetadata> committed = Map.of();
        private boolean committing;

        Member(Consumer<byte[], byte[]> consumer) {
            this.consumer = consumer;
        }

        void consume() {
            consumer.subscribe(spec.definition().topics(), this);
            // Records fetched before a gap may exist nowhere else by now, so they are still written.
            while (!stop.isRaised() && (gap == null || !isIdle())) {
                step();
            }
            long deadline = System.nanoTime() + LEAVE_TIMEOUT.toNanos();
            while (batchers.stream().anyMatch(PartitionBatcher::isWriting) && System.nanoTime() - deadline < 0) {
                step();
            }
        }

        private boolean isIdle() {
            return batchers.stream().allMatch(PartitionBatcher::isIdle);
        }

        private void step() {
            boolean leaving = stop.isRaised() || gap != null;
            Map<Boolean, List<TopicPartition>> held = consumer.assignment().stream()
                    .collect(Collectors.partitioningBy(
                            partition -> leaving || batcherOf(partition).isFull()));
            consumer.pause(held.get(true));
            consumer.resume(held.get(false));
            fetch();
            batchers.forEach(batcher -> written.putAll(batcher.advance()));
            written.keySet().retainAll(consumer.assignment());
            commit();
        }

        private void fetch() {
            try {
                ConsumerRecords<byte[], byte[]> records =
                        consumer.poll(isIdle() || problem().isPresent() ? IDLE_POLL : BUSY_POLL);
                records.nextOffsets()
                        .forEach((partition, next) ->
                                batcherOf(partition).add(partition, records.records(partition), next));
            } catch (NoOffsetForPartitionException unread) {
                consumer.beginningOffsets(unread.partitions()).forEach(this::begin);
            } catch (OffsetOutOfRangeException gone) {
                gap = "Kafka does not have the offsets " + gone.offsetOutOfRangePartitions()
                        + ": their records were deleted before they were stored, or the topic was cut back" + REMEDY;
            }
        }

        /** The first offset is committed at once, so that a deletion is noticed even before any record is stored. */
        private void begin(TopicPartition partition, long start) {
            consumer.seek(partition, start);
            if (start == 0
                    || Instant.ofEpochSecond(spec.since()).plus(NEW_GROUP).isAfter(Instant.now())) {
                written.put(partition, new OffsetAndMetadata(start));
            } else {
                consumer.pause(List.of(partition));
                gap = "The group has no offset for " + partition
                        + ", perhaps because it expired, and the records before " + start
                        + " are deleted, stored or not" + REMEDY;
            }
        }

        /** A commit that fails is repeated at the next step; one that is lost costs only a replay. */
        private void commit() {
            if (!committing && !written.isEmpty() && !written.equals(committed)) {
                Map<TopicPartition, OffsetAndMetadata> offsets = Map.copyOf(written);
                committing = true;
                consumer.commitAsync(offsets, (answer, error) -> {
                    committing = false;
                    committed = error == null ? offsets : Map.of();
                    failure = error instanceof AuthorizationException ? "Cannot commit: " + error.getMessage() : null;
                });
            }
        }

        @Override
        public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
            joined = true;
            // A new assignment is not paused, and the poll that brought it goes on to fetch.
            consumer.pause(partitions);
        }

        /** Also called when the consumer closes. */
        @Override
        public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
            try {
                consumer.commitSync(written, LEAVE_TIMEOUT);
            } catch (KafkaException error) {
                LOG.debug("The source {} will read some records again: {}", spec.name(), error.getMessage());
            }
            onPartitionsLost(partitions);
        }

        @Override
        public void onPartitionsLost(Collection<TopicPartition> partitions) {
            written.keySet().removeAll(partitions);
            committed = Map.of();
            batchers.forEach(batcher -> batcher.drop(partitions));
        }
    }
}
