package io.hapax.store.state;

import io.hapax.api.GuardOptions;
import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import io.hapax.store.server.Json;
import io.hapax.store.server.ServerConnection;
import java.io.IOException;
import java.util.List;
import java.util.UUID;

/**
 * A row of {@code hapax.guards}.
 *
 * @param id names the guard's dictionary and checkpoint
 */
public record GuardSpec(TableName table, long revision, UUID id, GuardOptions options, boolean released) {
    public static final TableName TABLE = new TableName("hapax", "guards");

    /** The latest of every table that has ever been guarded. */
    public static List<GuardSpec> readAll(ServerConnection server) throws IOException {
        server.synchronizeState(TABLE.table());
        return server.catalog()
                .query(
                        "SELECT database, table, revision, toString(id), options, released FROM hapax.guards FINAL",
                        row -> new GuardSpec(
                                new TableName(row.getString(1), row.getString(2)),
                                row.getLong(3),
                                UUID.fromString(row.getString(4)),
                                Json.MAPPER.readValue(row.getString(5), GuardOptions.class),
                                row.getBoolean(6)));
    }

    public void save(ServerConnection server) throws IOException {
        server.writeState(
                TABLE.table(),
                server.write("INSERT INTO hapax.guards (database, table, revision, id, options, released)"
                        + " VALUES (%s, %s, %d, '%s', %s, %b)"
                                .formatted(
                                        Sql.literal(table.database()),
                                        Sql.literal(table.table()),
                                        revision,
                                        id,
                                        Sql.literal(Json.MAPPER.writeValueAsString(options)),
                                        released)));
    }
}
