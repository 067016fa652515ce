package io.hapax.ingest;

import io.hapax.clickhouse.ErrorCode;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Lends byte arrays and bounds their total size. The smallest size is outside the budget, so a small request never
 * waits. Callers wait for a buffer only while they hold none that they alone could return, so waiting cannot deadlock.
 * Thread-safe.
 */
public final class BufferBudget {
    /** Sizes stay just under a power of two, or the array's header would cost the collector another region. */
    private static final int HEADER_BYTES = 64;

    private static final int[] SIZES = IntStream.of(64 << 10, 256 << 10, 1 << 20, 4 << 20, 17 << 20)
            .map(size -> size - HEADER_BYTES)
            .toArray();

    static final int FREE_BYTES = SIZES[0];
    static final int BATCH_BYTES = SIZES[3];

    /** Holds the longest row or statement, with what follows it. */
    static final int LARGEST_BYTES = SIZES[SIZES.length - 1];

    private static final int MAX_IDLE_FREE_BUFFERS = 64;

    private final int totalBytes;
    private final Duration patience;
    private final Semaphore unlent;
    private final BlockingQueue<byte[]> idleFree = new ArrayBlockingQueue<>(MAX_IDLE_FREE_BUFFERS);
    private final Map<Integer, ArrayDeque<byte[]>> idleBySize = new HashMap<>();
    private long allocatedBytes;

    /** @param patience how long a request may wait for a buffer */
    public BufferBudget(int totalBytes, Duration patience) {
        this.totalBytes = Math.max(totalBytes, LARGEST_BYTES);
        this.patience = patience;
        this.unlent = new Semaphore(this.totalBytes, true);
    }

    /** A quarter of the heap, up to 1 GiB. */
    public static BufferBudget ofHeap() {
        return new BufferBudget((int) Math.min(Runtime.getRuntime().maxMemory() / 4, 1 << 30), Duration.ofSeconds(30));
    }

    public int lentBytes() {
        return totalBytes - unlent.availablePermits();
    }

    /** A buffer of at least that size, or null if none is to be had at once. */
    byte @Nullable [] tryBorrow(int atLeast) throws IOException {
        return borrow(atLeast, Duration.ZERO);
    }

    byte[] borrow(int atLeast) throws IOException {
        byte[] buffer = borrow(atLeast, patience);
        if (buffer == null) {
            throw ErrorCode.TOO_MANY_SIMULTANEOUS_QUERIES.because("other inserts have filled the limit of "
                    + (totalBytes >> 20) + " MiB on queued bytes; send this one again later");
        }
        return buffer;
    }

    private byte @Nullable [] borrow(int atLeast, Duration wait) throws IOException {
        if (atLeast <= FREE_BYTES) {
            byte[] idle = idleFree.poll();
            return idle == null ? new byte[FREE_BYTES] : idle;
        }
        int size =
                Arrays.stream(SIZES).filter(any -> any >= atLeast).findFirst().orElseThrow();
        try {
            return unlent.tryAcquire(size, wait.toNanos(), TimeUnit.NANOSECONDS) ? reuseOrAllocate(size) : null;
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new InterruptedIOException("Interrupted while waiting for a buffer");
        }
    }

    private synchronized byte[] reuseOrAllocate(int size) {
        byte[] idle = idle(size).poll();
        if (idle != null) {
            return idle;
        }
        allocatedBytes += size;
        for (ArrayDeque<byte[]> others : idleBySize.values()) {
            while (allocatedBytes > totalBytes && !others.isEmpty()) {
                allocatedBytes -= others.pop().length;
            }
        }
        return new byte[size];
    }

    void giveBack(byte[] buffer) {
        if (buffer.length == FREE_BYTES) {
            var unused = idleFree.offer(buffer);
        } else if (buffer.length > FREE_BYTES) {
            synchronized (this) {
                idle(buffer.length).push(buffer);
            }
            unlent.release(buffer.length);
        }
    }

    private ArrayDeque<byte[]> idle(int size) {
        return idleBySize.computeIfAbsent(size, any -> new ArrayDeque<>());
    }
}
