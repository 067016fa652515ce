package io.hapax.dedup;

import static java.util.Objects.requireNonNull;

import io.hapax.api.GuardException;
import io.hapax.api.GuardFutures;
import io.hapax.api.StoppedException;
import io.hapax.api.UnavailableException;
import io.hapax.parts.PartFilter;
import io.hapax.protocol.TableContext;
import io.hapax.rows.Keys;
import io.hapax.types.TableSchema;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;

/**
 * Asks the table which of some keys it holds. A query reads its parts' key columns whole, so requests that wait at the same
 * time share one. Each scope has its own, so that a lookup of recent keys never waits for one in the whole table.
 * Thread-safe.
 */
final class KeyLookups {
    /** Bounds the set that ClickHouse builds for a query. A single request may exceed it. */
    private static final int MAX_BYTES = 16 << 20;

    private final TableContext context;
    private final Map<Kind, Deque<Lookup>> queues = new HashMap<>();

    /** How many parts a lookup reads. */
    enum Scope {
        UNSYNCED,
        NEWEST,
        ALL
    }

    private record Kind(Scope scope, TableSchema schema, boolean afterMutations) {}

    private record Lookup(Keys keys, PartFilter parts, CompletableFuture<Set<ByteBuffer>> found) {}

    KeyLookups(TableContext context) {
        this.context = context;
    }

    /** A lookup in progress. */
    interface Answer {
        /** The rows whose key the table held at some time after the lookup began. */
        BitSet await() throws GuardException;
    }

    /** The keys are copied, so the caller need not wait for the answer. */
    Answer find(TableSchema schema, Keys keys, BitSet rows, Scope scope, PartFilter parts, boolean afterMutations) {
        if (rows.isEmpty()) {
            return BitSet::new;
        }
        var kind = new Kind(scope, schema, afterMutations);
        var asked = (BitSet) rows.clone();
        var lookup = new Lookup(keys.only(asked), parts, new CompletableFuture<>());
        boolean idle;
        synchronized (this) {
            idle = !queues.containsKey(kind);
            queues.computeIfAbsent(kind, any -> new ArrayDeque<>()).add(lookup);
        }
        if (idle) {
            try {
                context.scheduler.spawn(() -> serve(kind));
            } catch (RuntimeException | OutOfMemoryError noThread) {
                serve(kind);
            }
        }
        return () -> keys.rowsIn(GuardFutures.get(context.scheduler, lookup.found), asked);
    }

    private void serve(Kind kind) {
        for (List<Lookup> shared = take(kind); !shared.isEmpty(); shared = take(kind)) {
            try {
                PartFilter parts = shared.stream()
                        .map(Lookup::parts)
                        .reduce(PartFilter::or)
                        .orElseThrow();
                Keys all = Keys.concat(shared.stream().map(Lookup::keys).toList());
                Set<ByteBuffer> found = context.store
                        .table()
                        .find(kind.schema, all, parts, kind.afterMutations)
                        .toSet();
                shared.forEach(lookup -> lookup.found.complete(found));
            } catch (IOException | RuntimeException | OutOfMemoryError failure) {
                GuardException error = failure instanceof StoppedException stopped
                        ? stopped
                        : new UnavailableException("Cannot look keys up in " + context.table, failure);
                shared.forEach(lookup -> lookup.found.completeExceptionally(error));
            }
        }
    }

    /** Ends the kind's thread if nothing waits. */
    private synchronized List<Lookup> take(Kind kind) {
        Deque<Lookup> queue = requireNonNull(queues.get(kind));
        var shared = new ArrayList<Lookup>();
        for (long bytes = 0; !queue.isEmpty() && bytes < MAX_BYTES; ) {
            Lookup next = queue.remove();
            shared.add(next);
            bytes += next.keys.start(next.keys.count());
        }
        if (shared.isEmpty()) {
            queues.remove(kind);
        }
        return shared;
    }
}
