package io.hapax.ingest;

import io.hapax.api.BatchSink;
import io.hapax.api.InsertResult;
import io.hapax.api.StaleSchemaException;
import io.hapax.api.UnavailableException;
import io.hapax.clickhouse.ClickHouse;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.Reply;
import io.hapax.clickhouse.TtlCache;
import io.hapax.rows.InsertFormat;
import io.hapax.scan.FallbackReason;
import io.hapax.scan.RowScanner;
import io.hapax.scan.Scanners;
import io.hapax.sql.TableName;
import io.hapax.streams.Spool;
import io.hapax.types.Column;
import io.hapax.types.TableSchema;
import io.micrometer.core.instrument.MeterRegistry;
import java.io.IOException;
import java.io.InputStream;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.apache.commons.io.function.IOSupplier;
import org.apache.commons.io.input.TeeInputStream;
import org.jspecify.annotations.Nullable;

/**
 * Stores rows in guarded tables. A call blocks until every key of its rows is in the table. After a failure, some rows
 * may have been stored, and sending all of them again is safe. Thread-safe.
 */
public final class Ingest {
    public static final int MAX_KEY_BYTES = 64 << 10;
    public static final int MAX_ROW_BYTES = 16 << 20;

    private final IngestContext pipeline;
    private final BufferBudget budget;
    private final MeterRegistry meters;
    private final ServiceSettings service;

    /** By the sender's settings. Sorting them costs a small insert more than its rows do. */
    private final TtlCache<Map<String, String>, InsertSettings> sortedSettings =
            new TtlCache<>(ServiceSettings.LIFETIME);

    /** Tells which of some columns have a default that differs from one evaluation to the next. */
    public interface Volatility {
        Set<String> varyingColumns(List<Column> columns) throws IOException;
    }

    public Ingest(ClickHouse clickHouse, BufferBudget budget, MeterRegistry meters, Volatility volatility) {
        this.pipeline = new IngestContext(clickHouse, budget, new Pauses(), volatility);
        this.budget = budget;
        this.meters = meters;
        this.service = new ServiceSettings(clickHouse);
    }

    public Pauses pauses() {
        return pipeline.pauses();
    }

    /** Why rows of a {@link InsertResult#removed} were not stored, and the first way out. The caller adds how to reload. */
    public static String removedKeys(TableName table) {
        return "Their keys were removed from " + table + ", and a view may still count them. Give the guard"
                + " \"remember\": \"forever\" to drop such rows as duplicates";
    }

    /** An error in the gateway's own statement is not the sender's, so it must not reach the sender as a 4xx. */
    public static <T> T asService(IOSupplier<T> statement) throws IOException {
        try {
            return statement.get();
        } catch (ClickHouseException e) {
            throw new UnavailableException("The gateway's own account could not look into the insert", e);
        }
    }

    /** Sorts the settings of a sender: all of those that differ from the defaults of ClickHouse. */
    public InsertSettings settings(Map<String, String> changed) throws IOException {
        return sortedSettings.get(Map.copyOf(changed), () -> service.sort(changed));
    }

    /** Whether the name has a prefix that the server leaves to its users. */
    public boolean isCustomSetting(String name) throws IOException {
        return service.isCustom(name);
    }

    /** The settings under which a query of the gateway's runs and is answered as it is written, whatever the account. */
    public Map<String, String> plainReply() throws IOException {
        return service.plainReply();
    }

