package io.hapax.rows;

import java.util.Arrays;

/** Packs keys one after another, whole or piece by piece. For one thread. */
public final class KeysBuilder extends BinaryBuffer {

    private int[] ends = new int[2];
    private int count;

    /** Adds the whole key {@code source[from, to)}. */
    public void add(byte[] source, int from, int to) {
        put(source, from, to);
        endKey();
    }

    /** Completes the key being built. One that is never completed is left out. */
    public void endKey() {
        if (count == ends.length) {
            ends = Arrays.copyOf(ends, 2 * count);
        }
        ends[count++] = size;
    }

    /** Makes room at once for this many keys in all, of the average size so far, but for no more bytes than given. */
    public void expect(int keys, int mostBytes) {
        if (count > 0 && keys > ends.length) {
            ends = Arrays.copyOf(ends, keys);
            reserve((int) Math.min((long) size * (keys - count) / count, mostBytes));
        }
    }

    /** Whether that key is {@code other[from, to)}. */
    public boolean holds(int index, byte[] other, int from, int to) {
        return Arrays.equals(bytes, index == 0 ? 0 : ends[index - 1], ends[index], other, from, to);
    }

    public int count() {
        return count;
    }

    /** See {@link Keys#heapBytes}. */
    public long heapBytes() {
        return Keys.heapBytes(count, size);
    }

    /** The keys so far. The builder must not be used afterwards. */
    public Keys build() {
        return new Keys(bytes, ends, count);
    }

    /** As {@link #build}, leaving out all later keys. */
    public Keys buildFirst(int keys) {
        return new Keys(bytes, ends, keys);
    }
}
