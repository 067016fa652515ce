package io.hapax.tables;

import io.hapax.api.DedupTable;
import io.hapax.cluster.Lease;
import io.hapax.concurrent.Scheduler;
import io.hapax.dedup.DedupWriter;
import io.hapax.protocol.TableWriter;
import io.hapax.sql.TableName;
import io.hapax.store.distributed.DistributedTable;
import io.hapax.store.distributed.ShardTopology;
import io.hapax.store.server.ReplicaSet;
import io.hapax.store.state.GuardSpec;
import io.hapax.store.upsert.StorageNames;
import io.hapax.upsert.PrimaryKeyTable;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * Everything that runs in this gateway for one guarded table, whichever gateway owns it. Thread-safe.
 *
 * @param guard forwards each call to the current owner
 * @param leases one for the table, or one for each shard
 * @param writers this gateway's own: one for the table, or one for each shard
 * @param shards empty unless the table is Distributed
 * @param everySecond housekeeping that a Distributed table needs
 * @param onClose closes the audit and the metrics
 */
record GuardedTable(
        GuardSpec spec,
        DedupTable guard,
        List<Lease> leases,
        List<? extends TableWriter<?>> writers,
        Optional<PrimaryKeyTable> primaryKey,
        Optional<DistributedTable> distributed,
        List<Shard> shards,
        Runnable everySecond,
        Runnable onClose) {

    /** @param table the local table on that shard */
    record Shard(ReplicaSet servers, TableName table, DedupWriter writer, Lease lease) {}

    TableName name() {
        return spec.table();
    }

    Optional<ShardTopology> topology() {
        return distributed.map(DistributedTable::topology);
    }

    /** The gateway that holds it also runs the table's Kafka sources. */
    Lease firstLease() {
        return leases.get(0);
    }

    /** The table's name, and that of the table which stores its rows: a primary-key table's storage, or the shards' local table. */
    Stream<TableName> names() {
        Optional<TableName> storage = primaryKey
                .map(any -> StorageNames.storageOf(name()))
                .or(() -> shards.stream().findAny().map(Shard::table));
        return Stream.concat(Stream.of(name()), storage.stream());
    }

    /** Makes the next insert check the table first. */
    void invalidate() {
        writers.forEach(TableWriter::invalidate);
        distributed.ifPresent(DistributedTable::invalidate);
    }

    void invalidateScans() {
        distributed.ifPresent(DistributedTable::invalidateScans);
    }

    /** Saves a checkpoint and gives up ownership. */
    void close(Scheduler scheduler) {
        leases.forEach(Lease::close);
        primaryKey.ifPresentOrElse(PrimaryKeyTable::close, () -> scheduler.forEach(writers, TableWriter::close));
        onClose.run();
    }
}
