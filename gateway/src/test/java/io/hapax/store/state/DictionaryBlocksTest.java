package io.hapax.store.state;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.dictionary.BucketEnd;
import io.hapax.dictionary.KeyDictionary;
import io.hapax.dictionary.KeyIds;
import io.hapax.rows.Keys;
import io.hapax.rows.KeysBuilder;
import io.hapax.testing.Http;
import io.hapax.testing.TestEngine;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HexFormat;
import java.util.List;
import java.util.UUID;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class DictionaryBlocksTest {
    private static final int BUCKETS = 3;
    private static final int KEYS = 30_000;
    private static final List<BucketEnd> EMPTY = Collections.nCopies(BUCKETS, BucketEnd.EMPTY);

    private final TestEngine engine = TestEngine.shared();
    private final String table = engine.newDatabase() + ".keys";
    private KeyDictionary dictionary;

    @BeforeEach
    void create(@TempDir Path directory) throws IOException {
        engine.query("CREATE TABLE " + table + " (id UInt64, key String) ENGINE = MergeTree ORDER BY id");
        engine.query("SYSTEM STOP MERGES " + table);
        dictionary = KeyDictionary.open(directory, EMPTY);
    }

    @AfterEach
    void close() {
        dictionary.close();
    }

    @ParameterizedTest
    @CsvSource({"100000000, 1", "200000, 3"})
    void theKeysComeBackInOrderFromAPartForEachBlock(long blockBytes, int parts) throws IOException {
        dictionary.resolve(keys(0, KEYS));

        int rows = save(EMPTY, blockBytes);

        for (int bucket = 0; bucket < BUCKETS; bucket++) {
            assertThat(read(bucket, 0, 0))
                    .isEqualTo(held(bucket, 0, dictionary.end(bucket).count()));
        }
        assertThat(engine.query("SELECT count(), uniqExact(_part) FROM " + table))
                .isEqualTo(rows + "\t" + parts);
        assertThat(rows).isLessThan(KEYS / 100);
    }

    @Test
    void onlyAKeyThatIsAloneMakesALargeRow() throws IOException {
        dictionary.resolve(keys(0, KEYS));
        var large = new KeysBuilder();
        for (int i = 0; i < 30; i++) {
            byte[] key = (i + "x".repeat(60_000)).getBytes(UTF_8);
            large.add(key, 0, key.length);
        }
        dictionary.resolve(large.build());

        save(EMPTY, Integer.MAX_VALUE);

        assertThat(engine.query("SELECT countIf(length(key) > 20000), max(length(key)) < 61000 FROM " + table))
                .isEqualTo("30\t1");
    }

    @Test
    void readingBeginsInsideARunAndEndsAtALostOne() throws IOException {
        dictionary.resolve(keys(0, KEYS));
        save(EMPTY, Integer.MAX_VALUE);
        List<Integer> ends = engine.query("SELECT id FROM " + table + " ORDER BY id LIMIT 3")
                .lines()
                .map(Integer::valueOf)
                .toList();
        engine.query("SYSTEM START MERGES " + table);
        engine.query("DELETE FROM " + table + " WHERE id = " + ends.get(2));

        assertThat(read(0, 0, 7)).isEqualTo(held(0, 7, ends.get(1)));
    }

    @Test
    void runsFollowTheKeysThatHaveARowEach() throws IOException {
        dictionary.resolve(keys(0, 30));
        List<BucketEnd> single = dictionary.ends();
        int count = single.get(0).count();
        var values = new ArrayList<String>();
        held(0, 0, count).forEach(key -> values.add("(%d, unhex('%s'))".formatted(values.size() + 1, key)));
        engine.query("INSERT INTO " + table + " VALUES " + String.join(", ", values));
        dictionary.resolve(keys(30, 60));
        save(single, Integer.MAX_VALUE);

        assertThat(read(0, count, 2)).isEqualTo(held(0, 2, dictionary.end(0).count()));
    }

    /** Every other one ends in a UUID. */
    private static Keys keys(int from, int to) {
        var keys = new KeysBuilder();
        for (int number = from; number < to; number++) {
            byte[] key = (number % 2 == 0 ? "key-" + number : "key-" + new UUID(number, -number)).getBytes(UTF_8);
            keys.add(key, 0, key.length);
        }
        return keys.build();
    }

    private int save(List<BucketEnd> saved, long blockBytes) throws IOException {
        var blocks = new DictionaryBlocks(dictionary, saved, dictionary.ends(), blockBytes);
        var body = new ByteArrayOutputStream();
        blocks.writeTo(body);
        Http insert = engine.http()
                .parameter(
                        "query", "INSERT INTO " + table + " SELECT * FROM input('id UInt64, key String') FORMAT Native")
                .parameter("async_insert", 0);
        for (var setting : DictionaryBlocks.SETTINGS.entrySet()) {
            insert = insert.parameter(setting.getKey(), setting.getValue());
        }
        insert.post(body.toByteArray()).orFail();
        return blocks.rows();
    }

    private List<String> read(int bucket, int singleKeys, int from) throws IOException {
        String sql =
                "SELECT hex(formatRow('RowBinary', id, key)) FROM %s WHERE intDiv(id - 1, %d) %% %d = %d AND id >= %d ORDER BY id"
                        .formatted(
                                table,
                                KeyIds.DEFAULT_RANGE_SIZE,
                                BUCKETS,
                                bucket,
                                DictionaryBlocks.id(bucket, from, BUCKETS));
        byte[] rows = HexFormat.of().parseHex(engine.query(sql).replace("\n", ""));
        var read = new ArrayList<String>();
        new DictionaryRows(BUCKETS, singleKeys, from, keys -> {
                    for (int i = 0; i < keys.count(); i++) {
                        read.add(HexFormat.of().formatHex(keys.bytes(), keys.start(i), keys.end(i)));
                    }
                })
                .read(new ByteArrayInputStream(rows));
        return read;
    }

    private List<String> held(int bucket, int from, int to) throws IOException {
        var keys = new ArrayList<String>();
        for (int ordinal = from; ordinal < to; ordinal++) {
            keys.add(HexFormat.of().formatHex(dictionary.key(KeyIds.of(bucket, ordinal))));
        }
        return keys;
    }
}
