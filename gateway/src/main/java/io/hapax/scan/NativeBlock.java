package io.hapax.scan;

import io.hapax.rows.BinaryBuffer;
import io.hapax.types.Column;
import java.io.IOException;
import java.io.OutputStream;
import java.util.List;
import java.util.Optional;

/**
 * The rows of some {@link NativeEncoder}s, one after another, as a single block. Several blocks would not do, since
 * ClickHouse may number them in a deduplication token.
 */
public final class NativeBlock {
    private final List<NativeEncoder> slices;
    private final List<Column> columns;
    private final int rows;

    private NativeBlock(List<NativeEncoder> slices, int rows) {
        this.slices = slices;
        this.columns = slices.get(0).columns();
        this.rows = rows;
    }

    /**
     * Empty if the rows must be sent as they are.
     *
     * @param slices closed, and each with at least one row
     * @param rows how many they were given together
     */
    public static Optional<NativeBlock> of(List<NativeEncoder> slices, int rows) {
        var block = new NativeBlock(slices, rows);
        // ClickHouse computes a DEFAULT only for a column that the whole block leaves out.
        boolean whole = slices.stream()
                        .allMatch(
                                slice -> !slice.hasDeclined() && slice.columns().equals(block.columns))
                && slices.stream().mapToInt(NativeEncoder::rows).sum() == rows;
        return whole ? Optional.of(block) : Optional.empty();
    }

    public List<Column> columns() {
        return columns;
    }

    public List<String> columnNames() {
        return columns.stream().map(Column::name).toList();
    }

    public void writeTo(OutputStream out) throws IOException {
        var counts = new BinaryBuffer();
        counts.putVarint(columns.size());
        counts.putVarint(rows);
        counts.writeTo(out);
        List<List<ColumnWriter>> writers =
                slices.stream().map(NativeEncoder::writers).toList();
        for (int i = 0; i < columns.size(); i++) {
            int index = i;
            var head = new BinaryBuffer();
            head.putString(columns.get(index).name());
            head.putString(columns.get(index).type());
            head.writeTo(out);
            List<ColumnWriter> column =
                    writers.stream().map(slice -> slice.get(index)).toList();
            column.get(0).writePrefix(out);
            column.get(0).writeValues(column, out);
        }
    }
}
