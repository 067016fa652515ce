package io.hapax.admin;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.util.RawValue;
import io.hapax.api.DedupTable;
import io.hapax.audit.AuditTable;
import io.hapax.clickhouse.Request;
import io.hapax.rows.Keys;
import io.hapax.sql.TableName;
import io.hapax.tables.JsonKeys;
import io.hapax.types.TableSchema;
import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.IntStream;

/** Shows rows under the caller's account: a guarded table's latest duplicates, and some rows of a primary-key table. */
record RowCalls(Readers readers) {
    private static final int MAX_LIMIT = 100;

    /** The audit table is partitioned by day, so the inner query reads one column and the outer one few parts. */
    private static final String LATEST = """
            SELECT toString(toUInt32(recorded_at)), hex(key), row, differing_columns FROM %1$s
            WHERE %2$s AND recorded_at >= (SELECT min(recorded_at) FROM (SELECT recorded_at FROM %1$s WHERE %2$s ORDER BY recorded_at DESC LIMIT %3$d))
            ORDER BY recorded_at DESC, key LIMIT %3$d""";

    /** @param stored the rows that have its key now */
    record Duplicate(String recordedAt, RawValue key, RawValue row, List<?> differingColumns, List<RawValue> stored) {}

    void addTo(Routes routes) {
        routes.get("/admin/tables/:table/duplicates", RowCalls::duplicates);
        routes.get("/admin/tables/:table/rows", this::rows);
    }

    private static Response duplicates(AdminCall call) throws IOException {
        AdminCaller caller = call.caller();
        TableName audit = AuditTable.beside(call.table());
        caller.require("SELECT", call.table());
        caller.require("SELECT", audit);
        DedupTable guard = call.refusePrimaryKeyTable().guard();
        String sql = LATEST.formatted(
                audit.quoted(), call.flag("differing") ? "differs" : "true", call.number("limit", 20, 1, MAX_LIMIT));
        if (guard.options().auditDays() == 0) {
            throw new AdminException(409, "The guard keeps no duplicates. Set its 'auditDays' first");
        }
        TableSchema schema = guard.keySchema();
        var records = new ArrayList<JsonArray>();
        // Keys stay bytes, since a binary one is not valid UTF-8.
        var lines = new ByteArrayOutputStream();
        for (JsonArray record : caller.rows(sql).toList()) {
            // Duplicates from before a change of the key cannot be matched with stored rows.
            if (hasFields(keyOf(record), schema.key())) {
                records.add(record);
                lines.writeBytes(HexFormat.of().parseHex(record.getString(1)));
                lines.write('\n');
            }
        }
        Keys keys = JsonKeys.parse(caller.clickHouse(), schema, lines.toByteArray());
        List<List<RawValue>> stored = StoredRows.find(caller, guard.table(), schema, keys);
        List<Duplicate> duplicates = IntStream.range(0, records.size())
                .mapToObj(index -> duplicate(records.get(index), stored.get(index)))
                .toList();
        return Response.ok(Map.of("duplicates", duplicates));
    }

    private static Duplicate duplicate(JsonArray record, List<RawValue> stored) {
        return new Duplicate(
                Instant.ofEpochSecond(Long.parseLong(record.getString(0))).toString(),
                new RawValue(keyOf(record)),
                new RawValue(record.getString(2)),
                record.getJsonArray(3).getList(),
                stored);
    }

    private static String keyOf(JsonArray record) {
        return new String(HexFormat.of().parseHex(record.getString(1)), UTF_8);
    }

    private static boolean hasFields(String json, List<String> names) {
        return new JsonObject(json).fieldNames().equals(Set.copyOf(names));
    }

    private Response rows(AdminCall call) throws IOException {
        AdminCaller caller = call.caller();
        caller.require("SELECT", call.table());
        String sql = "SELECT %s FROM %s LIMIT %d FORMAT JSONEachRow"
                .formatted(
                        Readers.columns(readers.table(call.table()).upsertSchema()),
                        call.table().quoted(),
                        call.number("limit", 20, 1, MAX_LIMIT));
        String lines = caller.clickHouse().text(Request.of(sql).as(caller.account()));
        return Response.ok(Map.of("rows", lines.lines().map(RawValue::new).toList()));
    }
}
