package io.hapax.http;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import io.hapax.auth.Caller;
import io.hapax.clickhouse.ClickHouse;
import io.hapax.clickhouse.Request;
import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import io.hapax.sql.Transfer.Selector;
import io.hapax.store.server.TableInfo;
import io.hapax.types.ColumnType;
import io.vertx.core.json.JsonArray;
import java.io.IOException;
import java.time.Duration;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.IntStream;

/**
 * Queries a table's parts and keys under the service account. The table has a guard's key columns, or would get them.
 */
record TableKeys(ClickHouse clickHouse, TableName table, List<String> key) {
    private static final Duration TIMEOUT = Duration.ofHours(1);

    /** Keeps the account's profile from hiding rows. */
    private static final Map<String, String> ALL_ROWS = Map.of(
            "final", "0",
            "use_query_cache", "0",
            "limit", "0",
            "offset", "0",
            "max_rows_to_read", "0",
            "max_bytes_to_read", "0",
            "max_result_rows", "0",
            "max_execution_time", "0",
            "max_query_size", String.valueOf(64 << 20));

    static Request request(String sql) {
        return Request.of(sql).with(ALL_ROWS).timeout(TIMEOUT);
    }

    /** An expression of 16 bytes for a row's key. A collision could only refuse a statement that was harmless. */
    String hash() {
        return "sipHash128(formatRow('RowBinary', " + Sql.identifiers(key) + "))";
    }

    /** A query for the hashes of the rows that meet the condition, in the column {@code _hapax_hash}. */
    String hashes(String condition) {
        return "SELECT " + hash() + " AS _hapax_hash FROM " + table.quoted() + " WHERE " + condition;
    }

    /** An expression's value for the table's row in {@code system.tables}, if it has one. */
    Optional<String> describe(String expression) throws IOException {
        return strings("SELECT toString(" + expression + ") FROM system.tables WHERE " + TableInfo.named(table))
                .stream()
                .findFirst();
    }

    /** The values of an expression for the table's rows in {@code system.parts} or {@code system.detached_parts}. */
    List<String> parts(String systemTable, String expression, String condition) throws IOException {
        return strings("SELECT toString(%s) FROM system.%s WHERE database = %s AND table = %s AND %s"
                .formatted(
                        expression, systemTable, Sql.literal(table.database()), Sql.literal(table.table()), condition));
    }

    /** The selector with a partition's value turned into its id. The client's SQL for it runs under the client's account. */
    Selector resolve(Selector selector, ClientRequest request) throws IOException {
        if (selector.kind() != Selector.Kind.PARTITION) {
            return selector;
        }
        if (describe("partition_key")
                .filter(key -> !key.isEmpty() && !key.equals("tuple()"))
                .isEmpty()) {
            return new Selector(Selector.Kind.PARTITION_ID, "all");
        }
        String described = clickHouse.text(
                request("DESCRIBE (SELECT _partition_value FROM " + table.quoted() + ") FORMAT JSONCompactEachRow"));
        List<ColumnType> types =
                ColumnType.parse(new JsonArray(described).getString(1)).elements();
        boolean isTuple = types.size() > 1 || selector.text().matches("(?is)tuple\\s*\\(.*|\\(.*,\\s*\\)");
        String id = IntStream.range(0, types.size())
                .mapToObj(index -> "CAST(%s, %s)"
                        .formatted(
                                isTuple ? "_hapax_value." + (index + 1) : "_hapax_value",
                                Sql.literal(types.get(index).name())))
                .collect(joining(
                        ", ", "WITH " + selector.text() + " AS _hapax_value SELECT partitionId(", ") FORMAT TSVRaw"));
        return new Selector(
                Selector.Kind.PARTITION_ID,
                clickHouse.text(
                        request.caller().withoutVolatileSettings().request(id).with(request.queryParameters())));
    }

    /** The condition for a resolved selector, given the names of the columns for a part and for its partition. */
    static String where(Selector selector, String part, String partitionId) {
        return selector.kind() == Selector.Kind.ALL
                ? "1"
                : (selector.kind() == Selector.Kind.PART ? part : partitionId) + " = " + Sql.literal(selector.text());
    }

    static String where(Selector selector) {
        return where(selector, "_part", "_partition_id");
    }

    /** The key with that hash, as SQL, if the client can read a row of this table that has it. */
    Optional<String> keyFor(Caller caller, String hexHash) {
        String sql = "SELECT hex(formatRowNoNewline('Values', %s)) FROM %s WHERE %s = unhex(%s) LIMIT 1"
                .formatted(Sql.identifiers(key), table.quoted(), hash(), Sql.literal(hexHash));
        try {
            return Optional.of(caller.query(sql))
                    .filter(hex -> !hex.isEmpty())
                    .map(hex -> new String(HexFormat.of().parseHex(hex), UTF_8));
        } catch (IOException mayNotRead) {
            return Optional.empty();
        }
    }

    private List<String> strings(String sql) throws IOException {
        return clickHouse
                .text(request(sql + " FORMAT JSONCompactEachRow"))
                .lines()
                .map(line -> new JsonArray(line).getString(0))
                .toList();
    }
}
