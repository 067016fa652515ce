package io.hapax.kafka;

import io.hapax.kafka.decode.SourceRecord;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.kafka.common.TopicPartition;

/**
 * Limits how long a record is put off while it waits for one in another partition. It waits for as long as the other
 * partitions make progress, within a bound. Thread-safe.
 */
final class Deferrals {
    private static final long MAX_IDLE_NANOS = Duration.ofSeconds(10).toNanos();
    private static final long MAX_WAIT_NANOS = Duration.ofMinutes(5).toNanos();

    private final Map<TopicPartition, Waiting> waiting = new ConcurrentHashMap<>();
    private volatile long progressNanos = System.nanoTime();

    private record Waiting(long offset, long sinceNanos) {}

    void noteProgress() {
        progressNanos = System.nanoTime();
    }

    void add(SourceRecord record) {
        waiting.merge(
                record.partition(),
                new Waiting(record.offset(), System.nanoTime()),
                (before, now) -> before.offset == now.offset ? before : now);
    }

    boolean mayWait(SourceRecord record) {
        Waiting known = waiting.get(record.partition());
        if (known == null || known.offset != record.offset()) {
            return true;
        }
        long waited = System.nanoTime() - known.sinceNanos;
        return waited < MAX_WAIT_NANOS && Math.min(waited, System.nanoTime() - progressNanos) < MAX_IDLE_NANOS;
    }
}
