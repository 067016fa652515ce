package io.hapax.guard;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Predicate;

/**
 * Lets a request wait for a look at the table that began after it arrived. One look serves all who wait. Thread-safe.
 */
final class Freshness {
    private record Waiter(long stamp, boolean needsCalm, long sinceNanos, CompletableFuture<Void> looked) {}

    private final Scheduler scheduler;
    private final Alarm keeper;

    private final List<Waiter> waiters = new ArrayList<>();
    private volatile long changedAt;
    private volatile long lookedAt = -1;

    /** The last look that found no DELETE or UPDATE under way. */
    private volatile long calmAt = -1;

    Freshness(Scheduler scheduler, Alarm keeper) {
        this.scheduler = scheduler;
        this.keeper = keeper;
    }

    /** When the last look that succeeded began. */
    long lookedAt() {
        return lookedAt;
    }

    /** Makes every later request wait for a new look. */
    synchronized void invalidate() {
        changedAt = Stamps.next();
    }

    /** Completes once the table has been looked at since it was last known to change. */
    CompletableFuture<Void> current() {
        return await(changedAt, false);
    }

    CompletableFuture<Void> lookedAfter(long stamp) {
        return await(Math.max(stamp, changedAt), false);
    }

    /** Like {@link #lookedAfter}, and no row that the look saw was about to be deleted. */
    CompletableFuture<Void> calmAfter(long stamp) {
        return await(Math.max(stamp, changedAt), true);
    }

    private CompletableFuture<Void> await(long stamp, boolean needsCalm) {
        if (!isMet(stamp, needsCalm)) {
            synchronized (this) {
                if (!isMet(stamp, needsCalm)) {
                    var waiter = new Waiter(stamp, needsCalm, scheduler.nanos(), new CompletableFuture<>());
                    waiters.add(waiter);
                    keeper.ring();
                    return waiter.looked;
                }
            }
        }
        return CompletableFuture.completedFuture(null);
    }

    private boolean isMet(long stamp, boolean needsCalm) {
        return (needsCalm ? calmAt : lookedAt) > stamp;
    }

    synchronized boolean isAwaited() {
        return !waiters.isEmpty();
    }

    /** Reports a look that began at that stamp. */
    void looked(long stamp, boolean calm) {
        synchronized (this) {
            lookedAt = stamp;
            if (calm) {
                calmAt = stamp;
            }
        }
        take(waiter -> isMet(waiter.stamp, waiter.needsCalm)).forEach(waiter -> waiter.looked.complete(null));
    }

    /** Fails those who were waiting before that stamp. Until a look succeeds, everyone waits for one. */
    void failed(long stamp, GuardException error) {
        synchronized (this) {
            changedAt = Math.max(changedAt, stamp);
        }
        take(waiter -> waiter.stamp <= stamp).forEach(waiter -> waiter.looked.completeExceptionally(error));
    }

    void expire(Duration patience, GuardException error) {
        take(waiter -> scheduler.hasPassed(patience, waiter.sinceNanos))
                .forEach(waiter -> waiter.looked.completeExceptionally(error));
    }

    private synchronized List<Waiter> take(Predicate<Waiter> wanted) {
        var taken = new ArrayList<Waiter>();
        waiters.removeIf(waiter -> wanted.test(waiter) && taken.add(waiter));
        return taken;
    }
}
