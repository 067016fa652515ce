package io.hapax.kafka;

import com.fasterxml.jackson.annotation.JsonInclude;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import org.apache.kafka.common.TopicPartition;
import org.jspecify.annotations.Nullable;

/**
 * A source and how it is doing.
 *
 * @param message why it is not simply running
 * @param partitions as of about a second ago; empty while Kafka cannot be asked
 */
public record SourceStatus(
        String name,
        SourceDefinition definition,
        String group,
        State state,
        @Nullable String message,
        List<Partition> partitions,
        Activity activity) {

    public enum State {
        STARTING,
        RUNNING,
        /** Something fails, and is tried again until it works. */
        RETRYING,
        PAUSED,
        /** It needs an operator. */
        STOPPED,
        /** Another gateway holds the table, and runs the source. */
        STANDING_BY;

        boolean isFailing() {
            return this == RETRYING || this == STOPPED;
        }
    }

    /**
     * Offsets in one partition.
     *
     * @param start the first that Kafka still has
     * @param committed the first whose record is not known to be stored; null if the group has none
     * @param end the first that no reader of committed records can see yet
     * @param lagSeconds the age of the first record that is not stored; 0 if there is none, and null while unknown
     */
    @JsonInclude(JsonInclude.Include.NON_NULL)
    public record Partition(
            String topic,
            int partition,
            long start,
            @Nullable Long committed,
            long end,
            long lag,
            @Nullable Long lagSeconds) {
        TopicPartition id() {
            return new TopicPartition(topic, partition);
        }

        Partition withLagSeconds(@Nullable Long seconds) {
            return new Partition(topic, partition, start, committed, end, lag, seconds);
        }
    }

    /** Counts since the gateway started: of records, and in the last two of rows. */
    public record Activity(long records, long skipped, long rejected, long written, long duplicates) {
        static final Activity NONE = new Activity(0, 0, 0, 0, 0);

        Activity plus(Activity more) {
            return new Activity(
                    records + more.records,
                    skipped + more.skipped,
                    rejected + more.rejected,
                    written + more.written,
                    duplicates + more.duplicates);
        }
    }

    /** A partition's committed offset before and after a rewind. */
    public record Move(String topic, int partition, long from, long to) {}

    /** In offsets; null while unknown. */
    public @Nullable Long lag() {
        return partitions.isEmpty()
                ? null
                : Long.valueOf(partitions.stream().mapToLong(Partition::lag).sum());
    }

    /** The age of the oldest record that is not stored; null while unknown. */
    public @Nullable Long lagSeconds() {
        List<Long> known = partitions.stream()
                .map(Partition::lagSeconds)
                .filter(Objects::nonNull)
                .toList();
        return known.isEmpty() || known.size() < partitions.size() ? null : Collections.max(known);
    }
}
