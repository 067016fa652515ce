package io.hapax.upsert;

import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.dictionary.KeyIds;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class RowCacheTest {
    private static final long AMPLE = 1 << 30;

    @ParameterizedTest
    @ValueSource(longs = {20_000, AMPLE})
    void aKeyGivesItsLatestRowOrNoneWithinTheLimit(long maxBytes) {
        var random = new Random(1);
        var cache = new RowCache(maxBytes);
        List<RowCache.Section> sections = List.of(cache.newSection(), cache.newSection());
        long[] keyIds =
                IntStream.range(0, 300).mapToLong(i -> KeyIds.of(i % 3, i / 3)).toArray();
        var latest = new byte[sections.size()][keyIds.length][];
        for (int step = 1; step <= 20_000; step++) {
            int section = random.nextInt(sections.size());
            int place = random.nextInt(keyIds.length);
            if (step % 5000 == 0) {
                sections.get(section).clear();
                Arrays.fill(latest[section], null);
            } else if (random.nextInt(4) == 0) {
                sections.get(section).remove(keyIds[place]);
                latest[section][place] = null;
            } else {
                var row = new byte[1 + random.nextInt(200)];
                random.nextBytes(row);
                sections.get(section).put(keyIds[place], row);
                latest[section][place] = row;
            }
            if (step % 100 == 0) {
                long held = 0;
                for (int checked = 0; checked < sections.size(); checked++) {
                    held += check(sections.get(checked).get(keyIds), latest[checked], maxBytes < AMPLE);
                }
                assertThat(held).isLessThanOrEqualTo(maxBytes);
            }
        }
    }

    @Test
    void rowsThatAreReadOutlastAFloodOfOthers() {
        RowCache.Section rows = new RowCache(200_000).newSection();
        long[] hot = {KeyIds.of(1, 0), KeyIds.of(2, 0), KeyIds.of(3, 0)};
        Arrays.stream(hot).forEach(keyId -> rows.put(keyId, new byte[50]));

        for (int ordinal = 0; ordinal < 50_000; ordinal++) {
            var unused = rows.get(hot);
            rows.put(KeyIds.of(0, ordinal), new byte[50]);
        }

        assertThat(Arrays.asList(rows.get(hot))).doesNotContainNull();
    }

    /** Returns the bytes found. */
    private static long check(byte[][] found, byte[][] latest, boolean mayEvict) {
        long bytes = 0;
        for (int place = 0; place < found.length; place++) {
            if (found[place] != null || !mayEvict) {
                assertThat(found[place]).isEqualTo(latest[place]);
            }
            bytes += found[place] == null ? 0 : found[place].length;
        }
        return bytes;
    }
}
