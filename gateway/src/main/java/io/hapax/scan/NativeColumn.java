package io.hapax.scan;

import io.hapax.rows.KeysBuilder;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.util.BitSet;
import java.util.List;

/**
 * One column of a Native block, or one part of such a column. It is read once, by the scanning thread, which notes
 * where its values lie. After that it never changes, and can write any choice of them.
 */
interface NativeColumn {
    /** Returns the end of {@code count} values. */
    int read(Input in, int from, int count);

    void write(Input in, BitSet rows, OutputStream out) throws IOException;

    /** A column that can hold a key. */
    interface Scalar extends NativeColumn {
        void putKey(Input in, int row, ValueReader key, KeysBuilder out);
    }

    /** One of the eight-byte counts and offsets, none of which can exceed an int in a block that fits in memory. */
    static int size(Input in, int at) {
        in.advance(at, Long.BYTES);
        long size = Input.word(in.bytes, at);
        Scan.require(size >= 0 && size <= Integer.MAX_VALUE, FallbackReason.SYNTAX);
        return (int) size;
    }

    /** Values that lie back to back, as in RowBinary. */
    abstract class Flat implements Scalar {
        abstract int start(int row);

        @Override
        public final void write(Input in, BitSet rows, OutputStream out) throws IOException {
            RowRanges.forEach(rows, (first, end) -> out.write(in.bytes, start(first), start(end) - start(first)));
        }
    }

    /** Values of one width. */
    final class Fixed extends Flat {
        private final int width;
        private int start;

        Fixed(int width) {
            this.width = width;
        }

        @Override
        public int read(Input in, int from, int count) {
            start = from;
            return in.advance(from, (long) count * width);
        }

        @Override
        int start(int row) {
            return start + row * width;
        }

        @Override
        public void putKey(Input in, int row, ValueReader key, KeysBuilder out) {
            key.putBinary(in, start(row), start(row + 1), out);
        }

        /** The value as an index, or a negative number if it is too large for one. */
        int index(Input in, int row) {
            long value = 0;
            for (int at = start(row + 1) - 1; at >= start(row); at--) {
                value = value << Byte.SIZE | (in.bytes[at] & 0xFF);
            }
            return value == (int) value ? (int) value : -1;
        }
    }

    /** Values that each begin with their length. */
    final class Strings extends Flat {
        private int[] starts = {};

        @Override
        public int read(Input in, int from, int count) {
            in.advance(from, count); // a count alone must not make us allocate
            int[] found = new int[count + 1];
            int at = from;
            for (int row = 0; row < count; row++) {
                found[row] = at;
                at = in.skipBinaryString(at);
            }
            found[count] = at;
            starts = found;
            return at;
        }

        @Override
        int start(int row) {
            return starts[row];
        }

        @Override
        public void putKey(Input in, int row, ValueReader key, KeysBuilder out) {
            key.putBinary(in, starts[row], starts[row + 1], out);
        }
    }

    /** Columns of equal length, one after another: the elements of a Tuple, or the paths of JSON. */
    record Group(List<NativeColumn> parts) implements NativeColumn {
        @Override
        public int read(Input in, int from, int count) {
            int at = from;
            for (NativeColumn part : parts) {
                at = part.read(in, at, count);
            }
            return at;
        }

        @Override
        public void write(Input in, BitSet rows, OutputStream out) throws IOException {
            for (NativeColumn part : parts) {
                part.write(in, rows, out);
            }
        }
    }

    /** A flag for each row, then a value for each row. */
    record Nulls(Fixed flags, Scalar values) implements Scalar {
        @Override
        public int read(Input in, int from, int count) {
            return values.read(in, flags.read(in, from, count), count);
        }

        @Override
        public void write(Input in, BitSet rows, OutputStream out) throws IOException {
            flags.write(in, rows, out);
            values.write(in, rows, out);
        }

        @Override
        public void putKey(Input in, int row, ValueReader key, KeysBuilder out) {
            int flag = flags.index(in, row);
            if (flag == 0) {
                values.putKey(in, row, key, out);
            } else {
                Scan.require(flag == 1, FallbackReason.KEY_SPELLING);
                key.putNull(out);
            }
        }
    }

    /** Where each row's elements end, then all elements: an Array or a Map. */
    final class Lists implements NativeColumn {
        private final NativeColumn elements;
        private int offsets;

        Lists(NativeColumn elements) {
            this.elements = elements;
        }

