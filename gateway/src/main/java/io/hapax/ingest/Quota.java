package io.hapax.ingest;

import io.hapax.clickhouse.ErrorCode;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.time.Duration;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.ReentrantLock;

/** A number of bytes that requests take and give back, waiting in turn when too few are left. Thread-safe. */
final class Quota {
    private final int totalBytes;
    private final Duration patience;
    private final String what;
    private final Semaphore left;

    /** Held by the first of those who wait. */
    private final ReentrantLock queue = new ReentrantLock(true);

    private long queueMovedAt = System.nanoTime();

    /** @param patience how long the queue may stand still before those in it are refused */
    Quota(int totalBytes, Duration patience, String what) {
        this.totalBytes = totalBytes;
        this.patience = patience;
        this.what = what;
        this.left = new Semaphore(totalBytes);
    }

    int totalBytes() {
        return totalBytes;
    }

    int takenBytes() {
        return totalBytes - left.availablePermits();
    }

    /** Takes the bytes if they are there and nobody is waiting. */
    boolean tryTake(int bytes) {
        return !queue.isLocked() && left.tryAcquire(bytes);
    }

    /** Waits in turn, for as long as those ahead are being served. */
    void take(int bytes) throws IOException {
        long arrived = System.nanoTime();
        queue.lock();
        try {
            long now = System.nanoTime();
            long stoodStill = Math.min(now - arrived, now - queueMovedAt);
            if (!left.tryAcquire(bytes, patience.toNanos() - stoodStill, TimeUnit.NANOSECONDS)) {
                throw ErrorCode.TOO_MANY_SIMULTANEOUS_QUERIES.because("other inserts have filled the limit of "
                        + (totalBytes >> 20) + " MiB on " + what + "; send this one again later");
            }
            queueMovedAt = System.nanoTime();
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new InterruptedIOException("Interrupted while waiting for memory");
        } finally {
            queue.unlock();
        }
    }

    void giveBack(int bytes) {
        left.release(bytes);
    }
}
