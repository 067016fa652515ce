package io.hapax.tables;

import io.hapax.cluster.Lease;
import io.hapax.sql.TableName;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;

/**
 * The guarded tables that are running, and the inserts in progress into unguarded tables. A new guard starts only after those
 * inserts have ended, or it could miss their keys. Thread-safe.
 */
final class RunningTables {
    private record UnguardedInsert(TableName table, CompletableFuture<Void> ended) {}

    private final Map<TableName, GuardedTable> tables = new ConcurrentHashMap<>();
    private final Set<UnguardedInsert> unguardedInserts = ConcurrentHashMap.newKeySet();

    // Every insert reads these two, so they are computed when the tables change. They include storage tables.
    private volatile Map<TableName, GuardedTable> byName = Map.of();
    private volatile Set<TableName> enforced = Set.of();

    private volatile long lastNewGuardNanos = System.nanoTime();

    private final Consumer<GuardedTable> onAdd;

    /** @param onAdd must not block */
    RunningTables(Consumer<GuardedTable> onAdd) {
        this.onAdd = onAdd;
    }

    Duration timeSinceNewGuard() {
        return Duration.ofNanos(System.nanoTime() - lastNewGuardNanos);
    }

    synchronized Route route(TableName name) {
        GuardedTable table = tables.get(name);
        if (table != null) {
            // An upsert cannot continue at the next owner, so it delays a hand-over.
            Runnable onClose =
                    table.primaryKey().isPresent() ? table.firstLease().trackRequest() : () -> {};
            return new Route(Optional.of(table.guard()), table.primaryKey(), onClose);
        }
        var insert = new UnguardedInsert(name, new CompletableFuture<>());
        unguardedInserts.add(insert);
        return new Route(Optional.empty(), Optional.empty(), () -> {
            unguardedInserts.remove(insert);
            insert.ended.complete(null);
        });
    }

    /** Replaces any earlier guard of the table atomically, so that no insert passes unguarded in between. */
    synchronized void add(GuardedTable table) {
        if (tables.put(table.name(), table) == null) {
            lastNewGuardNanos = System.nanoTime();
        }
        index();
        onAdd.accept(table);
        var unused = CompletableFuture.allOf(unguardedInserts.stream()
                        .filter(insert -> table.names().anyMatch(insert.table::equals))
                        .map(UnguardedInsert::ended)
                        .toArray(CompletableFuture[]::new))
                .thenRun(() -> table.leases().forEach(Lease::start));
    }

    synchronized void remove(TableName name) {
        tables.remove(name);
        index();
    }

    private void index() {
        var all = new HashMap<TableName, GuardedTable>();
        tables.values().forEach(table -> table.names().forEach(name -> all.put(name, table)));
        byName = Map.copyOf(all);
        all.values().removeIf(table -> table.spec().options().observes());
        enforced = Set.copyOf(all.keySet());
    }

    Optional<GuardedTable> find(TableName name) {
        return Optional.ofNullable(tables.get(name));
    }

    /** The guarded table that writes to the named one: that table itself, or one that uses it as storage. */
    Optional<TableName> writerOf(TableName name) {
        return Optional.ofNullable(byName.get(name)).map(GuardedTable::name);
    }

    List<GuardedTable> all() {
        return List.copyOf(tables.values());
    }

    Set<TableName> names() {
        return byName.keySet();
    }

    Set<TableName> enforced() {
        return enforced;
    }
}