        @Override
        public int read(Input in, int from, int count) {
            offsets = from;
            int end = in.advance(from, (long) count * Long.BYTES);
            int total = 0;
            for (int at = from; at < end; at += Long.BYTES) {
                int offset = size(in, at);
                Scan.require(offset >= total, FallbackReason.SYNTAX);
                total = offset;
            }
            in.advance(end, total); // a count alone must not make us allocate
            return elements.read(in, end, total);
        }

        @Override
        public void write(Input in, BitSet rows, OutputStream out) throws IOException {
            ByteBuffer ends = ByteBuffer.allocate(Long.BYTES * rows.cardinality());
            var chosen = new BitSet();
            long total = 0;
            for (int row = rows.nextSetBit(0); row >= 0; row = rows.nextSetBit(row + 1)) {
                int first = row == 0 ? 0 : size(in, offsets + Long.BYTES * (row - 1));
                int end = size(in, offsets + Long.BYTES * row);
                chosen.set(first, end);
                total += end - first;
                ends.putLong(Long.reverseBytes(total));
            }
            out.write(ends.array());
            elements.write(in, chosen, out);
        }
    }

    /** LowCardinality: a dictionary, which is kept whole, then an index for each row. Without rows it has no bytes. */
    final class Dictionary implements Scalar {
        private static final int WIDTH_BITS = 0x3;
        private static final int HAS_OWN_VALUES = 0x200;
        private static final int REPLACES_VALUES = 0x400;

        private final Scalar values;
        private final boolean nullable;
        private Fixed indexes = new Fixed(1);
        private int start;
        private int valuesEnd;
        private int valueCount;

        Dictionary(Scalar values, boolean nullable) {
            this.values = values;
            this.nullable = nullable;
        }

        @Override
        public int read(Input in, int from, int count) {
            if (count == 0) {
                return from;
            }
            int flags = size(in, from);
            Scan.require((flags & ~(WIDTH_BITS | REPLACES_VALUES)) == HAS_OWN_VALUES, FallbackReason.SYNTAX);
            start = from;
            valueCount = size(in, from + Long.BYTES);
            valuesEnd = values.read(in, from + 2 * Long.BYTES, valueCount);
            Scan.require(size(in, valuesEnd) == count, FallbackReason.SYNTAX);
            indexes = new Fixed(1 << (flags & WIDTH_BITS));
            return indexes.read(in, valuesEnd + Long.BYTES, count);
        }

        @Override
        public void write(Input in, BitSet rows, OutputStream out) throws IOException {
            if (!rows.isEmpty()) {
                out.write(in.bytes, start, valuesEnd - start);
                out.write(ByteBuffer.allocate(Long.BYTES)
                        .putLong(Long.reverseBytes(rows.cardinality()))
                        .array());
                indexes.write(in, rows, out);
            }
        }

        @Override
        public void putKey(Input in, int row, ValueReader key, KeysBuilder out) {
            int index = indexes.index(in, row);
            Scan.require(index >= 0 && index < valueCount, FallbackReason.SYNTAX);
            if (nullable && index == 0) {
                key.putNull(out);
            } else {
                values.putKey(in, index, key, out);
            }
        }
    }

    /** A byte for each row that picks an alternative, then each alternative's own rows: a Variant or a Dynamic. */
    record Choices(Fixed picks, List<NativeColumn> alternatives, int nullPick) implements NativeColumn {
        @Override
        public int read(Input in, int from, int count) {
            int end = picks.read(in, from, count);
            int[] counts = new int[alternatives.size()];
            for (int at = from; at < end; at++) {
                int pick = in.bytes[at] & 0xFF;
                if (pick != nullPick) {
                    Scan.require(pick < counts.length, FallbackReason.SYNTAX);
                    counts[pick]++;
                }
            }
            for (int i = 0; i < counts.length; i++) {
                end = alternatives.get(i).read(in, end, counts[i]);
            }
            return end;
        }

        @Override
        public void write(Input in, BitSet rows, OutputStream out) throws IOException {
            picks.write(in, rows, out);
            int[] counts = new int[alternatives.size()];
            List<BitSet> chosen =
                    alternatives.stream().map(unused -> new BitSet()).toList();
            for (int row = 0, end = rows.length(); row < end; row++) {
                int pick = picks.index(in, row);
                if (pick != nullPick) {
                    int place = counts[pick]++;
                    if (rows.get(row)) {
                        chosen.get(pick).set(place);
                    }
                }
            }
            for (int i = 0; i < counts.length; i++) {
                alternatives.get(i).write(in, chosen.get(i), out);
            }
        }
    }
}
