package io.hapax.compress;

import io.hapax.compress.CompressionException.Kind;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Arrays;
import java.util.concurrent.Semaphore;
import org.tukaani.xz.ArrayCache;

/**
 * One body's share of the heap that all decoders may take together. A few bytes can ask for a large window, so without
 * this a handful of requests could exhaust the heap. It never waits: two bodies could each hold what the other needs.
 * One thread.
 */
final class DecoderMemory extends ArrayCache implements AutoCloseable {
    private static final int TOTAL_BYTES = (int) Math.min(Runtime.getRuntime().maxMemory() / 3, Integer.MAX_VALUE);
    private static final Semaphore UNUSED = new Semaphore(TOTAL_BYTES);

    private final Semaphore unused;
    private final int totalBytes;
    private int heldBytes;

    DecoderMemory() {
        this(UNUSED, TOTAL_BYTES);
    }

    DecoderMemory(Semaphore unused, int totalBytes) {
        this.unused = unused;
        this.totalBytes = totalBytes;
    }

    /** Returns a larger copy of the array, and accounts for it in the array's place. */
    byte[] grow(byte[] array, int length) throws IOException {
        if (length > totalBytes - heldBytes) {
            throw new CompressionException(
                    Kind.TOO_LARGE,
                    "decoding the body takes more than " + (totalBytes >> 20)
                            + " MiB, a third of the gateway's heap; compress it with a smaller window or smaller blocks");
        }
        if (!unused.tryAcquire(length)) {
            throw new CompressionException(Kind.BUSY, "other bodies take all the memory for decoding; try again later");
        }
        heldBytes += length;
        var larger = Arrays.copyOf(array, length);
        putArray(array);
        return larger;
    }

    @Override
    public byte[] getByteArray(int size, boolean fillWithZeros) {
        try {
            return grow(new byte[0], size);
        } catch (IOException refusal) {
            throw new UncheckedIOException(refusal);
        }
    }

    @Override
    public void putArray(byte[] array) {
        heldBytes -= array.length;
        unused.release(array.length);
    }

    @Override
    public void close() {
        unused.release(heldBytes);
        heldBytes = 0;
    }
}
