package io.hapax.store;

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
final class BinaryRows {
    private static final int CHUNK_BYTES = 512 << 10;
    private static final VarHandle LONGS = MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.LITTLE_ENDIAN);

    interface Sink {
        /** Returns whether to go on. */
        boolean accept(Keys keys, long[] numbers) throws IOException;
    }

    private final ColumnType[] types;
    private final boolean wrapped;

    private BinaryRows(List<ColumnType> types, boolean wrapped) {
        this.types = types.toArray(ColumnType[]::new);
        this.wrapped = wrapped;
    }

    /** The key is these columns. */
    static BinaryRows ofColumns(List<ColumnType> types) {
        return new BinaryRows(types, false);
    }

    /** The key is the content of one String. */
    static BinaryRows ofEncodedKeys() {
        return new BinaryRows(List.of(ColumnType.parse("String")), true);
    }

    void read(InputStream in, Sink sink) throws IOException {
        byte[] buffer = new byte[16 << 10];
        int filled = 0;
        while (true) {
            filled += in.readNBytes(buffer, filled, buffer.length - filled);
            var keys = new KeysBuilder();
            long[] numbers = new long[filled / Long.BYTES];
            int at = 0;
            for (int end = rowEnd(buffer, at, filled); end >= 0; end = rowEnd(buffer, at, filled)) {
                numbers[keys.count()] = (long) LONGS.get(buffer, at);
                keys.add(buffer, keyStart(buffer, at + Long.BYTES), end);
                at = end;
            }
            if (keys.count() > 0 && !sink.accept(keys.build(), numbers)) {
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

    private int rowEnd(byte[] bytes, int from, int to) {
        int at = from + Long.BYTES <= to ? from + Long.BYTES : -1;
        for (int column = 0; column < types.length && at >= 0; column++) {
            at = types[column].skipBinary(bytes, at, to);
        }
        return at;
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
