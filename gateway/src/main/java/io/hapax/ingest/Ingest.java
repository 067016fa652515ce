package io.hapax.ingest;

import io.hapax.clickhouse.ClickHouse;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.Recent;
import io.hapax.clickhouse.Reply;
import io.hapax.guard.Receipt;
import io.hapax.guard.Receiver;
import io.hapax.guard.StaleSchemaException;
import io.hapax.guard.UnavailableException;
import io.hapax.rows.Batch;
import io.hapax.rows.Shape;
import io.hapax.scan.Decline;
import io.hapax.scan.RowScanner;
import io.hapax.scan.Scan;
import io.hapax.scan.Scanners;
import io.hapax.types.Column;
import io.hapax.types.TableSchema;
import io.micrometer.core.instrument.MeterRegistry;
import java.io.IOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Stores rows in guarded tables. A call blocks until every key of its rows is in the table. After a failure, some rows
 * may have been stored, and sending all of them again is safe. Thread-safe.
 */
public final class Ingest {
    public static final int MAX_KEY_BYTES = 64 << 10;
    public static final int MAX_ROW_BYTES = 16 << 20;

    private static final long MAX_BATCH_ROWS = 128 << 10;
    private static final int SAMPLE_BYTES = 16 << 10;

    private final ClickHouse clickHouse;
    private final BufferBudget budget;
    private final MeterRegistry meters;
    private final ServiceSettings service;

    /** By the sender's settings. Sorting them costs a small insert more than its rows do. */
    private final Recent<Map<String, String>, InsertSettings> sortedSettings = new Recent<>(ServiceSettings.LIFETIME);

    public Ingest(ClickHouse clickHouse, BufferBudget budget, MeterRegistry meters) {
        this.clickHouse = clickHouse;
        this.budget = budget;
        this.meters = meters;
        this.service = new ServiceSettings(clickHouse);
    }

    /** An error in the gateway's own statement is not the sender's, so it must not reach the sender as a 4xx. */
    public static <T> T asService(Recent.Question<T> statement) throws IOException {
        try {
            return statement.ask();
        } catch (ClickHouseException e) {
            throw new UnavailableException("The gateway's own account could not look into the insert", e);
        }
    }

    /** Sorts the settings of a sender: all of those that differ from the defaults of ClickHouse. */
    public InsertSettings settings(Map<String, String> changed) throws IOException {
        return sortedSettings.get(Map.copyOf(changed), () -> service.sort(changed));
    }

    /** The settings under which a query of the gateway's runs and is answered as it is written, whatever the account. */
    public Map<String, String> plainReply() throws IOException {
        return service.plainReply();
    }

    /** The settings under which another gateway would have committed rows of that shape. */
    public InsertSettings settingsOf(Shape shape) throws IOException {
        String compatibility =
                shape.settings().getOrDefault("compatibility", service.own().compatibility());
        var changed = new HashMap<>(service.under(compatibility).changed());
        changed.putAll(shape.settings());
        InsertSettings settings = settings(changed);
        // Converted rows name their columns, so a scanner need not decline them for what a missing list would mean.
        var scanned = new HashMap<>(settings.changed());
        if (!shape.columns().isEmpty()) {
            scanned.remove("insert_allow_materialized_columns");
        }
        return new InsertSettings(scanned, settings.overrides());
    }

    /** Stores the rows in the window and in the rest of its stream, and closes the window. */
    public Receipt store(Insert insert, String format, Window rows) throws IOException {
        try (rows) {
            TableSchema schema = insert.schemaFor(format);
            fitBatchesToRows(insert, format, schema, rows);
            rows.fillBatch();
            int start = rows.from();
            boolean whole = rows.ended();
            var pump = new Pump(insert, rows);
            try {
                return scan(insert, format, pump, schema);
            } catch (StaleSchemaException e) {
                if (!whole || pump.isSpent()) {
                    throw e;
                }
                rows.moveTo(start);
                Receiver guard = insert.guard();
                return scan(insert, format, pump, guard.schemaAfter(guard.arrive()));
            }
        }
    }

