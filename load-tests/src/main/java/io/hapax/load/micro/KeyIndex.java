package io.hapax.load.micro;

import io.hapax.dictionary.Dictionary;
import io.hapax.dictionary.Extent;
import io.hapax.guard.GuardOptions;
import java.io.Closeable;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;

/** A dictionary as a guard has it by default. It starts empty, and gives its disk back when it is closed. */
final class KeyIndex implements Closeable {
    static final int SHARDS = GuardOptions.DEFAULT_BUCKETS;

    private final Path directory;
    private Dictionary dictionary;

    KeyIndex(Path directory) throws IOException {
        this.directory = directory;
        dictionary = Dictionary.open(directory, Collections.nCopies(SHARDS, Extent.EMPTY));
    }

    Dictionary dictionary() {
        return dictionary;
    }

    void reopen() throws IOException {
        var extents = new ArrayList<Extent>();
        for (int shard = 0; shard < SHARDS; shard++) {
            extents.add(dictionary.extent(shard));
        }
        long keys = dictionary.keyCount();
        dictionary.close();
        dictionary = Dictionary.open(directory, extents);
        if (dictionary.keyCount() != keys) {
            throw new IllegalStateException("Reopening kept " + dictionary.keyCount() + " of " + keys + " keys");
        }
    }

    @Override
    public void close() throws IOException {
        for (int shard = 0; shard < SHARDS; shard++) {
            dictionary.clear(shard);
        }
        dictionary.close();
    }
}
