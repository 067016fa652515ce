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
import io.hapax.store.server.Replica;
import io.hapax.store.server.ReplicaSet;
import io.hapax.store.state.GatewayRegistry;
import io.hapax.store.state.GuardSpec;
import java.io.IOException;
import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Polls the {@code --clickhouse} server for changes to the guards, the gateways and the guarded tables. Thread-safe. */
final class HomePoller extends Poller {
    private static final Logger LOG = LoggerFactory.getLogger(HomePoller.class);
    private static final TableName MIGRATIONS = new TableName("hapax", "migrations");
    private static final List<TableName> STATE_TABLES = List.of(
            MIGRATIONS,
            Replica.OWNERS,
            GuardSpec.TABLE,
            ShardTopology.TABLE,
            PlacementScans.TABLE,
            GatewayRegistry.TABLE);

    private final RunningTables running;
    private final TableRegistry registry;
    private final Peers peers;
    private final PrimaryKeyTables primaryKeyTables;

    /** This gateway's address, from {@link #start} until it has joined the others and loaded the guards. */
    private volatile Peers.@Nullable Address joining;

    private volatile boolean loaded;
    private volatile boolean closed;
    private volatile long lastSuccessStartNanos;
    private volatile @Nullable String problem;

    HomePoller(
            ReplicaSet home,
            RunningTables running,
            TableRegistry registry,
            Peers peers,
            PrimaryKeyTables primaryKeyTables,
            Scheduler scheduler) {
        super(home, scheduler);
        this.running = running;
        this.registry = registry;
        this.peers = peers;
        this.primaryKeyTables = primaryKeyTables;
    }

    void start(Peers.Address address) throws StoppedException {
        joining = address;
        try {
            poll();
        } catch (StoppedException unsupported) {
            throw unsupported;
        } catch (IOException failure) {
            fail(failure);
        }
        startLoop();
    }

    /** Whether the list of guards has been read. */
    boolean hasLoaded() {
        return loaded;
    }

    boolean hasPolledWithin(Duration time) {
        return !scheduler.hasPassed(time, lastSuccessStartNanos);
    }

    /** Why the last poll failed. */
    Optional<String> problem() {
        return Optional.ofNullable(problem);
    }

    @Override
    Set<TableName> watched() {
        var watched = new HashSet<>(running.names());
        watched.addAll(STATE_TABLES);
        if (running.all().stream().anyMatch(table -> table.distributed().isPresent())) {
            watched.add(ShardingSpec.CLUSTERS);
        }
        return watched;
    }

    @Override
    void onSuccess(Set<TableName> changed, long startNanos) throws IOException {
        Peers.Address address = joining;
        if (address != null) {
            peers.join(new GatewayRegistry(servers.shared), address);
            registry.load();
            joining = null;
        } else {
            reloadState(changed);
        }
        lastSuccessStartNanos = startNanos;
        loaded = true;
        peers.leases().wakeUp();
        if (problem != null) {
            LOG.info("ClickHouse answers again");
            problem = null;
        }
        for (GuardedTable table : running.all()) {
            update(table, changed);
        }
        peers.prune();
    }

    private void reloadState(Set<TableName> changed) throws IOException {
        if (changed.contains(MIGRATIONS)) {
            servers.migrate(servers.shared);
        }
        if (problem != null || changed.contains(GuardSpec.TABLE) || changed.contains(ShardTopology.TABLE)) {
            registry.load();
        }
        if (problem != null || changed.contains(GatewayRegistry.TABLE)) {
            peers.reload();
        }
    }

    private void update(GuardedTable table, Set<TableName> changed) throws IOException {
        if (changed.contains(Replica.OWNERS)) {
            table.writers().forEach(TableWriter::noticeOwners);
        }
        if (changed.contains(PlacementScans.TABLE)) {
            table.invalidateScans();
        }
        if (table.distributed().isPresent()) {
            table.everySecond().run();
            DistributedTable distributed = table.distributed().get();
            if (changed.contains(table.name()) || changed.contains(ShardingSpec.CLUSTERS)) {
                distributed.invalidate();
            }
            // A shard that is down must not delay the poll.
            distributed.checkInBackground(() -> registry.updateTopology(table));
        } else if (table.names().anyMatch(changed::contains)) {
            table.writers().forEach(TableWriter::notice);
        }
        if (table.primaryKey().isPresent() && table.firstLease().isHeld()) {
            // A table that was dropped before this gateway owned it shows as stopped.
            if (changed.contains(table.name()) || table.guard().status().state() == GuardStatus.State.STOPPED) {
                try {
                    primaryKeyTables.forgetIfGone(table.name());
                } catch (UnavailableException onAnotherReplica) {
                    // The table's status shows this, and the other tables still need their update.
                }
            }
            primaryKeyTables.maintain(table.primaryKey().get());
        }
    }

    @Override
    void onFailure(Exception failure) {
        if (problem == null && !closed) {
            LOG.warn("Cannot reach ClickHouse: {}", failure.getMessage());
        }
        problem = String.valueOf(failure.getMessage());
    }

    @Override
    boolean shouldContinue() {
        return !closed;
    }

    void close() {
        closed = true;
    }
}
