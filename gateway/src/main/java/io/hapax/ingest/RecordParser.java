package io.hapax.ingest;

import io.hapax.api.UnavailableException;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.clickhouse.Request;
import io.hapax.rows.Batch;
import io.hapax.rows.InsertFormat;
import io.hapax.scan.RowScanner;
import io.hapax.scan.Scan;
import io.hapax.types.TableSchema;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Supplier;
import org.apache.commons.io.function.IORunnable;

/**
 * Turns records into rows, and rejects those that are not whole, well-formed rows with keys. No record can change how
 * another is parsed: a run of one-line records is read as one body, checked to have one row for each, and any other record
 * is read alone. For one thread and one call.
 */
final class RecordParser {
    /** Each takes a statement, and the caller should see progress every few seconds. */
    private static final int MAX_CONVERSIONS = 256;

    /** After this many odd records, ClickHouse converts the rest of a run in one statement. */
    private static final int MAX_RESUMED_SCANS = 8;

    private static final int MAX_HEAP_BYTES = 8 << 20;

    /** A compressed format can hold far more than its size. */
    private static final int MAX_CONVERTED_BYTES = 32 << 20;

    /** With these, a damaged length is a parse error and cannot exhaust ClickHouse's memory. */
    static final Map<String, String> STRICT = Map.of(
            "input_format_parallel_parsing", "0",
            "format_binary_max_string_size", String.valueOf(MAX_CONVERTED_BYTES),
            "format_binary_max_array_size", String.valueOf(MAX_CONVERTED_BYTES));

    /** The rows of the records that were parsed, in their order. Some of those records may be rejected all the same. */
    final List<RecordRows> parsed = new ArrayList<>();

    /** The reasons, by the record's index. */
    final TreeMap<Integer, String> rejected = new TreeMap<>();

    /** The index of the first record that is left for another call. */
    int end;

    private final InsertDriver driver;
    private final Insert insert;
    private final String format;
    private final TableSchema schema;
    private final Records records;
    private final RecordFraming framing;
    private final Supplier<RowScanner> scanners;
    private final List<Body> unscanned = new ArrayList<>();
    private final List<Staged> staged = new ArrayList<>();
    private long heapBytes;

    /** The bytes {@code [from, to)}, which hold one record, or one row for each of several. */
    private record Body(List<Integer> indexes, int from, int to) {}

    /** Converted rows of a record, or rows that are to be ignored if the index is negative. */
    private record Staged(int index, long rows) {}

    RecordParser(InsertDriver driver, String format, TableSchema schema, Records records) {
        this.driver = driver;
        this.insert = driver.insert();
        this.format = format;
        this.schema = schema;
        this.records = records;
        this.framing = new RecordFraming(format, insert.settings());
        this.scanners = driver.scanners(format, schema);
    }

    /** Parses the first of the records {@code [from, to)}, as many as fit in one step. */
    void parse(int from, int to) throws IOException {
        var run = new ArrayList<Integer>();
        for (end = from; end < to && unscanned.size() < MAX_CONVERSIONS && heapBytes < MAX_HEAP_BYTES; end++) {
            if (records.start(end) == records.end(end)) {
                continue;
            }
            if (framing.isOneLine(records.bytes(), records.start(end), records.end(end))) {
                run.add(end);
            } else {
                scanRun(run);
                run = new ArrayList<>();
                check(end, () -> scanAlone(end));
            }
        }
        scanRun(run);
        if (!unscanned.isEmpty()) {
            convert();
        }
        for (RecordRows rows : parsed) {
            check(rows.index(), () -> driver.checkKeySizes(rows.batch().keys(), rows.from(), rows.to()));
        }
    }

    /** Runs a step on one record, and rejects the record if it is at fault. */
    private void check(int index, IORunnable step) throws IOException {
        try {
            step.run();
        } catch (ClickHouseException error) {
            if (!error.isBadInput() && !error.is(ErrorCode.LIMIT_EXCEEDED)) {
                throw error;
            }
            rejected.put(index, error.getMessage());
        }
    }

    private void scanAlone(int index) throws ClickHouseException {
        int to = records.end(index);
        int from = insert.firstRow(format, records.bytes(), records.start(index), to);
        if (from == to) {
            return;
        }
        var body = new Body(List.of(index), from, to);
        Scan scan = scan(body);
        Batch rows = scan.batch();
        if (scan.declined() != null) {
            framing.requireWhole(records.bytes(), from, to);
            unscanned.add(body);
        } else if (rows != null) {
            parsed.add(new RecordRows(index, rows, 0, rows.keys().count(), false));
        }
    }

