package io.hapax.scan;

import io.hapax.rows.BinaryBuffer;
import io.hapax.rows.InsertFormat;
import io.hapax.types.Column;
import io.hapax.types.TableSchema;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;

/**
 * Turns one slice of a commit's rows into the columns of a {@link NativeBlock}, which ClickHouse reads many times faster
 * than it parses text. The rows are written to it as they would be sent, and it is then closed. It gives up at the first
 * value that it is not certain ClickHouse would read the same way, and the rows are then sent as they are.
 *
 * <p>It runs after deduplication, so a duplicate costs it nothing, and many small requests make one block. For one
 * thread at a time.
 */
public final class NativeEncoder extends OutputStream {
    /** The rows pass through a buffer that stays in the processor's cache. */
    private static final int BUFFER_BYTES = 64 << 10;

    /** Short text can stand for wide values, so the size of the rows does not bound that of the block. */
    public static final int MAX_BLOCK_BYTES = 48 << 20;

    private final SpanScanner scanner;
    private final Target[] targets;
    private final FieldSpans spans;
    private final List<BinaryBuffer> streams = new ArrayList<>();
    private final int expectedRows;
    private final int slices;

    /** The size of the whole block so far, which all its encoders add to. */
    private final AtomicLong blockBytes;

    private long ownBytes;
    private byte[] buffer = new byte[BUFFER_BYTES];
    private int buffered;
    private int rows;
    private boolean sized;
    private boolean declined;

    /** One column of the insert. */
    private static final class Target {
        final Column column;

        final ColumnWriter writer;
        final Optional<Input> constant;

        /** It lags behind the encoder's count while rows leave the column out. */
        int rows;

        Target(Column column, ColumnWriter writer) {
            this.column = column;
            this.writer = writer;
            this.constant = Literal.defaultOf(column, writer.type);
        }

        /** ClickHouse computes a DEFAULT only for a column that the whole block leaves out, so it must be a constant. */
        void fillUpTo(int row) {
            for (; rows < row; rows++) {
                if (column.expression().isEmpty()) {
                    writer.addDefault();
                } else {
                    writer.addConstant(constant.orElseThrow(() -> StopScan.declining(FallbackReason.COLUMNS)));
                }
            }
        }
    }

    private NativeEncoder(SpanScanner scanner, TableSchema schema, int blockRows, int slices, AtomicLong blockBytes) {
        ColumnMapping mapping = scanner.mapping;
        this.scanner = scanner;
        this.expectedRows = blockRows / slices;
        this.slices = slices;
        this.blockBytes = blockBytes;
        this.spans = new FieldSpans(mapping.fields.length);
        this.targets = Arrays.stream(mapping.fields)
                .map(field -> new Target(
                        schema.column(field.name()).orElseThrow(),
                        ColumnWriter.of(field.type(), schema.serverZone(), mapping.settings, streams)))
                .toArray(Target[]::new);
        long rowBytes = Arrays.stream(mapping.fields)
                .mapToLong(field -> field.type().plain().width())
                .sum();
        Scan.require(rowBytes * blockRows <= MAX_BLOCK_BYTES, FallbackReason.LIMIT);
    }

    /** An encoder for each slice of a block with that many rows, or none if the format, a setting or a type rules it out. */
    public static List<NativeEncoder> open(
            InsertFormat format, TableSchema schema, int rows, int slices, NumberParsing numbers) {
        Format known = Format.named(format.name());
        if (known == null || known.family() == Format.Family.NATIVE) {
            return List.of();
        }
        try {
            var settings = ParseSettings.forEncoder(known.family(), format.clickHouseSettings(), numbers);
            var mapping = ColumnMapping.ofAllFields(known, schema, format.columns(), settings);
            var blockBytes = new AtomicLong();
            List<NativeEncoder> encoders = Stream.generate(Scanners.ofSpans(mapping))
                    .limit(slices)
                    .map(scanner -> new NativeEncoder(scanner, schema, rows, slices, blockBytes))
                    .toList();
            byte[] header = format.headerBytes();
            encoders.forEach(encoder -> encoder.write(header, 0, header.length));
            return encoders;
        } catch (StopScan stop) {
            return List.of();
        }
    }

