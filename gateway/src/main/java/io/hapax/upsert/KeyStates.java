package io.hapax.upsert;

import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The keys of one {@link UpsertBatch} by dictionary id: an open-addressing table, which boxes nothing. For one thread. */
final class KeyStates {
    final List<KeyState> all;

    private final UpsertCache cache;
    private final @Nullable KeyState[] table;

    KeyStates(UpsertCache cache, int mostKeys) {
        this.cache = cache;
        all = new ArrayList<>(mostKeys);
        table = new KeyState[4 * Integer.highestOneBit(mostKeys + 1)];
    }

    KeyState of(long keyId) {
        int mask = table.length - 1;
        for (int at = (int) ((keyId * RowCache.SPREAD) >>> Integer.SIZE) & mask; ; at = (at + 1) & mask) {
            KeyState state = table[at];
            if (state == null) {
                state = new KeyState(keyId, cache.live.contains(keyId));
                table[at] = state;
                all.add(state);
            }
            if (state.keyId == keyId) {
                return state;
            }
        }
    }
}
