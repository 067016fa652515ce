package io.hapax.dictionary;

import static io.hapax.dictionary.SampleKeys.empty;
import static io.hapax.dictionary.SampleKeys.ends;
import static io.hapax.dictionary.SampleKeys.range;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;
import static org.junit.jupiter.api.Named.named;

import io.hapax.rows.Keys;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.LongBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Named;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

class DictionaryRecoveryTest {
    private static final Keys KEYS = range(0, 3000);

    @TempDir
    Path directory;

    private List<BucketEnd> checkpoint;
    private long[] ids;

    @BeforeEach
    void fill() throws IOException {
        try (var dictionary = empty(directory, 2)) {
            ids = dictionary.resolve(KEYS).ids();
            checkpoint = ends(dictionary);
        }
        KeyDictionary.open(directory, checkpoint).close(); // Cuts off the spare room, where damage would do no harm.
    }

    static Stream<Named<UnaryOperator<byte[]>>> damages() {
        return Stream.of(
                named("emptied", bytes -> new byte[0]),
                named("a byte short", bytes -> Arrays.copyOf(bytes, bytes.length - 1)),
                named("halved", bytes -> Arrays.copyOf(bytes, bytes.length / 2)),
                named("zeroed", bytes -> new byte[bytes.length]),
                named("all ones", change(bytes -> Arrays.fill(bytes, (byte) -1))),
                named("random", change(bytes -> new Random(1).nextBytes(bytes))),
                named("a sector lost", change(bytes -> Arrays.fill(bytes, 512, 1024, (byte) 0))),
                named("a sector misplaced", change(bytes -> System.arraycopy(bytes, 0, bytes, 512, 512))),
                named("first byte changed", change(bytes -> bytes[0] ^= 1)),
                named("last byte changed", change(bytes -> bytes[bytes.length - 1] ^= 1)));
    }

    @ParameterizedTest
    @MethodSource("damages")
    void damagedKeysEmptyTheirBucketAlone(UnaryOperator<byte[]> damage) throws IOException {
        damage("0.keys", damage);
        assertOnlyFirstBucketIsLost();
    }

    @ParameterizedTest
    @MethodSource("damages")
    void damagedIndexAndOffsetsAreRebuilt(UnaryOperator<byte[]> damage) throws IOException {
        damage("0.index", damage);
        damage("1.offsets", damage);
        assertNothingIsLost(KeyHasher.XXH3);
    }

    @Test
    void noFlippedBitInTheIndexLosesAKey() throws IOException {
        var random = new Random(7);
        for (int round = 0; round < 100; round++) {
            int reach = round % 4 == 0 ? Long.BYTES : Integer.MAX_VALUE;
            damage(
                    "0.index",
                    change(bytes ->
                            bytes[random.nextInt(Math.min(reach, bytes.length))] ^= (byte) (1 << random.nextInt(8))));
            assertNothingIsLost(KeyHasher.XXH3);
        }
    }

    @Test
    void missingFilesAreReplaced() throws IOException {
        Files.delete(directory.resolve("1.index"));
        Files.delete(directory.resolve("1.offsets"));
        Files.delete(directory.resolve("0.keys"));
        assertOnlyFirstBucketIsLost();
    }

    @Test
    void theSameKeysInAnotherOrderAreAnotherHistory() throws IOException {
        try (var other = KeyDictionary.open(directory, List.of(BucketEnd.EMPTY, checkpoint.get(1)))) {
            other.resolve(range(1500, 3000));
            other.resolve(KEYS);
            assertThat(other.end(0).bytes()).isEqualTo(checkpoint.get(0).bytes());
        }
        assertOnlyFirstBucketIsLost();
    }

    @Test
    void anIndexOlderThanItsKeysIsRebuilt() throws IOException {
        byte[] older = Files.readAllBytes(directory.resolve("0.index"));
        try (var dictionary = KeyDictionary.open(directory, checkpoint)) {
            dictionary.resolve(range(3000, 3100));
            checkpoint = ends(dictionary);
        }
        damage("0.index", bytes -> older);
        try (var dictionary = KeyDictionary.open(directory, checkpoint)) {
            assertThat(dictionary.resolve(range(0, 3100)).added()).isZero();
        }
    }

