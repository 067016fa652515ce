package io.hapax.tables;

import io.hapax.api.AuditTrail;
import io.hapax.api.DedupTable;
import io.hapax.api.GuardFutures;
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
import io.hapax.sql.TableName;
import io.hapax.store.distributed.DistributedTable;
import io.hapax.store.distributed.PlacementScans;
import io.hapax.store.distributed.ShardStore;
import io.hapax.store.distributed.ShardTopology;
import io.hapax.store.distributed.ShardWatches;
import io.hapax.store.server.ReplicaSet;
import io.hapax.store.server.ServerConnection;
import io.hapax.store.state.CheckpointTables;
import io.hapax.store.state.GuardSpec;
import io.hapax.store.state.ReplicaSetSessions;
import io.hapax.store.table.TableStore;
import io.hapax.store.table.ViewStore;
import io.hapax.store.upsert.StorageTable;
import io.hapax.upsert.PrimaryKeyTable;
import io.hapax.upsert.RowCache;
import io.hapax.upsert.merge.Declaration;
import io.hapax.upsert.merge.UpsertSchema;
import io.micrometer.core.instrument.MeterRegistry;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.IntSupplier;
import java.util.stream.IntStream;
import org.apache.commons.io.file.PathUtils;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Puts together what runs for a guarded table, and removes what a guard leaves behind. */
final class TableFactory {
    private static final Logger LOG = LoggerFactory.getLogger(TableFactory.class);

    private final ReplicaSet home;
    private final Peers peers;
    private final MeterRegistry meters;
    private final Tables.Options options;
    private final Scheduler scheduler;
    private final StartQueue starts;
    private final ShardWatches watches;
    private final RowCache rowCache = new RowCache(Runtime.getRuntime().maxMemory() / 4);

    TableFactory(ReplicaSet home, Peers peers, MeterRegistry meters, Tables.Options options, Scheduler scheduler) {
        this.home = home;
        this.peers = peers;
        this.meters = meters;
        this.options = options;
        this.scheduler = scheduler;
        this.starts = new StartQueue(scheduler);
        this.watches = new ShardWatches(home, scheduler);
    }

    GuardedTable open(GuardSpec spec, Optional<ShardTopology> layout) throws IOException {
        var guardMeters = new GuardMeters(meters, spec.table());
        Optional<AuditTrail> trail = AuditTable.trailOf(spec, home.shared, scheduler);
        GuardedTable table =
                layout.isPresent() ? openSharded(spec, layout.get(), guardMeters, trail) : openWhole(spec, guardMeters);
        trail.ifPresent(destination -> {
            table.guards().stream()
                    .filter(DedupWriter.class::isInstance)
                    .forEach(writer -> ((DedupWriter) writer).auditTo(destination));
            table.parts().add(destination::close);
        });
        guardMeters.observe(table);
        table.parts().add(guardMeters::close);
        return table;
    }

    private GuardedTable openWhole(GuardSpec spec, GuardMeters guardMeters) throws IOException {
        ServerConnection server = home.pinned();
        var table = new TableStore(server, spec.table(), spec.options(), options.commitTimeout(), guardMeters.commits);
        TableContext context = context(spec, server, spec.table(), table);
        Declaration declaration = spec.options().primaryKey();
        Optional<PrimaryKeyTable> primaryKey = Optional.empty();
        if (declaration != null) {
            var rules = new UpsertSchema(declaration);
            var storage = new StorageTable(server, spec.table(), rules);
            primaryKey = Optional.of(new PrimaryKeyTable(context, rules, storage, rowCache, directoryOf(spec)));
        }
        TableWriter<?> guard = primaryKey
                .<TableWriter<?>>map(PrimaryKeyTable::guard)
                .orElseGet(() -> new DedupWriter(context, directoryOf(spec)));
        Lease lease = lease(
                TableShard.whole(spec.table()), String.valueOf(spec.revision()), guard, List.of(guard), List.of(home));
        Runnable closing = primaryKey.<Runnable>map(keyed -> keyed::close).orElse(guard::close);
        return new GuardedTable(
                spec,
                lease.guard(),
                List.of(lease),
                List.of(guard),
                primaryKey,
                Optional.empty(),
                new ArrayList<>(List.of(lease::close, closing)));
    }

