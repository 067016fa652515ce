package io.hapax.ingest;

import io.hapax.rows.Batch;
import io.hapax.rows.InsertFormat;
import io.hapax.rows.Keys;
import io.hapax.rows.KeysBuilder;
import io.hapax.scan.RowScanner;
import io.hapax.scan.Scan;
import io.hapax.types.BinaryValues;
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
 * Scans what a {@link Conversion} returns: for each row two RowBinary strings, its key and all its stored columns. Those
 * include the computed columns, since computing them again might change the key.
 */
record ConvertedRows(InsertFormat remainder) implements RowScanner {
    ConvertedRows(TableSchema schema) {
        this(new InsertFormat(
                columns(schema),
                "RowBinary",
                ByteBuffer.allocate(0),
                Map.of("insert_allow_materialized_columns", "1")));
    }

    static List<String> columns(TableSchema schema) {
        return Insert.names(schema.columns().stream().filter(Column::stored).toList());
    }

    @Override
    public Scan scan(byte[] bytes, int from, int to, boolean endOfInput, int maxHeapBytes) {
        var keys = new KeysBuilder();
        IntStream.Builder spans = IntStream.builder();
        int at = from;
        while (keys.heapBytes() < maxHeapBytes) {
            int keyEnd = BinaryValues.skipString(bytes, at, to);
            int rowEnd = keyEnd < 0 ? keyEnd : BinaryValues.skipString(bytes, keyEnd, to);
            if (rowEnd < 0) {
                break;
            }
            keys.add(bytes, BinaryValues.varintEnd(bytes, at), keyEnd);
            spans.add(BinaryValues.varintEnd(bytes, keyEnd)).add(rowEnd);
            at = rowEnd;
        }
        boolean full = keys.heapBytes() >= maxHeapBytes && at < to;
        if (endOfInput && at < to && !full) {
            throw new IllegalStateException("ClickHouse's converted rows end within a row");
        }
        Batch batch = keys.count() == 0
                ? null
                : new Rows(remainder, keys.build(), bytes, spans.build().toArray());
        return new Scan(batch, at, null, full);
    }

    @SuppressWarnings("ArrayRecordComponent")
    private record Rows(InsertFormat format, Keys keys, byte[] bytes, int[] spans) implements Batch {
        @Override
        public int sizeBytes() {
            return spans[spans.length - 1] - spans[0];
        }

        @Override
        public int largestRowBytes() {
            return IntStream.range(0, keys.count())
                    .map(row -> spans[2 * row + 1] - spans[2 * row])
                    .max()
                    .orElse(0);
        }

        @Override
        public void write(BitSet rows, OutputStream out) throws IOException {
            for (int row = rows.nextSetBit(0); row >= 0; row = rows.nextSetBit(row + 1)) {
                out.write(bytes, spans[2 * row], spans[2 * row + 1] - spans[2 * row]);
            }
        }
    }
}
