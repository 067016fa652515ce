package io.hapax.kafka;

import java.nio.ByteBuffer;
import java.time.Duration;
import java.time.Instant;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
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
import org.apache.kafka.common.errors.TimeoutException;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A source's Kafka consumer, from joining its group to leaving it. An offset is committed only once the records before it
 * are written. The polling thread never waits for ClickHouse: it pauses the partitions of a full batcher and keeps polling,
 * so it stays in the group. Trouble with one partition holds up no other. The methods that other threads call are
 * thread-safe.
 */
final class ConsumerLoop {
    private static final Logger LOG = LoggerFactory.getLogger(ConsumerLoop.class);
    private static final int BATCHERS = 4;
    private static final Duration BUSY_POLL = Duration.ofMillis(10);
    private static final Duration IDLE_POLL = Duration.ofMillis(100);
    private static final Duration LOOKUP_TIMEOUT = Duration.ofSeconds(1);

    /** For each step of leaving: the writes in flight, the last commit, and closing the consumer. */
    private static final Duration LEAVE_TIMEOUT = Duration.ofSeconds(5);

    /** A group that has no offset for a partition after this long has probably had it expire. */
    private static final Duration NEW_GROUP = Duration.ofHours(1);

    private static final String REMEDY = ". Rewind the source to \"available\" to go on with what Kafka has";

    /** The client names the partition of a damaged batch only in its message. */
    private static final Pattern CORRUPT = Pattern.compile(
            "(?:Record batch for partition|Record for partition|fetching the next record from|corrupt message when fetching offset \\d+ for topic-partition)"
                    + " ([\\w.-]+)-(\\d+)(?:\\.? .*|$)",
            Pattern.DOTALL);

    private final SourceSpec spec;
    private final History history;
    private final long maxSilenceNanos;
    private final StopSignal stop = new StopSignal();
    private final List<PartitionBatcher> batchers;
    private final OffsetCommitter offsets = new OffsetCommitter();

    /** By partition, which records Kafka deleted before they were stored. Those partitions stay paused. */
    private final Map<TopicPartition, String> gaps = new ConcurrentHashMap<>();

    private final CompletableFuture<Void> left = new CompletableFuture<>();
    private volatile long polledNanos;
    private volatile boolean joined;
    private volatile @Nullable String failure;

    /** What one consumer of a source leaves to the next. Thread-safe. */
    static final class History {
        /** Held until a consumer's last write has ended, so that none overtakes it. */
        private final Semaphore turn = new Semaphore(1);

        /** By partition, the offset at which a corrupt batch was last met. */
        private final Map<TopicPartition, Long> corrupt = new ConcurrentHashMap<>();
    }

    ConsumerLoop(SourceSpec spec, ClientProperties properties, RecordWriter writer, History history) {
        this.spec = spec;
        this.history = history;
        this.maxSilenceNanos = properties.sessionTimeout().toNanos() / 2;
        String name = "hapax-source-" + spec.name();
        var deferrals = new Deferrals();
        batchers = Stream.generate(() -> new PartitionBatcher(
                        writer, task -> StopSignal.spawn(name + "-writer", task), stop, this::isInGroup, deferrals))
                .limit(BATCHERS)
                .toList();
        StopSignal.spawn(name + "-consumer", () -> run(properties));
    }

    boolean hasJoined() {
        return joined;
    }

    boolean hasLeft() {
        return left.isDone();
    }

    Optional<String> gap() {
        return gaps.values().stream().sorted().findFirst();
    }

    Optional<String> problem() {
        return Optional.ofNullable(failure)
                .or(() -> batchers.stream()
                        .flatMap(batcher -> batcher.problem().stream())
                        .findFirst())
                .or(offsets::problem);
    }

    /** Returns once it has left the group, or has timed out. */
    void stop() {
        stop.raise();
        left.copy()
                .completeOnTimeout(null, LEAVE_TIMEOUT.multipliedBy(4).toSeconds(), TimeUnit.SECONDS)
                .join();
    }

