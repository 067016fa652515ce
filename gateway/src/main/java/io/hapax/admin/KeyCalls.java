package io.hapax.admin;

import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import com.fasterxml.jackson.databind.util.RawValue;
import io.hapax.api.DedupTable;
import io.hapax.clickhouse.Request;
import io.hapax.rows.Keys;
import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import io.hapax.store.server.Json;
import io.hapax.tables.JsonKeys;
import io.hapax.types.Column;
import io.hapax.types.TableSchema;
import java.io.IOException;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Answers "why was my row dropped?": whether a key is known, and the row that has it. */
final class KeyCalls {
    static final String EXAMPLE = "{\"keys\": [{\"metric_id\": \"m-1\"}]}";
    private static final int MAX_KEYS = 100;
    private static final int MAX_ROWS_PER_KEY = 10;

    record KeyList(@Nullable List<ObjectNode> keys) {}

    /** @param known null if it could give away a row that a row policy hides from the caller */
    @JsonInclude(JsonInclude.Include.NON_NULL)
    record Finding(ObjectNode key, @Nullable Boolean known, List<RawValue> rows) {}

    private KeyCalls() {}

    static void addTo(Routes routes) {
        routes.post("/admin/tables/:table/keys", KeyCalls::search);
    }

    private static Response search(AdminCall call) throws IOException {
        AdminCaller caller = call.caller();
        caller.require("SELECT", call.table());
        DedupTable guard = call.refusePrimaryKeyTable().guard();
        List<ObjectNode> given = call.body(KeyList.class, EXAMPLE).keys();
        if (given == null || given.isEmpty() || given.size() > MAX_KEYS) {
            throw new AdminException(400, "Field 'keys' must list 1 to " + MAX_KEYS + " keys, as in " + EXAMPLE);
        }
        TableSchema schema = guard.keySchema();
        Keys keys = JsonKeys.encode(caller.clickHouse(), schema, given);
        BitSet known = guard.knows(keys);
        Map<String, List<RawValue>> stored = storedRows(caller, guard.table(), schema, keys);
        // An account that may insert can learn the same from an insert's summary.
        boolean mayLearnAnyKey = caller.holds("INSERT", guard.table());
        var findings = new ArrayList<Finding>();
        for (int i = 0; i < given.size(); i++) {
            String id = HexFormat.of().withUpperCase().formatHex(keys.bytes(), keys.start(i), keys.end(i));
            List<RawValue> rows = stored.getOrDefault(id, List.of());
            findings.add(new Finding(given.get(i), (mayLearnAnyKey || !rows.isEmpty()) ? known.get(i) : null, rows));
        }
        return Response.ok(Map.of("keys", findings));
    }

    /** The rows that the caller may see, by their encoded key in hex. The query changes no setting, so read-only accounts can run it. */
    private static Map<String, List<RawValue>> storedRows(
            AdminCaller caller, TableName table, TableSchema schema, Keys keys) throws IOException {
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
        for (String line : caller.query(request).lines().toList()) {
            JsonNode pair = Json.MAPPER.readTree(line);
            rows.computeIfAbsent(pair.get(0).asText(), id -> new ArrayList<>())
                    .add(new RawValue(pair.get(1).asText()));
        }
        return rows;
    }
}
