package io.hapax.rows;

import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.BitSet;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;

/**
 * The keys of consecutive rows, packed into one array. A key is the RowBinary encoding of its columns as
 * ClickHouse stores them, so two keys are equal exactly when their bytes are.
 */
public final class Keys {
    /** Beside its key, a row takes a span, a hash, an id and a few bits on its way to a commit. */
    public static final int HEAP_BYTES_PER_ROW = 48;

    private final byte[] bytes;
    private final int[] ends;
    private final int count;

    /** Takes over both arrays. Key {@code i} ends at {@code ends[i]} and starts where the one before it ends. */
    public Keys(byte[] bytes, int[] ends, int count) {
        this.bytes = bytes;
        this.ends = ends;
        this.count = count;
    }

    public static Keys of(byte[]... keys) {
        var builder = new KeysBuilder();
        for (byte[] key : keys) {
            builder.add(key, 0, key.length);
        }
        return builder.build();
    }

    public int count() {
        return count;
    }

    /** Roughly what these rows cost the heap until they are committed, without their own bytes. */
    public long heapBytes() {
        return heapBytes(count, start(count));
    }

    public static long heapBytes(long rows, long keyBytes) {
        return rows * HEAP_BYTES_PER_ROW + keyBytes;
    }

    /** The shared array, which callers must not change. */
    public byte[] bytes() {
        return bytes;
    }

    public int start(int index) {
        return index == 0 ? 0 : ends[index - 1];
    }

    public int end(int index) {
        return ends[index];
    }

    /** A copy of the chosen keys. */
    public Keys only(BitSet chosen) {
        int size = 0;
        for (int index = chosen.nextSetBit(0); index >= 0; index = chosen.nextSetBit(index + 1)) {
            size += end(index) - start(index);
        }
        var some = new Keys(new byte[size], new int[chosen.cardinality()], chosen.cardinality());
        for (int at = 0, index = chosen.nextSetBit(0); index >= 0; at++, index = chosen.nextSetBit(index + 1)) {
            int length = end(index) - start(index);
            System.arraycopy(bytes, start(index), some.bytes, some.start(at), length);
            some.ends[at] = some.start(at) + length;
        }
        return some;
    }

    /** A copy of one key. */
    public byte[] get(int index) {
        return Arrays.copyOfRange(bytes, start(index), end(index));
    }

    public static Keys concat(List<Keys> pieces) {
        if (pieces.size() == 1) {
            return pieces.get(0);
        }
        var all = new KeysBuilder();
        for (Keys piece : pieces) {
            IntStream.range(0, piece.count)
                    .forEach(index -> all.add(piece.bytes, piece.start(index), piece.end(index)));
        }
        return all.build();
    }

    /** One key without a copy, as something that equals the same key. */
    public ByteBuffer wrap(int index) {
        return ByteBuffer.wrap(bytes, start(index), end(index) - start(index));
    }

    public Set<ByteBuffer> toSet() {
        var set = new HashSet<ByteBuffer>(2 * count);
        IntStream.range(0, count).forEach(index -> set.add(wrap(index)));
        return set;
    }

    /** Those of the chosen rows whose key is in the set. */
    public BitSet rowsIn(Set<ByteBuffer> set, BitSet chosen) {
        var rows = new BitSet();
        chosen.stream()
                .filter(index -> !set.isEmpty() && set.contains(wrap(index)))
                .forEach(rows::set);
        return rows;
    }
}
