package io.hapax.store.distributed;

import static java.nio.charset.StandardCharsets.UTF_8;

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
 * A row of {@code hapax.layouts}: where a Distributed table puts its rows. Its names are a stored format.
 *
 * @param id differs from that of every other layout
 * @param guard the {@link GuardSpec#id} that it belongs to
 * @param inherited whether that guard has had another layout
 */
public record ShardTopology(
        TableName table,
        long revision,
        UUID id,
        UUID guard,
        boolean inherited,
        ShardingSpec spread,
        List<List<URI>> shards) {
    public static final TableName TABLE = new TableName("hapax", "layouts");

    /** The latest of every table that has ever had one. */
    public static List<ShardTopology> readAll(ServerConnection backend) throws IOException {
        return read(backend, "1");
    }

    private static List<ShardTopology> read(ServerConnection backend, String condition) throws IOException {
        backend.synchronizeState(TABLE.table());
        return backend.catalog()
                .query(
                        "SELECT layout FROM hapax.layouts FINAL WHERE " + condition,
                        row -> Json.MAPPER.readValue(row.getString(1), ShardTopology.class));
    }

    static Optional<ShardTopology> lastOf(TableName table, ServerConnection backend) throws IOException {
        return read(backend, ServerConnection.about(table)).stream().findFirst();
    }

    /** Gateways that see the same change at once arrive at the same layout. */
    static ShardTopology after(
            Optional<ShardTopology> last, TableName table, UUID guard, ShardingSpec spread, List<List<URI>> shards) {
        long revision = last.map(ShardTopology::revision).orElse(0L) + 1;
        UUID id = UUID.nameUUIDFromBytes(
                List.of(revision, guard, spread, shards).toString().getBytes(UTF_8));
        boolean inherited = last.filter(layout -> layout.guard.equals(guard)).isPresent();
        return new ShardTopology(table, revision, id, guard, inherited, spread, shards);
    }

    void save(ServerConnection backend) throws IOException {
        backend.execute(
                backend.write("INSERT INTO hapax.layouts (database, table, revision, layout) VALUES (%s, %s, %d, %s)"
                        .formatted(
                                Sql.literal(table.database()),
                                Sql.literal(table.table()),
                                revision,
                                Sql.literal(Json.MAPPER.writeValueAsString(this)))));
    }
}
