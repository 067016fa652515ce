package io.hapax.store.distributed;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.annotation.JsonProperty;
import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import io.hapax.store.server.Json;
import io.hapax.store.server.ServerConnection;
import io.hapax.store.state.GuardSpec;
import java.io.IOException;
import java.net.URI;
import java.util.List;
import java.util.Optional;
import java.util.UUID;

/**
 * A row of {@code hapax.layouts}: a Distributed table's sharding and its shards' addresses. It is stored as JSON, so the
 * property names must not change.
 *
 * @param id unique among all topologies
 * @param guard the {@link GuardSpec#id} that it belongs to
 * @param inherited whether that guard had an earlier topology
 */
public record ShardTopology(
        TableName table,
        long revision,
        UUID id,
        UUID guard,
        boolean inherited,
        @JsonProperty("spread") ShardingSpec sharding,
        List<List<URI>> shards) {
    public static final TableName TABLE = new TableName("hapax", "layouts");

    /** Each table's latest topology. */
    public static List<ShardTopology> readAll(ServerConnection server) throws IOException {
        return read(server, "1");
    }

    private static List<ShardTopology> read(ServerConnection server, String condition) throws IOException {
        server.synchronizeState(TABLE.table());
        return server.catalog()
                .query(
                        "SELECT layout FROM hapax.layouts FINAL WHERE " + condition,
                        row -> Json.MAPPER.readValue(row.getString(1), ShardTopology.class));
    }

    static Optional<ShardTopology> lastOf(TableName table, ServerConnection server) throws IOException {
        return read(server, ServerConnection.about(table)).stream().findFirst();
    }

    /** Gateways that see the same change at once compute the same id. */
    static ShardTopology after(
            Optional<ShardTopology> last, TableName table, UUID guard, ShardingSpec sharding, List<List<URI>> shards) {
        long revision = last.map(ShardTopology::revision).orElse(0L) + 1;
        UUID id = UUID.nameUUIDFromBytes(
                List.of(revision, guard, sharding, shards).toString().getBytes(UTF_8));
        boolean inherited =
                last.filter(topology -> topology.guard.equals(guard)).isPresent();
        return new ShardTopology(table, revision, id, guard, inherited, sharding, shards);
    }

    void save(ServerConnection server) throws IOException {
        server.writeState(
                TABLE.table(),
                server.write("INSERT INTO hapax.layouts (database, table, revision, layout) VALUES (%s, %s, %d, %s)"
                        .formatted(
                                Sql.literal(table.database()),
                                Sql.literal(table.table()),
                                revision,
                                Sql.literal(Json.MAPPER.writeValueAsString(this)))));
    }
}
