package io.hapax.scan;

import io.hapax.rows.InsertFormat;
import io.hapax.rows.Keys;
import io.hapax.rows.KeysBuilder;
import java.util.Arrays;
import java.util.function.BiConsumer;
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
    private final int[] captured;
    private Respellings respellings = new Respellings();
    private @Nullable InsertFormat insertFormat;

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
        captured = new int[2 * mapping.captures()];
        Arrays.fill(captured, OMITTED);
    }

    /** Reads what precedes the first row. If the bytes run out, it is called again from the start. */
    abstract Opening open(Input in, int from);

    /** Returns the end of the row at {@code from}, having called {@link #found} for each captured field. */
    abstract int row(Input in, int from);

    /** Returns the start of the next row, or the end of the input. */
    abstract int nextRow(Input in, int rowEnd);

    /** The remainder once the opening has been consumed. */
    InsertFormat remainder(InsertFormat ofRows) {
        return ofRows;
    }

    final void found(int capture, int from, int to) {
        captured[2 * capture] = from;
        captured[2 * capture + 1] = to;
    }

    final void foundExpression(int at, JdbcExpression expression) {
        respellings.add(at, expression);
    }

    /** Puts the value of a key column, which is not NULL. */
    void putKey(ValueReader reader, Input in, int from, int to, KeysBuilder keys) {
        syntax.put(reader, in, from, to, keys);
    }

    @Override
    public final InsertFormat remainder() {
        return insertFormat == null ? mapping.asSent() : remainder(insertFormat);
    }

    @Override
    public final Scan scan(byte[] bytes, int from, int to, boolean endOfInput, int maxHeapBytes) {
        var in = new Input(bytes, to, endOfInput);
        if (from == to) {
            return new Scan(null, to, null);
        }
        if (insertFormat != null) {
            return scanRows(in, from, insertFormat, maxHeapBytes);
        }
        try {
            Opening opening = open(in, from);
            insertFormat = opening.format();
            return scanRows(in, opening.firstRow(), insertFormat, maxHeapBytes);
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
        respellings = new Respellings();
        return new Scan(batch, at, declined, full);
    }

    private void putKeys(Input in, KeysBuilder keys) {
        for (int key = 0; key < mapping.keys.length; key++) {
            ValueReader reader = mapping.keys[key];
            int from = captured[2 * key];
            int to = captured[2 * key + 1];
            if (from == OMITTED || syntax.isNull(in, from, to)) {
                reader.putNull(keys);
            } else {
                putKey(reader, in, from, to, keys);
            }
        }
        keys.endKey();
    }

    /**
     * Hands each whole row to the sink, with the start and end of each captured value. Returns where the next call must
     * begin, or throws StopScan if the input is not all rows.
     */
    final int forEachRow(Input in, BiConsumer<Input, int[]> sink) {
        int at = 0;
        boolean inSink = false;
        try {
            if (insertFormat == null) {
                Opening opening = open(in, 0);
                insertFormat = opening.format();
                at = opening.firstRow();
            }
            while (at < in.limit) {
                int next = nextRow(in, row(in, at));
                inSink = true;
                sink.accept(in, captured);
                inSink = false;
                at = next;
            }
        } catch (StopScan stop) {
            if (inSink || stop.reason(in.ended) != null) {
                throw stop;
            }
        }
        return at;
    }
}
