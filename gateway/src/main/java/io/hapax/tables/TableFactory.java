package io.hapax.tables;

import io.hapax.api.AuditTrail;
import io.hapax.api.DedupTable;
import io.hapax.audit.AuditTable;
import io.hapax.cluster.Lease;
import io.hapax.cluster.Peers;
import io.hapax.cluster.TableShard;
import io.hapax.concurrent.Scheduler;
import io.hapax.concurrent.StartQueue;
import io.hapax.dedup.DedupWriter;
import io.hapax.protocol.Store;
import io.hapax.protocol.TableContext;
import io.hapax.protocol.TableWriter;
import io.hapax.sharding.AnyShardTable;
import io.hapax.sharding.KeyShardedTable;
import io.hapax.sharding.ShardedTable;
import io.hapax.sql.TableName;
import io.hapax.store.distributed.DistributedTable;
import io.hapax.store.distributed.PlacementScans;
import io.hapax.store.distributed.ShardStore;
import io.hapax.store.distributed.ShardTopology;
import io.hapax.store.server.ReplicaSet;
import io.hapax.store.server.ServerConnection;
import io.hapax.store.state.CheckpointTables;
import io.hapax.store.state.ErasedKeys;
import io.hapax.store.state.GuardSpec;
import io.hapax.store.state.ReplicaSessions;
import io.hapax.store.table.TableStore;
import io.hapax.store.table.ViewStore;
import io.hapax.store.upsert.StorageNames;
import io.hapax.store.upsert.StorageStore;
import io.hapax.store.upsert.StorageTable;
import io.hapax.upsert.PrimaryKeyTable;
import io.hapax.upsert.RowCache;
import io.hapax.upsert.merge.Declaration;
import io.hapax.upsert.merge.UpsertSchema;
import io.micrometer.core.instrument.MeterRegistry;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.function.IntFunction;
import java.util.function.IntSupplier;
import java.util.stream.IntStream;
import org.apache.commons.io.file.PathUtils;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Wires up the writers, leases, audit and metrics of a guarded table, and deletes a released guard's keys. */
final class TableFactory {
    private static final Logger LOG = LoggerFactory.getLogger(TableFactory.class);

    private final ReplicaSet home;
    private final Peers peers;
    private final MeterRegistry meterRegistry;
    private final Tables.Options options;
    private final Scheduler scheduler;
    private final StartQueue starts;
    private final RowCache rowCache = new RowCache(Runtime.getRuntime().maxMemory() / 4);

    TableFactory(
            ReplicaSet home, Peers peers, MeterRegistry meterRegistry, Tables.Options options, Scheduler scheduler) {
        this.home = home;
        this.peers = peers;
        this.meterRegistry = meterRegistry;
        this.options = options;
        this.scheduler = scheduler;
        this.starts = new StartQueue(scheduler);
    }

    GuardedTable open(GuardSpec spec, Optional<ShardTopology> topology) throws IOException {
        var wiring = new Wiring(spec);
        GuardedTable table = topology.isPresent() ? wiring.distributed(topology.get()) : wiring.unsharded();
        wiring.meters.observe(table);
        return table;
    }

    /** Builds one table. */
    private final class Wiring {
        private final GuardSpec spec;
        private final GuardMeters meters;
        private final Optional<AuditTrail> audit;

        Wiring(GuardSpec spec) throws IOException {
            this.spec = spec;
            this.meters = new GuardMeters(meterRegistry, spec.table());
            this.audit = AuditTable.trailOf(spec, home.shared, scheduler);
        }

        GuardedTable unsharded() throws IOException {
            ServerConnection server = home.pinned();
            TableStore store = spec.options().primaryKey() == null
                    ? new TableStore(server, spec.table(), spec.options(), options.commitTimeout(), meters.commits)
                    : new StorageStore(server, spec.table(), spec.options(), options.commitTimeout(), meters.commits);
            TableContext context = context(server, spec.table(), store);
            Declaration declaration = spec.options().primaryKey();
            Optional<PrimaryKeyTable> primaryKey = Optional.empty();
            TableWriter<?> writer;
            if (declaration == null) {
                writer = dedupWriter(context, directoryOf(spec));
            } else {
                var schema = new UpsertSchema(declaration);
                var storage = new StorageTable(server, spec.table(), schema);
                primaryKey = Optional.of(new PrimaryKeyTable(context, schema, storage, rowCache, directoryOf(spec)));
                writer = primaryKey.get().writer();
            }
            Lease lease = lease(
                    TableShard.whole(spec.table()),
                    String.valueOf(spec.revision()),
                    writer,
                    List.of(writer),
                    List.of(home));
            return new GuardedTable(
                    spec,
                    lease.guard(),
                    List.of(lease),
                    List.of(writer),
                    primaryKey,
                    Optional.empty(),
                    List.of(),
                    () -> {},
                    this::close);
        }

