package io.hapax.kafka;

import java.time.Duration;
import java.util.Collection;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.RebalanceInProgressException;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Commits the offsets of written records, one request at a time. A commit that is lost costs only a replay. For the polling
 * thread, except {@link #problem}.
 */
final class OffsetCommitter {
    private static final Logger LOG = LoggerFactory.getLogger(OffsetCommitter.class);
    private static final long RETRY_NANOS = Duration.ofMillis(500).toNanos();

    /** For the assigned partitions, the first offsets that are not known to be written. */
    private final Map<TopicPartition, OffsetAndMetadata> written = new HashMap<>();

    private Map<TopicPartition, OffsetAndMetadata> committed = Map.of();
    private boolean committing;
    private long notBeforeNanos = System.nanoTime();
    private volatile @Nullable String problem;

    void add(Map<TopicPartition, OffsetAndMetadata> offsets) {
        written.putAll(offsets);
    }

    /** Why the last commit failed. */
    Optional<String> problem() {
        return Optional.ofNullable(problem);
    }

    void commitIfDue(Consumer<?, ?> consumer) {
        if (committing || written.isEmpty() || written.equals(committed) || System.nanoTime() - notBeforeNanos < 0) {
            return;
        }
        Map<TopicPartition, OffsetAndMetadata> offsets = Map.copyOf(written);
        committing = true;
        consumer.commitAsync(offsets, (answer, error) -> {
            committing = false;
            committed = error == null ? offsets : Map.of();
            notBeforeNanos = System.nanoTime() + (error == null ? 0 : RETRY_NANOS);
            problem = error == null || error instanceof RebalanceInProgressException
                    ? null
                    : "Cannot commit offsets: " + KafkaAdmin.explain(error);
        });
    }

    void commitNow(Consumer<?, ?> consumer, Duration timeout) {
        try {
            consumer.commitSync(written, timeout);
        } catch (KafkaException error) {
            LOG.debug("Some records will be read again: {}", error.getMessage());
        }
    }

    void forget(Collection<TopicPartition> partitions) {
        written.keySet().removeAll(partitions);
        committed = Map.of();
        problem = null;
    }
}
