package io.hapax.http;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.auth.Accounts;
import io.hapax.clickhouse.ClickHouse;
import io.hapax.clickhouse.Recent;
import io.hapax.clickhouse.Request;
import io.hapax.ingest.Ingest;
import io.hapax.sql.Destination;
import io.hapax.sql.Sql;
import io.hapax.sql.Statement;
import io.hapax.sql.TableName;
import io.hapax.sql.Token;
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
 * Knows which tables pass their rows on to which: views, their sources, and the engines that stand for another table.
 * It reads {@code system.tables} at most every few seconds. Thread-safe.
 */
final class WritePathGraph {
    /** These keep their rows, or hand them to something other than ClickHouse. Any other engine may name a table. */
    private static final String FINAL_ENGINES = "^(.*MergeTree|.*Log|Memory|Null|Set|Join|View|Dictionary|Merge|File"
            + "|EmbeddedRocksDB|KeeperMap|Kafka|RabbitMQ|NATS|Pulsar|S3.*|GCS|OSS|COSN|Azure.*|HDFS|Iceberg.*|DeltaLake.*"
            + "|Hudi|Paimon.*|MySQL|.*PostgreSQL|SQLite|MongoDB|Redis|Oracle|MSSQL|BigQuery|Elasticsearch"
            + "|Atomic|Ordinary|Lazy|Replicated|Shared|Filesystem|Backup|DataLakeCatalog)$";

    /** A database that stands for others has a row without a table's name. */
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
    private final Recent<String, Graph> graph = new Recent<>(Accounts.LIFETIME);

    /** @param databases for each that stands for others, as Overlay and Remote do, the names that may be theirs */
    private record Graph(
            Map<TableName, List<Destination>> tables,
            Map<TableName, List<Destination>> views,
            Map<String, List<String>> databases) {}

    WritePathGraph(ClickHouse clickHouse) {
        this.clickHouse = clickHouse;
    }

    /**
     * A guarded table that rows put into the destination would be passed on to.
     *
     * @param inserted whether the rows are inserted; views do not see those that come as whole parts
     */
    Optional<TableName> guardedBehind(Destination start, String database, Set<TableName> guarded, boolean inserted)
            throws IOException {
        if (guarded.isEmpty()) {
            return Optional.empty();
        }
        Graph edges = graph.get(QUERY, this::read);
        var toVisit = new ArrayDeque<>(next(edges, start, database, inserted));
        var seen = new HashSet<>(toVisit);
        while (!toVisit.isEmpty()) {
            Destination destination = toVisit.pop();
            List<TableName> reached = among(guarded, destination, database);
            if (!reached.isEmpty()) {
                return Optional.of(reached.get(0));
            }
            next(edges, destination, database, inserted).stream()
                    .filter(seen::add)
                    .forEach(toVisit::add);
        }
        return Optional.empty();
    }

    private static List<Destination> next(Graph edges, Destination from, String database, boolean inserted) {
        var next = new ArrayList<Destination>();
        for (TableName table : among(edges.tables().keySet(), from, database)) {
            next.addAll(edges.tables().getOrDefault(table, List.of()));
            next.addAll(inserted ? edges.views().getOrDefault(table, List.of()) : List.of());
        }
        if (from instanceof Destination.Table one) {
            edges.databases()
                    .getOrDefault(one.resolve(database).database(), List.of())
                    .forEach(other -> next.add(new Destination.Table(other, one.table())));
        }
        return next;
    }

    /** Those of the tables that the destination may be. */
    static List<TableName> among(Set<TableName> tables, Destination destination, String database) {
        if (destination instanceof Destination.Table one) {
            TableName name = one.resolve(database);
            return tables.contains(name) ? List.of(name) : List.of();
        }
        return tables.stream()
                .filter(table -> destination.mayBe(table, database))
                .toList();
    }

    void forget() {
        graph.clear();
    }

    private Graph read() throws IOException {
        var edges = new Graph(new HashMap<>(), new HashMap<>(), new HashMap<>());
        for (String line : Ingest.asService(() -> clickHouse.text(Request.of(QUERY)))
                .lines()
                .toList()) {
            var row = new JsonArray(line);
            String database = row.getString(0);
            if (row.getString(1).isEmpty()) {
                edges.databases().put(database, arguments(tokenize(row.getString(2))));
                continue;
            }
            var next = new ArrayList<Destination>();
            for (Destination target : targets(row.getString(2))) {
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

    private static Tokenizer tokenize(String sql) {
        byte[] text = sql.getBytes(UTF_8);
        var tokens = new Tokenizer(text, 0, text.length, true);
        tokens.next();
        return tokens;
    }

    /** Reads a definition as ClickHouse has stored it, with its arguments evaluated. */
    private static List<Destination> targets(String definition) {
        byte[] text = definition.getBytes(UTF_8);
        Tokenizer tokens = tokenize(definition);
        if (!tokens.peek().is("TABLE")) {
            return parse(definition) instanceof Statement.Other view ? view.filled() : List.of();
        }
        for (int depth = 0; tokens.hasToken(); tokens.next()) {
            depth += tokens.is('(') ? 1 : tokens.is(')') ? -1 : 0;
            if (depth == 0 && tokens.is("ENGINE") && tokens.peek().is('=')) {
                return engineTarget(tokens.peek().peek());
            }
            if (depth == 0 && tokens.is("AS") && tokens.peek().peek().is('(')) {
                String call = new String(text, tokens.end(), text.length - tokens.end(), UTF_8);
                return parse("INSERT INTO FUNCTION " + call) instanceof Statement.Unfilterable function
                        ? function.destinations()
                        : List.of();
            }
        }
        return List.of();
    }

    /** The names and strings in the parentheses after an engine's name. */
    private static List<String> arguments(Tokenizer tokens) {
        var names = new ArrayList<String>();
        tokens.next();
        for (boolean listed = tokens.is('('); listed && tokens.hasToken() && !tokens.is(')'); tokens.next()) {
            if (tokens.isName() || tokens.token() == Token.STRING) {
                names.add(tokens.text());
            }
        }
        return names;
    }

    private static List<Destination> engineTarget(Tokenizer tokens) {
        if (tokens.is("QUERYRUNNER")) {
            // Its rows are statements, which it runs.
            return List.of(new Destination.Matching(null, null));
        }
        String engine = tokens.text();
        boolean known = tokens.isAny("DISTRIBUTED", "ALIAS", "BUFFER");
        int database = tokens.is("DISTRIBUTED") ? 1 : 0;
        List<String> names = arguments(tokens);
        if (!known) {
            return List.of(new Destination.Function(engine, names, false));
        }
        if (names.size() == 1) {
            String[] parts = names.get(0).split("\\.", 2);
            return List.of(
                    new Destination.Table(null, names.get(0)),
                    new Destination.Table(parts[0], parts[parts.length - 1]));
        }
        if (names.size() < database + 2) {
            return List.of();
        }
        return List.of(new Destination.Matching(
                names.get(database).isEmpty() ? null : names.get(database), names.get(database + 1)));
    }

    private static Statement parse(String sql) {
        byte[] text = sql.getBytes(UTF_8);
        return Statement.parse(text, text.length, true, Map.of());
    }
}
