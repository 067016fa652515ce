package io.hapax.streams;

import io.vertx.core.Context;
import io.vertx.core.Vertx;
import io.vertx.core.buffer.Buffer;
import io.vertx.core.streams.ReadStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * The bytes of an event loop's stream, for one other thread to read. It reaches its end only if the source ended
 * normally; after a broken connection every read throws. The source is paused while the reader is behind. Created on
 * the source's event loop.
 */
public final class BlockingInput extends BulkInput {
    private static final int READ_AHEAD_BYTES = 64 << 10;

    /** Tiny chunks cost more memory than their bytes, so their number is limited too. */
    private static final int READ_AHEAD_CHUNKS = 512;

    private static final Duration STALL = Duration.ofSeconds(1);

    private final ReadStream<Buffer> source;
    private final Context context = Objects.requireNonNull(Vertx.currentContext());
    private final Duration idleTimeout;

    private final ArrayDeque<Buffer> queue = new ArrayDeque<>();
    private int offsetInFirst;
    private int queuedBytes;
    private int readAheadBytes = READ_AHEAD_BYTES;

    /** The reader is woken only once this many bytes are queued. */
    private int awaitedBytes;

    private boolean paused;
    private boolean ended;
    private boolean closed;
    private @Nullable Throwable failure;
    private @Nullable Stall stall;

    /** The rest of the array that {@link #gather} is waiting to have filled. */
    private @Nullable ByteBuffer room;

    public interface Stall {
        void run() throws IOException;
    }

    public BlockingInput(ReadStream<Buffer> source, Duration idleTimeout) {
        this.source = source;
        this.idleTimeout = idleTimeout;
        source.handler(this::receive).endHandler(nothing -> end()).exceptionHandler(this::fail);
    }

    private synchronized void receive(Buffer chunk) {
        if (closed) {
            return;
        }
        queue.add(chunk);
        queuedBytes += chunk.length();
        if (room != null && moveInto(room)) {
            return;
        }
        boolean full = queuedBytes > readAheadBytes || queue.size() > READ_AHEAD_CHUNKS;
        if (!paused && full) {
            paused = true;
            source.pause();
        }
        if (queuedBytes >= awaitedBytes) {
            notifyAll();
        }
    }

    private synchronized void end() {
        ended = failure == null;
        notifyAll();
    }

    private synchronized void fail(Throwable cause) {
        if (!ended && failure == null) {
            failure = cause;
            notifyAll();
        }
    }

    /** Sets what a read does, on the reader's thread, once it has waited for a second. */
    public void onStall(@Nullable Stall action) {
        stall = action;
    }

    /** Whether the source has delivered its last byte. */
    public synchronized boolean ended() {
        return ended;
    }

    @Override
    public synchronized int available() {
        return queuedBytes;
    }

    @Override
    protected int readSome(byte[] target, int offset, int length) throws IOException {
        awaitEndOrBytes();
        return gather(target, offset, length, Duration.ZERO);
    }

    /**
     * Reads until the range is full, the source has ended or the time is up, and returns the count, or -1 at the end. The
     * event loop copies straight into the array meanwhile, so a large body wakes the reader once and never pauses.
     */
    public synchronized int gather(byte[] target, int offset, int length, Duration timeout) throws IOException {
        var space = ByteBuffer.wrap(target, offset, length);
        room = space;
        try {
            await(() -> !moveInto(space), timeout);
        } finally {
            room = null;
        }
        return space.position() == offset && ended ? -1 : space.position() - offset;
    }

    /**
     * Takes the queued chunks without copying, once they hold that many bytes, the source has ended or the time is up.
     * Read-ahead grows to twice that size, so that the source need not pause between calls.
     */
    public synchronized List<Buffer> takeChunks(int bytes, Duration timeout) throws IOException {
        readAheadBytes = 2 * bytes;
        awaitedBytes = bytes;
        try {
            resumeIfLow();
            await(() -> queuedBytes >= bytes, timeout);
        } finally {
            awaitedBytes = 0;
        }
        var chunks = new ArrayList<>(queue);
        if (offsetInFirst > 0) {
            chunks.set(0, chunks.get(0).slice(offsetInFirst, chunks.get(0).length()));
        }
        discard();
        return chunks;
    }

    /** Returns whether there is space left. */
    private boolean moveInto(ByteBuffer space) {
        int count = Math.min(space.remaining(), available());
        for (int copied = 0; copied < count; ) {
            Buffer first = queue.element();
            int step = Math.min(count - copied, first.length() - offsetInFirst);
            first.getBytes(offsetInFirst, offsetInFirst + step, space.array(), space.arrayOffset() + space.position());
            space.position(space.position() + step);
            copied += step;
            offsetInFirst += step;
            if (offsetInFirst == first.length()) {
                queue.remove();
                offsetInFirst = 0;
            }
        }
        queuedBytes -= count;
        resumeIfLow();
        return space.hasRemaining();
    }

    /** Waits until a read would not block, and tells whether the source has ended. */
    public boolean awaitEndOrBytes() throws IOException {
        if (stall != null && !await(() -> available() > 0, STALL)) {
            stall.run();
        }
        if (!await(() -> available() > 0, idleTimeout)) {
            throw Futures.timedOut(idleTimeout);
        }
        return ended();
    }

    /** Returns false if the time ran out before the condition held or the stream was over. */
    private synchronized boolean await(BooleanSupplier condition, Duration timeout) throws IOException {
        long deadline = System.nanoTime() + timeout.toNanos();
        while (!condition.getAsBoolean() && failure == null && !closed && !ended) {
            long left = deadline - System.nanoTime();
            if (left <= 0) {
                return false;
            }
            try {
                TimeUnit.NANOSECONDS.timedWait(this, left);
            } catch (InterruptedException e) {
                throw Futures.interrupted();
            }
        }
        if (failure != null) {
            throw Futures.failed(failure);
        }
        if (closed) {
            throw new IOException("The stream is closed");
        }
        return true;
    }

    private void resumeIfLow() {
        if (paused && queuedBytes <= readAheadBytes / 2) {
            paused = false;
            // On the event loop, so that it cannot overtake a pause.
            context.runOnContext(nothing -> resume());
        }
    }

    private void resume() {
        synchronized (this) {
            if (paused || ended) {
                return;
            }
        }
        source.resume();
    }

    /** Discards what has arrived and what is still to come. */
    @Override
    public synchronized void close() {
        closed = true;
        discard();
        notifyAll();
    }

    private void discard() {
        queue.clear();
        offsetInFirst = 0;
        queuedBytes = 0;
        resumeIfLow();
    }
}
