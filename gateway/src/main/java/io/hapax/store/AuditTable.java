package io.hapax.store;

import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.Request;
import io.hapax.guard.StoppedException;
import io.hapax.rows.Shape;
import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import io.hapax.store.AuditQueue.Form;
import io.hapax.store.AuditQueue.Recorded;
import io.hapax.store.AuditQueue.Rows;
import java.io.IOException;
import java.nio.channels.Channels;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/**
 * The table of a guard's duplicate rows. It lies beside the guarded one, so that the same grants can cover both.
 * ClickHouse parses the rows into a temporary table and compares them there. For one thread.
 */
public final class AuditTable implements AuditQueue.Recorder {
    /** Tells the table from a user's of the same name. */
    private static final String COMMENT = "Rows whose key Hapax already knew";

    private static final Duration TIMEOUT = Duration.ofMinutes(10);

    /** How often rows that cannot be parsed are halved, to save those of other requests. */
    private static final int MAX_SPLITS = 5;

    /** The guarded table has passed these checks, or was excused. */
    private static final Map<String, String> ANY_TYPE = Map.of(
            "allow_suspicious_low_cardinality_types", "1",
            "allow_suspicious_fixed_string_types", "1",
            "allow_suspicious_variant_types", "1");

    private final Backend backend;
    private final TableName guarded;
    private final int days;
    private String session = "";

    /** Null until the table is known to exist. */
    private @Nullable Volatility volatility;

    AuditTable(Backend backend, TableName guarded, int days) {
        this.backend = backend;
        this.guarded = guarded;
        this.days = days;
    }

    public static TableName beside(TableName guarded) {
        return new TableName(guarded.database(), guarded.table() + "_duplicates");
    }

    /** @throws StoppedException if another table has the name */
    static void create(Catalog catalog, TableName guarded) throws IOException {
        TableName name = beside(guarded);
        List<String> comments = catalog.query(
                "SELECT comment FROM system.tables WHERE database = %s AND name = %s"
                        .formatted(Sql.literal(name.database()), Sql.literal(name.table())),
                row -> row.getString(1));
        if (comments.isEmpty()) {
            catalog.execute("""
                    CREATE TABLE IF NOT EXISTS %s (recorded_at DateTime, key String, row String, differs Bool,
                        differing_columns Array(String), expires_at DateTime)
                    ENGINE = MergeTree PARTITION BY toDate(recorded_at) ORDER BY key TTL expires_at COMMENT '%s'""".formatted(name.quoted(), COMMENT));
        } else if (!comments.contains(COMMENT)) {
            throw new StoppedException("The audit needs the name " + name + ", which another table has; rename that");
        }
    }

    @Override
    public Recorded record(Form form, List<Rows> rows) throws IOException {
        Volatility known = volatility;
        if (known == null) {
            create(backend.catalog(), guarded);
            known = Volatility.read(backend.catalog());
        }
        volatility = null;
        Recorded recorded = record(new AuditComparison(guarded, form, known), form.shape(), rows);
        volatility = known;
        return recorded;
    }

    /** A session that a failure leaves open expires within a minute. */
    private Recorded record(AuditComparison comparison, Shape shape, List<Rows> rows) throws IOException {
        session = "hapax-audit-" + UUID.randomUUID();
        run(Request.of(comparison.createStaging()).with(ANY_TYPE));
        long malformed = stage(shape, rows, MAX_SPLITS);
        run(backend.read("CREATE TEMPORARY TABLE _hapax_compared ENGINE = Memory AS " + comparison.select())
                .with(Map.of("transform_null_in", "1", "join_use_nulls", "0", "max_threads", "2")));
        run(backend.write("""
                INSERT INTO %s (recorded_at, key, row, differs, differing_columns, expires_at)
                SELECT now(), _hapax_key, _hapax_row, notEmpty(_hapax_differing), _hapax_differing, now() + INTERVAL %d DAY
                FROM _hapax_compared""".formatted(beside(guarded).quoted(), days)));
        String[] counts = run(backend.read(
                                "SELECT count(), countIf(notEmpty(_hapax_differing)) FROM _hapax_compared FORMAT CSV")
                        .with("close_session", "1"))
                .split(",", -1);
        return new Recorded(Long.parseLong(counts[0]), Long.parseLong(counts[1]), malformed);
    }

    /** Nobody has parsed a dropped row before, so it may be malformed. Returns how many rows were left out. */
    private long stage(Shape shape, List<Rows> group, int splitsLeft) throws IOException {
        String columns = shape.columns().isEmpty() ? "" : " (" + Sql.identifiers(shape.columns()) + ")";
        try {
            run(Request.of("INSERT INTO " + AuditComparison.STAGING + columns + " FORMAT " + shape.format())
                    .with(shape.clickHouseSettings())
                    .with(backend.writePins())
                    .body(out -> {
                        Channels.newChannel(out).write(shape.header().duplicate());
                        for (Rows rows : group) {
                            rows.bytes().writeTo(out);
                        }
                    }));
            return 0;
        } catch (ClickHouseException refused) {
            if (group.size() == 1 || splitsLeft == 0) {
                return group.stream().mapToLong(Rows::count).sum();
            }
            int half = group.size() / 2;
            return stage(shape, group.subList(0, half), splitsLeft - 1)
                    + stage(shape, group.subList(half, group.size()), splitsLeft - 1);
        }
    }

    private String run(Request request) throws IOException {
        return backend.http()
                .text(request.with("session_id", session)
                        .with("session_timeout", "60")
                        .timeout(TIMEOUT));
    }
}
