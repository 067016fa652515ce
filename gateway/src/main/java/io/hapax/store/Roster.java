package io.hapax.store;

import io.hapax.guard.Guard;
import io.hapax.guard.PrimaryKeyTable;
import io.hapax.sql.TableName;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;

/**
 * The guards that are running, and the inserts that went past because their table had none. A new guard starts only when
 * those have ended, or it could miss their keys. Thread-safe.
 */
final class Roster {
    record Entry(GuardSpec spec, Guard guard, GuardMeters meters, Optional<PrimaryKeyTable> primaryKey) {}

    private record Passing(TableName table, CompletableFuture<Void> ended) {}

    private final Map<TableName, Entry> entries = new ConcurrentHashMap<>();
    private final Set<Passing> unguardedInserts = ConcurrentHashMap.newKeySet();

    synchronized Route route(TableName table) {
        Entry entry = entries.get(table);
        if (entry != null) {
            return new Route(Optional.of(entry.guard), entry.primaryKey, () -> {});
        }
        var insert = new Passing(table, new CompletableFuture<>());
        unguardedInserts.add(insert);
        return new Route(Optional.empty(), Optional.empty(), () -> {
            unguardedInserts.remove(insert);
            insert.ended.complete(null);
        });
    }

    /** Takes the place of an earlier guard of the table, so that no insert goes past in between. */
    synchronized void add(Entry entry) {
        TableName table = entry.spec.table();
        entries.put(table, entry);
        var unused = CompletableFuture.allOf(unguardedInserts.stream()
                        .filter(insert -> insert.table.equals(table))
                        .map(Passing::ended)
                        .toArray(CompletableFuture[]::new))
                .thenRun(entry.guard::start);
    }

    void remove(TableName table) {
        entries.remove(table);
    }

    Optional<Entry> find(TableName table) {
        return Optional.ofNullable(entries.get(table));
    }

    List<Entry> entries() {
        return List.copyOf(entries.values());
    }

    /** The tables, and the storage of those that have one. */
    Set<TableName> names() {
        var names = new HashSet<>(entries.keySet());
        entries.values().stream()
                .filter(entry -> entry.primaryKey.isPresent())
                .forEach(entry -> names.add(StorageTable.storageOf(entry.spec.table())));
        return names;
    }
}
