package io.hapax.rows;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;
import java.util.Arrays;

/** Packs keys one after another, whole or piece by piece. For one thread. */
public final class KeysBuilder {
    private static final VarHandle LONGS = MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.LITTLE_ENDIAN);

    private byte[] bytes = new byte[64];
    private int[] ends = new int[2];
    private int size;
    private int count;

    /** Adds the whole key {@code source[from, to)}. */
    public void add(byte[] source, int from, int to) {
        put(source, from, to);
        endKey();
    }

    /** Appends bytes to the key being built. */
    public void put(byte[] source, int from, int to) {
        makeRoom(to - from);
        System.arraycopy(source, from, bytes, size, to - from);
        size += to - from;
    }

    /** Appends the lowest {@code width} bytes of a number, of at most eight, least significant first. */
    public void putNumber(long value, int width) {
        makeRoom(Long.BYTES);
        LONGS.set(bytes, size, value);
        size += width;
    }

    /** Appends a RowBinary String: its length in the shortest form, then its bytes. */
    public void putString(byte[] source, int from, int to) {
        int length = to - from;
        for (; length > 0x7F; length >>>= 7) {
            putNumber(length | 0x80, 1);
        }
        putNumber(length, 1);
        put(source, from, to);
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
            makeRoom((int) Math.min((long) size * (keys - count) / count, mostBytes));
        }
    }

    public int count() {
        return count;
    }

    /** See {@link Keys#heapBytes}. */
    public long heapBytes() {
        return Keys.heapBytes(count, size);
    }

    public int sizeBytes() {
        return size;
    }

    /** The keys so far. The builder must not be used afterwards. */
    public Keys build() {
        return new Keys(bytes, ends, count);
    }

    /** As {@link #build}, leaving out all later keys. */
    public Keys buildFirst(int keys) {
        return new Keys(bytes, ends, keys);
    }

    private void makeRoom(int length) {
        if (length > bytes.length - size) {
            bytes = Arrays.copyOf(bytes, Math.max(Math.addExact(size, length), 2 * bytes.length));
        }
    }
}
