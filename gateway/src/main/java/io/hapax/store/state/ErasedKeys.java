package io.hapax.store.state;

import io.hapax.clickhouse.Reply;
import io.hapax.clickhouse.Request;
import io.hapax.protocol.CheckpointStore;
import io.hapax.rows.Keys;
import io.hapax.rows.KeysBuilder;
import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import io.hapax.store.server.BinaryRows;
import io.hapax.store.server.ServerConnection;
import io.hapax.types.ColumnType;
import io.hapax.types.TableSchema;
import io.vertx.core.json.JsonArray;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.StringJoiner;

/**
 * A table's rows in {@code hapax.erased}. They are kept apart from the guard's dictionary, so that they outlast a window, a
 * change of the buckets and a change of the key's types. Thread-safe.
 */
public record ErasedKeys(ServerConnection server, TableName table) {
    public void add(Keys keys, TableSchema schema) throws IOException {
        String sql = "INSERT INTO hapax.erased SELECT %s, %s, %s, %s, key FROM input('key String') FORMAT RowBinary"
                .formatted(
                        Sql.literal(table.database()),
                        Sql.literal(table.table()),
                        Sql.literals(schema.key()),
                        Sql.literals(typesOf(schema)));
        var rows = new KeysBuilder();
        for (int i = 0; i < keys.count(); i++) {
            rows.putString(keys.bytes(), keys.start(i), keys.end(i));
        }
        rows.endKey();
        server.writeState(
                "erased", server.write(sql).body(out -> out.write(rows.build().get(0))));
    }

    /** Gives the keys of the schema's key columns in pieces, after converting any that were erased under other types. */
    public void read(TableSchema schema, CheckpointStore.KeySink sink) throws IOException {
        server.synchronizeState("erased");
        String sql = "SELECT DISTINCT key_types FROM hapax.erased WHERE " + rowsOf(schema);
        for (JsonArray row : server.rows(sql, Duration.ofMinutes(1))) {
            List<String> types =
                    row.getJsonArray(0).stream().map(String.class::cast).toList();
            String keys = "SELECT toUInt64(0), key FROM hapax.erased WHERE %s AND key_types = %s"
                    .formatted(rowsOf(schema), Sql.literals(types));
            read(
                    server.read(keys + " FORMAT RowBinary"),
                    types.equals(typesOf(schema)) ? sink : some -> convert(some, types, schema, sink));
        }
    }

    /** Casts as ALTER TABLE did. A key that the new type cannot hold can never be sent again. */
    private void convert(Keys keys, List<String> oldTypes, TableSchema schema, CheckpointStore.KeySink sink)
            throws IOException {
        var structure = new StringJoiner(", ");
        var values = new StringJoiner(", ");
        var fits = new StringJoiner(" AND ");
        for (int i = 0; i < oldTypes.size(); i++) {
            ColumnType type = ColumnType.parse(typesOf(schema).get(i));
            structure.add("k" + i + " " + oldTypes.get(i));
            values.add("CAST(k%d, %s)".formatted(i, Sql.literal(type.name())));
            fits.add("(isNotNull(CAST(k%1$d, %2$s)) OR (%3$b AND isNull(k%1$d)))"
                    .formatted(i, Sql.literal("Nullable(" + type.plain() + ")"), type.nullable()));
        }
        String sql = "SELECT toUInt64(0), formatRow('RowBinary', %s) FROM %s WHERE %s FORMAT RowBinary"
                .formatted(values, Request.KEYS, fits);
        read(server.read(sql).withKeys(structure.toString(), keys.bytes(), keys.start(keys.count())), converted -> {
            // The audit looks keys up as they are encoded now.
            add(converted, schema);
            sink.accept(converted);
        });
    }

    private void read(Request request, CheckpointStore.KeySink sink) throws IOException {
        try (Reply reply = server.http().send(request)) {
            BinaryRows.ofEncodedKeys().read(reply.body(), (keys, numbers) -> {
                sink.accept(keys);
                return true;
            });
        }
    }

    /** A query for those of the candidates that are erased. Both are keys in RowBinary. */
    public static String among(TableName table, TableSchema schema, String candidates) {
        return "SELECT key FROM hapax.erased WHERE %s AND key_types = %s AND key IN (%s)"
                .formatted(rowsOf(table, schema), Sql.literals(typesOf(schema)), candidates);
    }

    /** Lets the keys be stored again, once their guard has been released. */
    public void clear() throws IOException {
        if (!server.rows(
                        "SELECT 1 FROM hapax.erased WHERE " + ServerConnection.about(table) + " LIMIT 1",
                        Duration.ofMinutes(1))
                .isEmpty()) {
            server.execute(server.ddl("ALTER TABLE hapax.erased DROP PARTITION (%s, %s)"
                    .formatted(Sql.literal(table.database()), Sql.literal(table.table()))));
        }
    }

    private String rowsOf(TableSchema schema) {
        return rowsOf(table, schema);
    }

    private static String rowsOf(TableName table, TableSchema schema) {
        return ServerConnection.about(table) + " AND key_columns = " + Sql.literals(schema.key());
    }

    private static List<String> typesOf(TableSchema schema) {
        return schema.keyColumns().stream()
                .map(column -> ColumnType.parse(column.type()).withoutLowCardinality())
                .toList();
    }
}
