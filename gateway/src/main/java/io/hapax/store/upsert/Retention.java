package io.hapax.store.upsert;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import io.hapax.concurrent.Scheduler;
import io.hapax.upsert.PrimaryKeyTable;
import java.io.IOException;
import java.time.Instant;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Schedules the removal of expired data from primary-key tables. Automatic partitions are dropped when a new period begins.
 * Deleted rows' values are purged when the owner starts, and then seven times per changelog TTL, but at least daily. A purge
 * may rewrite whole partitions, so one table runs at a time, for at most a twentieth of its time. Thread-safe.
 */
public final class Retention {
    private static final Logger LOG = LoggerFactory.getLogger(Retention.class);
    private static final int TIMES_PER_TTL = 7;
    private static final int REST_PER_WORK = 19;
    private static final long SHORTEST_INTERVAL_NANOS = TimeUnit.MINUTES.toNanos(1);
    private static final long LONGEST_INTERVAL_NANOS = TimeUnit.DAYS.toNanos(1);

    public interface Purge {
        void run() throws IOException;
    }

    /** @param oldestPartition the oldest automatic partition that the last run kept */
    private record NextRun(long dueNanos, Optional<String> oldestPartition) {}

    private final Scheduler scheduler;
    private final AtomicBoolean running = new AtomicBoolean();
    private final Cache<PrimaryKeyTable, NextRun> nextRuns =
            Caffeine.newBuilder().weakKeys().build();

    public Retention(Scheduler scheduler) {
        this.scheduler = scheduler;
    }

    /** Never blocks. */
    public void startIfDue(PrimaryKeyTable table, Purge purge) {
        Instant now = Instant.now();
        Optional<String> oldest = table.upsertSchema().autoPartitions.map(partitions -> partitions.oldest(now));
        NextRun next = nextRuns.getIfPresent(table);
        boolean due = next == null || scheduler.nanos() - next.dueNanos >= 0 || !oldest.equals(next.oldestPartition);
        if (due && running.compareAndSet(false, true)) {
            scheduler.spawn(() -> {
                long began = scheduler.nanos();
                long interval = 0;
                try {
                    table.expire(now);
                    purge.run();
                    interval = Math.min(table.upsertSchema().logTtl.toNanos() / TIMES_PER_TTL, LONGEST_INTERVAL_NANOS);
                } catch (IOException failure) {
                    LOG.warn(
                            "Cannot remove the expired data of {}: {}",
                            table.writer().table(),
                            failure.getMessage());
                } finally {
                    long rest = Math.max((scheduler.nanos() - began) * REST_PER_WORK, SHORTEST_INTERVAL_NANOS);
                    nextRuns.put(table, new NextRun(scheduler.nanos() + Math.max(interval, rest), oldest));
                    running.set(false);
                }
            });
        }
    }
}
