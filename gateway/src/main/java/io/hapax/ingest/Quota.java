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
    private final Duration timeout;
    private final String what;
    private final Semaphore left;

    /** Held by the request at the head of the queue. */
    private final ReentrantLock queue = new ReentrantLock(true);

    private long queueMovedAt = System.nanoTime();

    /** @param timeout how long the queue may make no progress before its requests are refused */
    Quota(int totalBytes, Duration timeout, String what) {
        this.totalBytes = totalBytes;
        this.timeout = timeout;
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

    /** Waits in line. The timeout restarts whenever a request ahead is served. */
    void take(int bytes) throws IOException {
        long arrived = System.nanoTime();
        queue.lock();
        try {
            long now = System.nanoTime();
            long stalled = Math.min(now - arrived, now - queueMovedAt);
            if (!left.tryAcquire(bytes, timeout.toNanos() - stalled, TimeUnit.NANOSECONDS)) {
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
