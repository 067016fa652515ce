package io.hapax.rows;

import java.util.Arrays;

/** Packs keys one after another. */
public final class KeysBuilder {
    private byte[] bytes = new byte[256];
    private int[] ends = new int[16];
    private int size;
    private int count;

    /** Adds the whole key {@code source[from, to)}. */
    public void add(byte[] source, int from, int to) {
        int length = to - from;
        if (size + length > bytes.length) {
            bytes = Arrays.copyOf(bytes, Math.max(size + length, 2 * bytes.length));
        }
        if (count == ends.length) {
            ends = Arrays.copyOf(ends, 2 * count);
        }
        System.arraycopy(source, from, bytes, size, length);
        size += length;
        ends[count++] = size;
    }

    public int count() {
        return count;
    }

    /** The keys so far. The builder must not be used afterwards. */
    public Keys build() {
        return new Keys(bytes, ends, count);
    }
}
