package io.hapax.store;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.guard.StoppedException;
import io.hapax.guard.UnavailableException;
import io.hapax.sql.TableName;
import io.vertx.core.json.JsonArray;
import java.io.IOException;
import java.util.List;
import java.util.Optional;
import java.util.UUID;

/**
 * A server whose {@code hapax} database is replicated, and which has a session with Keeper.
 *
 * @param name its name in Keeper
 * @param statePath where Keeper has {@code hapax.owners}
 * @param tablePath where Keeper has the table in question; empty if that is not replicated
 */
record Replica(String name, String statePath, Optional<String> tablePath) {
    static final TableName OWNERS = new TableName("hapax", "owners");

    /** @throws UnavailableException if it cannot write */
    static Replica read(Backend server, TableName table) throws IOException {
        String sql = """
                SELECT replica_name, zookeeper_path, zookeeper_name, is_readonly OR is_session_expired
                FROM system.replicas WHERE (%1$s) OR (%2$s) ORDER BY (%1$s) DESC""".formatted(Backend.about(OWNERS), Backend.about(table));
        List<JsonArray> rows = server.rows(sql, Site.PROBE_TIMEOUT);
        if (rows.isEmpty() || rows.stream().anyMatch(row -> row.getInteger(3) != 0)) {
            throw new UnavailableException("the replica is read-only, as without a session with Keeper");
        }
        JsonArray state = rows.get(0);
        Optional<JsonArray> own = rows.stream().skip(1).findFirst();
        if (own.isPresent()
                && !(own.get().getString(0).equals(state.getString(0))
                        && own.get().getString(2).equals(state.getString(2)))) {
            throw new StoppedException("Table " + table + " cannot be guarded: it must use the default Keeper, and the"
                    + " macro {replica} as its replica's name");
        }
        return new Replica(state.getString(0), state.getString(1), own.map(row -> row.getString(1)));
    }

    /** How {@code hapax.owners} names a replica. */
    static String idOf(String name) {
        return UUID.nameUUIDFromBytes(name.getBytes(UTF_8)).toString();
    }

    String id() {
        return idOf(name);
    }
}