    @Override
    public void write(int b) {
        write(new byte[] {(byte) b}, 0, 1);
    }

    @Override
    public void write(byte[] bytes, int offset, int length) {
        for (int done = 0; done < length && !declined; ) {
            int step = Math.min(length - done, buffer.length - buffered);
            System.arraycopy(bytes, offset + done, buffer, buffered, step);
            buffered += step;
            done += step;
            if (buffered == buffer.length) {
                encodeBuffered(false);
            }
        }
    }

    private void encodeBuffered(boolean ended) {
        try {
            var in = new Input(buffer, buffered, ended);
            int consumed = scanner.forEachRow(in, this::addRow);
            addColumns(in);
            buffered -= consumed;
            byte[] next = buffered > buffer.length / 2 ? new byte[2 * buffer.length] : buffer;
            System.arraycopy(buffer, consumed, next, 0, buffered);
            buffer = next;

            long bytes = streams.stream().mapToLong(BinaryBuffer::sizeBytes).sum();
            Scan.require(
                    blockBytes.addAndGet(bytes - ownBytes) + buffer.length <= MAX_BLOCK_BYTES, FallbackReason.LIMIT);
            ownBytes = bytes;
            if (!sized && !ended && rows > 0) {
                // Sizing the buffers from the first rows spares copying them as they grow.
                double rest =
                        Math.min(1.05 * expectedRows / rows, (double) MAX_BLOCK_BYTES / slices / (double) bytes) - 1;
                streams.forEach(stream -> stream.reserve((int) (rest * stream.sizeBytes())));
                sized = true;
            }
        } catch (StopScan stop) {
            declined = true;
        }
    }

    private void addRow(Input in, int[] captured) {
        spans.addRow(captured);
        if (spans.isFull()) {
            addColumns(in);
        }
    }

    /** Goes column by column, since a loop over values of one type is twice as quick as one that takes turns. */
    private void addColumns(Input in) {
        for (int field = 0; field < targets.length; field++) {
            Target target = targets[field];
            for (int row = 0; row < spans.rows(); row++) {
                if (target.rows == rows + row) {
                    row = target.writer.addRun(scanner.syntax, in, spans, field, row);
                    target.rows = rows + row;
                }
                if (row < spans.rows()) {
                    addValue(target, rows + row, in, spans.start(row, field), spans.end(row, field));
                }
            }
        }
        rows += spans.rows();
        spans.clear();
    }

    private void addValue(Target target, int row, Input in, int from, int to) {
        ValueSyntax syntax = scanner.syntax;
        if (from == SpanScanner.OMITTED || (from == to && syntax == ValueSyntax.CSV)) {
            return;
        }
        boolean isNull = syntax.isNull(in, from, to);
        if (isNull && !target.writer.nullable) {
            // It stands for the column's default.
            return;
        }
        if (target.rows < row) {
            target.fillUpTo(row);
        }
        if (isNull) {
            target.writer.addDefault();
        } else {
            target.writer.add(syntax, in, from, to);
        }
        target.rows++;
    }

    /** Ends the rows. */
    @Override
    public void close() {
        if (!declined) {
            encodeBuffered(true);
        }
        try {
            for (Target target : targets) {
                // Were an array of a Nested column left out, ClickHouse would size it like the others.
                if (!declined
                        && target.rows < rows
                        && (target.rows > 0 || target.column.expression().isEmpty())) {
                    target.fillUpTo(rows);
                }
            }
        } catch (StopScan stop) {
            declined = true;
        }
    }

    public boolean hasDeclined() {
        return declined;
    }

    int rows() {
        return rows;
    }

    /** Those that the rows have values for. */
    List<Column> columns() {
        return given().map(target -> target.column).toList();
    }

    /** One for each of the {@link #columns}. */
    List<ColumnWriter> writers() {
        return given().map(target -> target.writer).toList();
    }

    private Stream<Target> given() {
        return Arrays.stream(targets).filter(target -> target.rows > 0);
    }
}
