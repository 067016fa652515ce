package io.hapax.tables;

import io.hapax.api.GuardException;
import io.hapax.api.GuardFutures;
import io.hapax.api.GuardOptions;
import io.hapax.api.MovedException;
import io.hapax.api.StoppedException;
import io.hapax.api.UnavailableException;
import io.hapax.audit.AuditTable;
import io.hapax.cluster.Peers;
import io.hapax.concurrent.Scheduler;
import io.hapax.sql.TableName;
import io.hapax.store.distributed.DistributedTable;
import io.hapax.store.distributed.ShardTopology;
import io.hapax.store.distributed.TopologyStore;
import io.hapax.store.server.Catalog;
import io.hapax.store.server.ReplicaSet;
import io.hapax.store.server.TableInfo;
import io.hapax.store.state.GuardSpec;
import io.hapax.store.state.SessionStore;
import io.hapax.store.table.Preparation;
import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.function.Predicate;

/**
 * Keeps the running guards the same as those that {@code hapax.guards} lists, and changes that list. Thread-safe; changes
 * are made one at a time.
 */
final class TableRegistry {
    private final ReplicaSet home;
    private final RunningTables roster;
    private final Peers peers;
    private final TableFactory assembly;
    private final TopologyStore layouts;
    private boolean closed;

    TableRegistry(ReplicaSet home, RunningTables roster, Peers peers, TableFactory assembly) {
        this.peers = peers;
        this.home = home;
        this.roster = roster;
        this.assembly = assembly;
        this.layouts = new TopologyStore(home);
    }

    /** As {@link Tables#guard}. */
    synchronized void guard(TableName table, GuardOptions wanted) throws IOException {
        Catalog catalog = home.shared.catalog();
        Optional<GuardSpec> last = Optional.ofNullable(load().get(table));
        Optional<GuardedTable> stored = roster.storedIn(table);
        if (stored.isPresent()) {
            throw new StoppedException(
                    "Table " + table + " holds the rows of " + stored.get().name() + ", whose guard writes it");
        }
        boolean forever = last.filter(spec -> !spec.released()
                        && spec.options().forever()
                        && !spec.options().hasSameKeysAs(wanted))
                .isPresent();
        if (forever) {
            throw new StoppedException(
                    "Table " + table + " remembers its keys forever; release it before changing its key or buckets");
        }
        boolean distributed =
                TableInfo.read(catalog, table).filter(TableInfo::isDistributed).isPresent();
        if (!distributed && roster.find(table).flatMap(GuardedTable::layout).isPresent()) {
            throw new StoppedException("Table " + table + " is no longer a Distributed table; release it first");
        }
        GuardSpec spec = next(table, last, wanted);
        boolean isNew = enforces(spec)
                && last.filter(old -> enforces(old) && old.id().equals(spec.id()))
                        .isEmpty();
        if (distributed) {
            layouts.update(table, spec.id(), wanted.key(), isNew, this::writerOf);
        } else {
            Preparation.prepare(home, table, wanted.key(), isNew);
        }
        if (wanted.auditDays() > 0) {
            AuditTable.create(catalog, table);
        }
        if (!last.equals(Optional.of(spec))) {
            spec.save(home.shared);
        }
        load();
    }

    private static boolean enforces(GuardSpec spec) {
        return !spec.released() && spec.options().mode() == GuardOptions.Mode.ENFORCE;
    }

    private Optional<TableName> writerOf(TableName table) {
        return roster.find(table).or(() -> roster.storedIn(table)).map(GuardedTable::name);
    }

    /** Starts a primary-key table's guard, or restarts it with other rules. */
    synchronized void define(TableName table, GuardOptions wanted) throws IOException {
        Optional<GuardSpec> last = Optional.ofNullable(load().get(table));
        GuardSpec spec = next(table, last, wanted);
        if (!last.equals(Optional.of(spec))) {
            spec.save(home.shared);
            load();
        }
    }

    /** Keys already known are kept unless the key or the buckets change. */
    private static GuardSpec next(TableName table, Optional<GuardSpec> last, GuardOptions wanted) {
        Optional<GuardSpec> current = last.filter(spec -> !spec.released());
        UUID id = current.filter(spec -> spec.options().hasSameKeysAs(wanted))
                .map(GuardSpec::id)
                .orElseGet(UUID::randomUUID);
        return current.filter(spec -> spec.options().equals(wanted))
                .orElseGet(
                        () -> new GuardSpec(table, last.map(GuardSpec::revision).orElse(0L) + 1, id, wanted, false));
    }

