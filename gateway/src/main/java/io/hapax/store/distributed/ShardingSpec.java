package io.hapax.store.distributed;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.annotation.JsonProperty;
import io.hapax.api.StoppedException;
import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import io.hapax.sql.Tokenizer;
import io.hapax.store.server.Catalog;
import io.hapax.store.server.ChangeDetector;
import io.hapax.store.server.ReplicatedState;
import io.hapax.store.server.SqlIdentifiers;
import io.hapax.store.server.TableInfo;
import io.hapax.store.table.Volatility;
import io.hapax.types.Column;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * A Distributed table's sharding key and shard weights. It is stored as JSON, so the property names must not change.
 *
 * @param local the table on each shard
 * @param remainderSql SQL for a row's sharding key modulo the total weight; empty where there is one shard
 * @param key the guard's key, and then the other columns that the sharding key reads
 * @param keyTypes of those columns
 * @param byKey whether the guard's key alone determines the shard
 */
public record ShardingSpec(
        String cluster,
        TableName local,
        @JsonProperty("slot") String remainderSql,
        List<String> key,
        List<String> keyTypes,
        @JsonProperty("split") boolean byKey,
        List<Shard> shards) {
    public static final TableName CLUSTERS = ChangeDetector.SYSTEM_CLUSTERS;

    private static final Pattern REMAINDER = Pattern.compile("(?s)^toUInt32\\(toUInt\\d+\\((.*)\\) % \\d+\\)$");
    private static final Pattern SHARDING_TYPE = Pattern.compile("(?:LowCardinality\\()?U?Int(8|16|32|64)\\)?");

    /** @param port of the native protocol */
    record Node(String host, int port) {}

    record Shard(long weight, List<Node> replicas) {}

    /**
     * Reads the sharding of a Distributed table.
     *
     * @throws StoppedException if the table is unsupported
     */
    public static ShardingSpec read(Catalog catalog, TableInfo table, List<Column> columns, List<String> guardKey)
            throws IOException {
        if (!table.isDistributed()) {
            throw unsupported(table, "it is no longer a Distributed table; release it and guard it again");
        }
        if (!table.dependents().isEmpty()) {
            throw unsupported(
                    table,
                    "the view " + table.dependents().get(0) + " reads it, and would not see rows that go"
                            + " straight to the shards; let the view read the shards' table");
        }
        List<String> arguments = argumentsOf(table.engineClause());
        String cluster = expand(arguments.get(0), catalog);
        var local = new TableName(arguments.get(1), arguments.get(2));
        if (local.database().isEmpty()) {
            throw unsupported(table, "it does not name the database of its shards' table");
        }
        List<Shard> shards = shardsOf(cluster, catalog);
        if (shards.isEmpty() || (shards.size() > 1 && arguments.size() < 4)) {
            throw unsupported(table, shards.isEmpty() ? "there is no cluster " + cluster : "it has no sharding key");
        }
        String expression = shards.size() == 1 ? "" : arguments.get(3);
        SqlIdentifiers identifiers = SqlIdentifiers.of(expression);
        Map<String, Column> named = columns.stream().collect(Collectors.toMap(Column::name, column -> column));
        List<String> key = Stream.concat(
                        guardKey.stream(), columns.stream().map(Column::name).filter(identifiers.names()::contains))
                .distinct()
                .toList();
        var types = new ArrayList<String>();
        for (String name : key) {
            Column column = named.get(name);
            if (column == null || !column.stored()) {
                throw unsupported(table, "it stores no column '" + name + "'");
            }
            types.add(column.type());
        }
        boolean byKey = key.equals(guardKey) && !Volatility.read(catalog).varies(identifiers, Set.of());
        String remainderSql = expression.isEmpty() ? "" : remainderSql(expression, shards, table, catalog);
        return new ShardingSpec(cluster, local, remainderSql, key, types, byKey, shards);
    }

    private static StoppedException unsupported(TableInfo table, String why) {
        return new StoppedException("Table " + table.name() + " cannot be guarded: " + why);
    }

    /** The engine's arguments: the cluster, database and table as text, and the rest as SQL. */
    private static List<String> argumentsOf(String engineClause) {
        byte[] text = engineClause.getBytes(UTF_8);
        var tokens = new Tokenizer(text, 0, text.length, true);
        var arguments = new ArrayList<String>();
        tokens.next();
        tokens.next();
        while (tokens.is('(') || tokens.is(',')) {
            tokens.next();
            int start = tokens.start();
            String first = tokens.text();
            for (int depth = 0;
                    tokens.hasToken() && (depth > 0 || !(tokens.is(',') || tokens.is(')')));
                    tokens.next()) {
                depth += SqlIdentifiers.nesting(tokens);
            }
            arguments.add(arguments.size() < 3 ? first : new String(text, start, tokens.previousEnd() - start, UTF_8));
        }
        return arguments;
    }

    private static String expand(String name, Catalog catalog) throws IOException {
        String expanded = name;
        if (name.contains("{")) {
            for (var macro : ReplicatedState.macros(catalog).entrySet()) {
                expanded = expanded.replace("{" + macro.getKey() + "}", macro.getValue());
            }
        }
        return expanded;
    }

    static List<Shard> shardsOf(String cluster, Catalog catalog) throws IOException {
        var shards = new TreeMap<Long, Shard>();
        catalog.query(
                "SELECT shard_num, shard_weight, host_name, port FROM system.clusters WHERE cluster = %s ORDER BY shard_num, replica_num"
                        .formatted(Sql.literal(cluster)),
                row -> {
                    var shard = new Shard(row.getLong(2), new ArrayList<>());
                    return shards.computeIfAbsent(row.getLong(1), number -> shard)
                            .replicas
                            .add(new Node(row.getString(3), row.getInt(4)));
                });
        return List.copyOf(shards.values());
    }

    /** ClickHouse takes a negative key as the unsigned number of the same bits, after widening it to at least 32. */
    private static String remainderSql(String expression, List<Shard> shards, TableInfo table, Catalog catalog)
            throws IOException {
        String type = TableInfo.describe(
                        catalog,
                        "(SELECT " + expression + " FROM " + table.name().quoted() + ")")
                .get(0)
                .column()
                .type();
        Matcher integer = SHARDING_TYPE.matcher(type);
        long weight = shards.stream().mapToLong(Shard::weight).sum();
        if (!integer.matches() || weight == 0) {
            throw unsupported(
                    table,
                    weight == 0 ? "its shards have no weight" : "its sharding key is a " + type + ", not an integer");
        }
        return "toUInt32(toUInt%s(%s) %% %d)"
                .formatted(integer.group(1).equals("64") ? "64" : "32", expression, weight);
    }

    /** The sharding key itself. */
    String expression() {
        return REMAINDER.matcher(remainderSql).replaceFirst("$1");
    }

    /** A shard gets the remainders from this one up to the next shard's first. Shards are counted from 0. */
    long firstRemainderOf(int shard) {
        return shards.stream().limit(shard).mapToLong(Shard::weight).sum();
    }

    /** Leaves out the columns that a shard computes itself, so that the local and the Distributed table compare equal. */
    List<Column> sentColumns(List<Column> columns) {
        return columns.stream()
                .filter(column -> key.contains(column.name())
                        || (column.kind() != Column.Kind.MATERIALIZED && column.kind() != Column.Kind.ALIAS))
                .toList();
    }
}
