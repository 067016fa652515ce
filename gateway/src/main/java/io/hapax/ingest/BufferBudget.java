package io.hapax.ingest;

import java.io.IOException;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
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

    private static final int[] SIZES = IntStream.of(64 << 10, 256 << 10, 1 << 20, 4 << 20, 17 << 20, 32 << 20)
            .map(size -> size - HEADER_BYTES)
            .toArray();

    static final int FREE_BYTES = SIZES[0];
    static final int BATCH_BYTES = SIZES[3];

    /** Holds the longest row or statement, with what follows it. */
    static final int LARGEST_BYTES = SIZES[4];

    /** A batch while memory is plentiful. A row costs ClickHouse half as much in inserts of this size, as it merges less. */
    static final int BULK_BYTES = SIZES[5];

    private static final int MAX_IDLE_FREE_BUFFERS = 64;

    /** Heap for the keys and positions of scanned rows, which for narrow rows is many times their bytes. */
    final Quota rows;

    /** The same for small bodies, so that large inserts waiting on a stalled table do not hold them up. */
    final Quota rowsOfSmallBodies;

    private final Quota buffers;
    private final BlockingQueue<byte[]> idleFree = new ArrayBlockingQueue<>(MAX_IDLE_FREE_BUFFERS);
    private final Map<Integer, ArrayDeque<byte[]>> idleBySize = new HashMap<>();
    private long allocatedBytes;

    /** @param timeout see {@link Quota} */
    public BufferBudget(int totalBytes, Duration timeout) {
        this.buffers = new Quota(Math.max(totalBytes, LARGEST_BYTES), timeout, "queued bytes");
        this.rows = new Quota(Math.max(totalBytes / 2, LARGEST_BYTES), timeout, "queued rows");
        this.rowsOfSmallBodies = new Quota(rows.totalBytes() / 4, timeout, "queued rows of small inserts");
    }

    /** A quarter of the heap, up to 1 GiB, and five eighths of that again for rows. */
    public static BufferBudget ofHeap() {
        return new BufferBudget((int) Math.min(Runtime.getRuntime().maxMemory() / 4, 1 << 30), Duration.ofSeconds(30));
    }

    public int lentBytes() {
        return buffers.takenBytes() + rows.takenBytes() + rowsOfSmallBodies.takenBytes();
    }

    /** A buffer of at least that size, or null if that would mean waiting. */
    byte @Nullable [] tryBorrow(int atLeast) {
        if (atLeast <= FREE_BYTES) {
            return free();
        }
        int size = sizeFor(atLeast);
        return buffers.tryTake(size) ? reuseOrAllocate(size) : null;
    }

    /** A buffer of {@link #BULK_BYTES}, or null unless half of the budget would stay free. */
    byte @Nullable [] tryBorrowBulk() {
        return buffers.takenBytes() + BULK_BYTES < buffers.totalBytes() / 2 ? tryBorrow(BULK_BYTES) : null;
    }

    /** Waits in line for a buffer of at least that size. */
    byte[] borrow(int atLeast) throws IOException {
        if (atLeast <= FREE_BYTES) {
            return free();
        }
        int size = sizeFor(atLeast);
        buffers.take(size);
        return reuseOrAllocate(size);
    }

    private byte[] free() {
        byte[] idle = idleFree.poll();
        return idle == null ? new byte[FREE_BYTES] : idle;
    }

    private static int sizeFor(int atLeast) {
        return Arrays.stream(SIZES).filter(size -> size >= atLeast).findFirst().orElseThrow();
    }

    private synchronized byte[] reuseOrAllocate(int size) {
        byte[] idle = idle(size).poll();
        if (idle != null) {
            return idle;
        }
        allocatedBytes += size;
        for (ArrayDeque<byte[]> others : idleBySize.values()) {
            while (allocatedBytes > buffers.totalBytes() && !others.isEmpty()) {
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
            buffers.giveBack(buffer.length);
        }
    }

    private ArrayDeque<byte[]> idle(int size) {
        return idleBySize.computeIfAbsent(size, any -> new ArrayDeque<>());
    }
}
