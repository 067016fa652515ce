package io.hapax.tables;

import io.hapax.api.GuardException;
import io.hapax.api.GuardOptions;
import io.hapax.api.MovedException;
import io.hapax.api.StoppedException;
import io.hapax.audit.AuditTable;
import io.hapax.cluster.Peers;
import io.hapax.concurrent.Scheduler;
import io.hapax.sql.TableName;
import io.hapax.store.distributed.ShardTopology;
import io.hapax.store.distributed.TopologyStore;
import io.hapax.store.server.Catalog;
import io.hapax.store.server.ReplicaSet;
import io.hapax.store.server.TableInfo;
import io.hapax.store.state.ErasedKeys;
import io.hapax.store.state.GuardSpec;
import io.hapax.store.state.SessionStore;
import io.hapax.store.table.Preparation;
import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** Edits {@code hapax.guards}, and starts and stops guards to match it. Thread-safe; it makes one change at a time. */
final class TableRegistry {
    private final ReplicaSet home;
    private final RunningTables running;
    private final Peers peers;
    private final TableFactory factory;
    private final Scheduler scheduler;
    private final TopologyStore topologies;
    private final ShardPollers shardPollers;
    private boolean closed;

    TableRegistry(ReplicaSet home, RunningTables running, Peers peers, TableFactory factory, Scheduler scheduler) {
        this.home = home;
        this.running = running;
        this.peers = peers;
        this.factory = factory;
        this.scheduler = scheduler;
        this.topologies = new TopologyStore(home, running::writerOf);
        this.shardPollers = new ShardPollers(running, scheduler);
    }

    /** Refuses a change that the present guards rule out. Returns whether the table must be inspected for it. */
    synchronized boolean check(TableName table, GuardOptions wanted) throws IOException {
        Optional<GuardOptions> current = requireChangeable(table, Optional.ofNullable(load().get(table)), wanted);
        return current.isEmpty()
                || startsEnforcing(current, wanted)
                || !current.get().key().equals(wanted.key());
    }

    /** Returns the present options. */
    private Optional<GuardOptions> requireChangeable(TableName table, Optional<GuardSpec> last, GuardOptions wanted)
            throws StoppedException {
        Optional<GuardOptions> current = last.filter(spec -> !spec.released()).map(GuardSpec::options);
        TableName writer = running.writerOf(table).orElse(table);
        if (!writer.equals(table)) {
            throw new StoppedException("Table " + table + " holds the rows of " + writer + ", whose guard writes it");
        }
        if (current.filter(old -> old.forever() && !old.hasSameKeysAs(wanted)).isPresent()) {
            throw new StoppedException(
                    "Table " + table + " remembers its keys forever; release it before changing its key or buckets");
        }
        return current;
    }

    private static boolean startsEnforcing(Optional<GuardOptions> current, GuardOptions wanted) {
        return !wanted.observes()
                && current.filter(old -> !old.observes() && old.hasSameKeysAs(wanted))
                        .isEmpty();
    }

    /** See {@link Tables#guard}. */
    synchronized void guard(TableName table, GuardOptions wanted) throws IOException {
        Catalog catalog = home.shared.catalog();
        Optional<GuardSpec> last = Optional.ofNullable(load().get(table));
        boolean startsEnforcing = startsEnforcing(requireChangeable(table, last, wanted), wanted);
        boolean distributed =
                TableInfo.read(catalog, table).filter(TableInfo::isDistributed).isPresent();
        if (!distributed && running.find(table).flatMap(GuardedTable::topology).isPresent()) {
            throw new StoppedException("Table " + table + " is no longer a Distributed table; release it first");
        }
        GuardSpec spec = next(table, last, wanted);
        if (distributed) {
            topologies.update(table, spec.id(), wanted.key(), startsEnforcing);
        } else {
            Preparation.prepare(home, table, wanted.key(), startsEnforcing);
        }
        if (wanted.auditDays() > 0) {
            AuditTable.create(catalog, table);
        }
        if (!last.equals(Optional.of(spec))) {
            spec.save(home.shared);
        }
        load();
    }

    /** Starts a primary-key table's guard, or restarts it with a new definition. */
    synchronized void define(TableName table, GuardOptions wanted) throws IOException {
        Optional<GuardSpec> last = Optional.ofNullable(load().get(table));
        GuardSpec spec = next(table, last, wanted);
        if (!last.equals(Optional.of(spec))) {
            spec.save(home.shared);
            load();
        }
    }

