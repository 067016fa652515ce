package io.hapax.protocol;

import io.hapax.api.GuardException;
import io.hapax.concurrent.LogicalClock;
import io.hapax.concurrent.WakeUp;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/**
 * Lets a request wait for a snapshot of the table that began after it arrived. One snapshot serves all who wait. Times are
 * {@link LogicalClock}. Thread-safe.
 */
public final class SnapshotBarrier {
    private static final CompletableFuture<Void> PASSED = CompletableFuture.completedFuture(null);

    private final WakeUp coordinator;
    private volatile long changedAt;
    private volatile long passedAt = -1;
    private @Nullable GuardException closedBy;
    private @Nullable Round running;
    private @Nullable CompletableFuture<Void> next;

    /**
     * One snapshot, and the requests that wait for it.
     *
     * @param afterChange whether it is the first since the table was known to change
     */
    record Round(long time, boolean afterChange, CompletableFuture<Void> passed, AtomicBoolean awaited) {
        boolean isAwaited() {
            return awaited.get();
        }
    }

    SnapshotBarrier(WakeUp coordinator) {
        this.coordinator = coordinator;
    }

    /** Makes every later request wait for a new snapshot. */
    public synchronized void invalidate() {
        changedAt = LogicalClock.next();
    }

    /** Whether a snapshot that began after that time has been taken in. */
    public boolean hasPassed(long time) {
        return passedAt > time;
    }

    /** Completes once a snapshot has been taken in that began after that time, and after the last known change. */
    public CompletableFuture<Void> after(long time) {
        long least = Math.max(time, changedAt);
        if (hasPassed(least)) {
            return PASSED;
        }
        CompletableFuture<Void> passed;
        synchronized (this) {
            if (hasPassed(least)) {
                return PASSED;
            }
            if (closedBy != null) {
                return CompletableFuture.failedFuture(closedBy);
            }
            if (running != null && running.time > least) {
                running.awaited.set(true);
                return running.passed;
            }
            if (next == null) {
                next = new CompletableFuture<>();
            }
            passed = next;
        }
        coordinator.signal();
        return passed;
    }

    synchronized boolean isAwaited() {
        return next != null;
    }

    synchronized Round begin() {
        running = new Round(
                LogicalClock.next(),
                changedAt >= passedAt,
                next == null ? new CompletableFuture<>() : next,
                new AtomicBoolean(next != null));
        next = null;
        return running;
    }

    void pass(Round round) {
        synchronized (this) {
            passedAt = round.time;
            running = null;
        }
        round.passed.complete(null);
    }

    /** Fails those who waited for the round. Until one passes, every request waits. */
    void fail(Round round, GuardException error) {
        synchronized (this) {
            invalidate();
            running = null;
        }
        round.passed.completeExceptionally(error);
    }

    /** Fails all who wait, now or later. */
    void close(GuardException error) {
        synchronized (this) {
            closedBy = error;
        }
        fail(begin(), error);
    }
}
