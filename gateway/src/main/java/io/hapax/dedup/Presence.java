package io.hapax.dedup;

import io.hapax.api.GuardException;
import io.hapax.api.UnavailableException;
import io.hapax.dedup.KeyLookups.Scope;
import io.hapax.parts.PartFilter;
import io.hapax.rows.Keys;
import io.hapax.rows.RowSets;
import java.util.BitSet;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.Set;

/**
 * Finds out whether the table holds the rows of stored keys that are not verified. The keys must be reserved.
 *
 * @param afterMutations whether to leave out the rows that an unfinished DELETE will remove
 */
record Presence(DedupState state, SyncStatus status, Keys keys, boolean afterMutations) {
    Presence(DedupState state, SyncStatus status, Keys keys) {
        this(state, status, keys, !status.snapshot().pendingRemovals().isEmpty());
    }

    /**
     * Starts with the parts that have not been synced, where the keys of recent commits are. A retry's keys are mostly
     * younger still, and then only the parts that came after them are read.
     */
    KeyLookups.Answer begin(BitSet rows) throws UnavailableException {
        Set<PartFilter> likely = Collections.newSetFromMap(new IdentityHashMap<>());
        BitSet unknown = state.keys.visit(
                keys,
                rows,
                false,
                bucket -> (row, id) -> likely.add(bucket.likelyPartsOf(id).orElse(status.unsynced())));
        PartFilter parts = likely.stream()
                .filter(any -> unknown.isEmpty())
                .reduce(PartFilter::or)
                .orElse(status.unsynced());
        return find(rows, Scope.UNSYNCED, parts);
    }

    /** Goes on with ever more parts, and returns the rows whose key is in none. */
    BitSet missing(BitSet rows, KeyLookups.Answer first) throws GuardException {
        BitSet missing = RowSets.minus(rows, first.await());
        BitSet wanted =
                RowSets.minus(missing, state.keys.select(keys, missing, (bucket, id) -> bucket.absent.contains(id)));
        PartFilter all = state.keys.horizon();
        if (!wanted.isEmpty()
                && status.reachesFurther(status.unsynced(), status.newest())
                && status.reachesFurther(status.newest(), all)) {
            missing.andNot(find(wanted, Scope.NEWEST, status.newest()).await());
            wanted.and(missing);
        }
        missing.andNot(find(wanted, Scope.ALL, all).await());
        return missing;
    }

    private KeyLookups.Answer find(BitSet rows, Scope scope, PartFilter parts) {
        return state.lookups.find(status.definition().schema(), keys, rows, scope, parts, afterMutations);
    }
}
