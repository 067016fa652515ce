package io.hapax.store.server;

import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import java.io.IOException;
import java.time.Duration;
import java.util.Collection;
import java.util.HashSet;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Collectors;

/** Finds the tables that have changed, with one query for all. One thread at a time. */
public final class ChangeDetector {
    public static final Duration INTERVAL = Duration.ofSeconds(1);

    public static final TableName SYSTEM_CLUSTERS = new TableName("system", "clusters");

    /** Asked only when it is watched, since it takes a grant of its own. */
    private static final String CLUSTERS = """
            UNION ALL SELECT 'system', 'clusters', toString((cluster, shard_num, shard_weight, replica_num, host_name, port))
            FROM system.clusters""";

    private Map<TableName, Long> digests = Map.of();

    /** The tables whose parts or definition are not as at the last call that succeeded. */
    public Set<TableName> changedAmong(Catalog catalog, Collection<TableName> tables) throws IOException {
        String databases =
                Sql.literals(tables.stream().map(TableName::database).distinct().toList());
        String names =
                Sql.literals(tables.stream().map(TableName::table).distinct().toList());
        String sql =
                """
                SELECT database, table, toInt64(sum(cityHash64(digest))) FROM (
                    SELECT database, table, name || hash_of_all_files AS digest
                    FROM system.parts WHERE database IN %1$s AND table IN %2$s AND active
                    UNION ALL SELECT database, name, %3$s FROM system.tables
                    WHERE database IN %1$s AND database != 'hapax' AND name IN %2$s %4$s)
                GROUP BY database, table SETTINGS max_threads = 1, use_query_cache = 0""".formatted(databases, names, TableInfo.DIGEST, tables.contains(SYSTEM_CLUSTERS) ? CLUSTERS : "");
        Map<TableName, Long> earlier = digests;
        digests =
                catalog
                        .query(sql, row -> Map.entry(new TableName(row.getString(1), row.getString(2)), row.getLong(3)))
                        .stream()
                        .collect(Collectors.toMap(Map.Entry::getKey, Map.Entry::getValue));
        var changed = new HashSet<>(tables);
        changed.removeIf(table -> Objects.equals(earlier.get(table), digests.get(table)));
        return changed;
    }
}