    /** A process that was frozen may have been expelled from its group, and learns that only later. */
    private boolean isInGroup() {
        return !left.isDone() && System.nanoTime() - polledNanos < maxSilenceNanos;
    }

    private void run(ClientProperties properties) {
        while (!history.turn.tryAcquire()) {
            stop.await(IDLE_POLL);
            if (stop.isRaised()) {
                left.complete(null);
                return;
            }
        }
        try {
            var limit = new PollLimit();
            var consumer = new KafkaConsumer<>(properties.forConsumer(), limit, limit);
            try {
                new Member(consumer, limit).consume();
            } finally {
                stop.raise();
                // A static member would otherwise stay in the group, which must be empty for a rewind.
                consumer.close(CloseOptions.groupMembershipOperation(CloseOptions.GroupMembershipOperation.LEAVE_GROUP)
                        .withTimeout(LEAVE_TIMEOUT));
            }
        } catch (RuntimeException error) {
            if (!(error instanceof KafkaException)) {
                LOG.error("Unexpected failure of the source {}", spec.name(), error);
            }
            failure = "Cannot consume: " + KafkaAdmin.explain(error);
        } finally {
            left.complete(null);
            var unused = writes().whenComplete((done, error) -> history.turn.release());
        }
    }

    private CompletableFuture<Void> writes() {
        return CompletableFuture.allOf(
                batchers.stream().map(PartitionBatcher::writing).toArray(CompletableFuture[]::new));
    }

    private PartitionBatcher batcherOf(TopicPartition partition) {
        return batchers.get(Math.floorMod(partition.topic().hashCode() + partition.partition(), BATCHERS));
    }

    /** The state of the polling thread. */
    private final class Member implements ConsumerRebalanceListener {
        private final Consumer<ByteBuffer, ByteBuffer> consumer;
        private final PollLimit limit;

        /** The partitions for which the group has no offset, and whose first offset is not known yet. They stay paused. */
        private final Set<TopicPartition> unpositioned = new HashSet<>();

        private long nextLookupNanos = System.nanoTime();

        Member(Consumer<ByteBuffer, ByteBuffer> consumer, PollLimit limit) {
            this.consumer = consumer;
            this.limit = limit;
        }

        void consume() {
            String pattern = spec.definition().topicPattern();
            if (pattern == null) {
                consumer.subscribe(spec.definition().topics(), this);
            } else {
                consumer.subscribe(Pattern.compile(pattern), this);
            }
            while (!stop.isRaised()) {
                step();
            }
            long deadline = System.nanoTime() + LEAVE_TIMEOUT.toNanos();
            while (!writes().isDone() && System.nanoTime() - deadline < 0) {
                step();
            }
            collectOffsets();
        }

        private void step() {
            Map<Boolean, List<TopicPartition>> paused =
                    consumer.assignment().stream().collect(Collectors.partitioningBy(this::mustWait));
            consumer.pause(paused.get(true));
            consumer.resume(paused.get(false));
            fetch();
            if (!isInGroup() && batchers.stream().anyMatch(batcher -> !batcher.isIdle())) {
                throw new KafkaException(
                        "The gateway was unresponsive for half of session.timeout.ms, and joins its group again");
            }
            polledNanos = System.nanoTime();
            if (!unpositioned.isEmpty() && System.nanoTime() - nextLookupNanos >= 0) {
                lookUpFirstOffsets();
            }
            collectOffsets();
            offsets.commitIfDue(consumer);
        }

        private boolean mustWait(TopicPartition partition) {
            return stop.isRaised()
                    || batcherOf(partition).isFull()
                    || gaps.containsKey(partition)
                    || unpositioned.contains(partition);
        }

        private void collectOffsets() {
            batchers.forEach(batcher -> offsets.add(batcher.advance(consumer::seek)));
        }

