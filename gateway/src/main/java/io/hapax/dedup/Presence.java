package io.hapax.dedup;

import io.hapax.api.GuardException;
import io.hapax.dedup.KeyLookups.Scope;
import io.hapax.parts.PartFilter;
import io.hapax.rows.Keys;
import java.util.BitSet;

/**
 * Finds out whether the table holds the rows of stored keys that are not verified. The keys must be reserved.
 *
 * @param afterMutations whether to leave out the rows that an unfinished DELETE will remove
 */
record Presence(DedupState state, SyncStatus view, Keys keys, boolean afterMutations) {
    Presence(DedupState state, SyncStatus view, Keys keys) {
        this(state, view, keys, !view.snapshot().pendingRemovals().isEmpty());
    }

    /** Starts with the parts that have not been synced, where the keys of recent commits are. */
    KeyLookups.Answer begin(BitSet rows) {
        return find(rows, Scope.UNSYNCED, view.unsynced());
    }

    /** Goes on with ever more parts, and returns the rows whose key is in none. */
    BitSet missing(BitSet rows, KeyLookups.Answer first) throws GuardException {
        var missing = (BitSet) rows.clone();
        missing.andNot(first.await());
        var sought = (BitSet) missing.clone();
        sought.andNot(state.keys.select(keys, missing, (bucket, id) -> bucket.absent.contains(id)));
        PartFilter all = state.keys.horizon();
        if (!sought.isEmpty()
                && view.reachesFurther(view.unsynced(), view.newest())
                && view.reachesFurther(view.newest(), all)) {
            missing.andNot(find(sought, Scope.NEWEST, view.newest()).await());
            sought.and(missing);
        }
        missing.andNot(find(sought, Scope.ALL, all).await());
        return missing;
    }

    private KeyLookups.Answer find(BitSet rows, Scope scope, PartFilter parts) {
        return state.lookups.find(view.definition().schema(), keys, rows, scope, parts, afterMutations);
    }
}
