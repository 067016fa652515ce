package io.hapax.store.distributed;

import io.hapax.api.StoppedException;
import io.hapax.api.UnavailableException;
import io.hapax.sql.TableName;
import io.hapax.store.server.ReplicaSet;
import io.hapax.store.server.ServerConnection;
import io.hapax.store.server.TableInfo;
import io.hapax.store.table.Inspection;
import io.hapax.store.table.Preparation;
import io.hapax.types.Column;
import io.hapax.types.TableSchema;
import java.io.IOException;
import java.net.URI;
import java.util.List;
import java.util.Optional;
import java.util.StringJoiner;
import java.util.UUID;
import java.util.function.Function;

/**
 * Keeps a Distributed table's stored topology in line with its definition and cluster.
 *
 * @param writerOf gives the guarded table whose guard writes to a table
 */
public record TopologyStore(ReplicaSet home, Function<TableName, Optional<TableName>> writerOf) {
    /**
     * Checks and prepares each shard, and stores a new topology if it has changed.
     *
     * @param startsEnforcing as in {@link Preparation#prepare}
     */
    public void update(TableName table, UUID guard, List<String> key, boolean startsEnforcing) throws IOException {
        ServerConnection server = home.connect();
        TableInfo info = existing(server, table);
        List<Column> columns = info.columns(server.catalog());
        ShardingSpec sharding = ShardingSpec.read(server.catalog(), info, columns, key);
        Optional<TableName> writer = writerOf.apply(sharding.local()).filter(other -> !other.equals(table));
        if (writer.isPresent()) {
            throw new StoppedException("Table %s cannot be guarded: the guard of %s already writes %s"
                    .formatted(table, writer.get(), sharding.local()));
        }
        Optional<ShardTopology> last = ShardTopology.lastOf(table, server);
        List<List<URI>> shards = new PortDiscovery(server, sharding).addresses();

        for (List<URI> replicas : shards) {
            check(
                    replicas,
                    sharding,
                    key,
                    new TableSchema(sharding.sentColumns(columns), key, info.serverZone()),
                    table);
            Preparation.prepare(home.beside(replicas), sharding.local(), key, startsEnforcing);
        }
        if (last.filter(topology -> topology.guard().equals(guard)
                        && topology.sharding().equals(sharding)
                        && topology.shards().equals(shards))
                .isEmpty()) {
            // This server may be a replica of one of the shards, whose hapax database has just become replicated.
            home.migrate(server);
            ShardTopology.after(last, table, guard, sharding, shards).save(server);
        }
    }

    static TableInfo existing(ServerConnection server, TableName table) throws IOException {
        return TableInfo.read(server.catalog(), table)
                .orElseThrow(() -> new StoppedException("Table " + table + " does not exist"));
    }

    private void check(
            List<URI> replicas, ShardingSpec sharding, List<String> key, TableSchema expected, TableName table)
            throws IOException {
        // Ask a single server first: connecting to several as replicas would replicate their hapax database.
        Inspection local = Inspection.of(firstReachable(replicas).catalog(), sharding.local(), key);

        if (replicas.size() > 1 && !local.table().isReplicated()) {
            throw new StoppedException(
                    "Table %s cannot be guarded: its shard %s has several copies that do not replicate each other"
                            .formatted(table, replicas));
        }
        TableSchema actual = local.schema();
        if (!new TableSchema(sharding.sentColumns(actual.columns()), key, actual.serverZone()).equals(expected)) {
            throw new StoppedException(
                    ("Table %s cannot be guarded: the columns, their defaults or the time zone of %s on %s"
                                    + " are not its own")
                            .formatted(table, sharding.local(), replicas));
        }
    }

    private ServerConnection firstReachable(List<URI> replicas) throws UnavailableException {
        var problems = new StringJoiner("; ", "A shard does not answer. ", "");
        for (URI url : replicas) {
            ServerConnection server = home.shared.at(url);
            try {
                server.rows("SELECT 1", ReplicaSet.PROBE_TIMEOUT);
                return server;
            } catch (IOException failure) {
                problems.add(url + ": " + failure.getMessage());
            }
        }
        throw new UnavailableException(problems.toString());
    }
}
