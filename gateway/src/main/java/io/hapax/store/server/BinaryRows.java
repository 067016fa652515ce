package io.hapax.store.server;

import io.hapax.rows.Keys;
import io.hapax.rows.KeysBuilder;
import io.hapax.types.BinaryValues;
import io.hapax.types.ColumnType;
import java.io.IOException;
import java.io.InputStream;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;

/** Splits a RowBinary answer into rows as it arrives. */
public final class BinaryRows {
    private static final int CHUNK_BYTES = 512 << 10;
    private static final int CHUNK_ROWS = 16 << 10;
    private static final VarHandle LONGS = MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.LITTLE_ENDIAN);

    /** Takes a chunk of rows that are each a 64-bit number and a key. Returns whether to go on. */
    public interface Sink {
        boolean accept(Keys keys, long[] numbers) throws IOException;
    }

    /** Finds where a row ends; negative if it is cut short. */
    public interface RowEnd {
        int of(byte[] bytes, int from, int to);
    }

    /** Takes one row. Returns whether to go on. */
    public interface RowSink {
        boolean accept(byte[] bytes, int from, int to) throws IOException;
    }

    private final RowEnd rowEnd;
    private final boolean wrapped;
    private KeysBuilder keys = new KeysBuilder();
    private long[] numbers = new long[16];

    private BinaryRows(List<ColumnType> key, boolean wrapped) {
        this.rowEnd = endOf(Stream.concat(Stream.of(ColumnType.parse("UInt64")), key.stream())
                .toList());
        this.wrapped = wrapped;
    }

    /** For one answer, whose key is these columns. */
    public static BinaryRows ofColumns(List<ColumnType> types) {
        return new BinaryRows(types, false);
    }

    /** For one answer, whose key is the content of one String. */
    public static BinaryRows ofEncodedKeys() {
        return new BinaryRows(List.of(ColumnType.parse("String")), true);
    }

    public void read(InputStream in, Sink sink) throws IOException {
        split(in, rowEnd, (bytes, from, to) -> {
            if (keys.count() == numbers.length) {
                numbers = Arrays.copyOf(numbers, 2 * numbers.length);
            }
            numbers[keys.count()] = (long) LONGS.get(bytes, from);
            keys.add(bytes, wrapped ? BinaryValues.varintEnd(bytes, from + Long.BYTES) : from + Long.BYTES, to);
            return (keys.count() < CHUNK_ROWS && keys.sizeBytes() < CHUNK_BYTES) || flush(sink);
        });
        flush(sink);
    }

    private boolean flush(Sink sink) throws IOException {
        KeysBuilder full = keys;
        keys = new KeysBuilder();
        return full.count() == 0 || sink.accept(full.build(), numbers);
    }

    /** Reads an answer with rows of any layout, one by one. */
    public static void split(InputStream in, RowEnd rowEnd, RowSink sink) throws IOException {
        byte[] buffer = new byte[16 << 10];
        int filled = 0;
        while (true) {
            filled += in.readNBytes(buffer, filled, buffer.length - filled);
            int at = 0;
            for (int end = rowEnd.of(buffer, at, filled); end >= 0; end = rowEnd.of(buffer, at, filled)) {
                if (!sink.accept(buffer, at, end)) {
                    return;
                }
                at = end;
            }
            if (filled < buffer.length) {
                if (at < filled) {
                    throw new IOException("ClickHouse's answer ends inside a row");
                }
                return;
            }
            System.arraycopy(buffer, at, buffer, 0, filled - at);
            filled -= at;
            if (at == 0 || buffer.length < CHUNK_BYTES) {
                buffer = Arrays.copyOf(buffer, 2 * buffer.length);
            }
        }
    }

    public static RowEnd endOf(List<ColumnType> columns) {
        ColumnType[] types = columns.toArray(ColumnType[]::new);
        return (bytes, from, to) -> {
            int at = from;
            for (int column = 0; column < types.length && at >= 0; column++) {
                at = types[column].skipBinary(bytes, at, to);
            }
            return at;
        };
    }
}
