package io.hapax.ingest;

import io.hapax.streams.BlockingInput;
import io.hapax.streams.BulkInput;
import io.hapax.streams.Spool;
import java.io.Closeable;
import java.io.IOException;
import java.io.InputStream;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * The unconsumed bytes of a stream, as one range of an array. It holds a share of the budget only while bytes come
 * quickly: those of a slow sender, or those that the budget has no room for, gather in a temporary file until
 * enough have come. For one thread.
 */
public final class InputBuffer implements Closeable {
    private static final byte[] NONE = new byte[0];
    private static final long SPILL_AFTER_NANOS = Duration.ofSeconds(1).toNanos();
    private static final int CHUNK_BYTES = 16 << 10;

    private final BufferBudget budget;
    private final InputStream source;
    private final @Nullable BlockingInput connection;

    private byte[] bytes = NONE;
    private int from;
    private int to;
    private boolean ended;
    private long expectedBytes;
    private byte[] chunk = NONE;
    private Runnable onClose = () -> {};

    /** Holds all the bytes in place of the array, and only within {@link #fill}. */
    private @Nullable Spool spool;

    public InputBuffer(BufferBudget budget, InputStream source) {
        this(budget, source, null);
    }

    /** @param connection the connection that the source reads, if it may stall */
    public InputBuffer(BufferBudget budget, InputStream source, @Nullable BlockingInput connection) {
        this.budget = budget;
        this.source = source;
        this.connection = connection;
    }

    /** Tells roughly how long the stream is, which saves growing in steps. */
    public void expect(long totalBytes) {
        expectedBytes = totalBytes;
    }

    /** Puts bytes before those of the source. Only for a new buffer. */
    public void prepend(byte[] first) throws IOException {
        bytes = budget.borrow(first.length);
        System.arraycopy(first, 0, bytes, 0, first.length);
        to = first.length;
    }

    public byte[] bytes() {
        return bytes;
    }

    int from() {
        return from;
    }

    public int to() {
        return to;
    }

    /** Whether the stream ends at {@link #to}. */
    public boolean ended() {
        return ended;
    }

    /** Takes the bytes before that index as consumed. */
    public void moveTo(int index) {
        from = index;
    }

    /**
     * Reads a batch's worth, or more if that much is unconsumed already. While memory is plentiful and the bytes come
     * quickly, it goes on to fill a bulk array.
     *
     * @return false if the buffer is full and cannot grow
     */
    boolean fillBatch() throws IOException {
        int size = to - from;
        if (!ended && expectedBytes > BufferBudget.BATCH_BYTES) {
            moveToBulkArray();
        }
        fill(size < BufferBudget.BATCH_BYTES ? BufferBudget.BATCH_BYTES : 4 * size);
        if (!ended && moveToBulkArray()) {
            long started = System.nanoTime();
            while (!ended && spool == null && to < bytes.length && System.nanoTime() - started < SPILL_AFTER_NANOS) {
                read(bytes.length - to, started);
            }
            unspill();
        }
        return size < BufferBudget.LARGEST_BYTES;
    }

    /** Reads until that many bytes are unconsumed, or the stream ends. The range may move. */
    public void fill(int wantedBytes) throws IOException {
        int wanted = Math.min(wantedBytes, BufferBudget.LARGEST_BYTES);
        long started = System.nanoTime();
        while (!ended && size() < wanted) {
            if (spool == null && to == bytes.length) {
                makeRoom(wanted);
            }
            if (isBudgeted() && System.nanoTime() - started > SPILL_AFTER_NANOS) {
                spill();
            }
            read(wanted - size(), started);
        }
        unspill();
    }

    private void read(int atMost, long startedNanos) throws IOException {
        if (spool != null || (isBudgeted() && connection != null && !connection.equals(source))) {
            readChunk(atMost);
            return;
        }
        int room = Math.min(bytes.length - to, atMost);
        int count = isBudgeted() && connection != null
                ? connection.gather(
                        bytes, to, room, Duration.ofNanos(startedNanos + SPILL_AFTER_NANOS - System.nanoTime()))
                : source.read(bytes, to, room);
        ended = count < 0;
        to += Math.max(count, 0);
    }

