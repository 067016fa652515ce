package io.hapax.store.server;

import io.hapax.rows.Keys;
import io.hapax.rows.KeysBuilder;
import io.hapax.types.ColumnType;
import java.io.IOException;
import java.io.InputStream;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.List;

/** Reads a RowBinary answer whose rows are a 64-bit number followed by a key, a chunk at a time. */
public final class BinaryRows {
    private static final int CHUNK_BYTES = 512 << 10;
    private static final int STOP = -1;
    private static final VarHandle LONGS = MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.LITTLE_ENDIAN);

    public interface Sink {
        /** Returns whether to go on. */
        boolean accept(Keys keys, long[] numbers) throws IOException;
    }

    public interface RowEnd {
        /** Negative if the row is cut short. */
        int of(byte[] bytes, int from, int to);
    }

    public interface RowSink {
        /** Returns whether to go on. */
        boolean accept(byte[] bytes, int from, int to) throws IOException;
    }

    private interface Chunks {
        /** Returns how many of the bytes were whole rows, or {@link #STOP}. */
        int take(byte[] bytes, int length) throws IOException;
    }

    private final RowEnd keyEnd;
    private final boolean wrapped;

    private BinaryRows(List<ColumnType> types, boolean wrapped) {
        this.keyEnd = endOf(types);
        this.wrapped = wrapped;
    }

    /** The key is these columns. */
    public static BinaryRows ofColumns(List<ColumnType> types) {
        return new BinaryRows(types, false);
    }

    /** The key is the content of one String. */
    public static BinaryRows ofEncodedKeys() {
        return new BinaryRows(List.of(ColumnType.parse("String")), true);
    }

    public void read(InputStream in, Sink sink) throws IOException {
        readChunks(in, (bytes, length) -> {
            var keys = new KeysBuilder();
            long[] numbers = new long[length / Long.BYTES];
            int at = 0;
            for (int end = rowEnd(bytes, at, length); end >= 0; end = rowEnd(bytes, at, length)) {
                numbers[keys.count()] = (long) LONGS.get(bytes, at);
                keys.add(bytes, keyStart(bytes, at + Long.BYTES), end);
                at = end;
            }
            return keys.count() == 0 || sink.accept(keys.build(), numbers) ? at : STOP;
        });
    }

    /** Reads an answer with rows of any layout, one by one. */
    public static void split(InputStream in, RowEnd rowEnd, RowSink sink) throws IOException {
        readChunks(in, (bytes, length) -> {
            int at = 0;
            for (int end = rowEnd.of(bytes, at, length); end >= 0; end = rowEnd.of(bytes, at, length)) {
                if (!sink.accept(bytes, at, end)) {
                    return STOP;
                }
                at = end;
            }
            return at;
        });
    }

    private static void readChunks(InputStream in, Chunks chunks) throws IOException {
        byte[] buffer = new byte[16 << 10];
        int filled = 0;
        while (true) {
            filled += in.readNBytes(buffer, filled, buffer.length - filled);
            int at = chunks.take(buffer, filled);
            if (at == STOP) {
                return;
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

    private int rowEnd(byte[] bytes, int from, int to) {
        return from + Long.BYTES <= to ? keyEnd.of(bytes, from + Long.BYTES, to) : -1;
    }

    private int keyStart(byte[] bytes, int from) {
        int at = from;
        if (wrapped) {
            while (bytes[at] < 0) {
                at++;
            }
            at++;
        }
        return at;
    }
}