    /** Returns false if the table is not guarded, or not under a guard that is meant. */
    synchronized boolean release(TableName table, Predicate<GuardSpec> meant) throws IOException {
        GuardSpec spec = load().get(table);
        if (spec == null || spec.released() || !meant.test(spec)) {
            return false;
        }
        new GuardSpec(table, spec.revision() + 1, spec.id(), spec.options(), true).save(home.shared);
        load();
        new SessionStore(home.shared, table).release();
        return true;
    }

    /**
     * Returns once the other gateways have read the list again, and says whether all could be told. One that enrols too late
     * to be told reads it late enough. Not to be called under this one's lock, which they may be waiting for.
     */
    boolean announce() throws IOException {
        peers.reload();
        return peers.announce(Peers.Change.GUARDS).join();
    }

    /** Gives a Distributed table a new layout if its shards have changed. Otherwise it costs nothing. */
    void followShards(GuardedTable entry) throws IOException {
        DistributedTable table =
                entry.sharded().map(GuardedTable.Sharded::table).orElse(null);
        if (table == null) {
            return;
        }
        try {
            table.schema();
        } catch (MovedException outdated) {
            try {
                layOutAgain(entry);
            } catch (IOException failure) {
                table.report(
                        failure instanceof GuardException error
                                ? error
                                : new UnavailableException(outdated.getMessage(), failure));
                throw failure;
            }
            announce();
        }
    }

    /** Unless another gateway has. */
    private synchronized void layOutAgain(GuardedTable outdated) throws IOException {
        load();
        if (roster.find(outdated.name()).flatMap(GuardedTable::layout).equals(outdated.layout())) {
            layouts.update(
                    outdated.name(),
                    outdated.spec().id(),
                    outdated.spec().options().key(),
                    false,
                    this::writerOf);
            load();
        }
    }

    /** Makes the running guards match the stored list, which it returns. */
    synchronized Map<TableName, GuardSpec> load() throws IOException {
        var specs = new HashMap<TableName, GuardSpec>();
        GuardSpec.readAll(home.shared).forEach(spec -> specs.put(spec.table(), spec));
        var laidOut = new HashMap<UUID, ShardTopology>();
        ShardTopology.readAll(home.shared).forEach(layout -> laidOut.put(layout.guard(), layout));
        for (GuardedTable running : roster.entries()) {
            GuardSpec stored = specs.get(running.name());
            if (stored == null || stored.revision() < running.spec().revision()) {
                // Only a release ends a guard, never a row that ClickHouse lost.
                running.spec().save(home.shared);
                specs.put(running.name(), running.spec());
            }
            running.layout().ifPresent(own -> laidOut.putIfAbsent(own.guard(), own));
        }
        for (GuardSpec spec : specs.values()) {
            Optional<GuardedTable> running = roster.find(spec.table());
            Optional<ShardTopology> layout = Optional.ofNullable(laidOut.get(spec.id()));
            boolean upToDate = running.map(
                            entry -> entry.spec().equals(spec) && entry.layout().equals(layout))
                    .orElse(spec.released());
            if (!closed && !upToDate) {
                if (!spec.released() && roster.entries().stream().allMatch(entry -> isReleased(entry, specs))) {
                    // Only while nothing was guarded can another gateway have made the database replicated.
                    home.migrate(home.shared);
                }
                change(running, spec, layout);
            }
        }
        return specs;
    }

    private static boolean isReleased(GuardedTable entry, Map<TableName, GuardSpec> specs) {
        GuardSpec stored = specs.get(entry.name());
        return stored == null
                || stored.released()
                || !stored.id().equals(entry.spec().id());
    }

    private void change(Optional<GuardedTable> running, GuardSpec spec, Optional<ShardTopology> layout)
            throws IOException {
        running.ifPresent(GuardedTable::close);
        if (spec.released()) {
            roster.remove(spec.table());
        } else {
            roster.add(assembly.open(spec, layout));
        }
        if (running.isPresent()
                && (spec.released() || !running.get().spec().id().equals(spec.id()))) {
            assembly.erase(running.get());
        }
    }

    /** Every guard saves a checkpoint and gives its table up. */
    synchronized void close(Scheduler scheduler) {
        closed = true;
        GuardFutures.forEach(scheduler, roster.entries(), GuardedTable::close);
    }
}
