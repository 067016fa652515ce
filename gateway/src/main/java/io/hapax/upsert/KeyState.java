package io.hapax.upsert;

import io.hapax.dictionary.KeyIds;
import io.hapax.upsert.UpsertBackend.Change;
import org.jspecify.annotations.Nullable;

/** One key of an {@link UpsertBatch}: its row before the commit, and after the rows applied so far. */
final class KeyState {
    private static final long UNCHANGED = -1;

    final long keyId;
    boolean existed;

    /** The row before the commit; null if there was none, or if no write needs it. */
    byte @Nullable [] stored;

    /** Whether a write needs the stored row, and it has not been read. */
    boolean unread;

    boolean exists;
    byte @Nullable [] row;
    Change change = Change.INSERT;
    long offset = UNCHANGED;

    KeyState(long keyId, boolean existed) {
        this.keyId = keyId;
        this.existed = existed;
    }

    int bucket() {
        return KeyIds.bucket(keyId);
    }

    boolean isChanged() {
        return offset != UNCHANGED;
    }

    void reset() {
        exists = existed;
        row = stored;
        offset = UNCHANGED;
    }
}