    /**
     * Stores the result of a sender's query as it streams in.
     *
     * @param input the format of the rows that the query reads through {@code input()}, if it does
     */
    public Receipt storeResult(Insert insert, String query, @Nullable String input, Window rows) throws IOException {
        var selection = new Selection(insert, query);
        try (rows;
                Reply result = selection.open(input, rows)) {
            rows.close();
            return store(insert.withBinaryRows(selection.columns()), "Native", new Window(budget, result.body()));
        }
    }

    /**
     * Stores the first of the records, as many as take one step. A record whose own rows are at fault is rejected; any
     * other error fails the call.
     */
    public RecordsReceipt storeRecords(Insert insert, String format, List<byte[]> records) throws IOException {
        return new Records(clickHouse, insert, format, records).store(reason -> countConversion(insert, reason));
    }

    private void countConversion(Insert insert, Decline reason) {
        meters.counter("hapax.conversions", "table", insert.guard().table().toString(), "reason", reason.label())
                .increment();
    }

    /** A row costs some 40 bytes of heap beside its own, so a batch of narrow rows must be smaller. */
    private static void fitBatchesToRows(Insert insert, String format, TableSchema schema, Window rows)
            throws IOException {
        rows.fill(2 * SAMPLE_BYTES);
        if (!rows.ended()) {
            Scan sample =
                    open(insert, format, schema).scan(rows.bytes(), rows.from(), rows.from() + SAMPLE_BYTES, false);
            Batch batch = sample.batch();
            if (batch != null) {
                rows.limitBatches(MAX_BATCH_ROWS
                        * (sample.consumedTo() - rows.from())
                        / batch.keys().count());
            }
        }
    }

    private static RowScanner open(Insert insert, String format, TableSchema schema) {
        return Scanners.open(format, schema, insert.columns(), insert.settings().changed());
    }

    private Receipt scan(Insert insert, String format, Pump pump, TableSchema schema) throws IOException {
        RowScanner scanner = open(insert, format, schema);
        // ClickHouse can split a Native block that is too large to hold.
        Decline declined = pump.run(scanner, schema, format.equalsIgnoreCase("Native"));
        if (declined == null) {
            return pump.finish();
        }
        countConversion(insert, declined);
        Shape remainder = scanner.remainder();
        // The scanner may have written the remainder's column list or header from its schema.
        if (declined != Decline.FORMAT && !insert.freshSchema().columns().equals(schema.columns())) {
            throw new StaleSchemaException();
        }
        Sender sender = insert.sender();
        return sender != null && format.equalsIgnoreCase("Values")
                ? evaluate(insert, sender, remainder, pump)
                : convert(insert, remainder, pump);
    }

    /** The rows that the pump holds back are stored only once ClickHouse has found nothing wrong with the rest. */
    private Receipt convert(Insert insert, Shape remainder, Pump pump) throws IOException {
        TableSchema schema = insert.freshSchema();
        try (var staging = new Staging(clickHouse, insert.guard().table())) {
            staging.fill(remainder.under(insert.settings().overrides()), pump.window());
            Receipt scanned = pump.finish();
            try (var converted = new Window(budget, staging.read(schema))) {
                var rest = new Pump(insert.withBinaryRows(List.of()), converted);
                converted.fillBatch();
                rest.run(new ConvertedRows(schema), schema, false);
                return scanned.plus(rest.finish());
            }
        }
    }

    private Receipt evaluate(Insert insert, Sender sender, Shape remainder, Pump pump) throws IOException {
        List<Column> columns = Insert.listed(remainder.columns(), insert.freshSchema());
        try (Reply evaluated = new ValuesEvaluation(columns, insert.settings()).open(sender, pump.window())) {
            Receipt scanned = pump.finish();
            Insert binary = insert.withBinaryRows(Insert.names(columns));
            return scanned.plus(store(binary, "RowBinaryWithDefaults", new Window(budget, evaluated.body())));
        }
    }
}
