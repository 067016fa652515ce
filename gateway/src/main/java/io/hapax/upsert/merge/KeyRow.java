package io.hapax.upsert.merge;

import org.jspecify.annotations.Nullable;

/** One key's row and version, as a {@link RowMerger} finds and leaves them. For one thread. */
public class KeyRow {
    public static final byte[] NO_VERSION = {};

    /** The version of an erased key, which no write supersedes. Any other version is stored behind a {@code v}. */
    public static final String ERASED = "erased";

    public boolean exists;

    /** Null if the key has no row, or no write needs it. After a delete, the row that was deleted. */
    public byte @Nullable [] row;

    /** The version of the last captured change, as it is stored. It outlasts deletes and writes without a version. */
    public byte[] version = NO_VERSION;

    /** Set while the key's bitmap columns are being united outside its row. */
    @Nullable
    BitmapUnions unions;

    /** Starts again from the stored state. */
    protected final void restore(boolean existed, byte @Nullable [] stored, byte[] storedVersion) {
        exists = existed;
        row = stored;
        version = storedVersion;
        unions = null;
    }
}
