package io.hapax.dictionary;

import static io.hapax.dictionary.SampleKeys.ends;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.UUID;
import java.util.stream.IntStream;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Random steps against a map, under the real hash and under hashes that collide as badly as they can. */
class DictionaryModelTest {
    private static final long TAG = 0xFFFF_FFFF_0000_0000L;
    private static final List<KeyHasher> HASHERS = List.of(
            KeyHasher.XXH3,
            (bytes, from, length) -> KeyHasher.XXH3.hash(bytes, from, length) & 0xFF00_0000_FFFF_FFFFL,
            (bytes, from, length) -> KeyHasher.XXH3.hash(bytes, from, length) & ~TAG,
            (bytes, from, length) -> KeyHasher.XXH3.hash(bytes, from, length) | TAG);

    @TempDir
    Path directory;

    private Random random;
    private KeyHasher hasher;
    private KeyDictionary dictionary;
    private final List<List<String>> model = new ArrayList<>();
    private final Map<String, Long> ids = new HashMap<>();
    private final List<String> sent = new ArrayList<>();
    private List<BucketEnd> checkpoint;

    static IntStream seeds() {
        return IntStream.range(0, 24);
    }

    @ParameterizedTest
    @MethodSource("seeds")
    void behavesLikeAMapThroughReopeningAndClearing(int seed) throws IOException {
        random = new Random(seed);
        hasher = HASHERS.get(seed % HASHERS.size());
        checkpoint = new ArrayList<>(Collections.nCopies(1 + seed % 3, BucketEnd.EMPTY));
        checkpoint.forEach(end -> model.add(new ArrayList<>()));
        dictionary = KeyDictionary.open(directory, checkpoint, hasher);
        int largestBatch = seed % HASHERS.size() == 0 ? 2000 : 100;
        try {
            for (int step = 0; step < 80; step++) {
                switch (random.nextInt(16)) {
                    case 0, 1, 2 -> checkpoint = ends(dictionary);
                    case 3 -> reopen();
                    case 4 -> maybeClear();
                    case 5, 6, 7 -> find(batch(largestBatch, seed));
                    default -> resolve(batch(largestBatch, seed));
                }
            }
            find(sent);
            for (var entry : ids.entrySet()) {
                assertThat(new String(dictionary.key(entry.getValue()), UTF_8)).isEqualTo(entry.getKey());
            }
        } finally {
            dictionary.close();
        }
    }

    /** Stretches of new keys, of keys sent before in their order, and of keys sent before at random. */
    private List<String> batch(int largest, int seed) {
        var batch = new ArrayList<String>();
        for (int size = random.nextInt(largest); batch.size() < size; ) {
            int kind = sent.isEmpty() ? 0 : random.nextInt(4);
            int from = random.nextInt(sent.size() + 1);
            for (int i = 0, stretch = 1 + random.nextInt(size); i < stretch; i++) {
                batch.add(
                        switch (kind) {
                            case 0, 1 -> newKey(seed / HASHERS.size() % 2 == 0 && sent.size() < 10 * largest);
                            case 2 -> sent.get((from + i) % sent.size());
                            default -> sent.get(random.nextInt(sent.size()));
                        });
            }
        }
        sent.addAll(batch);
        return batch;
    }

    private String newKey(boolean uniform) {
        String key = Long.toHexString(random.nextLong() | Long.MIN_VALUE);
        if (uniform) {
            return key;
        }
        if (random.nextInt(4) == 0) {
            return "x".repeat(random.nextInt(100)) + new UUID(random.nextLong(), random.nextLong());
        }
        return random.nextInt(20) == 0 ? key.repeat(random.nextInt(20)) : key.substring(random.nextInt(17));
    }

    private void resolve(List<String> batch) throws IOException {
        int before = ids.size();
        for (String key : batch) {
            byte[] bytes = key.getBytes(UTF_8);
            int bucket = KeyHasher.bucket(hasher.hash(bytes, 0, bytes.length), model.size());
            if (ids.putIfAbsent(key, KeyIds.of(bucket, model.get(bucket).size())) == null) {
                model.get(bucket).add(key);
            }
        }
        Resolved resolved = dictionary.resolve(SampleKeys.of(batch));
        assertThat(resolved.ids()).isEqualTo(expected(batch));
        assertThat(resolved.added()).isEqualTo(ids.size() - before);
        assertThat(dictionary.keyCount()).isEqualTo(ids.size());
    }

    private void find(List<String> batch) throws IOException {
        assertThat(dictionary.find(SampleKeys.of(batch))).isEqualTo(expected(batch));
    }

    private long[] expected(List<String> batch) {
        return batch.stream()
                .mapToLong(key -> ids.getOrDefault(key, KeyIds.NONE))
                .toArray();
    }

    private void reopen() throws IOException {
        dictionary.close();
        dictionary = KeyDictionary.open(directory, checkpoint, hasher);
        assertThat(ends(dictionary)).isEqualTo(checkpoint);
        for (int bucket = 0; bucket < model.size(); bucket++) {
            cutBack(bucket, checkpoint.get(bucket).count());
        }
    }

    private void maybeClear() throws IOException {
        if (random.nextInt(4) == 0) {
            int bucket = random.nextInt(model.size());
            dictionary.clear(bucket);
            cutBack(bucket, 0);
            checkpoint.set(bucket, BucketEnd.EMPTY);
        }
    }

    private void cutBack(int bucket, int count) {
        List<String> dropped =
                model.get(bucket).subList(count, model.get(bucket).size());
        dropped.forEach(ids::remove);
        dropped.clear();
    }
}
