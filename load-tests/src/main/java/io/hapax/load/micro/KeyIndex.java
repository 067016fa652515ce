package io.hapax.load.micro;

import io.hapax.api.GuardOptions;
import io.hapax.dictionary.BucketEnd;
import io.hapax.dictionary.KeyDictionary;
import java.io.Closeable;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;

/** A dictionary as a guard has it by default. It starts empty, and gives its disk back when it is closed. */
final class KeyIndex implements Closeable {
    static final int BUCKETS = GuardOptions.DEFAULT_BUCKETS;

    private final Path directory;
    private KeyDictionary dictionary;

    KeyIndex(Path directory) throws IOException {
        this.directory = directory;
        dictionary = KeyDictionary.open(directory, Collections.nCopies(BUCKETS, BucketEnd.EMPTY));
    }

    KeyDictionary dictionary() {
        return dictionary;
    }

    void reopen() throws IOException {
        var ends = new ArrayList<BucketEnd>();
        for (int bucket = 0; bucket < BUCKETS; bucket++) {
            ends.add(dictionary.end(bucket));
        }
        long keys = dictionary.keyCount();
        dictionary.close();
        dictionary = KeyDictionary.open(directory, ends);
        if (dictionary.keyCount() != keys) {
            throw new IllegalStateException("Reopening kept " + dictionary.keyCount() + " of " + keys + " keys");
        }
    }

    @Override
    public void close() throws IOException {
        for (int bucket = 0; bucket < BUCKETS; bucket++) {
            dictionary.clear(bucket);
        }
        dictionary.close();
    }
}