    private GuardedTable openSharded(
            GuardSpec spec, ShardTopology layout, GuardMeters guardMeters, Optional<AuditTrail> trail) {
        TableName local = layout.spread().local();
        List<ShardWatches.Watch> watched =
                layout.shards().stream().map(watches::of).toList();
        List<ReplicaSet> sites = watched.stream().map(watch -> watch.site).toList();
        var surveys = new PlacementScans(home.shared, layout, () -> peers.broadcast(Peers.Change.MISPLACED_KEYS));
        List<DedupWriter> guards = IntStream.range(0, sites.size())
                .mapToObj(shard -> shardGuard(spec, surveys, shard, sites.get(shard), guardMeters))
                .toList();
        var table = new DistributedTable(surveys, spec.options().key(), scheduler);
        String edition = spec.revision() + " " + layout.id();
        List<Lease> held;
        DedupTable guard;
        Runnable upkeep = () -> {};
        if (layout.spread().split()) {
            held = IntStream.range(0, sites.size())
                    .mapToObj(shard -> lease(
                            new TableShard(spec.table(), shard + 1),
                            edition,
                            guards.get(shard),
                            List.of(guards.get(shard)),
                            List.of(sites.get(shard))))
                    .toList();
            var split = new KeyShardedTable(held.stream().map(Lease::guard).toList(), table, scheduler);
            trail.ifPresent(split::auditTo);
            guard = split;
        } else {
            var spanning = new AnyShardTable(guards, table, scheduler);
            trail.ifPresent(spanning::auditTo);
            held = List.of(lease(TableShard.whole(spec.table()), edition, spanning, guards, sites));
            guard = held.get(0).guard();
            upkeep = spanning::alignSnapshots;
        }
        var parts = new ArrayList<Runnable>();
        held.forEach(lease -> parts.add(lease::close));
        parts.add(() -> GuardFutures.forEach(scheduler, guards, DedupWriter::close));
        for (int shard = 0; shard < sites.size(); shard++) {
            ShardWatches.Watch watch = watched.get(shard);
            watch.add(new ShardWatches.Subscriber(
                    local, held.get(shard % held.size())::isHeld, guards.get(shard)::notice));
            parts.add(() -> watch.leave(local));
        }
        var sharded = new GuardedTable.Sharded(layout, table, sites, upkeep);
        return new GuardedTable(spec, guard, held, guards, Optional.empty(), Optional.of(sharded), parts);
    }

    private DedupWriter shardGuard(
            GuardSpec spec, PlacementScans surveys, int shard, ReplicaSet site, GuardMeters guardMeters) {
        ServerConnection server = site.pinned();
        var table =
                new ShardStore(server, surveys, shard, spec.options(), options.commitTimeout(), guardMeters.commits);
        TableContext context = context(spec, server, surveys.layout().spread().local(), table);
        return new DedupWriter(context, directoryOf(spec).resolve("shard-" + (shard + 1)));
    }

    private Lease lease(
            TableShard unit,
            String edition,
            DedupTable local,
            List<? extends TableWriter<?>> guards,
            List<ReplicaSet> sites) {
        // A gateway that is cut off from its own ClickHouse can serve nothing, whichever shards it reaches.
        IntSupplier reach = () -> home.isWithinReach()
                ? (int) sites.stream().filter(ReplicaSet::isWithinReach).count()
                : -1;
        return peers.leases().open(new Lease.Spec(unit, edition, local, guards, reach));
    }

    /** @param written the name under which the table's owners are recorded */
    private TableContext context(GuardSpec spec, ServerConnection server, TableName written, TableStore table) {
        var views = new ViewStore(server, table, spec.id(), spec.options().forever());
        var store = new Store(new ReplicaSetSessions(server, written, scheduler), table, views, archive(server, spec));
        return new TableContext(spec.table(), spec.options(), store, scheduler, starts);
    }

    private static CheckpointTables archive(ServerConnection server, GuardSpec spec) {
        return new CheckpointTables(server, spec.id(), spec.options());
    }

    private Path directoryOf(GuardSpec spec) {
        return options.directory().resolve(spec.id().toString());
    }

    /** Deletes the keys of a guard that has been closed for good. A shard that is down keeps them. */
    void erase(GuardedTable table) throws IOException {
        if (table.sharded().isEmpty()) {
            archive(home.shared, table.spec()).delete();
        }
        for (ReplicaSet site : table.sharded().map(GuardedTable.Sharded::sites).orElse(List.of())) {
            try {
                archive(site.connect(), table.spec()).delete();
            } catch (IOException failure) {
                LOG.warn(
                        "The keys of {} stay in hapax.dictionary on {}: {}",
                        table.name(),
                        site.replicas,
                        failure.getMessage());
            }
        }
        Path files = directoryOf(table.spec());
        if (Files.exists(files)) {
            PathUtils.deleteDirectory(files);
        }
    }
}