    private void scanRun(List<Integer> run) {
        List<Integer> rest = run;
        for (int resumed = 0; !rest.isEmpty(); resumed++) {
            Body body = lines(rest);
            Scan scan = scan(body);
            Batch rows = scan.batch();
            int count = rows == null ? 0 : rows.keys().count();
            int expectedEnd = count < rest.size() ? records.start(rest.get(count)) : body.to;
            if (rows == null || count > rest.size() || scan.consumedTo() != expectedEnd) {
                unscanned.add(body);
                return;
            }
            for (int row = 0; row < count; row++) {
                parsed.add(new RecordRows(rest.get(row), rows, row, row + 1, false));
            }
            int next = resumed < MAX_RESUMED_SCANS ? Math.min(count + 1, rest.size()) : rest.size();
            if (next > count) {
                unscanned.add(lines(rest.subList(count, next)));
            }
            rest = rest.subList(next, rest.size());
        }
    }

    private Body lines(List<Integer> run) {
        return new Body(run, records.start(run.get(0)), records.lineEnd(run.get(run.size() - 1)));
    }

    private Scan scan(Body body) {
        Scan scan = scanners.get().scan(records.bytes(), body.from, body.to, true);
        if (scan.declined() != null) {
            driver.countConversion(scan.declined());
        }
        heapBytes += scan.batch() == null ? 0 : scan.batch().keys().heapBytes();
        return scan;
    }

    private void convert() throws IOException {
        if (!insert.freshSchema().equals(schema)) {
            throw new UnavailableException("The columns of " + insert.sink().table() + " have just changed");
        }
        try (var conversion = new Conversion(driver, schema, insert.columns(), true)) {
            for (Body body : unscanned) {
                stage(body, conversion);
            }
            if (!staged.isEmpty()) {
                readConverted(conversion);
            }
        }
        parsed.sort(Comparator.comparingInt(RecordRows::index));
    }

    /** A run that fails, or does not give one row for each record, is split until the records at fault stand alone. */
    private void stage(Body body, Conversion conversion) throws IOException {
        int first = body.indexes.get(0);
        if (body.indexes.size() == 1) {
            check(first, () -> {
                long rows = add(body, conversion);
                if (rows == 0) {
                    throw ErrorCode.BAD_ARGUMENTS.because("ClickHouse finds no row in the record");
                }
                staged.add(new Staged(first, rows));
            });
            return;
        }
        String problem = "";
        try {
            long rows = add(body, conversion);
            if (rows == body.indexes.size()) {
                body.indexes.forEach(index -> staged.add(new Staged(index, 1)));
                return;
            }
            staged.add(new Staged(-1, rows));
        } catch (ClickHouseException error) {
            if (!error.isBadInput()) {
                throw error;
            }
            problem = error.getMessage();
        }
        for (List<Integer> piece : RowNumbers.splitAt(problem, body.indexes)) {
            stage(lines(piece), conversion);
        }
    }

    private long add(Body body, Conversion conversion) throws IOException {
        var asSent = new InsertFormat(insert.columns(), format, ByteBuffer.allocate(0), STRICT);
        Request.Body bytes = out -> out.write(records.bytes(), body.from, body.to - body.from);
        return conversion.add(asSent, bytes, bytes);
    }

    private void readConverted(Conversion conversion) throws IOException {
        MissingKeys missingKeys = conversion.findMissingKeys();
        byte[] bytes = conversion.read().readNBytes(MAX_CONVERTED_BYTES);
        boolean whole = bytes.length < MAX_CONVERTED_BYTES;
        Batch rows =
                new ConvertedRows(schema).scan(bytes, 0, bytes.length, whole).batch();
        long to = 0;
        for (Staged record : staged) {
            long from = to;
            to += record.rows;
            if (record.index < 0) {
                continue;
            }
            if (rows != null && to <= rows.keys().count()) {
                var own = new RecordRows(record.index, rows, (int) from, (int) to, true);
                parsed.add(own);
                check(own.index(), () -> missingKeys.check(own.from(), own.to()));
            } else if (whole) {
                throw new IOException("ClickHouse returned fewer converted rows than it had parsed");
            } else {
                stopAt(
                        record.index,
                        parsed.isEmpty() || !parsed.get(parsed.size() - 1).converted());
                return;
            }
        }
    }

    /** Leaves a record whose converted rows did not fit to the next call, or rejects it if it was the first. */
    private void stopAt(int index, boolean first) {
        if (first) {
            rejected.put(
                    index, "The record's rows take more than the limit of " + (MAX_CONVERTED_BYTES >> 20) + " MiB");
        }
        end = first ? index + 1 : index;
        rejected.tailMap(end).clear();
        parsed.removeIf(rows -> rows.index() >= end);
    }
}