        private void fetch() {
            try {
                boolean waiting = batchers.stream().allMatch(PartitionBatcher::isIdle)
                        || problem().isPresent();
                ConsumerRecords<ByteBuffer, ByteBuffer> records = limit.poll(consumer, waiting ? IDLE_POLL : BUSY_POLL);
                records.nextOffsets()
                        .forEach((partition, next) ->
                                batcherOf(partition).add(partition, records.records(partition), next));
            } catch (NoOffsetForPartitionException unread) {
                // Any position will do for now: the client fetches nothing while a partition has none.
                unread.partitions().forEach(partition -> consumer.seek(partition, 0));
                unpositioned.addAll(unread.partitions());
            } catch (OffsetOutOfRangeException gone) {
                gone.offsetOutOfRangePartitions().forEach((partition, offset) -> {
                    consumer.seek(partition, offset);
                    gaps.put(
                            partition,
                            "Kafka does not have the offset " + partition + "=" + offset
                                    + ": its records were deleted before they were stored, or the topic was cut back"
                                    + REMEDY);
                });
            } catch (KafkaException error) {
                skipCorruptRecord(error);
            }
        }

        /** The damage may have happened on the way, so a record is given up only when a new consumer meets it again. */
        private void skipCorruptRecord(KafkaException error) {
            Matcher named = CORRUPT.matcher(String.valueOf(error.getMessage()));
            if (!named.find()) {
                throw error;
            }
            var partition = new TopicPartition(named.group(1), Integer.parseInt(named.group(2)));
            long offset = consumer.position(partition);
            Long before = history.corrupt.put(partition, offset);
            if (before == null || offset < before || offset > before + 1) {
                throw error;
            }
            batcherOf(partition)
                    .addDefect(partition, offset, "Kafka cannot deliver the record: " + KafkaAdmin.explain(error));
            consumer.seek(partition, offset + 1);
        }

        /** Asks only about partitions that have a leader, since the client would wait for the others. */
        private void lookUpFirstOffsets() {
            try {
                List<TopicPartition> led =
                        unpositioned.stream().filter(this::hasLeader).toList();
                consumer.beginningOffsets(led, LOOKUP_TIMEOUT).forEach(this::begin);
            } catch (TimeoutException slow) {
                LOG.debug("The source {} will ask for its first offsets again: {}", spec.name(), slow.getMessage());
            }
            nextLookupNanos = System.nanoTime() + (unpositioned.isEmpty() ? 0 : LOOKUP_TIMEOUT.toNanos());
        }

        private boolean hasLeader(TopicPartition partition) {
            return consumer.partitionsFor(partition.topic(), LOOKUP_TIMEOUT).stream()
                    .anyMatch(info -> info.partition() == partition.partition()
                            && info.leader() != null
                            && !info.leader().isEmpty());
        }

        /** The first offset is committed at once, so that a deletion is noticed even before any record is stored. */
        private void begin(TopicPartition partition, long start) {
            unpositioned.remove(partition);
            consumer.seek(partition, start);
            if (start == 0
                    || Instant.ofEpochSecond(spec.since()).plus(NEW_GROUP).isAfter(Instant.now())) {
                offsets.add(Map.of(partition, new OffsetAndMetadata(start)));
            } else {
                gaps.put(
                        partition,
                        "The group has no offset for " + partition
                                + ", perhaps because it expired, and the records before " + start
                                + " are deleted, stored or not" + REMEDY);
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
            batchers.forEach(batcher -> batcher.revoke(partitions));
            offsets.commitNow(consumer, LEAVE_TIMEOUT);
            onPartitionsLost(partitions);
        }

        @Override
        public void onPartitionsLost(Collection<TopicPartition> partitions) {
            batchers.forEach(batcher -> batcher.revoke(partitions));
            offsets.forget(partitions);
            unpositioned.removeAll(partitions);
            gaps.keySet().removeAll(partitions);
        }
    }
}
