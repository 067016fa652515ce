package io.hapax.upsert.merge;

import io.hapax.rows.Keys;
import io.hapax.rows.KeysBuilder;
import io.netty.buffer.ByteBuf;
import java.util.Arrays;
import java.util.function.IntPredicate;

/** Finds the values in one row after another, without copying or decoding them. For one thread. */
final class Row {
    private static final int ABSENT = -1;

    private final RowLayout layout;
    private final int[] columns;
    private final int[] starts;
    private final int[] ends;
    private byte[] bytes = {};
    private int end;

    /** @param columns those that each row holds, in that order */
    Row(RowLayout layout, int[] columns) {
        this.layout = layout;
        this.columns = columns;
        starts = new int[layout.size()];
        ends = new int[layout.size()];
        Arrays.fill(starts, ABSENT);
    }

    Row read(byte[] row) {
        return read(row, 0, row.length);
    }

    Row read(Keys rows, int row) {
        return read(rows.bytes(), rows.start(row), rows.end(row));
    }

    private Row read(byte[] source, int from, int to) {
        bytes = source;
        int at = from;
        for (int i = 0; i < columns.length && at >= 0; i++) {
            starts[columns[i]] = at;
            at = layout.skip(columns[i], source, at, to);
            ends[columns[i]] = at;
        }
        if (at < 0) {
            throw new IllegalArgumentException("A row ends inside its columns");
        }
        end = at;
        return this;
    }

    /** Where the last column ends. Control columns may follow. */
    int end() {
        return end;
    }

    /** Treats the column as absent until the next row is read. */
    void omit(int column) {
        starts[column] = ABSENT;
    }

    int width() {
        return starts.length;
    }

    boolean has(int column) {
        return starts[column] != ABSENT;
    }

    /** Whether the value is NULL, or stands for it. */
    boolean isBlank(int column) {
        if (layout.isNullable(column)) {
            return bytes[starts[column]] != 0;
        }
        byte[] blank = layout.blank(column);
        return layout.mayBeBlank(column) && Arrays.equals(bytes, starts[column], ends[column], blank, 0, blank.length);
    }

    /** The value, which is not NULL, without the flag that says so. */
    Value value(int column) {
        return new Value(bytes, starts[column] + (layout.isNullable(column) ? 1 : 0), ends[column]);
    }

    void copy(int column, ByteBuf out) {
        out.writeBytes(bytes, starts[column], ends[column] - starts[column]);
    }

    /** Adds these columns together as one key. */
    void put(int[] chosen, KeysBuilder out) {
        for (int column : chosen) {
            out.put(bytes, starts[column], ends[column]);
        }
        out.endKey();
    }

    /** Part of the stored format: with another hash, a key's rows would be spread over two buckets. */
    long hash(int[] chosen) {
        long hash = 0;
        for (int column : chosen) {
            hash = 31 * hash + Write.HASHER.hashBytesToLong(bytes, starts[column], ends[column] - starts[column]);
        }
        return hash;
    }

    /** Writes a whole row that has the chosen columns of this one, and is blank elsewhere. */
    ByteBuf copyOnly(IntPredicate chosen, ByteBuf out) {
        for (int column = 0; column < width(); column++) {
            if (has(column) && chosen.test(column)) {
                copy(column, out);
            } else {
                out.writeBytes(layout.blank(column));
            }
        }
        return out;
    }
}
