package io.hapax.tables;

import io.hapax.concurrent.Scheduler;
import io.hapax.sql.TableName;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;

/**
 * The guarded tables that are running, and the inserts that went past because their table had no guard. A new guard starts
 * only when those have ended, or it could miss their keys. Thread-safe.
 */
final class RunningTables {
    private record Passing(TableName table, CompletableFuture<Void> ended) {}

    private final Map<TableName, GuardedTable> entries = new ConcurrentHashMap<>();
    /** Asked for every insert, so it is worked out when the entries change. Each name's table is the one that writes it. */
    private volatile Map<TableName, GuardedTable> byName = Map.of();

    private volatile Set<TableName> enforced = Set.of();
    private final Set<Passing> unguardedInserts = ConcurrentHashMap.newKeySet();

    private final Scheduler scheduler;
    private volatile long newTableNanos;

    RunningTables(Scheduler scheduler) {
        this.scheduler = scheduler;
        this.newTableNanos = scheduler.nanos();
    }

    /** How long ago a table was last added that had no guard. */
    long nanosSinceNewTable() {
        return scheduler.nanos() - newTableNanos;
    }

    synchronized Route route(TableName table) {
        GuardedTable entry = entries.get(table);
        if (entry != null) {
            // A write to a primary-key table cannot follow it to its next owner.
            Runnable onClose =
                    entry.primaryKey().isPresent() ? entry.firstLease().trackRequest() : () -> {};
            return new Route(Optional.of(entry.guard()), entry.primaryKey(), onClose);
        }
        var insert = new Passing(table, new CompletableFuture<>());
        unguardedInserts.add(insert);
        return new Route(Optional.empty(), Optional.empty(), () -> {
            unguardedInserts.remove(insert);
            insert.ended.complete(null);
        });
    }

    /** Takes the place of an earlier guard of the table, so that no insert goes past in between. */
    synchronized void add(GuardedTable entry) {
        if (entries.put(entry.name(), entry) == null) {
            newTableNanos = scheduler.nanos();
        }
        index();
        var unused = CompletableFuture.allOf(unguardedInserts.stream()
                        .filter(insert -> entry.names().anyMatch(insert.table::equals))
                        .map(Passing::ended)
                        .toArray(CompletableFuture[]::new))
                .thenRun(entry::start);
    }

    synchronized void remove(TableName table) {
        entries.remove(table);
        index();
    }

    private void index() {
        var all = new HashMap<TableName, GuardedTable>();
        entries.values().forEach(entry -> entry.names().forEach(name -> all.put(name, entry)));
        byName = Map.copyOf(all);
        all.values().removeIf(entry -> entry.spec().options().observes());
        enforced = Set.copyOf(all.keySet());
    }

    Optional<GuardedTable> find(TableName table) {
        return Optional.ofNullable(entries.get(table));
    }

    /** The table whose rows that one holds for it. */
    Optional<GuardedTable> storedIn(TableName storage) {
        return Optional.ofNullable(byName.get(storage))
                .filter(entry -> !entry.name().equals(storage));
    }

    List<GuardedTable> entries() {
        return List.copyOf(entries.values());
    }

    /** The tables, and the storage of those that have one. */
    Set<TableName> names() {
        return byName.keySet();
    }

    Set<TableName> enforced() {
        return enforced;
    }
}
