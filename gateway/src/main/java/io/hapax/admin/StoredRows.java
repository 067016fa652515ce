package io.hapax.admin;

import com.fasterxml.jackson.databind.util.RawValue;
import io.hapax.clickhouse.Request;
import io.hapax.rows.Keys;
import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import io.hapax.types.Column;
import io.hapax.types.TableSchema;
import io.vertx.core.json.JsonArray;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** Finds the rows of given keys under the caller's account. The query changes no setting, so read-only accounts can run it. */
final class StoredRows {
    private static final int MAX_ROWS_PER_KEY = 10;

    private StoredRows() {}

    /** For each key, the rows that the caller may see, as JSON. */
    static List<List<RawValue>> find(AdminCaller caller, TableName table, TableSchema schema, Keys keys)
            throws IOException {
        if (keys.count() == 0) {
            return List.of();
        }
        List<String> columns = schema.columns().stream()
                .filter(Column::stored)
                .map(Column::name)
                .toList();
        // The conditions on single columns can use an index. The one on the encoded key is exact.
        String candidates = schema.keyColumns().stream()
                .map(column -> (column.type().contains("Nullable(") ? "(%1$s IS NULL OR " : "(")
                        .concat("%1$s IN (SELECT %1$s FROM %2$s))")
                        .formatted(Sql.identifier(column.name()), Request.KEYS))
                .collect(Collectors.joining(" AND "));
        String sql = """
                SELECT hex(formatRow('RowBinary', %1$s)) AS _hapax_id, formatRowNoNewline('JSONEachRow', %2$s) FROM %3$s
                WHERE %4$s AND _hapax_id IN (SELECT hex(formatRow('RowBinary', %1$s)) FROM %6$s)
                LIMIT %5$d BY _hapax_id""".formatted(
                        Sql.identifiers(schema.key()),
                        Sql.identifiers(columns),
                        table.quoted(),
                        candidates,
                        MAX_ROWS_PER_KEY,
                        Request.KEYS);
        Request request = Request.of(sql).withKeys(schema.keyStructure(), keys.bytes(), keys.start(keys.count()));
        var rows = new HashMap<String, List<RawValue>>();
        caller.query(request)
                .lines()
                .map(JsonArray::new)
                .forEach(row -> rows.computeIfAbsent(row.getString(0), id -> new ArrayList<>())
                        .add(new RawValue(row.getString(1))));
        return IntStream.range(0, keys.count())
                .mapToObj(index ->
                        rows.getOrDefault(HexFormat.of().withUpperCase().formatHex(keys.get(index)), List.of()))
                .toList();
    }
}
