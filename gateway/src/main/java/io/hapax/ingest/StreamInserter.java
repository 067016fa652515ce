package io.hapax.ingest;

import io.hapax.api.InsertResult;
import io.hapax.api.StaleSchemaException;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.Reply;
import io.hapax.clickhouse.Request;
import io.hapax.rows.InsertFormat;
import io.hapax.scan.FallbackReason;
import io.hapax.scan.RowScanner;
import io.hapax.streams.Spool;
import io.hapax.types.Column;
import io.hapax.types.TableSchema;
import java.io.IOException;
import java.io.InputStream;
import java.util.List;
import org.apache.commons.io.function.IOSupplier;
import org.apache.commons.io.input.TeeInputStream;

/**
 * Stores one request body as it streams in. It is scanned as far as a scanner is certain of it, and ClickHouse converts
 * the rest. For one thread and one call.
 */
record StreamInserter(InsertDriver driver, String format, InputBuffer rows) {
    /** Closes the buffer. */
    InsertResult store() throws IOException {
        Insert insert = driver.insert();
        try (rows;
                var pipeline = new BatchPipeline(driver, rows)) {
            TableSchema schema = insert.schemaFor(format);
            rows.fillBatch();
            int start = insert.firstRow(format, rows.bytes(), rows.from(), rows.to());
            rows.moveTo(start);
            boolean whole = rows.ended();
            try {
                return scan(pipeline, schema);
            } catch (StaleSchemaException e) {
                if (!whole || pipeline.hasStoredRows()) {
                    throw e;
                }
                rows.moveTo(start);
                return scan(pipeline, insert.sink().schemaAfter(insert.sink().arrive()));
            }
        }
    }

    private InsertResult scan(BatchPipeline pipeline, TableSchema schema) throws IOException {
        RowScanner scanner = driver.scanners(format, schema).get();
        // ClickHouse can split a Native block that is too large for the buffer.
        FallbackReason fallback =
                pipeline.run(scanner, schema, format.equalsIgnoreCase("Native") || storesOversizedRows());
        if (fallback == null) {
            return pipeline.finish();
        }
        driver.countConversion(fallback);
        TableSchema current = driver.insert().freshSchema();
        // The scanner may have written the remainder's column list or header from its schema.
        if (fallback != FallbackReason.FORMAT && !current.columns().equals(schema.columns())) {
            throw new StaleSchemaException();
        }
        Sender sender = driver.insert().sender();
        return sender != null && format.equalsIgnoreCase("Values")
                ? evaluate(sender, scanner.remainder(), current, pipeline)
                : convert(scanner.remainder(), current, pipeline);
    }

    /** An observing guard must not refuse what ClickHouse would take. It learns such rows' keys from the table. */
    private boolean storesOversizedRows() {
        return driver.insert().settings().observed() && !driver.insert().sink().mustSeeEveryRow();
    }

    /** The pipeline's last batch is stored only once ClickHouse has found nothing wrong with the remainder. */
    private InsertResult convert(InsertFormat remainder, TableSchema schema, BatchPipeline pipeline)
            throws IOException {
        try (var conversion = new Conversion(driver, schema, remainder.columns(), rows.ended())) {
            numberedAfter(pipeline.scannedRows(), () -> stage(remainder, conversion));
            InsertResult scanned = pipeline.finish();
            if (storesOversizedRows() && conversion.hasOversizedRow()) {
                return scanned.plus(conversion.storeUncounted());
            }
            // A block that the scanner declines comes here again, and is then read row by row.
            if (conversion.suitsNative() && !format.equalsIgnoreCase("Native")) {
                Insert blocks = driver.insert().withBinaryRows(ConvertedRows.columns(schema));
                return scanned.plus(driver.ingest()
                        .store(blocks, "Native", new InputBuffer(driver.ingest().budget, conversion.readNative())));
            }
            try (var converted = new InputBuffer(driver.ingest().budget, conversion.read());
                    var rest = new BatchPipeline(driver.forConvertedRows(), converted)) {
                converted.fillBatch();
                rest.run(new ConvertedRows(schema), schema, false);
                return scanned.plus(rest.finish());
            }
        }
    }

    private Conversion stage(InsertFormat remainder, Conversion conversion) throws IOException {
        try (var copy = new Spool()) {
            if (rows.ended()) {
                Request.Body whole = out -> out.write(rows.bytes(), rows.from(), rows.to() - rows.from());
                conversion.add(remainder, whole, whole);
            } else {
                InputStream rest = conversion.mayReadTwice() ? new TeeInputStream(rows.rest(), copy) : rows.rest();
                conversion.add(remainder, rest::transferTo, out -> copy.replay().transferTo(out));
            }
            conversion.findMissingKeys().check(0, Long.MAX_VALUE);
        }
        return conversion;
    }

    private InsertResult evaluate(Sender sender, InsertFormat remainder, TableSchema schema, BatchPipeline pipeline)
            throws IOException {
        Insert insert = driver.insert();
        long rowsBefore = pipeline.scannedRows();
        List<Column> columns = Insert.listed(remainder.columns(), schema);
        var evaluation = new ValuesEvaluation(columns, insert.requiredKey(schema), insert.settings());
        try (Reply reply = numberedAfter(rowsBefore, () -> evaluation.open(sender, rows))) {
            InsertResult scanned = pipeline.finish();
            Insert binary = insert.withBinaryRows(Insert.names(columns));
            var evaluated = new InputBuffer(driver.ingest().budget, reply.body());
            return scanned.plus(
                    numberedAfter(rowsBefore, () -> driver.ingest().store(binary, "RowBinaryWithDefaults", evaluated)));
        }
    }

    /** Runs a step on rows that follow so many others in the request, and corrects the row numbers in its error. */
    private static <T> T numberedAfter(long rowsBefore, IOSupplier<T> step) throws IOException {
        try {
            return step.get();
        } catch (ClickHouseException error) {
            throw RowNumbers.after(rowsBefore, error);
        }
    }
}
