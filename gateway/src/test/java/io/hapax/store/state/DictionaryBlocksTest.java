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
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Collections;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class DictionaryBlocksTest {
    private static final int BUCKETS = 3;
    private static final int SAVED = 1000;
    private static final int NEW = 70_001;

    private final TestEngine engine = TestEngine.shared();

    @ParameterizedTest
    @CsvSource({"100000000, 1", "1000000, 4"})
    void theNewKeysArriveWithTheirIdsInAPartForEachBlock(long blockBytes, int parts, @TempDir Path directory)
            throws IOException {
        String table = engine.newDatabase() + ".keys";
        engine.query("CREATE TABLE " + table + " (id UInt64, key String) ENGINE = MergeTree ORDER BY id");
        engine.query("SYSTEM STOP MERGES " + table);
        var blocks = new ByteArrayOutputStream();
        long[] keyIds;
        try (var dictionary = KeyDictionary.open(directory, Collections.nCopies(BUCKETS, BucketEnd.EMPTY))) {
            var unused = dictionary.resolve(numbers(0, SAVED));
            List<BucketEnd> saved = dictionary.ends();
            keyIds = dictionary.resolve(numbers(SAVED, SAVED + NEW)).ids();
            new DictionaryBlocks(dictionary, saved, dictionary.ends(), blockBytes).writeTo(blocks);
        }

        Http insert = engine.http()
                .parameter(
                        "query", "INSERT INTO " + table + " SELECT * FROM input('id UInt64, key String') FORMAT Native")
                .parameter("async_insert", 0);
        for (var setting : DictionaryBlocks.SETTINGS.entrySet()) {
            insert = insert.parameter(setting.getKey(), setting.getValue());
        }
        insert.post(blocks.toByteArray()).orFail();

        assertThat(engine.query("SELECT key, id FROM " + table + " ORDER BY toUInt32(key)")
                        .lines()
                        .toList())
                .isEqualTo(IntStream.range(0, NEW)
                        .mapToObj(i -> (SAVED + i) + "\t" + KeyIds.id(keyIds[i], BUCKETS, KeyIds.DEFAULT_RANGE_SIZE))
                        .toList());
        assertThat(engine.query("SELECT uniqExact(_part) FROM " + table)).isEqualTo(String.valueOf(parts));
    }

    private static Keys numbers(int from, int to) {
        var keys = new KeysBuilder();
        for (int number = from; number < to; number++) {
            byte[] key = String.valueOf(number).getBytes(UTF_8);
            keys.add(key, 0, key.length);
        }
        return keys.build();
    }
}
