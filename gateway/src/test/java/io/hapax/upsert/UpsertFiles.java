package io.hapax.upsert;

import java.io.IOException;

/** Lets the simulation break a primary-key table's files under it. */
public final class UpsertFiles {
    private UpsertFiles() {}

    public static void fail(UpsertState state) throws IOException {
        state.cache.dictionary.close();
    }
}
