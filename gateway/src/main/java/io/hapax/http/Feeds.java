package io.hapax.http;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.clickhouse.ClickHouse;
import io.hapax.clickhouse.Recent;
import io.hapax.clickhouse.Request;
import io.hapax.ingest.Ingest;
import io.hapax.sql.Destination;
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
final class Feeds {
    private static final String QUERY = """
            WITH engine IN ('MaterializedView', 'WindowView', 'Alias', 'Buffer', 'Distributed', 'Proxy') AS forwards
            SELECT database, name, create_table_query, dependencies_database, dependencies_table, forwards
            FROM system.tables
            WHERE database NOT IN ('system', 'information_schema', 'INFORMATION_SCHEMA')
                AND (forwards OR notEmpty(dependencies_table))
            FORMAT JSONCompactEachRow""";

    private final ClickHouse clickHouse;
    private final Recent<String, Map<TableName, List<Destination>>> graph = new Recent<>(Accounts.LIFETIME);

    Feeds(ClickHouse clickHouse) {
        this.clickHouse = clickHouse;
    }

    /** A guarded table that rows put into the destination would be passed on to. */
    Optional<TableName> guardedBehind(Destination start, String database, Set<TableName> guarded) throws IOException {
        if (guarded.isEmpty()) {
            return Optional.empty();
        }
        Map<TableName, List<Destination>> edges = graph.get(QUERY, this::read);
        var toVisit = new ArrayDeque<>(among(edges.keySet(), start, database));
        var seen = new HashSet<>(toVisit);
        while (!toVisit.isEmpty()) {
            TableName table = toVisit.pop();
            for (Destination next : edges.getOrDefault(table, List.of())) {
                List<TableName> reached = among(guarded, next, table.database());
                if (!reached.isEmpty()) {
                    return Optional.of(reached.get(0));
                }
                among(edges.keySet(), next, table.database()).stream()
                        .filter(seen::add)
                        .forEach(toVisit::add);
            }
        }
        return Optional.empty();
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

    private Map<TableName, List<Destination>> read() throws IOException {
        var edges = new HashMap<TableName, List<Destination>>();
        for (String line : Ingest.asService(() -> clickHouse.text(Request.of(QUERY)))
                .lines()
                .toList()) {
            var row = new JsonArray(line);
            var next = new ArrayList<>(row.getInteger(5) == 1 ? targets(row.getString(2)) : List.of());
            for (int index = 0; index < row.getJsonArray(3).size(); index++) {
                next.add(new Destination.Table(
                        row.getJsonArray(3).getString(index),
                        row.getJsonArray(4).getString(index)));
            }
            edges.put(new TableName(row.getString(0), row.getString(1)), next);
        }
        return edges;
    }

    /** Reads a definition as ClickHouse has stored it, with its arguments evaluated. */
    private static List<Destination> targets(String definition) {
        byte[] text = definition.getBytes(UTF_8);
        var tokens = new Tokenizer(text, 0, text.length, true);
        tokens.next();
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

    private static List<Destination> engineTarget(Tokenizer tokens) {
        int database = tokens.is("DISTRIBUTED") ? 1 : 0;
        var names = new ArrayList<String>();
        for (tokens.next(); tokens.hasToken() && !tokens.is(')'); tokens.next()) {
            if (tokens.isName() || tokens.token() == Token.STRING) {
                names.add(tokens.text());
            }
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
