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
import io.hapax.types.ColumnType;
import io.hapax.types.TableSchema;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/** Parses keys given as JSON objects, exactly as an insert would parse them. */
public final class JsonKeys {

    private JsonKeys() {}

    public static Keys encode(ClickHouse clickHouse, TableSchema schema, List<ObjectNode> given) throws IOException {
        var keys = new KeysBuilder();
        if (given.isEmpty()) {
            return keys.build();
        }
        byte[] lines = lines(schema, given).getBytes(UTF_8);
        Scan scan = Scanners.open("JSONEachRow", schema, schema.key(), Map.of()).scan(lines, 0, lines.length, true);
        if (scan.declined() == null && scan.batch() != null) {
            return scan.batch().keys();
        }
        Request request = Request.of("SELECT toUInt64(0), * FROM " + source(schema, given) + " FORMAT RowBinary")
                .with("input_format_null_as_default", "0")
                .with("max_query_size", String.valueOf(64 << 20))
                .with("max_threads", "1");
        List<ColumnType> types = schema.keyColumns().stream()
                .map(column -> ColumnType.parse(column.type()))
                .toList();
        try (Reply reply = clickHouse.send(request)) {
            BinaryRows.ofColumns(types).read(reply.body(), (chunk, numbers) -> {
                for (int row = 0; row < chunk.count(); row++) {
                    keys.add(chunk.bytes(), chunk.start(row), chunk.end(row));
                }
                return true;
            });
        }
        return keys.build();
    }

    /** A table function that yields the keys, in order. */
    public static String source(TableSchema schema, List<ObjectNode> given) throws RefusedException {
        String structure = schema.keyColumns().stream()
                .map(column -> Sql.identifier(column.name()) + " " + column.type())
                .collect(Collectors.joining(", "));
        return "format(JSONEachRow, " + Sql.literal(structure) + ", " + Sql.literal(lines(schema, given)) + ")";
    }

    private static String lines(TableSchema schema, List<ObjectNode> given) throws RefusedException {
        for (ObjectNode key : given) {
            if (key == null
                    || key.size() != schema.key().size()
                    || !schema.key().stream().allMatch(key::has)) {
                throw RefusedException.badArguments(
                        400, "Each key must be an object with exactly the fields " + schema.key());
            }
        }
        return given.stream().map(ObjectNode::toString).collect(Collectors.joining("\n"));
    }
}
