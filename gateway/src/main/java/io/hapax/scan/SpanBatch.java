package io.hapax.scan;

import io.hapax.rows.Batch;
import io.hapax.rows.InsertFormat;
import io.hapax.rows.Keys;
import java.io.IOException;
import java.io.OutputStream;
import java.util.BitSet;
import java.util.stream.IntStream;

/** Rows that lie one after another in their sender's bytes. What lies between two of them is a checked separator. */
final class SpanBatch implements Batch {
    private final InsertFormat insertFormat;
    private final Keys keys;
    private final byte[] bytes;
    private final int[] spans;
    private final byte[] terminator;
    private final Respellings respellings;

    /** {@code spans} holds each row's start and end; {@code terminator} lets any other row follow. */
    SpanBatch(
            InsertFormat insertFormat,
            Keys keys,
            byte[] bytes,
            int[] spans,
            byte[] terminator,
            Respellings respellings) {
        this.insertFormat = insertFormat;
        this.keys = keys;
        this.bytes = bytes;
        this.spans = spans;
        this.terminator = terminator;
        this.respellings = respellings;
    }

    @Override
    public InsertFormat format() {
        return insertFormat;
    }

    @Override
    public Keys keys() {
        return keys;
    }

    @Override
    public int sizeBytes() {
        return spans[2 * keys.count() - 1] - spans[0] + terminator.length;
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
        RowRanges.forEach(rows, (first, end) -> {
            respellings.write(bytes, spans[2 * first], spans[2 * end - 1], out);
            if (terminator.length > 0) {
                out.write(terminator);
            }
        });
    }
}
