package io.hapax.kafka;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import io.hapax.kafka.SourceStatus.Move;
import io.hapax.kafka.SourceStatus.Partition;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.net.InetAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.ExecutionException;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import org.apache.commons.lang3.exception.ExceptionUtils;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.ListOffsetsOptions;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.IsolationLevel;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.KafkaFuture;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.TopicPartitionInfo;
import org.apache.kafka.common.errors.RebalanceInProgressException;
import org.apache.kafka.common.errors.UnknownMemberIdException;
import org.apache.kafka.common.errors.UnknownTopicOrPartitionException;
import org.jspecify.annotations.Nullable;

/** A source's topics and group, seen from outside the group: also while the source is paused or held up. Thread-safe. */
final class KafkaAdmin implements AutoCloseable {
    private final SourceSpec spec;
    private final Admin admin;

    /**
     * The offsets of the partitions that can be read.
     *
     * @param missing why a topic has no partitions here
     * @param offline why a partition that exists is not here
     */
    record Lag(
            List<Partition> partitions,
            @Nullable String missing,
            @Nullable String offline) {
        static final Lag UNKNOWN = new Lag(List.of(), null, null);

        @Nullable
        String problem() {
            return offline == null ? missing : offline;
        }
    }

    KafkaAdmin(SourceSpec spec, ClientProperties properties) throws IOException {
        BrokerProbe.check(properties.brokers(), properties.brokerTls(), InetAddress::getAllByName);
        this.spec = spec;
        try {
            this.admin = Admin.create(properties.forAdmin());
        } catch (KafkaException failure) {
            throw new IOException(explain(failure), failure);
        }
    }

    /** Kafka's client wraps the error that says what is wrong in others that do not. */
    static String explain(Throwable failure) {
        Throwable cause = ExceptionUtils.getRootCause(failure);
        return requireNonNullElse(cause.getMessage(), cause.toString());
    }

    Lag measureLag() throws IOException {
        List<String> topics = topics();
        String missing =
                topics.isEmpty() ? "No topic matches " + spec.definition().topicPattern() : null;
        String offline = null;
        var partitions = new ArrayList<TopicPartition>();
        for (var topic : new TreeMap<>(admin.describeTopics(topics).topicNameValues()).entrySet()) {
            try {
                for (TopicPartitionInfo info : await("find the topic " + topic.getKey(), topic.getValue())
                        .partitions()) {
                    var partition = new TopicPartition(topic.getKey(), info.partition());
                    if (info.leader() == null || info.leader().isEmpty()) {
                        offline = "The partition " + partition + " has no leader";
                    } else {
                        partitions.add(partition);
                    }
                }
            } catch (IOException failure) {
                if (!(ExceptionUtils.getRootCause(failure) instanceof UnknownTopicOrPartitionException)) {
                    throw failure;
                }
                missing = failure.getMessage();
            }
        }
        return new Lag(measure(partitions), missing, offline);
    }

    private List<String> topics() throws IOException {
        SourceDefinition definition = spec.definition();
        return definition.topicPattern() == null
                ? definition.topics()
                : await("list the topics", admin.listTopics().names()).stream()
                        .filter(definition::reads)
                        .toList();
    }

    private List<Partition> measure(List<TopicPartition> partitions) throws IOException {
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
            measured.add(new Partition(partition.topic(), partition.partition(), start, committed, end, lag, null));
        }
        return measured;
    }

    /** Where a rewind would move the group. A time never moves it forward, past records that are not stored. */
    List<Move> planRewind(Position position) throws IOException {
        return plan(position, partition -> true).stream()
                .map(move -> position.kind() == Position.Kind.TIME && move.to() > move.from()
                        ? new Move(move.topic(), move.partition(), move.from(), move.from())
                        : move)
                .toList();
    }

    /** Where the group is to start in those of the topics' partitions for which it has no offset. */
    List<Move> planStart(Position position, Predicate<String> topics) throws IOException {
        return plan(position, partition -> partition.committed() == null && topics.test(partition.topic()));
    }

    private List<Move> plan(Position position, Predicate<Partition> chosen) throws IOException {
        Lag lag = measureLag();
        if (lag.offline() != null) {
            throw new IOException(lag.offline());
        }
        List<Partition> partitions = lag.partitions().stream().filter(chosen).toList();
        Map<TopicPartition, Long> atTime = position.kind() == Position.Kind.TIME
                ? offsets(
                        partitions.stream().map(Partition::id).toList(),
                        OffsetSpec.forTimestamp(position.time().toEpochMilli()))
                : Map.of();
        var moves = new ArrayList<Move>();
        for (Partition now : partitions) {
            long from = requireNonNullElse(now.committed(), now.start());
            long first = atTime.getOrDefault(now.id(), -1L);
            long to = switch (position.kind()) {
                case EARLIEST -> now.start();
                case LATEST -> now.end();
                case TIME -> first < 0 ? now.end() : first;
                case AVAILABLE -> from < now.start() || from > now.end() ? now.start() : from;
            };
            moves.add(new Move(now.topic(), now.partition(), from, to));
        }
        return moves;
    }

    /** The broker takes offsets only from an empty group, so no consumer can overwrite them with a position from before. */
    void move(List<Move> moves) throws IOException {
        if (!moves.isEmpty()) {
            Map<TopicPartition, OffsetAndMetadata> targets = moves.stream()
                    .collect(Collectors.toMap(
                            move -> new TopicPartition(move.topic(), move.partition()),
                            move -> new OffsetAndMetadata(move.to())));
            await(
                    "move the offsets of the group " + spec.group(),
                    admin.alterConsumerGroupOffsets(spec.group(), targets).all());
        }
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
