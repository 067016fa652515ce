package io.hapax.sharding;

import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.rows.Keys;
import io.hapax.testing.TestEngine;
import io.hapax.types.Column;
import io.hapax.types.TableSchema;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Compares the gateway's sharding keys with ClickHouse's. */
class ShardingKeyTest {
    /** A prime, so that a remainder depends on all 64 bits. */
    private static final long WEIGHT = 2_147_483_629;

    private static final int ROWS = 300;

    /** Its first 300 prefixes cover each of CityHash's cases. */
    private static final String NOISE =
            "substring(arrayStringConcat(arrayMap(i -> MD5(toString((number, i)))::String, range(20))), 1, number)";

    private static final List<String> NUMBER_TYPES =
            List.of("UInt8", "Int8", "UInt16", "Int16", "UInt32", "Int32", "UInt64", "Int64");

    private static final Map<String, String> OTHER_TYPES = Map.of(
            "String", NOISE,
            "LowCardinality(String)", "toString(number % 7)",
            "FixedString(5)", "toString(number)",
            "UUID", "reinterpretAsUUID(MD5(toString(number)))",
            "Date", "toDate(number * 100)",
            "Date32", "toDate32('1950-01-01') + number * 100",
            "DateTime('UTC')", "number * 9999999",
            "Enum8('a' = -1, 'b' = 2)", "if(number % 2, 'a', 'b')",
            "Bool", "number % 2");

    @Test
    void integersGiveClickHousesRemainders() {
        for (String type : NUMBER_TYPES) {
            var expressions = new ArrayList<>(List.of("cityHash64(k)", "sipHash64(k)", "xxHash64(k)", "k"));
            if (type.startsWith("U") || type.equals("Int64")) {
                expressions.add("intHash64(k)");
            }
            assertAgrees(type, "sipHash64(number)", expressions);
        }
    }

    @Test
    void hashesOfOtherTypesAndOfSeveralColumnsGiveClickHousesRemainders() {
        List<String> expressions = Stream.of("cityHash64", "sipHash64", "xxHash64")
                .flatMap(function -> Stream.of(function + "(k)", function + "(k, `a b`, k)"))
                .toList();
        OTHER_TYPES.forEach((type, value) -> assertAgrees(type, value, expressions));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            UInt64           | k + 1
            UInt64           | cityHash64(k) % 16
            UInt64           | cityHash64(k, 1)
            UInt64           | murmurHash3_64(k)
            UInt64           | cityHash64(toString(k))
            UInt64           | cityHash64(unknown)
            UInt64           | cityHash64()
            Int32            | intHash64(k)
            UInt128          | cityHash64(k)
            Decimal(9, 2)    | cityHash64(k)
            Nullable(String) | cityHash64(k)""")
    void anythingElseIsLeftToClickHouse(String type, String expression) {
        assertThat(ShardingKey.parse(expression, schema(type))).isEmpty();
    }

    @Test
    void aRandomKeyReachesEveryRemainder() {
        Keys keys = Keys.of(new byte[1000][0]);

        assertThat(ShardingKey.parse("rand()", schema("UInt8")).orElseThrow().remainders(keys, 3))
                .containsOnly(0, 1, 2);
    }

    /** The nullable column is not hashed, but must be skipped. */
    private static TableSchema schema(String type) {
        List<Column> columns = List.of(
                Column.ordinary("a b", "String"), Column.ordinary("n", "Nullable(UInt16)"), Column.ordinary("k", type));
        return new TableSchema(columns, List.of("a b", "n", "k"), ZoneOffset.UTC);
    }

    private static void assertAgrees(String type, String value, List<String> expressions) {
        String remainders = expressions.stream()
                .map(sql -> "toUInt%s(%s) %% %d"
                        .formatted(sql.equals("k") && !type.endsWith("64") ? "32" : "64", sql, WEIGHT))
                .collect(Collectors.joining(", "));
        List<String[]> rows = TestEngine.shared()
                .query("""
                        SELECT hex(formatRow('RowBinary', `a b`, n, k)), %s
                        FROM (SELECT toString(number) AS `a b`, toUInt16(nullIf(number %% 3, 0)) AS n, CAST(%s AS %s) AS k FROM numbers(%d))""".formatted(remainders, value, type, ROWS))
                .lines()
                .map(line -> line.split("\t", -1))
                .toList();
        Keys keys = Keys.of(
                rows.stream().map(row -> HexFormat.of().parseHex(row[0])).toArray(byte[][]::new));

        assertThat(rows).hasSize(ROWS);
        for (int index = 0; index < expressions.size(); index++) {
            int column = index + 1;
            assertThat(ShardingKey.parse(expressions.get(index), schema(type))
                            .orElseThrow()
                            .remainders(keys, WEIGHT))
                    .as("%s of %s", expressions.get(index), type)
                    .containsExactly(rows.stream()
                            .mapToInt(row -> Integer.parseInt(row[column]))
                            .toArray());
        }
    }
}
