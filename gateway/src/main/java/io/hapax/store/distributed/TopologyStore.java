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

/** Keeps the stored layout of a Distributed table true to the table. */
public record TopologyStore(ReplicaSet home) {
    /**
     * Stores a new layout unless the last is still right, and makes each shard ready for it.
     *
     * @param isNew as in {@link Preparation#prepare}
     * @param others gives the guarded table whose guard writes a table of that name
     */
    public void update(
            TableName table,
            UUID guard,
            List<String> key,
            boolean isNew,
            Function<TableName, Optional<TableName>> others)
            throws IOException {
        ServerConnection server = home.connect();
        TableInfo info = TableInfo.read(server.catalog(), table)
                .orElseThrow(() -> new StoppedException("Table " + table + " does not exist"));
        List<Column> columns = info.columns(server.catalog());
        ShardingSpec spread = ShardingSpec.read(server.catalog(), info, columns, key);
        Optional<TableName> rival = others.apply(spread.local()).filter(other -> !other.equals(table));
        if (rival.isPresent()) {
            throw new StoppedException("Table %s cannot be guarded: the guard of %s already writes %s"
                    .formatted(table, rival.get(), spread.local()));
        }
        Optional<ShardTopology> last = ShardTopology.lastOf(table, server);
        List<List<URI>> shards = new Discovery(server, spread).addresses();

        for (List<URI> replicas : shards) {
            check(replicas, spread, key, new TableSchema(spread.sent(columns), key, info.serverZone()), table);
            Preparation.prepare(home.beside(replicas), spread.local(), key, isNew);
        }
        if (last.filter(layout -> layout.guard().equals(guard)
                        && layout.spread().equals(spread)
                        && layout.shards().equals(shards))
                .isEmpty()) {
            // This server may be a replica of one of the shards, and so have got a replicated database.
            home.migrate(server);
            ShardTopology.after(last, table, guard, spread, shards).save(server);
        }
    }

    private void check(List<URI> replicas, ShardingSpec spread, List<String> key, TableSchema expected, TableName table)
            throws IOException {
        // Only a replicated table may make a site of several servers, which replicates their hapax database.
        Inspection local = Inspection.of(answering(replicas).catalog(), spread.local(), key);

        if (replicas.size() > 1 && !local.table().isReplicated()) {
            throw new StoppedException(
                    "Table %s cannot be guarded: its shard %s has several copies that do not replicate each other"
                            .formatted(table, replicas));
        }
        if (!new TableSchema(
                        spread.sent(local.schema().columns()),
                        key,
                        local.schema().serverZone())
                .equals(expected)) {
            throw new StoppedException(
                    ("Table %s cannot be guarded: the columns, their defaults or the time zone of %s on %s"
                                    + " are not its own")
                            .formatted(table, spread.local(), replicas));
        }
    }

    private ServerConnection answering(List<URI> replicas) throws UnavailableException {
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
