package io.hapax.ingest;

import io.hapax.api.InsertResult;
import io.hapax.api.UnavailableException;
import io.hapax.clickhouse.ClickHouse;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.Reply;
import io.hapax.clickhouse.TtlCache;
import io.hapax.concurrent.Scheduler;
import io.hapax.concurrent.ThreadScheduler;
import io.hapax.rows.InsertFormat;
import io.hapax.sql.TableName;
import io.hapax.types.Column;
import io.micrometer.core.instrument.MeterRegistry;
import java.io.IOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.commons.io.function.IORunnable;
import org.apache.commons.io.function.IOSupplier;
import org.jspecify.annotations.Nullable;

/**
 * Stores rows in guarded and primary-key tables. A call blocks until every key of its rows is in the table. After a
 * failure some rows may have been stored, and sending all of them again is safe. Thread-safe.
 */
public final class Ingest {
    public static final int MAX_KEY_BYTES = 64 << 10;
    public static final int MAX_ROW_BYTES = 16 << 20;

    final ClickHouse clickHouse;
    final BufferBudget budget;
    final MeterRegistry meters;
    final Volatility volatility;
    final Scheduler threads = new ThreadScheduler();
    private final Pauses pauses = new Pauses();
    private final ServiceSettings service;

    /** By the sender's settings. Classifying them would cost a small insert more than its rows do. */
    private final TtlCache<Map<String, String>, InsertSettings> classified = new TtlCache<>(ServiceSettings.LIFETIME);

    /** Tells which columns have a default that differs from one evaluation to the next, such as {@code now()}. */
    public interface Volatility {
        Set<String> varyingColumns(List<Column> columns) throws IOException;
    }

    public Ingest(ClickHouse clickHouse, BufferBudget budget, MeterRegistry meters, Volatility volatility) {
        this.clickHouse = clickHouse;
        this.budget = budget;
        this.meters = meters;
        this.volatility = volatility;
        this.service = new ServiceSettings(clickHouse);
    }

    public Pauses pauses() {
        return pauses;
    }

    /** Why the rows in {@link InsertResult#removed} were not stored, and one remedy. The caller adds how to reload. */
    public static String removedKeys(TableName table) {
        return "Their keys were removed from " + table + ", and a view may still count them. Give the guard"
                + " \"remember\": \"forever\" to drop such rows as duplicates";
    }

    /** Runs one of the gateway's own statements. Its error is not the sender's fault, so it must not become a 4xx. */
    public static <T> T asService(IOSupplier<T> statement) throws IOException {
        try {
            return statement.get();
        } catch (ClickHouseException e) {
            throw new UnavailableException("The gateway's own account could not look into the insert", e);
        }
    }

    /** Classifies those of a sender's settings that differ from ClickHouse's defaults. */
    public InsertSettings settings(Map<String, String> changed) throws IOException {
        return classified.get(Map.copyOf(changed), () -> service.classify(changed));
    }

    /** Whether the name has one of the server's {@code custom_settings_prefixes}. */
    public boolean isCustomSetting(String name) throws IOException {
        return service.isCustom(name);
    }

    /** Settings that keep an account's profile from rewriting a query of the gateway's, or its reply. */
    public Map<String, String> plainReply() throws IOException {
        return service.plainReply();
    }

    /** The settings for a batch that another gateway has forwarded in that format. */
    public InsertSettings settingsOf(InsertFormat format) throws IOException {
        String compatibility =
                format.settings().getOrDefault("compatibility", service.own().compatibility());
        var changed = new HashMap<>(service.under(compatibility).changed());
        changed.putAll(format.settings());
        InsertSettings settings = settings(changed);
        // This setting changes only what a missing column list means, so with a list the scanners can ignore it.
        var scanned = new HashMap<>(settings.changed());
        if (!format.columns().isEmpty()) {
            scanned.remove("insert_allow_materialized_columns");
        }
        return new InsertSettings(scanned, settings.overrides());
    }

    /** Stores the rows in the buffer and in the rest of its stream, and closes the buffer. */
    public InsertResult store(Insert insert, String format, InputBuffer rows) throws IOException {
        return new StreamInserter(new InsertDriver(this, insert), format, rows).store();
    }

    /**
     * Stores the result of a sender's query as it streams in.
     *
     * @param input the format of the rows that the query reads through {@code input()}, if it does
     */
    public InsertResult storeResult(Insert insert, String query, @Nullable String input, InputBuffer rows)
            throws IOException {
        var select = new InsertSelect(insert, query);
        if (input != null) {
            rows.fill(ByteOrderMark.LOOKAHEAD_BYTES);
            rows.moveTo(insert.firstRow(input, rows.bytes(), rows.from(), rows.to()));
        }
        try (rows;
                Reply result = select.open(input, rows)) {
            rows.close();
            return store(insert.withBinaryRows(select.columns()), "Native", new InputBuffer(budget, result.body()));
        }
    }

    /**
     * Stores the first of the records {@code [from, to)}, as many as fit in one step. A record whose own rows are at fault is
     * rejected; any other error fails the call.
     *
     * @param beforeCommit can fail the call just before each commit
     */
    public RecordsResult storeRecords(
            Insert insert, String format, Records records, int from, int to, IORunnable beforeCommit)
            throws IOException {
        return new RecordInserter(new InsertDriver(this, insert), format, records, beforeCommit).store(from, to);
    }
}