        GuardedTable distributed(ShardTopology topology) {
            var scans = new PlacementScans(home.shared, topology, () -> peers.broadcast(Peers.Change.MISPLACED_KEYS));
            var table = new DistributedTable(scans, spec.options().key(), scheduler);
            List<ReplicaSet> servers =
                    topology.shards().stream().map(home::beside).toList();
            List<DedupWriter> writers = eachShard(topology, shard -> shardWriter(scans, shard, servers.get(shard)));
            String version = spec.revision() + " " + topology.id();
            List<Lease> leases;
            DedupTable guard;
            Runnable everySecond = () -> {};
            if (topology.sharding().byKey()) {
                leases = eachShard(
                        topology,
                        shard -> lease(
                                new TableShard(spec.table(), shard + 1),
                                version,
                                writers.get(shard),
                                List.of(writers.get(shard)),
                                List.of(servers.get(shard))));
                guard = audited(
                        new KeyShardedTable(leases.stream().map(Lease::guard).toList(), table, scheduler));
            } else {
                AnyShardTable allShards = audited(new AnyShardTable(writers, table, scheduler));
                leases = List.of(lease(TableShard.whole(spec.table()), version, allShards, writers, servers));
                guard = leases.get(0).guard();
                everySecond = allShards::alignSnapshots;
            }
            TableName local = topology.sharding().local();
            List<GuardedTable.Shard> shards = eachShard(
                    topology,
                    shard -> new GuardedTable.Shard(
                            servers.get(shard), local, writers.get(shard), leases.get(shard % leases.size())));
            return new GuardedTable(
                    spec,
                    guard,
                    leases,
                    writers,
                    Optional.empty(),
                    Optional.of(table),
                    shards,
                    everySecond,
                    this::close);
        }

        private DedupWriter shardWriter(PlacementScans scans, int shard, ReplicaSet servers) {
            ServerConnection server = servers.pinned();
            var store = new ShardStore(server, scans, shard, spec.options(), options.commitTimeout(), meters.commits);
            TableContext context = context(server, scans.topology().sharding().local(), store);
            return dedupWriter(context, directoryOf(spec).resolve("shard-" + (shard + 1)));
        }

        private DedupWriter dedupWriter(TableContext context, Path directory) {
            var writer = new DedupWriter(context, directory);
            writer.loadErasedKeysFrom(new ErasedKeys(home.shared, spec.table())::read);
            audit.ifPresent(writer::auditTo);
            return writer;
        }

        private <T extends ShardedTable<?>> T audited(T table) {
            audit.ifPresent(table::auditTo);
            return table;
        }

        /** @param fenced the name under which {@code hapax.owners} lists the table's writers */
        private TableContext context(ServerConnection server, TableName fenced, TableStore table) {
            TableName storage = spec.options().primaryKey() == null ? fenced : StorageNames.storageOf(fenced);
            var views = new ViewStore(server, table, spec.id(), spec.options().forever());
            var store = new Store(
                    new ReplicaSessions(server, fenced, storage, scheduler), table, views, checkpoints(server, spec));
            return new TableContext(spec.table(), spec.options(), store, scheduler, starts);
        }

        private void close() {
            audit.ifPresent(AuditTrail::close);
            meters.close();
        }
    }

    private static <T> List<T> eachShard(ShardTopology topology, IntFunction<T> make) {
        return IntStream.range(0, topology.shards().size()).mapToObj(make).toList();
    }

    private Lease lease(
            TableShard shard,
            String version,
            DedupTable local,
            List<? extends TableWriter<?>> writers,
            List<ReplicaSet> servers) {
        // Without the --clickhouse server a gateway can serve nothing, whichever shards it reaches.
        IntSupplier reachable = () -> home.isWithinReach()
                ? (int) servers.stream().filter(ReplicaSet::isWithinReach).count()
                : -1;
        return peers.leases().open(new Lease.Spec(shard, version, local, writers, reachable));
    }

    private static CheckpointTables checkpoints(ServerConnection server, GuardSpec spec) {
        return new CheckpointTables(server, spec.id(), spec.options());
    }

    private Path directoryOf(GuardSpec spec) {
        return options.directory().resolve(spec.id().toString());
    }

    /** Deletes the keys of a guard that was released or replaced. A shard that is down keeps its copy. */
    void deleteKeys(GuardedTable table) throws IOException {
        if (table.shards().isEmpty()) {
            checkpoints(home.shared, table.spec()).delete();
        }
        for (GuardedTable.Shard shard : table.shards()) {
            try {
                checkpoints(shard.servers().connect(), table.spec()).delete();
            } catch (IOException failure) {
                LOG.warn(
                        "The keys of {} stay in hapax.dictionary on {}: {}",
                        table.name(),
                        shard.servers().replicas,
                        failure.getMessage());
            }
        }
        Path files = directoryOf(table.spec());
        if (Files.exists(files)) {
            PathUtils.deleteDirectory(files);
        }
    }
}
