package io.hapax.audit;

import io.hapax.api.AuditTrail;
import io.hapax.api.GuardOptions;
import io.hapax.api.StoppedException;
import io.hapax.audit.AuditQueue.GroupKey;
import io.hapax.audit.AuditQueue.Rows;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.concurrent.Scheduler;
import io.hapax.rows.InsertFormat;
import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import io.hapax.store.server.Catalog;
import io.hapax.store.server.ServerConnection;
import io.hapax.store.server.SqlIdentifiers;
import io.hapax.store.server.TableInfo;
import io.hapax.store.state.GuardSpec;
import io.hapax.store.table.StagingTable;
import io.hapax.store.table.Volatility;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * The table of a guard's duplicate rows. It lies beside the guarded one, so that the same grants can cover both.
 * ClickHouse parses the rows into a temporary table and compares them there. For one thread.
 */
public final class AuditTable implements AuditQueue.Recorder {
    /** Distinguishes the audit table from a user's table of the same name. */
    public static final String COMMENT = "Rows whose key Hapax already knew";

    private static final Map<String, String> COMPARING = Map.of(
            "transform_null_in", "1",
            "join_use_nulls", "0",
            "max_threads", "2");

    private final ServerConnection server;
    private final TableName guarded;
    private final GuardOptions options;

    /** Null until the audit table is known to exist. */
    private @Nullable TableTraits traits;

    /** @param indexed the names in the guarded table's sorting and partition keys */
    private record TableTraits(Volatility volatility, Set<String> indexed) {}

    private AuditTable(ServerConnection server, TableName guarded, GuardOptions options) {
        this.server = server;
        this.guarded = guarded;
        this.options = options;
    }

    /** Empty if the guard has no audit. */
    public static Optional<AuditTrail> trailOf(GuardSpec spec, ServerConnection server, Scheduler scheduler) {
        GuardOptions options = spec.options();
        return options.auditDays() == 0
                ? Optional.empty()
                : Optional.of(new AuditQueue(
                        beside(spec.table()).toString(),
                        new AuditTable(server, spec.table(), options),
                        options.observes(),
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
    public long[] record(GroupKey group, List<Rows> rows) throws IOException {
        TableTraits known = traits == null ? prepare() : traits;
        // After a failure the audit table may be gone.
        traits = null;
        var sql = new ComparisonSql(guarded, group, known.volatility);
        try (var staging = new StagingTable(server, group.schema().columns(), sql::isComputed)) {
            stage(staging, group.format(), rows);
            // An observing guard has stored the duplicate too, so a search by more than the key could find only that
            // copy.
            compare(staging, sql, options.observes() ? Set.of() : known.indexed);
            long[] differing = countDiffering(staging, rows);
            staging.run(server.write(sql.insertInto(beside(guarded), options.auditDays())));
            traits = known;
            return differing;
        }
    }

    private TableTraits prepare() throws IOException {
        create(server.catalog(), guarded);
        Set<String> indexed = TableInfo.read(server.catalog(), guarded)
                .map(table -> SqlIdentifiers.of(table.sortingKey() + ", " + table.partitionKey())
                        .names())
                .orElse(Set.of());
        return new TableTraits(Volatility.read(server.catalog()), indexed);
    }

    private void compare(StagingTable staging, ComparisonSql sql, Set<String> indexed) throws IOException {
        staging.run(server.read(sql.findStored(indexed)).with(COMPARING));
        if (sql.narrows(indexed)
                && !staging.run(server.read(sql.countUnfound())).equals("0")) {
            staging.run(server.read(sql.findTheRest()).with(COMPARING));
        }
        staging.run(server.read(sql.compare()).with(COMPARING));
    }

    private static void stage(StagingTable staging, InsertFormat format, List<Rows> group) throws IOException {
        try {
            staging.insert(format, out -> {
                for (Rows rows : group) {
                    rows.batch().write(rows.chosen(), out);
                }
            });
        } catch (ClickHouseException error) {
            throw error.mayBeCausedByRows() ? new AuditQueue.MalformedRowException(error) : error;
        }
    }

    private long[] countDiffering(StagingTable staging, List<Rows> group) throws IOException {
        var starts = new long[group.size()];
        for (int i = 1; i < starts.length; i++) {
            starts[i] = starts[i - 1] + group.get(i - 1).chosen().cardinality();
        }
        String sql = """
                SELECT countIf(notEmpty(_hapax_differing)) FROM %s
                GROUP BY roundDown(_hapax_position, %s) AS sender ORDER BY sender FORMAT TSV""".formatted(ComparisonSql.COMPARED, Arrays.toString(starts));
        long[] counts =
                staging.run(server.read(sql)).lines().mapToLong(Long::parseLong).toArray();
        if (counts.length != starts.length) {
            throw new IOException("ClickHouse read fewer rows than were sent");
        }
        return counts;
    }
}
