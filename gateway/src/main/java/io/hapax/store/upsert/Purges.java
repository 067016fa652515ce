package io.hapax.store.upsert;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import io.hapax.concurrent.Scheduler;
import io.hapax.upsert.PrimaryKeyTable;
import java.io.IOException;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Decides when each primary-key table's storage is purged of deleted rows' values: when its owner starts, and then seven times
 * in the changelog's lifetime, but at least daily. A purge may rewrite whole partitions, so one runs at a time, and a table
 * spends at most a twentieth of its time on them. Thread-safe.
 */
public final class Purges {
    private static final Logger LOG = LoggerFactory.getLogger(Purges.class);
    private static final int TIMES_PER_TTL = 7;
    private static final int REST_PER_WORK = 19;
    private static final Duration SHORTEST_INTERVAL = Duration.ofMinutes(1);
    private static final Duration LONGEST_INTERVAL = Duration.ofDays(1);

    public interface Purge {
        void run() throws IOException;
    }

    private final Scheduler scheduler;
    private final AtomicBoolean running = new AtomicBoolean();
    private final Cache<PrimaryKeyTable, Long> dueNanos =
            Caffeine.newBuilder().weakKeys().build();

    public Purges(Scheduler scheduler) {
        this.scheduler = scheduler;
    }

    /** Never blocks. */
    public void startIfDue(PrimaryKeyTable table, Purge purge) {
        Long due = dueNanos.getIfPresent(table);
        if ((due == null || scheduler.nanos() - due >= 0) && running.compareAndSet(false, true)) {
            scheduler.spawn(() -> run(table, purge));
        }
    }

    private void run(PrimaryKeyTable table, Purge purge) {
        long began = scheduler.nanos();
        Duration interval = SHORTEST_INTERVAL;
        try {
            purge.run();
            interval = Collections.min(List.of(table.rules().logTtl.dividedBy(TIMES_PER_TTL), LONGEST_INTERVAL));
        } catch (IOException failure) {
            LOG.warn("Cannot purge the deleted rows of {}: {}", table.guard().table(), failure.getMessage());
        } finally {
            long now = scheduler.nanos();
            Duration rest = Duration.ofNanos(now - began).multipliedBy(REST_PER_WORK);
            dueNanos.put(
                    table,
                    now
                            + Collections.max(List.of(interval, rest, SHORTEST_INTERVAL))
                                    .toNanos());
            running.set(false);
        }
    }
}
