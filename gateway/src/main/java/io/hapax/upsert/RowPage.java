package io.hapax.upsert;

import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** A few rows packed into one array, where a new row takes the place of the old one if it fits. Not thread-safe. */
final class RowPage {
    static final int ROWS = 32;

    private static final int OVERHEAD_BYTES = 320;
    private static final byte[] NONE = {};

    /** Each row's start and length. No row is empty, so a length of 0 stands for none. */
    private final int[] spans = new int[2 * ROWS];

    private byte[] bytes = NONE;
    private int used;

    int heapBytes() {
        return bytes.length + OVERHEAD_BYTES;
    }

    byte @Nullable [] get(int place) {
        return length(place) == 0 ? null : Arrays.copyOfRange(bytes, start(place), start(place) + length(place));
    }

    /** Reads both ends of the row, which loads a short one into the processor's cache. */
    int touch(int place) {
        return length(place) == 0 ? 0 : bytes[start(place)] + bytes[start(place) + length(place) - 1];
    }

    /** Returns whether {@link #heapBytes} may have changed. */
    boolean put(int place, byte[] row) {
        boolean fits = row.length <= length(place);
        boolean full = !fits && row.length > bytes.length - used;
        if (full) {
            spans[2 * place + 1] = 0;
            repack(row.length);
        }
        if (!fits) {
            spans[2 * place] = used;
            used += row.length;
        }
        spans[2 * place + 1] = row.length;
        System.arraycopy(row, 0, bytes, start(place), row.length);
        return full;
    }

    /** Returns whether no row is left. */
    boolean remove(int place) {
        spans[2 * place + 1] = 0;
        return rowBytes() == 0;
    }

    /**
     * Closes the gaps, and leaves room to spare, which keeps the copying in proportion to the bytes put. A page without gaps
     * is being filled, and doubles.
     */
    private void repack(int moreBytes) {
        int kept = rowBytes();
        if (kept == used) {
            bytes = Arrays.copyOf(bytes, 2 * kept + moreBytes);
            return;
        }
        var packed = new byte[kept + kept / 4 + moreBytes];
        used = 0;
        for (int place = 0; place < ROWS; place++) {
            System.arraycopy(bytes, start(place), packed, used, length(place));
            spans[2 * place] = used;
            used += length(place);
        }
        bytes = packed;
    }

    private int rowBytes() {
        int sum = 0;
        for (int place = 0; place < ROWS; place++) {
            sum += length(place);
        }
        return sum;
    }

    private int start(int place) {
        return spans[2 * place];
    }

    private int length(int place) {
        return spans[2 * place + 1];
    }
}
