package io.hapax.tables;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.node.ObjectNode;
import io.hapax.api.RefusedException;
import io.hapax.clickhouse.ClickHouse;
import io.hapax.clickhouse.Reply;
import io.hapax.clickhouse.Request;
import io.hapax.rows.Keys;
import io.hapax.rows.KeysBuilder;
import io.hapax.scan.Scan;
import io.hapax.scan.Scanners;
import io.hapax.sql.Sql;
import io.hapax.store.server.BinaryRows;
import io.hapax.types.Column;
import io.hapax.types.ColumnType;
import io.hapax.types.TableSchema;
import java.io.IOException;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/** Parses keys given as JSON objects, as an insert would parse them. */
public final class JsonKeys {

    private JsonKeys() {}

    /** Encodes keys that a person wrote, and refuses a value that its column cannot hold. */
    public static Keys encode(ClickHouse clickHouse, TableSchema schema, List<ObjectNode> given) throws IOException {
        List<Column> columns = schema.keyColumns();
        List<ColumnType> types = keyTypes(schema);
        byte[] lines = lines(schema, given);
        for (ObjectNode key : given) {
            for (int i = 0; i < columns.size(); i++) {
                KeyValues.requirePresent(
                        columns.get(i), types.get(i), key.get(columns.get(i).name()));
            }
        }
        Keys keys = parse(clickHouse, schema, lines);
        for (int row = 0; row < keys.count(); row++) {
            int start = keys.start(row);
            for (int i = 0; i < columns.size(); i++) {
                int end = types.get(i).skipBinary(keys.bytes(), start, keys.end(row));
                byte[] encoded = Arrays.copyOfRange(keys.bytes(), start, end);
                KeyValues.requireUnchanged(
                        columns.get(i),
                        types.get(i),
                        given.get(row).get(columns.get(i).name()),
                        encoded);
                start = end;
            }
        }
        return keys;
    }

    /** Parses JSONEachRow that has exactly the key columns. */
    public static Keys parse(ClickHouse clickHouse, TableSchema schema, byte[] lines) throws IOException {
        var keys = new KeysBuilder();
        if (lines.length == 0) {
            return keys.build();
        }
        Scan scan = Scanners.open("JSONEachRow", schema, schema.key(), Map.of()).scan(lines, 0, lines.length, true);
        if (scan.declined() == null && scan.batch() != null) {
            return scan.batch().keys();
        }
        String structure = schema.keyColumns().stream()
                .map(column -> Sql.identifier(column.name()) + " " + column.type())
                .collect(Collectors.joining(", "));
        Request request = Request.of("SELECT toUInt64(0), * FROM format(JSONEachRow, %s, x'%s') FORMAT RowBinary"
                        .formatted(Sql.literal(structure), HexFormat.of().formatHex(lines)))
                .with("input_format_null_as_default", "0")
                .with("max_query_size", String.valueOf(64 << 20))
                .with("max_threads", "1");
        try (Reply reply = clickHouse.send(request)) {
            BinaryRows.ofColumns(keyTypes(schema)).read(reply.body(), (chunk, numbers) -> {
                for (int row = 0; row < chunk.count(); row++) {
                    keys.add(chunk.bytes(), chunk.start(row), chunk.end(row));
                }
                return true;
            });
        }
        return keys.build();
    }

    private static List<ColumnType> keyTypes(TableSchema schema) {
        return schema.keyColumns().stream()
                .map(column -> ColumnType.parse(column.type()))
                .toList();
    }

    private static byte[] lines(TableSchema schema, List<ObjectNode> given) throws RefusedException {
        for (ObjectNode key : given) {
            if (key == null
                    || key.size() != schema.key().size()
                    || !schema.key().stream().allMatch(key::has)) {
                throw RefusedException.badArguments(
                        400, "Each key must be an object with exactly the fields " + schema.key());
            }
        }
        return given.stream()
                .map(ObjectNode::toString)
                .collect(Collectors.joining("\n"))
                .getBytes(UTF_8);
    }
}
