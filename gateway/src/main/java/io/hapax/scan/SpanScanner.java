package io.hapax.scan;

import io.hapax.rows.InsertFormat;
import io.hapax.rows.Keys;
import io.hapax.rows.KeysBuilder;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * The loop of all formats that write row after row. A row is consumed together with the separator after it, so the
 * unconsumed bytes always begin with a row, and the header is the only state between calls. For one thread at a time.
 */
abstract class SpanScanner implements RowScanner {
    static final byte[] NEWLINE = {'\n'};

    /** After this many rows, the arrays are sized for the rest of the input. */
    static final int SAMPLE_ROWS = 16;

    /** The start of a value that the row or its header leaves out. */
    static final int OMITTED = -1;

    final ColumnMapping mapping;
    final ValueSyntax syntax;

    private final byte[] terminator;
    private final int[] keySpans;
    private BoolDigits respellings = new BoolDigits();
    private @Nullable InsertFormat shape;

    /**
     * What precedes the rows.
     *
     * @param firstRow where they begin
     */
    record Opening(InsertFormat format, int firstRow) {}

    SpanScanner(ColumnMapping mapping, ValueSyntax syntax, byte[] terminator) {
        this.syntax = syntax;
        this.mapping = mapping;
        this.terminator = terminator;
        keySpans = new int[2 * mapping.keys.length];
        Arrays.fill(keySpans, OMITTED);
    }

    /** Reads what precedes the first row. If the bytes run out, it is called again from the start. */
    abstract Opening open(Input in, int from);

    /** Returns the end of the row at {@code from}, having called {@link #found} for each key column. */
    abstract int row(Input in, int from);

    /** Returns the start of the next row, or the end of the input. */
    abstract int nextRow(Input in, int rowEnd);

    /** The remainder once the opening has been consumed. */
    InsertFormat remainder(InsertFormat ofRows) {
        return ofRows;
    }

    final void found(int key, int from, int to) {
        keySpans[2 * key] = from;
        keySpans[2 * key + 1] = to;
    }

    final void foundBoolAsDigit(int at) {
        respellings.add(at);
    }

    @Override
    public final InsertFormat remainder() {
        return shape == null ? mapping.asSent() : remainder(shape);
    }

    @Override
    public final Scan scan(byte[] bytes, int from, int to, boolean endOfInput, int maxHeapBytes) {
        var in = new Input(bytes, to, endOfInput);
        if (from == to) {
            return new Scan(null, to, null);
        }
        if (shape != null) {
            return scanRows(in, from, shape, maxHeapBytes);
        }
        try {
            Opening opening = open(in, from);
            shape = opening.format();
            return scanRows(in, opening.firstRow(), shape, maxHeapBytes);
        } catch (StopScan stop) {
            return new Scan(null, from, stop.reason(endOfInput));
        }
    }

    private Scan scanRows(Input in, int from, InsertFormat ofRows, int maxHeapBytes) {
        var keys = new KeysBuilder();
        int[] spans = new int[2];
        int at = from;
        FallbackReason declined = null;
        boolean full = false;
        try {
            for (int count = 0; at < in.limit && keys.heapBytes() < maxHeapBytes; count++) {
                if (2 * count == spans.length) {
                    int expected = count < SAMPLE_ROWS
                            ? SAMPLE_ROWS
                            : Math.max(2 * count, (int) (1.125 * count * (in.limit - from) / (at - from)));
                    expected = Math.min(expected, maxHeapBytes / Keys.HEAP_BYTES_PER_ROW + 1);
                    spans = Arrays.copyOf(spans, 2 * expected);
                    keys.expect(expected, in.limit - at);
                }
                spans[2 * count] = at;
                spans[2 * count + 1] = row(in, at);
                int next = nextRow(in, spans[2 * count + 1]);
                putKeys(in, keys);
                at = next;
            }
            full = at < in.limit;
        } catch (StopScan stop) {
            declined = stop.reason(in.ended);
        }
        var batch = keys.count() == 0
                ? null
                : new SpanBatch(ofRows, keys.build(), in.bytes, spans, terminator, respellings);
        respellings = new BoolDigits();
        return new Scan(batch, at, declined, full);
    }

    private void putKeys(Input in, KeysBuilder keys) {
        for (int key = 0; key < mapping.keys.length; key++) {
            ValueReader reader = mapping.keys[key];
            int from = keySpans[2 * key];
            int to = keySpans[2 * key + 1];
            if (from == OMITTED || syntax.isNull(in, from, to)) {
                reader.putNull(keys);
            } else {
                syntax.put(reader, in, from, to, keys);
            }
        }
        keys.endKey();
    }
}