    /** The settings under which another gateway would have committed rows of that shape. */
    public InsertSettings settingsOf(InsertFormat shape) throws IOException {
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
    public InsertResult store(Insert insert, String format, InputBuffer rows) throws IOException {
        try (rows;
                var pump = new BatchPipeline(pipeline, insert, rows)) {
            TableSchema schema = insert.schemaFor(format);
            rows.fillBatch();
            skipByteOrderMark(insert, format, rows);
            int start = rows.from();
            boolean whole = rows.ended();
            try {
                return scan(insert, format, pump, schema);
            } catch (StaleSchemaException e) {
                if (!whole || pump.isSpent()) {
                    throw e;
                }
                rows.moveTo(start);
                BatchSink guard = insert.guard();
                return scan(insert, format, pump, guard.schemaAfter(guard.arrive()));
            }
        }
    }

    /**
     * Stores the result of a sender's query as it streams in.
     *
     * @param input the format of the rows that the query reads through {@code input()}, if it does
     */
    public InsertResult storeResult(Insert insert, String query, @Nullable String input, InputBuffer rows)
            throws IOException {
        var selection = new Selection(insert, query);
        if (input != null) {
            rows.fill(ByteOrderMark.LOOKAHEAD_BYTES);
            skipByteOrderMark(insert, input, rows);
        }
        try (rows;
                Reply result = selection.open(input, rows)) {
            rows.close();
            return store(insert.withBinaryRows(selection.columns()), "Native", new InputBuffer(budget, result.body()));
        }
    }

    /**
     * Stores the first of the records, as many as take one step. A record whose own rows are at fault is rejected; any
     * other error fails the call.
     */
    public RecordsResult storeRecords(Insert insert, String format, List<byte[]> records) throws IOException {
        return new Records(pipeline, insert, format, records).store(reason -> countConversion(insert, reason));
    }

    private void countConversion(Insert insert, FallbackReason reason) {
        meters.counter("hapax.conversions", "table", insert.guard().table().toString(), "reason", reason.label())
                .increment();
    }

    private static void skipByteOrderMark(Insert insert, String format, InputBuffer rows) throws ClickHouseException {
        if (!insert.settings().observed()) {
            rows.moveTo(ByteOrderMark.skip(format, rows.bytes(), rows.from(), rows.to()));
        }
    }

    private static RowScanner open(Insert insert, String format, TableSchema schema) {
        return Scanners.open(format, schema, insert.columns(), insert.settings().changed());
    }

    private InsertResult scan(Insert insert, String format, BatchPipeline pump, TableSchema schema) throws IOException {
        RowScanner scanner = open(insert, format, schema);
        // ClickHouse can split a Native block that is too large to hold.
        FallbackReason declined = pump.run(scanner, schema, format.equalsIgnoreCase("Native"));
        if (declined == null) {
            return pump.finish();
        }
        countConversion(insert, declined);
        InsertFormat remainder = scanner.remainder();
        // The scanner may have written the remainder's column list or header from its schema.
        if (declined != FallbackReason.FORMAT && !insert.freshSchema().columns().equals(schema.columns())) {
            throw new StaleSchemaException();
        }
        Sender sender = insert.sender();
        long scanned = pump.rows();
        return sender != null && format.equalsIgnoreCase("Values")
                ? evaluate(insert, sender, remainder, pump, scanned)
                : convert(insert, remainder, pump, scanned);
    }

    /** The rows that the pump holds back are stored only once ClickHouse has found nothing wrong with the rest. */
    private InsertResult convert(Insert insert, InsertFormat remainder, BatchPipeline pump, long rowsBefore)
            throws IOException {
        TableSchema schema = insert.freshSchema();
        try (var staging = new Staging(pipeline.clickHouse(), insert.guard().table())) {
            numberedAfter(rowsBefore, () -> stage(insert, schema, remainder, pump.window(), staging));
            InsertResult scanned = pump.finish();
            try (var converted = new InputBuffer(budget, staging.read(schema));
                    var rest = new BatchPipeline(pipeline, insert.withBinaryRows(List.of()), converted)) {
                converted.fillBatch();
                rest.run(new ConvertedRows(schema), schema, false);
                return scanned.plus(rest.finish());
            }
        }
    }

    private Staging stage(Insert insert, TableSchema schema, InsertFormat remainder, InputBuffer rows, Staging staging)
            throws IOException {
        InsertFormat shape = remainder.under(insert.settings().overrides());
        var missing = new MissingKeys(insert, schema, shape.columns(), pipeline.volatility());
        try (var copy = new Spool()) {
            InputStream rest = missing.mayNeedRows() ? new TeeInputStream(rows.rest(), copy) : rows.rest();
            staging.create(rows.ended());
            staging.fill(shape, missing.pins(), rest::transferTo);
            missing.find(staging, (other, pins) -> {
                var all = new HashMap<>(missing.pins());
                all.putAll(pins);
                other.fill(shape, all, out -> copy.replay().transferTo(out));
            });
        }
        Optional<ClickHouseException> error = missing.among(0, Long.MAX_VALUE);
        if (error.isPresent()) {
            throw error.get();
        }
        return staging;
    }

    /** Runs a step on rows that follow so many others in their request. */
    private static <T> T numberedAfter(long rows, IOSupplier<T> step) throws IOException {
        try {
            return step.get();
        } catch (ClickHouseException error) {
            throw RowNumbers.after(rows, error);
        }
    }

    private InsertResult evaluate(
            Insert insert, Sender sender, InsertFormat remainder, BatchPipeline pump, long rowsBefore)
            throws IOException {
        TableSchema schema = insert.freshSchema();
        List<Column> columns = Insert.listed(remainder.columns(), schema);
        var evaluation = new ValuesEvaluation(columns, insert.mustGive(schema), insert.settings());
        try (Reply evaluated = numberedAfter(rowsBefore, () -> evaluation.open(sender, pump.window()))) {
            InsertResult scanned = pump.finish();
            Insert binary = insert.withBinaryRows(Insert.names(columns));
            return scanned.plus(numberedAfter(
                    rowsBefore,
                    () -> store(binary, "RowBinaryWithDefaults", new InputBuffer(budget, evaluated.body()))));
        }
    }
}