    @Test
    void filesLeftByAKilledProcessAreCutBackWithoutRehashing(@TempDir Path copy) throws IOException {
        try (var dictionary = KeyDictionary.open(directory, checkpoint)) {
            dictionary.resolve(range(3000, 4000));
            checkpoint = ends(dictionary);
            dictionary.resolve(range(4000, 100_000));
            for (String name : List.of("0.keys", "0.index", "1.keys", "1.index")) {
                Files.copy(directory.resolve(name), copy.resolve(name));
            }
        }
        directory = copy;
        damage("0.index", change(DictionaryRecoveryTest::interruptAnInsertion));

        var hashed = new AtomicInteger();
        assertNothingIsLost((bytes, from, length) -> {
            hashed.incrementAndGet();
            return KeyHasher.XXH3.hash(bytes, from, length);
        });
        assertThat(hashed).hasValue(KEYS.count());
        try (var dictionary = KeyDictionary.open(directory, checkpoint)) {
            assertThat(dictionary.find(range(4000, 100_000))).containsOnly(KeyIds.NONE);
        }
    }

    /** Copies every entry that ends a cluster one word on, as the first step of making room does. */
    private static void interruptAnInsertion(byte[] index) {
        LongBuffer words = ByteBuffer.wrap(index).order(ByteOrder.LITTLE_ENDIAN).asLongBuffer();
        for (int i = words.limit() - 2; i > 1; i--) {
            if (words.get(i) == 0) {
                words.put(i, words.get(i - 1));
            }
        }
    }

    @Test
    void aFileThatCannotBeOpenedIsAnError() throws IOException {
        Files.delete(directory.resolve("1.index"));
        Files.createDirectory(directory.resolve("1.index"));
        assertThatIOException().isThrownBy(() -> KeyDictionary.open(directory, checkpoint));
    }

    @Test
    void aFailedWriteIsAnErrorUntilTheDictionaryIsReopened() throws IOException {
        try (var dictionary = KeyDictionary.open(directory, checkpoint)) {
            Keys more = range(3000, 100_000);
            Thread.currentThread().interrupt(); // Fails the next write, in the middle of the batch.
            assertThatIOException().isThrownBy(() -> dictionary.resolve(more));
            assertThat(Thread.interrupted()).isTrue();
            assertThatIOException().isThrownBy(() -> dictionary.find(KEYS)).withMessageContaining("reopened");
        }
        assertNothingIsLost(KeyHasher.XXH3);
    }

    private void assertNothingIsLost(KeyHasher hasher) throws IOException {
        try (var dictionary = KeyDictionary.open(directory, checkpoint, hasher)) {
            assertThat(ends(dictionary)).isEqualTo(checkpoint);
            assertThat(dictionary.find(KEYS)).isEqualTo(ids);
        }
    }

    private void assertOnlyFirstBucketIsLost() throws IOException {
        try (var dictionary = KeyDictionary.open(directory, checkpoint)) {
            assertThat(ends(dictionary)).containsExactly(BucketEnd.EMPTY, checkpoint.get(1));
            Resolved replay = dictionary.resolve(KEYS);
            assertThat(replay.added()).isEqualTo(checkpoint.get(0).count());
            assertThat(replay.ids()).isEqualTo(ids);
            assertThat(ends(dictionary)).isEqualTo(checkpoint);
        }
    }

    private void damage(String name, UnaryOperator<byte[]> damage) throws IOException {
        Path file = directory.resolve(name);
        Files.write(file, damage.apply(Files.readAllBytes(file)));
    }

    private static UnaryOperator<byte[]> change(Consumer<byte[]> change) {
        return bytes -> {
            change.accept(bytes);
            return bytes;
        };
    }
}
