package io.hapax.admin;

import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.hapax.clickhouse.Request;
import io.hapax.rows.Keys;
import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import io.hapax.store.server.Json;
import io.hapax.tables.JsonKeys;
import io.hapax.types.TableSchema;
import io.hapax.upsert.PrimaryKeyTable;
import io.hapax.upsert.merge.RowJson;
import io.hapax.upsert.merge.UpsertSchema;
import java.io.IOException;
import java.io.StringWriter;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Looks up rows of a primary-key table by key or prefix: from memory where it can, otherwise under the caller's account. */
record LookupCalls(Readers readers) {
    private static final String EXAMPLE = "{\"keys\": [{\"user_id\": \"u-1\"}]}";

    /** The first field of each row that {@link #select} reads. */
    private static final Pattern MATCHED = Pattern.compile("\\{\"_hapax_key\":\"(\\w*)\",");

    record LookupRequest(
            @Nullable List<ObjectNode> keys, @Nullable List<ObjectNode> prefixes, boolean insertIfNotExists) {}

    void addTo(Routes routes) {
        routes.post("/admin/tables/:table/lookup", this::lookUp);
    }

    private Response lookUp(AdminCall call) throws IOException {
        AdminCaller caller = call.caller();
        readers.require(caller, "SELECT", call.table());
        PrimaryKeyTable table = readers.table(call.table());
        LookupRequest request = call.body(LookupRequest.class, EXAMPLE);
        if (request.keys != null && request.prefixes == null) {
            return byKey(caller, table, request.keys, request.insertIfNotExists);
        }
        if (request.prefixes != null && request.keys == null && !request.insertIfNotExists) {
            return byPrefix(caller, table, request.prefixes);
        }
        throw new AdminException(
                400, "Send 'keys', with or without 'insertIfNotExists', or else 'prefixes', as in " + EXAMPLE);
    }

    private Response byKey(AdminCaller caller, PrimaryKeyTable table, List<ObjectNode> given, boolean inserting)
            throws IOException {
        UpsertSchema rules = table.upsertSchema();
        TableName name = table.writer().table();
        TableSchema schema =
                rules.schema(rules.declaration.key(), table.writer().schema().serverZone());
        Keys keys = JsonKeys.encode(caller.clickHouse(), schema, given);
        if (inserting) {
            readers.require(caller, "INSERT(" + Sql.identifiers(schema.key()) + ")", name);
            table.insertAbsent(keys);
        }
        Optional<RowJson> json = RowJson.of(rules.layout, schema.serverZone());
        if (json.isEmpty() || readers.hasRowPolicy(name)) {
            return respond(jsonArray(
                    select(caller, table, schema, keys).stream().map(rows -> rows.isEmpty() ? "null" : rows.get(0))));
        }
        var text = new StringWriter();
        try (JsonGenerator out = Json.MAPPER.createGenerator(text)) {
            out.writeStartArray();
            for (byte[] row : table.lookUp(keys)) {
                if (row == null) {
                    out.writeNull();
                } else {
                    json.get().write(row, out);
                }
            }
            out.writeEndArray();
        }
        return respond(text.toString());
    }

    private Response byPrefix(AdminCaller caller, PrimaryKeyTable table, List<ObjectNode> given) throws IOException {
        List<String> prefix = table.upsertSchema()
                .prefix()
                .orElseThrow(
                        () -> new AdminException(
                                400,
                                "A prefix lookup needs a 'bucket.key' that is the start, but not all, of the key without its partition columns"));
        TableSchema schema =
                table.upsertSchema().schema(prefix, table.writer().schema().serverZone());
        List<List<String>> rows = select(caller, table, schema, JsonKeys.encode(caller.clickHouse(), schema, given));
        return respond(jsonArray(rows.stream().map(matches -> jsonArray(matches.stream()))));
    }

    /** For each of the keys, the rows that have it in the schema's key columns. */
    private List<List<String>> select(AdminCaller caller, PrimaryKeyTable table, TableSchema schema, Keys keys)
            throws IOException {
        UpsertSchema rules = table.upsertSchema();
        String sql =
                "SELECT hex(formatRow('RowBinary', %1$s)) AS _hapax_key, %2$s FROM %3$s WHERE (%1$s) IN %4$s ORDER BY %5$s FORMAT JSONEachRow"
                        .formatted(
                                Sql.identifiers(schema.key()),
                                Readers.columns(rules),
                                table.writer().table().quoted(),
                                Request.KEYS,
                                Sql.identifiers(rules.declaration.key()));
        Request request = Request.of(sql)
                .as(caller.account())
                .withKeys(rules.structure(schema.key()), keys.bytes(), keys.start(keys.count()));
        readers.awaitReplica(table.writer().table());
        var rows = new HashMap<String, List<String>>();
        for (String line : caller.clickHouse().text(request).lines().toList()) {
            Matcher matched = MATCHED.matcher(line);
            if (!matched.lookingAt()) {
                throw new IOException("ClickHouse's answer is not in the form that was asked for");
            }
            rows.computeIfAbsent(matched.group(1), any -> new ArrayList<>()).add("{" + line.substring(matched.end()));
        }
        return IntStream.range(0, keys.count())
                .mapToObj(index ->
                        rows.getOrDefault(HexFormat.of().withUpperCase().formatHex(keys.get(index)), List.of()))
                .toList();
    }

    private static String jsonArray(Stream<String> elements) {
        return elements.collect(Collectors.joining(",", "[", "]"));
    }

    private static Response respond(String rowsJson) {
        return Response.rawJson(200, "{\"rows\":" + rowsJson + "}");
    }
}
