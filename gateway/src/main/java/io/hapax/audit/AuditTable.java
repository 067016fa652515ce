package io.hapax.audit;

import io.hapax.api.AuditTrail;
import io.hapax.api.GuardOptions;
import io.hapax.api.StoppedException;
import io.hapax.audit.AuditQueue.Form;
import io.hapax.audit.AuditQueue.Rows;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.Request;
import io.hapax.concurrent.Scheduler;
import io.hapax.rows.InsertFormat;
import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import io.hapax.store.server.Catalog;
import io.hapax.store.server.ServerConnection;
import io.hapax.store.server.SqlIdentifiers;
import io.hapax.store.server.TableInfo;
import io.hapax.store.state.GuardSpec;
import io.hapax.store.table.Volatility;
import java.io.IOException;
import java.nio.channels.Channels;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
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

    private static final Map<String, String> COMPARING = Map.of(
            "transform_null_in", "1",
            "join_use_nulls", "0",
            "max_threads", "2");

    /** The guarded table has passed these checks, or was excused. */
    public static final Map<String, String> ANY_TYPE = Map.of(
            "allow_suspicious_low_cardinality_types", "1",
            "allow_suspicious_fixed_string_types", "1",
            "allow_suspicious_variant_types", "1");

    private final ServerConnection backend;
    private final TableName guarded;
    private final GuardOptions options;
    private String session = "";

    /** Null until the audit table is known to exist. */
    private @Nullable Facts facts;

    /** @param indexed the names in the guarded table's sorting and partition keys */
    private record Facts(Volatility volatility, Set<String> indexed) {}

    private AuditTable(ServerConnection backend, TableName guarded, GuardOptions options) {
        this.backend = backend;
        this.guarded = guarded;
        this.options = options;
    }

    /** Empty if the guard has no audit. */
    public static Optional<AuditTrail> trailOf(GuardSpec spec, ServerConnection backend, Scheduler scheduler) {
        GuardOptions options = spec.options();
        return options.auditDays() == 0
                ? Optional.empty()
                : Optional.of(new AuditQueue(
                        beside(spec.table()).toString(),
                        new AuditTable(backend, spec.table(), options),
                        options.mode() == GuardOptions.Mode.OBSERVE,
                        scheduler));
    }

    public static TableName beside(TableName guarded) {
        return new TableName(guarded.database(), guarded.table() + "_duplicates");
    }

    /**
     * Creates the table unless it exists.
     *
     * @throws StoppedException if another table has the name
     */
    public static void create(Catalog catalog, TableName guarded) throws IOException {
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
    public long[] record(Form form, List<Rows> rows) throws IOException {
        Facts known = facts == null ? prepare() : facts;
        // After a failure the audit table may be gone.
        facts = null;
        session = "hapax-audit-" + UUID.randomUUID();
        try {
            long[] differing = record(new AuditComparison(guarded, form, known.volatility), known, form.format(), rows);
            facts = known;
            return differing;
        } finally {
            closeSession();
        }
    }

    private Facts prepare() throws IOException {
        create(backend.catalog(), guarded);
        Set<String> indexed = TableInfo.read(backend.catalog(), guarded)
                .map(table -> SqlIdentifiers.of(table.sortingKey() + ", " + table.partitionKey())
                        .names())
                .orElse(Set.of());
        return new Facts(Volatility.read(backend.catalog()), indexed);
    }

    private long[] record(AuditComparison comparison, Facts known, InsertFormat shape, List<Rows> rows)
            throws IOException {
        run(Request.of(comparison.createStaging()).with(ANY_TYPE));
        stage(shape, rows);
        // An observing guard has stored the duplicate too, so finding its like says nothing of the earlier row.
        Set<String> narrowing = options.mode() == GuardOptions.Mode.OBSERVE ? Set.of() : known.indexed;
        run(backend.read(comparison.findStored(narrowing)).with(COMPARING));
        if (comparison.narrows(narrowing)
                && !run(backend.read(comparison.countUnfound())).equals("0")) {
            run(backend.read(comparison.findTheRest()).with(COMPARING));
        }
        run(backend.read(comparison.compare()).with(COMPARING));
        long[] differing = countDiffering(rows);
        run(backend.write("""
                INSERT INTO %s (recorded_at, key, row, differs, differing_columns, expires_at)
                SELECT now(), _hapax_key, _hapax_row, notEmpty(_hapax_differing), _hapax_differing, now() + INTERVAL %d DAY
                FROM %s""".formatted(beside(guarded).quoted(), options.auditDays(), AuditComparison.COMPARED)));
        return differing;
    }

    /** The rows become one block, so they keep their order. */
    private void stage(InsertFormat shape, List<Rows> group) throws IOException {
        String columns = shape.columns().isEmpty() ? "" : " (" + Sql.identifiers(shape.columns()) + ")";
        try {
            run(Request.of("INSERT INTO " + AuditComparison.STAGING + columns + " FORMAT " + shape.name())
                    .with(shape.clickHouseSettings())
                    .with(backend.writePins())
                    .bulkBody(out -> {
                        Channels.newChannel(out).write(shape.header().duplicate());
                        for (Rows rows : group) {
                            rows.batch().write(rows.chosen(), out);
                        }
                    }));
        } catch (ClickHouseException error) {
            throw error.mayBeCausedByRows() ? new AuditQueue.MalformedRowException(error) : error;
        }
    }

    private long[] countDiffering(List<Rows> group) throws IOException {
        var starts = new long[group.size()];
        for (int i = 1; i < starts.length; i++) {
            starts[i] = starts[i - 1] + group.get(i - 1).chosen().cardinality();
        }
        String sql = """
                SELECT countIf(notEmpty(_hapax_differing)) FROM %s
                GROUP BY roundDown(_hapax_position, %s) AS sender ORDER BY sender FORMAT TSV""".formatted(AuditComparison.COMPARED, Arrays.toString(starts));
        long[] counts =
                run(backend.read(sql)).lines().mapToLong(Long::parseLong).toArray();
        if (counts.length != starts.length) {
            throw new IOException("ClickHouse read fewer rows than were sent");
        }
        return counts;
    }

    private void closeSession() {
        try {
            run(Request.of("SELECT 1").with("close_session", "1"));
        } catch (IOException unreachable) {
            // The session and its temporary tables expire within a minute.
        }
    }

    private String run(Request request) throws IOException {
        return backend.http()
                .text(request.with("session_id", session)
                        .with("session_timeout", "60")
                        .timeout(TIMEOUT));
    }
}
