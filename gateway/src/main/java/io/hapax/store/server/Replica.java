package io.hapax.store.server;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.api.StoppedException;
import io.hapax.sql.TableName;
import java.io.IOException;
import java.util.HashMap;
import java.util.Optional;
import java.util.UUID;

/**
 * A server whose {@code hapax} database is replicated, and its copy of one table.
 *
 * @param name its name in Keeper
 * @param stateRoot where Keeper has the tables of the {@code hapax} database
 * @param tablePath where Keeper has the table; empty if the server has no replicated table of that name
 * @param readOnly whether the table or {@code hapax.owners} is, as without a session with Keeper
 */
public record Replica(String name, String stateRoot, Optional<String> tablePath, boolean readOnly) {
    public static final TableName OWNERS = new TableName("hapax", "owners");

    private static final int NAME_BASED = 3;

    private record Row(String name, String keeper, String path, boolean readOnly) {}

    /** Empty if the server's {@code hapax} database is missing or not replicated. */
    static Optional<Replica> read(ServerConnection server, TableName table) throws IOException {
        // None of these columns makes the server ask Keeper.
        String sql = """
                SELECT database, table, replica_name, zookeeper_name, zookeeper_path, toUInt8(is_readonly OR is_session_expired)
                FROM system.replicas WHERE (%s) OR (%s)""".formatted(ServerConnection.about(OWNERS), ServerConnection.about(table));
        var rows = new HashMap<TableName, Row>();
        server.rows(sql, ReplicaSet.PROBE_TIMEOUT)
                .forEach(row -> rows.put(
                        new TableName(row.getString(0), row.getString(1)),
                        new Row(row.getString(2), row.getString(3), row.getString(4), row.getInteger(5) != 0)));
        Row state = rows.get(OWNERS);
        if (state == null) {
            return Optional.empty();
        }
        if (rows.values().stream().anyMatch(row -> !row.name.equals(state.name) || !row.keeper.equals(state.keeper))) {
            throw new StoppedException("Table " + table + " cannot be guarded: it must use the default Keeper, and the"
                    + " macro {replica} as its replica's name");
        }
        return Optional.of(new Replica(
                state.name,
                state.path.substring(0, state.path.lastIndexOf('/')),
                Optional.ofNullable(rows.get(table)).map(Row::path),
                rows.values().stream().anyMatch(Row::readOnly)));
    }

    /** Where Keeper has that table of the {@code hapax} database. */
    public String statePath(String table) {
        return stateRoot + "/" + table;
    }

    /** How {@code hapax.owners} names a replica. */
    public static String idOf(String name) {
        return UUID.nameUUIDFromBytes(name.getBytes(UTF_8)).toString();
    }

    /** Rows from before the database was replicated hold zero, or a server's own UUID, which is random. */
    public static boolean isId(String server) {
        return UUID.fromString(server).version() == NAME_BASED;
    }

    public String id() {
        return idOf(name);
    }
}
