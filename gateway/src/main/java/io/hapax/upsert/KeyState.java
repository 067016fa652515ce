package io.hapax.upsert;

import io.hapax.dictionary.KeyIds;
import io.hapax.upsert.merge.Change;
import io.hapax.upsert.merge.KeyRow;
import org.jspecify.annotations.Nullable;

/** One key of an {@link UpsertBatch}: what the table holds for it, and what the commit makes of that. */
final class KeyState extends KeyRow {
    private static final long UNCHANGED = -1;

    final long keyId;
    boolean existed;

    /** The row before the commit; null if there was none, or if no write needs it. */
    byte @Nullable [] stored;

    byte[] storedVersion = NO_VERSION;

    /** Whether a write needs the stored row or version, and they have not been read. */
    boolean unread;

    /** The type and offset of the key's last change in this commit. */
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
        restore(existed, stored, storedVersion);
        offset = UNCHANGED;
    }
}
