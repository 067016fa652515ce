package io.hapax.tables;

import io.hapax.api.GuardStatus;
import io.hapax.api.StoppedException;
import io.hapax.api.UnavailableException;
import io.hapax.cluster.Peers;
import io.hapax.concurrent.Scheduler;
import io.hapax.protocol.TableWriter;
import io.hapax.sql.TableName;
import io.hapax.store.distributed.DistributedTable;
import io.hapax.store.distributed.PlacementScans;
import io.hapax.store.distributed.ShardTopology;
import io.hapax.store.distributed.ShardingSpec;
import io.hapax.store.server.ChangeDetector;
import io.hapax.store.server.Replica;
import io.hapax.store.server.ReplicaSet;
import io.hapax.store.server.ServerConnection;
import io.hapax.store.state.GatewayRegistry;
import io.hapax.store.state.GuardSpec;
import java.io.IOException;
import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Asks the gateway's own ClickHouse, once a second, what has changed: the guards, the gateways, and the guarded tables. It
 * passes each change on to whoever it concerns. Thread-safe.
 */
final class Poller {
    private static final Logger LOG = LoggerFactory.getLogger(Poller.class);
    private static final TableName MIGRATIONS = new TableName("hapax", "migrations");

    private final ReplicaSet home;
    private final RunningTables roster;
    private final TableRegistry registrar;
    private final Peers peers;
    private final PrimaryKeyTables primaryKeyTables;
    private final Scheduler scheduler;
    private final CompletableFuture<Void> closing = new CompletableFuture<>();
    private final ChangeDetector watcher = new ChangeDetector();

    /** Found and not yet passed on. It outlasts a failed poll, so that an outage need not wake every table. */
    private final Set<TableName> changed = new HashSet<>();

    private volatile boolean loaded;
    /** When the last poll that succeeded began. */
    private volatile long polledNanos;

    private volatile @Nullable String problem;

    Poller(
            ReplicaSet home,
            RunningTables roster,
            TableRegistry registrar,
            Peers peers,
            PrimaryKeyTables primaryKeyTables,
            Scheduler scheduler) {
        this.home = home;
        this.roster = roster;
        this.registrar = registrar;
        this.peers = peers;
        this.primaryKeyTables = primaryKeyTables;
        this.scheduler = scheduler;
    }

    /** As {@link Tables#start}. */
    void start(Peers.Address address) throws StoppedException {
        try {
            poll(address);
        } catch (StoppedException unfit) {
            throw unfit;
        } catch (IOException failure) {
            report(failure);
        }
        scheduler.spawn(() -> {
            for (scheduler.await(closing, ChangeDetector.INTERVAL);
                    !closing.isDone();
                    scheduler.await(closing, ChangeDetector.INTERVAL)) {
                try {
                    poll(address);
                } catch (IOException | RuntimeException failure) {
                    report(failure);
                }
            }
        });
    }

    /** Whether the list of guards has been read. */
    boolean hasLoaded() {
        return loaded;
    }

    boolean hasPolledWithin(Duration time) {
        return !scheduler.hasPassed(time, polledNanos);
    }

    /** Why ClickHouse could not be asked last time. */
    Optional<String> problem() {
        return Optional.ofNullable(problem);
    }

    private void poll(Peers.Address address) throws IOException {
        long began = scheduler.nanos();
        ServerConnection server = home.connect();
        if (!loaded) {
            peers.join(new GatewayRegistry(server), address);
        }
        changed.addAll(watcher.changedAmong(server.catalog(), watched()));
        home.reached();
        if (loaded && changed.contains(MIGRATIONS)) {
            home.migrate(server);
        }
        if (!loaded || problem != null || changed.contains(GuardSpec.TABLE) || changed.contains(ShardTopology.TABLE)) {
            registrar.load();
        }
        if (loaded && (problem != null || changed.contains(GatewayRegistry.TABLE))) {
            peers.reload();
        }
        if (changed.contains(Replica.OWNERS)) {
            roster.entries().forEach(entry -> entry.guards().forEach(TableWriter::noticeOwners));
        }
        if (changed.contains(PlacementScans.TABLE)) {
            roster.entries().forEach(GuardedTable::surveysChanged);
        }
        polledNanos = began;
        loaded = true;
        peers.leases().wakeUp();
        if (problem != null) {
            LOG.info("ClickHouse answers again");
            problem = null;
        }
        for (GuardedTable entry : roster.entries()) {
            tend(entry);
        }
        changed.clear();
        peers.prune();
    }

    private Set<TableName> watched() {
        var watched = new HashSet<>(roster.names());
        watched.addAll(List.of(
                MIGRATIONS,
                Replica.OWNERS,
                GuardSpec.TABLE,
                ShardTopology.TABLE,
                PlacementScans.TABLE,
                GatewayRegistry.TABLE));
        if (roster.entries().stream().anyMatch(entry -> entry.sharded().isPresent())) {
            watched.add(ShardingSpec.CLUSTERS);
        }
        return watched;
    }

    private void tend(GuardedTable entry) throws IOException {
        Optional<GuardedTable.Sharded> sharded = entry.sharded();
        if (sharded.isPresent()) {
            sharded.get().upkeep().run();
            DistributedTable table = sharded.get().table();
            if (changed.contains(entry.name()) || changed.contains(ShardingSpec.CLUSTERS)) {
                table.invalidate();
            }
            // A shard that is down must not hold the poll up.
            table.checkIfIdle(() -> registrar.followShards(entry));
            return;
        }
        if (entry.names().anyMatch(changed::contains)) {
            entry.guards().forEach(TableWriter::notice);
        }
        if (entry.primaryKey().isPresent() && entry.firstLease().isHeld()) {
            // Stopped, if it was dropped before this gateway owned it.
            if (changed.contains(entry.name()) || entry.guard().status().state() == GuardStatus.State.STOPPED) {
                forgetIfGone(entry.name());
            }
            primaryKeyTables.expireIfDue(entry.primaryKey().get());
        }
    }

    private void forgetIfGone(TableName table) throws IOException {
        try {
            primaryKeyTables.forgetIfGone(table);
        } catch (UnavailableException onAnotherReplica) {
            // Its guard says so, and the other tables are none the worse.
        }
    }

    private void report(Exception failure) {
        if (problem == null && !closing.isDone()) {
            LOG.warn("Cannot reach ClickHouse: {}", failure.getMessage());
        }
        problem = String.valueOf(failure.getMessage());
        home.lost();
    }

    void close() {
        closing.complete(null);
    }
}
