package io.hapax.dictionary;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.rows.Keys;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.stream.IntStream;

final class SampleKeys {
    private SampleKeys() {}

    /** Keys of a few different lengths, the same for the same number. */
    static Keys range(int from, int to) {
        return of(IntStream.range(from, to)
                .mapToObj(i -> "key-" + i + "x".repeat(i % 7))
                .toList());
    }

    static Keys of(List<String> keys) {
        return Keys.of(keys.stream().map(key -> key.getBytes(UTF_8)).toArray(byte[][]::new));
    }

    static KeyDictionary empty(Path directory, int buckets) throws IOException {
        return KeyDictionary.open(directory, Collections.nCopies(buckets, BucketEnd.EMPTY));
    }

    static List<BucketEnd> ends(KeyDictionary dictionary) throws IOException {
        var ends = new ArrayList<BucketEnd>();
        for (int bucket = 0; bucket < dictionary.buckets(); bucket++) {
            ends.add(dictionary.end(bucket));
        }
        return ends;
    }
}
