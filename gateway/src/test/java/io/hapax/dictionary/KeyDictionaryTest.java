package io.hapax.dictionary;

import static io.hapax.dictionary.SampleKeys.empty;
import static io.hapax.dictionary.SampleKeys.ends;
import static io.hapax.dictionary.SampleKeys.range;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.hapax.rows.Keys;
import io.hapax.rows.KeysBuilder;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HexFormat;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

@Timeout(120)
class KeyDictionaryTest {
    private final ExecutorService threads = Executors.newCachedThreadPool();

    @TempDir
    Path directory;

    @AfterEach
    void stopThreads() {
        threads.shutdown();
    }

    @Test
    void theStoredFormatIsPinned() throws IOException {
        // The published XXH3 test vector, then what stored checkpoints rely on.
        assertThat(KeyHasher.XXH3.hash(new byte[0], 0, 0)).isEqualTo(0x2D06_8005_38D3_94C2L);
        try (var dictionary = empty(directory, 3)) {
            long[] ids = dictionary.resolve(range(0, 1000)).ids();
            assertThat(Arrays.stream(ids, 0, 12).mapToInt(KeyIds::bucket))
                    .containsExactly(1, 1, 1, 2, 1, 2, 1, 2, 1, 0, 2, 2);
            assertThat(ends(dictionary))
                    .containsExactly(
                            new BucketEnd(309, 3324, 8139666537341217398L),
                            new BucketEnd(361, 3983, 6546221984662955436L),
                            new BucketEnd(330, 3580, -6335728046689266540L));
        }
    }

    @Test
    void exportWritesTheKeysBetweenTwoOrdinalsAsRecords() throws IOException {
        try (var dictionary = empty(directory, 1)) {
            dictionary.resolve(SampleKeys.of(List.of("before")));
            dictionary.resolve(SampleKeys.of(List.of("ab", "", "before", "c".repeat(300))));
            dictionary.resolve(SampleKeys.of(List.of("after")));

            var out = new ByteArrayOutputStream();
            dictionary.export(0, 1, 4, out);
            assertThat(HexFormat.of().formatHex(out.toByteArray())).isEqualTo("02616200ac02" + "63".repeat(300));

            out.reset();
            dictionary.export(0, 4, 5, out);
            assertThat(out).hasToString("\5after");
            assertThatIOException().isThrownBy(() -> dictionary.export(0, 4, 6, out));
        }
    }

    @Test
    void exportHoldsNoLockWhileItWritesAndNoticesAClearing() throws IOException {
        try (var dictionary = empty(directory, 1)) {
            dictionary.resolve(range(0, 50_000));
            var out = new ByteArrayOutputStream() {
                @Override
                public synchronized void write(byte[] bytes, int from, int length) {
                    assertThat(threads.submit(() -> {
                                dictionary.clear(0);
                                return dictionary.resolve(range(50_000, 150_000));
                            }))
                            .succeedsWithin(Duration.ofMinutes(1));
                }
            };
            assertThatIOException()
                    .isThrownBy(() -> dictionary.export(0, 0, 50_000, out))
                    .withMessageContaining("no longer holds");
        }
    }

    @Test
    void largeKeysSurviveReopening() throws IOException {
        var random = new Random(3);
        var keys = new byte[120][];
        Arrays.setAll(keys, i -> new byte[i == 100 ? 300_000 : 65_536 - random.nextInt(3)]);
        Arrays.stream(keys).forEach(random::nextBytes);
        Keys batch = Keys.of(keys);
        List<BucketEnd> checkpoint;
        long[] ids;
        try (var dictionary = empty(directory, 1)) {
            ids = dictionary.resolve(batch).ids();
            assertThat(dictionary.find(batch)).isEqualTo(ids);
            checkpoint = ends(dictionary);
        }
        try (var dictionary = KeyDictionary.open(directory, checkpoint)) {
            assertThat(dictionary.find(batch)).isEqualTo(ids);
            for (int i = 0; i < keys.length; i++) {
                assertThat(Arrays.mismatch(dictionary.key(ids[i]), keys[i])).isNegative();
            }
        }
    }

