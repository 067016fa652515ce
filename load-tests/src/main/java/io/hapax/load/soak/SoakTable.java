package io.hapax.load.soak;

import io.hapax.testing.Usage;
import java.util.List;
import java.util.Random;
import java.util.function.BiFunction;
import java.util.function.Supplier;
import java.util.stream.Collectors;

/**
 * A table under test, whose keys are numbered from 0.
 *
 * @param row a key's row, as a line of JSON
 * @param stored reads ClickHouse directly, and lists a key as often as it was stored
 */
record SoakTable(String table, BiFunction<Integer, Random, String> row, Supplier<List<Integer>> stored) {
    /** A key's partition changes from one sending to the next, so ClickHouse's own deduplication is no help. */
    static SoakTable ofUsage(String table, List<Usage> shards) {
        return new SoakTable(
                table,
                (key, random) -> Usage.row(key, random.nextInt(2)),
                () -> shards.stream()
                        .flatMap(shard -> shard.stored().stream())
                        .filter(key -> key < Maintenance.FIRST_KEY)
                        .toList());
    }

    String rows(List<Integer> keys, Random random) {
        return keys.stream().map(key -> row.apply(key, random)).collect(Collectors.joining());
    }
}
