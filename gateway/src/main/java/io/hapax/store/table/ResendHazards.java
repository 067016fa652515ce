package io.hapax.store.table;

import io.hapax.api.UnavailableException;
import io.hapax.parts.TableSnapshot;
import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import io.hapax.store.server.Replication;
import io.hapax.store.server.ServerConnection;
import io.hapax.store.server.SqlIdentifiers;
import io.hapax.store.server.TableInfo;
import java.io.IOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/**
 * Finds why sending a commit again could double rows. A token is remembered for each partition, and only for a table's
 * newest parts. So every table on the way must still know it, and must put each row where it went the first time.
 */
public record ResendHazards(ServerConnection server, TableSnapshot before) {
    private static final long LEAST_WINDOW_SECONDS = 600;
    private static final String WINDOW_SECONDS = "replicated_deduplication_window_seconds";

    /** Twice the default of {@code max_partitions_per_insert_block}. */
    private static final long BLOCKS_PER_COMMIT = 200;

    public Optional<String> find(Inspection now) throws IOException {
        if (!before.definition().views().containsAll(now.definition(List.of()).views())) {
            return Optional.of("a view was replaced after the commit");
        }
        Volatility volatility = Volatility.read(server.catalog());
        Map<TableName, Set<String>> varying = new HashMap<>();
        Optional<String> hazard = check(now.table(), volatility, varying);
        for (ViewEdge edge : now.edges()) {
            if (hazard.isEmpty()) {
                Set<String> inputs = varying.getOrDefault(edge.source().name(), Set.of());
                SqlIdentifiers query = SqlIdentifiers.of(edge.view().select());
                hazard = volatility.varies(query, inputs)
                                || (!inputs.isEmpty() && query.names().contains("*"))
                        ? Optional.of("view " + edge.view().name() + " may compute other rows the second time")
                        : check(edge.target(), volatility, varying);
            }
        }
        return hazard;
    }

    private Optional<String> check(TableInfo table, Volatility volatility, Map<TableName, Set<String>> varying)
            throws IOException {
        Set<String> columns = volatility.varyingColumns(table.columns(server.catalog()));
        varying.put(table.name(), columns);
        if (table.engine().equals("Null")) {
            return Optional.empty();
        }
        if (volatility.varies(SqlIdentifiers.of(table.partitionKey()), columns)) {
            return Optional.of("the partition of " + table.name() + " depends on a default such as now()");
        }
        if (table.isReplicated() && !hasAllParts(table)) {
            return Optional.of("the replica cannot catch up on " + table.name());
        }
        long window = windowOf(table);
        if (window == 0) {
            return Optional.of(table.name() + " has no deduplication window");
        }
        // The other half is left for parts that land between this check and the second sending.
        return partsSince(table) < window / 2
                ? Optional.empty()
                : Optional.of("its token may have left the deduplication window of " + table.name());
    }

    /** Parts from other replicas use up the window too, and are counted only once they have been fetched. */
    private boolean hasAllParts(TableInfo table) throws IOException {
        try {
            return new Replication(server, table.name()).awaitLive().isEmpty();
        } catch (UnavailableException behind) {
            return false;
        }
    }

    /** How many more commits all the tables take before a token that is newer than the snapshot could leave a window. */
    long commitsLeft(Inspection now) throws IOException {
        long age = server.catalog().number("SELECT toUInt32(now())")
                - before.clock().time();
        long blocks = Long.MAX_VALUE;
        for (TableInfo table : now.holders()) {
            // Only Keeper's tokens are shared with the replica that is down.
            boolean lasts = table.isReplicated() && age < replicatedSetting(table, WINDOW_SECONDS) / 2;
            blocks = Math.min(blocks, lasts ? windowOf(table) - partsSince(table) : 0);
        }
        return blocks / BLOCKS_PER_COMMIT;
    }

    /** A replicated table's tokens also expire with time, so a short lifetime counts as no window. */
    public long windowOf(TableInfo table) throws IOException {
        if (!table.isReplicated()) {
            return table.isLocalMergeTree() ? table.setting("non_replicated_deduplication_window") : 0;
        }
        boolean lasting = replicatedSetting(table, WINDOW_SECONDS) >= LEAST_WINDOW_SECONDS;
        return lasting ? replicatedSetting(table, "replicated_deduplication_window") : 0;
    }

    private long replicatedSetting(TableInfo table, String name) throws IOException {
        return SqlIdentifiers.of(table.engineClause()).names().contains(name)
                ? table.setting(name)
                : server.catalog()
                        .number("SELECT toInt64(value) FROM system.replicated_merge_tree_settings WHERE name = "
                                + Sql.literal(name));
    }

    /** An upper bound on the parts inserted since the snapshot before the commit. */
    public long partsSince(TableInfo table) throws IOException {
        return server.catalog().number("""
                SELECT sum(added) FROM (
                    SELECT max(max_block_number) - maxIf(max_block_number, modification_time < %d) + %d AS added
                    FROM system.parts WHERE %s GROUP BY %s)""".formatted(
                        before.clock().time(),
                        table.isReplicated() ? 1 : 0,
                        ServerConnection.about(table.name()),
                        table.isReplicated() ? "partition_id" : "table"));
    }
}
