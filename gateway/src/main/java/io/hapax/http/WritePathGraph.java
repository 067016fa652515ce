package io.hapax.http;

import io.hapax.auth.Accounts;
import io.hapax.clickhouse.ClickHouse;
import io.hapax.clickhouse.Request;
import io.hapax.clickhouse.TtlCache;
import io.hapax.ingest.Ingest;
import io.hapax.sql.Definitions;
import io.hapax.sql.Destination;
import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import io.hapax.sql.Tokenizer;
import io.vertx.core.json.JsonArray;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/**
 * The graph of which tables pass their rows on to which, through views and through engines such as Distributed and
 * Buffer. It is read from {@code system.tables} and cached for a few seconds. Thread-safe.
 */
final class WritePathGraph {
    /** These keep their rows, or hand them to something other than ClickHouse. Any other engine may name a table. */
    private static final String FINAL_ENGINES = "^(.*MergeTree|.*Log|Memory|Null|Set|Join|View|Dictionary|Merge|File"
            + "|EmbeddedRocksDB|KeeperMap|Kafka|RabbitMQ|NATS|Pulsar|S3.*|GCS|OSS|COSN|Azure.*|HDFS|Iceberg.*|DeltaLake.*"
            + "|Hudi|Paimon.*|MySQL|.*PostgreSQL|SQLite|MongoDB|Redis|Oracle|MSSQL|BigQuery|Elasticsearch"
            + "|Atomic|Ordinary|Lazy|Replicated|Shared|Filesystem|Backup|DataLakeCatalog)$";

    /** A database that proxies others gets a row with an empty table name. */
    private static final String QUERY = """
            SELECT database, name, if(NOT match(engine, %1$s) AS forwards, create_table_query, ''),
                dependencies_database, dependencies_table
            FROM system.tables
            WHERE database NOT IN ('system', 'information_schema', 'INFORMATION_SCHEMA')
                AND (forwards OR notEmpty(dependencies_table))
            UNION ALL
            SELECT name, '', engine_full, [], [] FROM system.databases WHERE NOT match(engine, %1$s)
            FORMAT JSONCompactEachRow""".formatted(Sql.literal(FINAL_ENGINES));

    private final ClickHouse clickHouse;
    private final TtlCache<String, Graph> graph = new TtlCache<>(Accounts.TTL);

    /** @param databases for each proxy database, such as Overlay or Remote, the databases that it may stand for */
    private record Graph(
            Map<TableName, List<Destination>> tables,
            Map<TableName, List<Destination>> views,
            Map<String, List<String>> databases) {}

    WritePathGraph(ClickHouse clickHouse) {
        this.clickHouse = clickHouse;
    }

    /** A guarded table that the destination passes its rows on to. */
    Optional<TableName> findDownstream(Destination start, String database, Set<TableName> guarded, boolean throughViews)
            throws IOException {
        if (guarded.isEmpty()) {
            return Optional.empty();
        }
        Graph edges = graph.get(QUERY, this::read);
        var toVisit = new ArrayDeque<>(next(edges, start, database, throughViews));
        var seen = new HashSet<>(toVisit);
        while (!toVisit.isEmpty()) {
            Destination destination = toVisit.pop();
            List<TableName> reached = destination.among(guarded, database);
            if (!reached.isEmpty()) {
                return Optional.of(reached.get(0));
            }
            next(edges, destination, database, throughViews).stream()
                    .filter(seen::add)
                    .forEach(toVisit::add);
        }
        return Optional.empty();
    }

    private static List<Destination> next(Graph edges, Destination from, String database, boolean throughViews) {
        var next = new ArrayList<Destination>();
        for (TableName table : from.among(edges.tables().keySet(), database)) {
            next.addAll(edges.tables().getOrDefault(table, List.of()));
            next.addAll(throughViews ? edges.views().getOrDefault(table, List.of()) : List.of());
        }
        if (from instanceof Destination.Table one) {
            edges.databases()
                    .getOrDefault(one.resolve(database).database(), List.of())
                    .forEach(other -> next.add(new Destination.Table(other, one.table())));
        }
        return next;
    }

    void invalidate() {
        graph.clear();
    }

    private Graph read() throws IOException {
        var edges = new Graph(new HashMap<>(), new HashMap<>(), new HashMap<>());
        String rows = Ingest.asService(() -> clickHouse.text(Request.of(QUERY)));
        for (String line : rows.lines().toList()) {
            var row = new JsonArray(line);
            String database = row.getString(0);
            if (row.getString(1).isEmpty()) {
                edges.databases().put(database, Definitions.arguments(Tokenizer.of(row.getString(2))));
                continue;
            }
            var next = new ArrayList<Destination>();
            for (Destination target : Definitions.targets(row.getString(2))) {
                next.add(
                        target instanceof Destination.Table table && table.database() == null
                                ? new Destination.Table(database, table.table())
                                : target);
            }
            var views = new ArrayList<Destination>();
            for (int index = 0; index < row.getJsonArray(3).size(); index++) {
                views.add(new Destination.Table(
                        row.getJsonArray(3).getString(index),
                        row.getJsonArray(4).getString(index)));
            }
            edges.tables().put(new TableName(database, row.getString(1)), next);
            edges.views().put(new TableName(database, row.getString(1)), views);
        }
        return edges;
    }
}
