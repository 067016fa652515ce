package io.hapax.tables;

import io.hapax.api.DedupTable;
import io.hapax.cluster.Lease;
import io.hapax.protocol.TableWriter;
import io.hapax.sql.TableName;
import io.hapax.store.distributed.DistributedTable;
import io.hapax.store.distributed.ShardTopology;
import io.hapax.store.server.ReplicaSet;
import io.hapax.store.state.GuardSpec;
import io.hapax.store.upsert.StorageTable;
import io.hapax.upsert.PrimaryKeyTable;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * All that runs in this gateway for one guarded table, whoever owns it. Thread-safe.
 *
 * @param guard reaches the owners, wherever they are
 * @param leases one for the table, or one for each of its shards
 * @param guards this gateway's own, one for each shard
 * @param parts to be closed, in this order
 */
record GuardedTable(
        GuardSpec spec,
        DedupTable guard,
        List<Lease> leases,
        List<? extends TableWriter<?>> guards,
        Optional<PrimaryKeyTable> primaryKey,
        Optional<Sharded> sharded,
        List<Runnable> parts) {

    /** @param upkeep to be run every second */
    record Sharded(ShardTopology layout, DistributedTable table, List<ReplicaSet> sites, Runnable upkeep) {}

    TableName name() {
        return spec.table();
    }

    Optional<ShardTopology> layout() {
        return sharded.map(Sharded::layout);
    }

    /** Whoever holds it also runs the table's Kafka sources. */
    Lease firstLease() {
        return leases.get(0);
    }

    /** The table, and the one that holds its rows if that is another. */
    Stream<TableName> names() {
        return Stream.concat(Stream.of(name()), storage().stream());
    }

    /** The table that only this guard may write, though it is not the guarded one. */
    Optional<TableName> storage() {
        return primaryKey
                .map(any -> StorageTable.storageOf(name()))
                .or(() -> layout().map(layout -> layout.spread().local()));
    }

    void start() {
        leases.forEach(Lease::start);
    }

    void invalidate() {
        guards.forEach(TableWriter::invalidate);
        sharded.ifPresent(shards -> shards.table.invalidate());
    }

    void surveysChanged() {
        sharded.ifPresent(shards -> shards.table.surveysChanged());
    }

    void close() {
        parts.forEach(Runnable::run);
    }
}