    /** Returns whether the unconsumed bytes now start a bulk array. */
    private boolean moveToBulkArray() {
        byte[] former = bytes;
        byte[] bulk = former.length == BufferBudget.BULK_BYTES ? former : budget.tryBorrowBulk();
        if (bulk != null && (from > 0 || bulk != former)) {
            replace(bulk);
        }
        if (bulk != null && bulk != former) {
            budget.giveBack(former);
        }
        return bulk != null;
    }

    private int size() {
        return spool == null ? to - from : (int) spool.size();
    }

    private boolean isBudgeted() {
        return bytes.length > BufferBudget.FREE_BYTES;
    }

    private void makeRoom(int wanted) throws IOException {
        int size = to - from;
        if (bytes.length >= wanted) {
            replace(bytes);
            return;
        }
        int guess = bytes.length == 0 ? 0 : (int) Math.min(wanted, expectedBytes);
        byte[] larger = budget.tryBorrow(Math.max(Math.max(size, bytes.length) + 1, guess));
        if (larger == null) {
            spill();
        } else {
            budget.giveBack(replace(larger));
        }
    }

    /** Moves the unconsumed bytes to the start of that array, and returns the former one. */
    private byte[] replace(byte[] next) {
        byte[] former = bytes;
        System.arraycopy(former, from, next, 0, to - from);
        to -= from;
        from = 0;
        bytes = next;
        return former;
    }

    /** Reads into a small array first, so that the large one can be spilled and released if the sender stalls. */
    private void readChunk(int atMost) throws IOException {
        if (chunk.length == 0) {
            chunk = new byte[CHUNK_BYTES];
        }
        int room = Math.min(Math.min(atMost, CHUNK_BYTES), spool == null ? bytes.length - to : CHUNK_BYTES);
        int count;
        onStall(this::spill);
        try {
            count = source.read(chunk, 0, room);
        } finally {
            onStall(null);
        }
        if (count < 0) {
            ended = true;
        } else if (spool != null) {
            spool.write(chunk, 0, count);
        } else {
            System.arraycopy(chunk, 0, bytes, to, count);
            to += count;
        }
    }

    private void onStall(BlockingInput.@Nullable Stall action) {
        if (connection != null) {
            connection.onStall(action);
        }
    }

    private void spill() throws IOException {
        if (spool == null) {
            spool = new Spool();
            spool.write(bytes, from, to - from);
            releaseArray();
        }
    }

    private void unspill() throws IOException {
        if (spool != null) {
            try (Spool gathered = spool) {
                spool = null;
                bytes = budget.borrow((int) gathered.size());
                to = gathered.replay().readNBytes(bytes, 0, (int) gathered.size());
            }
        }
    }

    /**
     * Lends the array to a commit that reads it until {@code done} completes, and continues in a new array. If the budget has
     * none, it waits for the commit. After a failure the array stays unchanged until this buffer is closed.
     */
    void detach(CompletableFuture<?> done) {
        byte[] next = budget.tryBorrow(Math.max(to - from, BufferBudget.BATCH_BYTES));
        if (next == null) {
            if (done.handle((result, failure) -> failure == null).join()) {
                replace(bytes);
            }
        } else {
            byte[] lent = replace(next);
            var unused = done.thenRun(() -> budget.giveBack(lent));
            onClose = () -> {
                var ignored = done.whenComplete((result, failure) -> {
                    if (failure != null) {
                        budget.giveBack(lent);
                    }
                });
            };
        }
    }

    /** The unconsumed bytes and the rest of the stream. Unless the stream has ended, the array is given up on the way. */
    public InputStream rest() {
        return new BulkInput() {
            @Override
            protected int readSome(byte[] target, int offset, int length) throws IOException {
                if (from < to) {
                    int count = Math.min(length, to - from);
                    System.arraycopy(bytes, from, target, offset, count);
                    from += count;
                    return count;
                }
                if (ended) {
                    return -1;
                }
                releaseArray();
                return source.read(target, offset, length);
            }
        };
    }

    private void releaseArray() {
        budget.giveBack(bytes);
        bytes = NONE;
        from = 0;
        to = 0;
    }

    /** Leaves the source open. */
    @Override
    public void close() throws IOException {
        releaseArray();
        onClose.run();
        onClose = () -> {};
        if (spool != null) {
            spool.close();
        }
    }
}