    /** The guard keeps its id, and so its known keys, unless the key or the buckets change. */
    private static GuardSpec next(TableName table, Optional<GuardSpec> last, GuardOptions wanted) {
        Optional<GuardSpec> current = last.filter(spec -> !spec.released());
        UUID id = current.filter(spec -> spec.options().hasSameKeysAs(wanted))
                .map(GuardSpec::id)
                .orElseGet(UUID::randomUUID);
        long revision = last.map(GuardSpec::revision).orElse(0L) + 1;
        return current.filter(spec -> spec.options().equals(wanted))
                .orElse(new GuardSpec(table, revision, id, wanted, false));
    }

    /** Returns false if the table has no guard that matches the condition. */
    synchronized boolean release(TableName table, Predicate<GuardSpec> condition) throws IOException {
        GuardSpec spec = load().get(table);
        if (spec == null || spec.released() || !condition.test(spec)) {
            return false;
        }
        new GuardSpec(table, spec.revision() + 1, spec.id(), spec.options(), true).save(home.shared);
        load();
        new ErasedKeys(home.shared, table).clear();
        new SessionStore(home.shared, table).release();
        return true;
    }

    /**
     * Makes the other gateways reload the guards, and returns whether all were reached. One that registers after this call loads
     * them anyway. The caller must not hold this object's lock, or two gateways could wait for each other.
     */
    boolean announce() throws IOException {
        peers.reload();
        return peers.announce(Peers.Change.GUARDS).join();
    }

    /** Restarts a Distributed table if its shards have changed. Usually this needs no query. */
    void updateTopology(GuardedTable table) throws IOException {
        if (table.distributed().isEmpty()) {
            return;
        }
        try {
            table.distributed().get().schema();
        } catch (MovedException outdated) {
            try {
                storeNewTopology(table);
            } catch (IOException failure) {
                table.distributed().get().report(GuardException.from(outdated.getMessage(), failure));
                throw failure;
            }
            announce();
        }
    }

    /** Does nothing if another gateway has already stored one. */
    private synchronized void storeNewTopology(GuardedTable outdated) throws IOException {
        load();
        GuardSpec spec = outdated.spec();
        if (running.find(spec.table()).flatMap(GuardedTable::topology).equals(outdated.topology())) {
            topologies.update(spec.table(), spec.id(), spec.options().key(), false);
            load();
        }
    }

    /** Makes the running guards match the stored ones, and returns those. */
    synchronized Map<TableName, GuardSpec> load() throws IOException {
        var specs = new HashMap<TableName, GuardSpec>();
        GuardSpec.readAll(home.shared).forEach(spec -> specs.put(spec.table(), spec));
        var topologyByGuard = new HashMap<UUID, ShardTopology>();
        ShardTopology.readAll(home.shared).forEach(topology -> topologyByGuard.put(topology.guard(), topology));
        for (GuardedTable table : running.all()) {
            GuardSpec stored = specs.get(table.name());
            if (stored == null || stored.revision() < table.spec().revision()) {
                // ClickHouse has lost the row. Only a release may end a guard, so it is written again.
                table.spec().save(home.shared);
                specs.put(table.name(), table.spec());
            }
            table.topology().ifPresent(own -> topologyByGuard.putIfAbsent(own.guard(), own));
        }
        for (GuardSpec spec : specs.values()) {
            Optional<GuardedTable> old = running.find(spec.table());
            Optional<ShardTopology> topology = Optional.ofNullable(topologyByGuard.get(spec.id()));
            boolean upToDate = old.map(table ->
                            table.spec().equals(spec) && table.topology().equals(topology))
                    .orElse(spec.released());
            if (!closed && !upToDate) {
                if (!spec.released()
                        && running.all().stream().allMatch(table -> ends(table, specs.get(table.name())))) {
                    // While nothing was guarded, another gateway may have made the hapax database replicated.
                    home.migrate(home.shared);
                }
                replace(old, spec, topology);
            }
        }
        return specs;
    }

    /** Whether the stored spec releases the running guard, or replaces it with one that has other keys. */
    private static boolean ends(GuardedTable table, @Nullable GuardSpec stored) {
        return stored == null
                || stored.released()
                || !stored.id().equals(table.spec().id());
    }

    private void replace(Optional<GuardedTable> old, GuardSpec spec, Optional<ShardTopology> topology)
            throws IOException {
        old.ifPresent(table -> table.close(scheduler));
        if (spec.released()) {
            running.remove(spec.table());
        } else {
            GuardedTable table = factory.open(spec, topology);
            running.add(table);
            shardPollers.watch(table);
        }
        if (old.isPresent() && ends(old.get(), spec)) {
            factory.deleteKeys(old.get());
        }
    }

    synchronized void close() {
        closed = true;
        shardPollers.close();
        scheduler.forEach(running.all(), table -> table.close(scheduler));
    }
}