    @Test
    void millionsOfKeysTakeAtMostTwelveIndexBytesEach() throws IOException {
        int batches = 50;
        List<BucketEnd> checkpoint;
        try (var dictionary = empty(directory, 1)) {
            for (int batch = 0; batch < batches; batch++) {
                assertThat(dictionary.resolve(numbers(batch)).added()).isEqualTo(50_000);
                assertThat(dictionary.indexBytes()).isLessThan(Math.max(9 << 20, 12 * dictionary.keyCount()));
            }
            checkpoint = ends(dictionary);
        }
        try (var dictionary = KeyDictionary.open(directory, checkpoint)) {
            for (int batch = 0; batch < batches; batch += 8) {
                assertThat(dictionary.resolve(numbers(batch)).added()).isZero();
            }
        }
    }

    private static Keys numbers(int batch) {
        var builder = new KeysBuilder();
        var key = ByteBuffer.allocate(Long.BYTES);
        for (long i = 0; i < 50_000; i++) {
            builder.add(key.putLong(0, batch * 50_000L + i).array(), 0, Long.BYTES);
        }
        return builder.build();
    }

    @Test
    void aLargeBatchGetsTheIdsThatSmallOnesWould() throws IOException {
        int count = 20_000;
        try (var atOnce = empty(directory.resolve("large"), 3);
                var inSteps = empty(directory.resolve("small"), 3)) {
            Resolved twice = atOnce.resolve(Keys.concat(List.of(range(0, count), range(0, count))));

            assertThat(twice.added()).isEqualTo(count);
            for (int from = 0; from < count; from += 1000) {
                assertThat(inSteps.resolve(range(from, from + 1000)).ids())
                        .isEqualTo(Arrays.copyOfRange(twice.ids(), from, from + 1000))
                        .isEqualTo(Arrays.copyOfRange(twice.ids(), count + from, count + from + 1000));
            }
        }
    }

    @Test
    void racingThreadsAgreeOnEveryId() throws Exception {
        try (var dictionary = empty(directory, 3)) {
            var tasks = new ArrayList<Callable<Resolved>>();
            for (int i = 0; i < 200; i++) {
                Keys keys = range(100 * i, 100 * i + 1000);
                tasks.add(() -> dictionary.resolve(keys));
            }
            List<Future<Resolved>> results = threads.invokeAll(tasks);

            long[] ids = dictionary.find(range(0, 20_900));
            int added = 0;
            for (int i = 0; i < results.size(); i++) {
                Resolved resolved = results.get(i).get();
                assertThat(resolved.ids()).isEqualTo(Arrays.copyOfRange(ids, 100 * i, 100 * i + 1000));
                added += resolved.added();
            }
            assertThat(added).isEqualTo(ids.length);
            assertThat(Arrays.stream(ids).distinct().count()).isEqualTo(ids.length);
        }
    }

    @Test
    void useThatRacesWithCloseFailsCleanly() throws Exception {
        var dictionary = empty(directory, 2);
        var started = new CountDownLatch(3);
        Callable<Void> user = () -> {
            for (int i = 0; ; i += 100) {
                dictionary.resolve(range(i, i + 100));
                started.countDown();
            }
        };
        List<Future<Void>> users =
                Collections.nCopies(3, user).stream().map(threads::submit).toList();
        started.await();
        dictionary.close();
        empty(directory, 2).close(); // Truncates the files under any mapping that is left.

        for (Future<Void> ended : users) {
            assertThatThrownBy(ended::get)
                    .cause()
                    .isInstanceOf(IOException.class)
                    .hasMessageContaining("closed");
        }
        assertThatIOException().isThrownBy(() -> dictionary.end(0));
        assertThatIOException().isThrownBy(() -> dictionary.key(0));
        assertThatIOException().isThrownBy(() -> dictionary.export(0, 0, 0, OutputStream.nullOutputStream()));
    }

    @Test
    void askingForAnUnknownIdHarmsNothing() throws IOException {
        try (var dictionary = empty(directory, 1)) {
            dictionary.resolve(range(0, 1));
            for (long id : new long[] {KeyIds.NONE, KeyIds.of(0, 1), KeyIds.of(0, -1), KeyIds.of(1, 0)}) {
                assertThatIllegalArgumentException().isThrownBy(() -> dictionary.key(id));
            }
            assertThat(dictionary.key(0)).asString().isEqualTo("key-0");
        }
    }
}
