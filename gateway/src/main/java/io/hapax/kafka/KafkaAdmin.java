package io.hapax.kafka;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import io.hapax.kafka.SourceStatus.Move;
import io.hapax.kafka.SourceStatus.Partition;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ExecutionException;
import java.util.stream.Collectors;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.ListOffsetsOptions;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.IsolationLevel;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.KafkaFuture;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.RebalanceInProgressException;
import org.apache.kafka.common.errors.UnknownMemberIdException;

/** A source's topics and group, seen from outside the group: also while the source is paused or held up. Thread-safe. */
final class KafkaAdmin implements AutoCloseable {
    private final SourceSpec spec;
    private final Admin admin;

    KafkaAdmin(SourceSpec spec, ClientProperties properties) throws IOException {
        BrokerProbe.check(properties);
        this.spec = spec;
        try {
            this.admin = Admin.create(properties.forAdmin());
        } catch (KafkaException failure) {
            throw new IOException(explain(failure), failure);
        }
    }

    /** Kafka's client wraps the error that says what is wrong in others that do not. */
    static String explain(Throwable failure) {
        Throwable cause = failure;
        while (cause.getCause() != null) {
            cause = cause.getCause();
        }
        return requireNonNullElse(cause.getMessage(), cause.toString());
    }

    List<Partition> measureLag() throws IOException {
        List<TopicPartition> partitions = partitions();
        Map<TopicPartition, OffsetAndMetadata> offsets = await(
                "read the offsets of the group " + spec.group(),
                admin.listConsumerGroupOffsets(spec.group()).partitionsToOffsetAndMetadata());
        Map<TopicPartition, Long> starts = offsets(partitions, OffsetSpec.earliest());
        Map<TopicPartition, Long> ends = offsets(partitions, OffsetSpec.latest());
        var measured = new ArrayList<Partition>();
        for (TopicPartition partition : partitions) {
            OffsetAndMetadata offset = offsets.get(partition);
            Long committed = offset == null ? null : Long.valueOf(offset.offset());
            long start = requireNonNull(starts.get(partition));
            long end = requireNonNull(ends.get(partition));
            long lag = Math.max(0, end - requireNonNullElse(committed, start));
            measured.add(new Partition(partition.topic(), partition.partition(), start, committed, end, lag));
        }
        return measured;
    }

    /**
     * Moves the group back to the first record at or after the time, or else to the first that Kafka has. A time never
     * moves it forward, past records that are not stored. The broker takes the offsets only from an empty group, so no
     * consumer can overwrite them with a position from before.
     */
    List<Move> rewind(Optional<Instant> time) throws IOException {
        List<Partition> partitions = measureLag();
        Map<TopicPartition, Long> found = time.isEmpty()
                ? Map.of()
                : offsets(partitions(), OffsetSpec.forTimestamp(time.get().toEpochMilli()));
        var moves = new ArrayList<Move>();
        var targets = new HashMap<TopicPartition, OffsetAndMetadata>();
        for (Partition now : partitions) {
            var partition = new TopicPartition(now.topic(), now.partition());
            long from = requireNonNullElse(now.committed(), now.start());
            long first = found.getOrDefault(partition, -1L);
            long to = time.isEmpty() ? now.start() : Math.min(from, first < 0 ? now.end() : first);
            moves.add(new Move(now.topic(), now.partition(), from, to));
            targets.put(partition, new OffsetAndMetadata(to));
        }
        await(
                "move the offsets of the group " + spec.group(),
                admin.alterConsumerGroupOffsets(spec.group(), targets).all());
        return moves;
    }

    private List<TopicPartition> partitions() throws IOException {
        var partitions = new ArrayList<TopicPartition>();
        for (var topic : admin.describeTopics(spec.definition().topics())
                .topicNameValues()
                .entrySet()) {
            await("find the topic " + topic.getKey(), topic.getValue())
                    .partitions()
                    .forEach(info -> partitions.add(new TopicPartition(topic.getKey(), info.partition())));
        }
        partitions.sort(Comparator.comparing(TopicPartition::topic).thenComparingInt(TopicPartition::partition));
        return partitions;
    }

    private Map<TopicPartition, Long> offsets(List<TopicPartition> partitions, OffsetSpec which) throws IOException {
        var question = partitions.stream().collect(Collectors.toMap(partition -> partition, partition -> which));
        var answer = admin.listOffsets(question, new ListOffsetsOptions(IsolationLevel.READ_COMMITTED));
        return await("read the topics' offsets", answer.all()).entrySet().stream()
                .collect(Collectors.toMap(
                        Map.Entry::getKey, entry -> entry.getValue().offset()));
    }

    private static <T> T await(String purpose, KafkaFuture<T> answer) throws IOException {
        try {
            return answer.get();
        } catch (ExecutionException failure) {
            Throwable cause = failure.getCause();
            if (cause instanceof UnknownMemberIdException || cause instanceof RebalanceInProgressException) {
                throw SourceException.conflict("Cannot " + purpose + " while another consumer is in it. Stop that one,"
                        + " or pause the source if another gateway runs it; one that has died leaves after its"
                        + " session.timeout.ms");
            }
            throw new IOException("Cannot " + purpose + ": " + explain(failure), failure);
        } catch (InterruptedException interrupted) {
            Thread.currentThread().interrupt();
            throw new InterruptedIOException("Interrupted while waiting for Kafka");
        }
    }

    @Override
    public void close() {
        admin.close(Duration.ZERO);
    }
}
