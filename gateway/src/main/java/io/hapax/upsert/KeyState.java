package io.hapax.upsert;

import io.hapax.dictionary.KeyIds;
import io.hapax.upsert.UpsertBackend.Change;
import org.jspecify.annotations.Nullable;

/** One key of a {@link UpsertBatch}: as the table holds it, and as the commit leaves it. */
final class KeyState {
    private static final long UNCHANGED = -1;

    final long slot;
    boolean existed;

    /** Null also if no write needs it. */
    byte @Nullable [] stored;

    /** Whether a write needs the stored row, and it has not been read. */
    boolean wanted;

    boolean exists;
    byte @Nullable [] row;
    Change change = Change.INSERT;
    long offset = UNCHANGED;

    KeyState(long slot, boolean existed) {
        this.slot = slot;
        this.existed = existed;
    }

    int bucket() {
        return KeyIds.bucket(slot);
    }

    boolean isChanged() {
        return offset != UNCHANGED;
    }

    void reset() {
        exists = existed;
        row = stored;
        offset = UNCHANGED;
    }

    void changeTo(byte[] values, Change type, long at) {
        exists = type != Change.DELETE;
        row = values;
        change = type;
        offset = at;
    }
}
