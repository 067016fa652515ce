package io.hapax.ingest;

import io.hapax.rows.Batch;
import io.hapax.rows.InsertFormat;
import io.hapax.rows.Keys;
import io.hapax.rows.KeysBuilder;
import io.hapax.scan.RowScanner;
import io.hapax.scan.Scan;
import io.hapax.types.Column;
import io.hapax.types.TableSchema;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.util.BitSet;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/**
 * Reads what {@link Staging} returns: for each row two RowBinary strings, its key and all its stored columns. Computed
 * columns are among those, since computing them again might change the key.
 */
final class ConvertedRows implements RowScanner {
    private final InsertFormat shape;

    ConvertedRows(TableSchema schema) {
        shape = new InsertFormat(
                columns(schema), "RowBinary", ByteBuffer.allocate(0), Map.of("insert_allow_materialized_columns", "1"));
    }

    static List<String> columns(TableSchema schema) {
        return schema.columns().stream()
                .filter(Column::stored)
                .map(Column::name)
                .toList();
    }

    @Override
    public Scan scan(byte[] bytes, int from, int to, boolean endOfInput, int maxHeapBytes) {
        var keys = new KeysBuilder();
        IntStream.Builder spans = IntStream.builder();
        ByteBuffer in = ByteBuffer.wrap(bytes, from, to - from);
        int consumedTo = from;
        while (keys.heapBytes() < maxHeapBytes) {
            int keyStart = skipString(in);
            int keyEnd = in.position();
            int rowStart = keyStart < 0 ? -1 : skipString(in);
            if (rowStart < 0) {
                break;
            }
            consumedTo = in.position();
            keys.add(bytes, keyStart, keyEnd);
            spans.add(rowStart).add(consumedTo);
        }
        boolean full = keys.heapBytes() >= maxHeapBytes && consumedTo < to;
        if (endOfInput && consumedTo < to && !full) {
            throw new IllegalStateException("ClickHouse's converted rows end within a row");
        }
        Batch batch = keys.count() == 0
                ? null
                : new Rows(keys.build(), bytes, spans.build().toArray());
        return new Scan(batch, consumedTo, null, full);
    }

    /** Moves past a string and returns where its text starts, or -1 if it is cut short. */
    private static int skipString(ByteBuffer in) {
        long length = 0;
        for (int shift = 0; in.hasRemaining(); shift += 7) {
            byte next = in.get();
            length |= (next & 0x7FL) << shift;
            if (next >= 0) {
                if (length > in.remaining()) {
                    return -1;
                }
                in.position(in.position() + (int) length);
                return in.position() - (int) length;
            }
        }
        return -1;
    }

    @Override
    public InsertFormat remainder() {
        return shape;
    }

    private final class Rows implements Batch {
        private final Keys keys;
        private final byte[] bytes;
        private final int[] spans;

        Rows(Keys keys, byte[] bytes, int[] spans) {
            this.keys = keys;
            this.bytes = bytes;
            this.spans = spans;
        }

        @Override
        public InsertFormat format() {
            return shape;
        }

        @Override
        public Keys keys() {
            return keys;
        }

        @Override
        public int sizeBytes() {
            return spans[spans.length - 1] - spans[0];
        }

        @Override
        public void write(BitSet rows, OutputStream out) throws IOException {
            for (int row = rows.nextSetBit(0); row >= 0; row = rows.nextSetBit(row + 1)) {
                out.write(bytes, spans[2 * row], spans[2 * row + 1] - spans[2 * row]);
            }
        }
    }
}
