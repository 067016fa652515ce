package io.hapax.dedup;

import io.hapax.protocol.TableState;
import io.hapax.upsert.UpsertFiles;
import io.hapax.upsert.UpsertState;
import java.io.IOException;
import java.io.UncheckedIOException;

/** Lets the simulation break a table's files under it. */
public final class KeyFiles {
    private KeyFiles() {}

    /** Makes the dictionary refuse all work, as it does once its disk has been full. */
    public static void fail(TableState state) {
        try {
            if (state instanceof DedupState dedup) {
                dedup.keys.segments().get(0).dictionary.close();
            } else {
                UpsertFiles.fail((UpsertState) state);
            }
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }
}
