package io.hapax.tables;

import io.hapax.concurrent.Scheduler;
import io.hapax.store.state.HistoryTable;
import io.hapax.store.state.HistoryTable.Counts;
import java.io.IOException;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BooleanSupplier;
import java.util.function.Predicate;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Writes this gateway's own row counts to {@code hapax.history}: one insert for all tables after each interval, and none
 * while they are idle. Thread-safe.
 */
public final class TrafficRecorder {
    public static final Duration INTERVAL = Duration.ofSeconds(5);

    private static final Logger LOG = LoggerFactory.getLogger(TrafficRecorder.class);

    private static final Duration CLOSE_TIMEOUT = Duration.ofSeconds(5);

    /** Rows wait in memory while ClickHouse is down, up to this many. */
    private static final int MAX_UNWRITTEN = 100_000;

    /** A guard, and its counters when they were last read. A changed guard is a new one, whose counters start at 0. */
    private static final class Tracked {
        final GuardedTable table;
        Counts counted = Counts.NONE;

        Tracked(GuardedTable table) {
            this.table = table;
        }
    }

    private final HistoryTable history;
    private final BooleanSupplier reachable;
    private final Predicate<GuardedTable> running;
    private final Scheduler scheduler;
    private final Set<Tracked> tracked = ConcurrentHashMap.newKeySet();
    private final List<HistoryTable.Row> unwritten = new ArrayList<>();
    private volatile boolean closed;

    TrafficRecorder(
            HistoryTable history, BooleanSupplier reachable, Predicate<GuardedTable> running, Scheduler scheduler) {
        this.scheduler = scheduler;
        this.history = history;
        this.reachable = reachable;
        this.running = running;
    }

    void track(GuardedTable table) {
        tracked.add(new Tracked(table));
    }

    public static Instant startOfInterval(Instant time) {
        return Instant.ofEpochSecond(time.getEpochSecond() - time.getEpochSecond() % INTERVAL.toSeconds());
    }

    void start() {
        scheduler.spawn(() -> {
            while (!closed) {
                Instant start = startOfInterval(Instant.now());
                scheduler.sleep(Duration.between(Instant.now(), start.plus(INTERVAL)));
                if (!closed) {
                    record(start);
                }
            }
        });
    }

    /** Records the interval that has begun, and stops. The charts are not worth delaying a shutdown for long. */
    void close() {
        closed = true;
        scheduler.await(
                CompletableFuture.runAsync(() -> record(startOfInterval(Instant.now())), scheduler::spawn),
                CLOSE_TIMEOUT);
    }

    private synchronized void record(Instant start) {
        for (Tracked guard : List.copyOf(tracked)) {
            if (!running.test(guard.table)) {
                tracked.remove(guard);
            }
            Counts now = countsOf(guard.table);
            if (!now.equals(guard.counted) && unwritten.size() < MAX_UNWRITTEN) {
                unwritten.add(new HistoryTable.Row(guard.table.name(), start, now.minus(guard.counted)));
            }
            guard.counted = now;
        }
        if (!unwritten.isEmpty() && reachable.getAsBoolean()) {
            write();
        }
    }

    /** A failed insert is not repeated, since it may have landed. */
    private void write() {
        try {
            history.add(unwritten);
        } catch (IOException failure) {
            LOG.debug("The charts will lack an interval: {}", failure.getMessage());
        }
        unwritten.clear();
    }

    private static Counts countsOf(GuardedTable table) {
        return table.writers().stream()
                .map(writer -> writer.status().activity())
                .map(activity -> new Counts(activity.received(), activity.duplicates(), activity.failedInserts()))
                .reduce(Counts.NONE, Counts::plus);
    }
}
