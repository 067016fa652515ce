package io.hapax.rows;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.OutputStream;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;
import java.util.Arrays;

/** A growing array of values in ClickHouse's binary encoding, which RowBinary and Native share. For one thread. */
public class BinaryBuffer {
    static final VarHandle LONGS = MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.LITTLE_ENDIAN);

    private static final int SHORT_BYTES = 2 * Long.BYTES;

    byte[] bytes = new byte[64];
    int size;

    public final void put(byte[] source, int from, int to) {
        int length = to - from;
        if (length <= SHORT_BYTES && from <= source.length - SHORT_BYTES) {
            // Two words are quicker than a call to copy a few bytes. What lies past the end is overwritten later.
            reserve(SHORT_BYTES);
            LONGS.set(bytes, size, (long) LONGS.get(source, from));
            LONGS.set(bytes, size + Long.BYTES, (long) LONGS.get(source, from + Long.BYTES));
        } else {
            reserve(length);
            System.arraycopy(source, from, bytes, size, length);
        }
        size += length;
    }

    /** Appends the lowest {@code width} bytes of a number, of at most eight, least significant first. */
    public final void putNumber(long value, int width) {
        reserve(Long.BYTES);
        LONGS.set(bytes, size, value);
        size += width;
    }

    public final void putZeros(int count) {
        reserve(count);
        Arrays.fill(bytes, size, size + count, (byte) 0);
        size += count;
    }

    public final void putVarint(int value) {
        int rest = value;
        for (; rest > 0x7F; rest >>>= 7) {
            putNumber(rest | 0x80, 1);
        }
        putNumber(rest, 1);
    }

    /** Appends a String: its length, then its bytes. */
    public final void putString(byte[] source, int from, int to) {
        if (to - from <= 0x7F) {
            putNumber(to - from, 1);
        } else {
            putVarint(to - from);
        }
        put(source, from, to);
    }

    public final void putString(String text) {
        byte[] utf8 = text.getBytes(UTF_8);
        putString(utf8, 0, utf8.length);
    }

    public final int sizeBytes() {
        return size;
    }

    public final byte[] toByteArray() {
        return Arrays.copyOf(bytes, size);
    }

    public final void writeTo(OutputStream out) throws IOException {
        out.write(bytes, 0, size);
    }

    /** Makes room for that many more bytes. */
    public final void reserve(int length) {
        if (length > bytes.length - size) {
            grow(length);
        }
    }

    private void grow(int length) {
        bytes = Arrays.copyOf(bytes, Math.max(Math.addExact(size, length), 2 * bytes.length));
    }
}
