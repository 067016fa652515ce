package io.hapax.dedup;

import io.hapax.concurrent.LogicalClock;
import io.hapax.parts.PartTracker;
import io.hapax.protocol.Session;
import io.hapax.protocol.TableContext;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;

/**
 * Verifies the keys of commits that have ended since the last sync, so that a quick retry needs no lookup.
 *
 * <p>A count cannot do that while other commits are in flight, since their rows could make up for removed ones. But a
 * table that is not replicated numbers its blocks in order. If every new number is in a part that still has its rows,
 * only the newest parts can have been dropped, and that leaves an empty one. Thread-safe.
 */
final class RecentKeys {
    /** Listing more takes ClickHouse longer than a lookup does. */
    private static final long MAX_INACTIVE_PARTS = 16_000;

    /** Snapshots go on retracing merges for this long after a request, since one that does not leaves a gap. */
    private static final Duration WANTED_FOR = Duration.ofSeconds(2);

    private final TableContext context;
    private final RowCounts counts;
    private final Deque<Landed> lastCommits = new ArrayDeque<>();

    /** A snapshot that begins after this stamp tries to verify all recent keys. */
    private final AtomicLong usefulAfter = new AtomicLong();

    private volatile boolean verifiable;
    private volatile long requestedNanos;

    private record Landed(long sentAt, List<Ids> ids) {}

    RecentKeys(TableContext context, RowCounts counts) {
        this.context = context;
        this.counts = counts;
        this.requestedNanos = context.scheduler.nanos() - WANTED_FOR.toNanos();
    }

    /** Notes a commit that has succeeded, before its ids are released. They must not change afterwards. */
    synchronized void add(long sentAt, List<Ids> ids) {
        usefulAfter.accumulateAndGet(LogicalClock.next(), Math::max);
        lastCommits.add(new Landed(sentAt, ids));
        if (lastCommits.size() > Session.FOR_COMMITS) {
            lastCommits.remove();
        }
    }

    /** Ids whose row landed after that stamp. It was in the table during any request that arrived before. */
    synchronized Ids landedAfter(long stamp) {
        var all = new Ids();
        lastCommits.stream()
                .filter(commit -> commit.sentAt > stamp)
                .flatMap(commit -> commit.ids.stream())
                .forEach(all::addAll);
        return all;
    }

    /** Whether the next snapshot is likely to verify them. */
    boolean areVerifiable() {
        return verifiable;
    }

    /** Has the snapshots try, and returns a stamp after which one must begin. */
    long want() {
        if (!areWanted()) {
            usefulAfter.accumulateAndGet(LogicalClock.next(), Math::max);
        }
        requestedNanos = context.scheduler.nanos();
        return usefulAfter.get();
    }

    boolean areWanted() {
        return verifiable && !context.scheduler.hasPassed(WANTED_FOR, requestedNanos);
    }

    /** Whether the table holds the rows of all commits up to those totals, as of a snapshot that retraced its merges. */
    boolean areInTable(PartTracker parts, RowCounts.Totals own) {
        return parts.isGapless() && counts.mayExplainLater(parts, own);
    }

    /** To be called after each snapshot. */
    void update(PartTracker parts) {
        verifiable = parts.isGapless() && counts.isComparable(parts) && parts.inactiveParts() <= MAX_INACTIVE_PARTS;
    }
}
