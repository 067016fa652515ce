package io.hapax.scan;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.types.TableSchema;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A table ends up the same, value for value, whether it gets JDBC's expressions or their literals. */
class JdbcExpressionTest {
    private static final long FIRST_NANOS = 1_000_000_000_000_000_000L;
    private static final long END_NANOS = 4 * FIRST_NANOS;

    @ParameterizedTest
    @ValueSource(
            strings = {
                "DateTime",
                "DateTime('America/New_York')",
                "LowCardinality(Nullable(DateTime))",
                "DateTime64(0)",
                "DateTime64(3, 'Asia/Kathmandu')",
                "Nullable(DateTime64(6))",
                "DateTime64(9)"
            })
    void timestampsAreScannedAndEncodedAsKeysAndAsValues(String type) {
        String rows = LongStream.concat(
                        LongStream.of(FIRST_NANOS, 2 * FIRST_NANOS - 1, END_NANOS - 1),
                        new Random(1).longs(30, FIRST_NANOS, END_NANOS))
                .mapToObj(nanos -> "(%1$s, %2$d, %1$s)".formatted(call(Long.toString(nanos)), nanos & 1))
                .collect(joining(","));
        try (var oracle = new Oracle(schemaOf(type))) {
            for (String parser : List.of("basic", "best_effort")) {
                oracle.encodes(Insert.of("Values", rows).under("date_time_input_format", parser));
            }
            // ClickHouse evaluates a lone expression in another way than a repeated one.
            oracle.encodes(Insert.of("Values", "(%1$s, true, %1$s)".formatted(call("1999999999999999999"))));
        }
    }

    @Test
    void theKeysAreTheSameWhereverTheInputIsCut() {
        TableSchema schema = schemaOf("DateTime64(3)");
        var insert = Insert.of(
                "Values",
                "(%1$s, 1, %1$s),".formatted(call("1700000000123999999")).repeat(2));
        List<String> keys = Insert.of("Values", "('2023-11-14 22:13:20.123', true, 0),".repeat(2))
                .scan(schema)
                .keys();
        assertThat(keys).hasSize(2);
        assertThat(IntStream.rangeClosed(0, insert.body().length))
                .allSatisfy(cut -> assertThat(insert.scan(schema, cut).keys()).isEqualTo(keys));
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "fromUnixTimestamp64Nano(999999999999999999)",
                "fromUnixTimestamp64Nano(0999999999999999999)",
                "fromUnixTimestamp64Nano(4000000000000000000)",
                "fromUnixTimestamp64Nano(-100000000000000000)",
                "fromUnixTimestamp64Nano(17000000000000000000)",
                "fromUnixTimestamp64Nano(1700000000000000+00)",
                "fromUnixTimestamp64Nano(1700000000000000000, 'UTC')",
                "fromUnixTimestamp64Nano(1700000000000000000) + 1",
                "fromUnixTimestamp64Micro(170000000000000000)"
            })
    void anyOtherCallIsLeftToClickHouse(String expression) {
        var insert = Insert.of("Values", "(1700000000, 1, " + expression + "), (1700000001, 1, 0)");
        Scanned scanned = insert.scan(schemaOf("DateTime"));
        assertThat(scanned.declined()).isEqualTo(FallbackReason.EXPRESSION);
        assertThat(scanned.batches()).isEmpty();
    }

    private static TableSchema schemaOf(String type) {
        return Insert.schema(List.of("k", "flag"), "k " + type, "flag Bool", "v " + type);
    }

    private static String call(String nanos) {
        return "fromUnixTimestamp64Nano(" + nanos + ")";
    }
}
