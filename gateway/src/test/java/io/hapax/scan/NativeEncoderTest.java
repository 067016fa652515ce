package io.hapax.scan;

import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.types.Column;
import io.hapax.types.TableSchema;
import java.time.ZoneId;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Random;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** A table ends up the same, value for value, whether it gets the rows or their Native block. */
class NativeEncoderTest {
    private static final List<String> KEY = List.of("k");
    private static final List<String> FORMATS =
            List.of("JSONEachRow", "JSONCompactEachRow", "CSV", "CSVWithNames", "TSV", "Values", "RowBinary");

    /** Releases read some of these in different ways, so the encoder may decline them. */
    private static boolean isAlwaysEncoded(RandomColumn column) {
        return !column.type().contains("DateTime");
    }

    static IntStream seeds() {
        return IntStream.range(0, Oracle.EFFORT * RandomColumn.KEYS.size());
    }

    @ParameterizedTest
    @MethodSource("seeds")
    void everyTypeIsEncodedAloneAndInArraysAndMaps(int seed) {
        var random = new Random(seed * 104_729L);
        RandomColumn scalar = RandomColumn.KEYS.get(seed % RandomColumn.KEYS.size());
        RandomColumn mapKey = RandomColumn.KEYS.get(random.nextBoolean() ? 0 : 6);
        List<RandomColumn> columns = List.of(
                scalar,
                scalar.wrapped(random),
                scalar.wrapped(random).array(1),
                scalar.wrapped(random).array(1).array(2),
                RandomColumn.map(mapKey, scalar.wrapped(random), 1),
                RandomColumn.map(RandomColumn.KEYS.get(0), scalar.array(1), 2));
        var declared = new ArrayList<>(List.of("k UInt64"));
        var values = new ArrayList<>(List.of("number AS k"));
        for (int i = 0; i < columns.size(); i++) {
            declared.add("v" + i + " " + columns.get(i).type());
            values.add(columns.get(i).of("cityHash64(number, %d, %d)".formatted(seed, i)) + " AS v" + i);
        }
        String source = "encoded" + seed;
        Oracle.ENGINE.query("CREATE TABLE %s ENGINE = Memory AS SELECT %s FROM numbers(20)"
                .formatted(source, String.join(", ", values)));
        try (var oracle = new Oracle(Insert.schema(KEY, declared.toArray(String[]::new)))) {
            for (String format : FORMATS) {
                var insert = Insert.of(
                        format,
                        Oracle.ENGINE
                                .post("SELECT * FROM " + source + " FORMAT " + format)
                                .orFail()
                                .body());
                if (isAlwaysEncoded(scalar) || format.equals("RowBinary")) {
                    oracle.encodes(insert);
                } else {
                    oracle.scans(insert);
                }
            }
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"Float32", "Float64"})
    void floatsAreRoundedAsTheServerRoundsThem(String type) {
        var random = new Random(3);
        TableSchema schema = Insert.schema(KEY, "k UInt8", "v " + type);
        var certain = new StringBuilder();
        int declined = 0;
        int count = 5000 * Oracle.EFFORT;
        for (int i = 0; i < count; i++) {
            double value = random.nextGaussian() * Math.pow(10, random.nextInt(9));
            String text = Oracle.PRECISE_FLOATS && i % 2 == 0
                    ? Double.toString(value * Math.pow(10, random.nextInt(40) - 20))
                    : String.format(Locale.ROOT, "%." + random.nextInt(16) + "f", value);
            String row = "1," + text + "\n";
            if (isEncoded(Insert.of("CSV", row), schema)) {
                certain.append(row);
            } else {
                declined++;
            }
        }
        assertThat(declined).isLessThan(Oracle.PRECISE_FLOATS ? count / 100 : count / 10);
        try (var oracle = new Oracle(schema)) {
            oracle.encodes(Insert.of("CSV", certain.toString()));
            oracle.encodes(Insert.of("JSONEachRow", certain.toString().replaceAll("1,(.*)", "{\"k\":1,\"v\":$1}")));
            for (String odd : List.of(
                    "1e999", "1e-999", "1e-40", "-0", "-0.0", "0e0", "1.", ".5", "+1", "00.1", "nan", "1e", "1e+5")) {
                oracle.agreesOrDeclines(Insert.of("CSV", "1," + odd + "\n"));
                oracle.agreesOrDeclines(Insert.of("JSONEachRow", "{\"k\":1,\"v\":" + odd + "}"));
            }
        }
    }

    @Test
    void aValueThatIsLeftOutOrNullGetsTheColumnsDefault() {
        var schema = new TableSchema(
                List.of(
                        Column.ordinary("k", "UInt8"),
                        Column.ordinary("text", "LowCardinality(String)"),
                        Column.ordinary("maybe", "Nullable(Enum8('b' = 2, 'c' = 3))"),
                        Column.ordinary("list", "Array(UUID)"),
                        new Column("five", "Nullable(UInt8)", Column.Kind.DEFAULT, "5"),
                        new Column("six", "UInt8", Column.Kind.DEFAULT, "five + k"),
                        new Column("twice", "UInt16", Column.Kind.MATERIALIZED, "2 * k")),
                KEY,
                ZoneId.of("UTC"));
        try (var oracle = new Oracle(schema)) {
            oracle.encodes(
                    Insert.of(
                            "JSONEachRow",
                            "{\"k\":1} {\"maybe\":\"c\",\"k\":2,\"text\":\"a\"} {\"k\":3,\"text\":null,\"list\":null,\"six\":null}"));
            oracle.encodes(
                    Insert.of("JSONEachRow", "{\"k\":1,\"five\":null,\"six\":1} {\"k\":2,\"five\":1,\"six\":2}"));
            oracle.encodes(Insert.of("CSV", "1,,,,,\n2,\"\",\\N,\"[]\",,\\N\n3,\\N,c,,,\n"));
            oracle.encodes(Insert.of("CSVWithNames", "maybe,k\nb,1\n"));
            oracle.encodes(Insert.of("TSV", "1\t\n2\t\\N\n").into("k", "text"));

            for (Insert uncertain : List.of(
                    Insert.of("JSONEachRow", "{\"k\":1,\"six\":1} {\"k\":2}"),
                    Insert.of("JSONEachRow", "{\"k\":1} {\"k\":2,\"six\":1}"),
                    Insert.of("JSONEachRow", "{\"k\":1,\"unknown\":1}"),
                    Insert.of("JSONEachRow", "{\"k\":1,\"text\":\"a\",\"text\":\"b\"}"),
                    Insert.of("JSONEachRow", "{\"k\":1}").under("input_format_defaults_for_omitted_fields", "0"),
                    Insert.of("JSONEachRow", "{\"k\":1,\"text\":null}").under("input_format_null_as_default", "0"),
                    Insert.of("JSONEachRow", "{\"k\":1,\"text\":1}")
                            .under(Map.of("input_format_json_read_numbers_as_strings", "0")))) {
                assertThat(isEncoded(uncertain, schema)).as("%s", uncertain).isFalse();
                oracle.scansIfAccepted(uncertain);
            }
        }
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "[1,]",
                "[,1]",
                "[1 2]",
                "[ 1 , 2 ]",
                "[1]x",
                "[[1]]",
                "[null]",
                "[NULL]",
                "[\"1\"]",
                "['1']",
                "[256]",
                "[-1]",
                "[1.0]",
                "1",
                "[]",
                "{}"
            })
    void oddArraysAreReadAsClickHouseReadsThemOrDeclined(String array) {
        for (String type : List.of("Array(UInt8)", "Array(Nullable(UInt8))", "Array(String)")) {
            try (var oracle = new Oracle(Insert.schema(KEY, "k UInt8", "v " + type))) {
                oracle.agreesOrDeclines(Insert.of("JSONEachRow", "{\"k\":1,\"v\":" + array + "}"));
                oracle.agreesOrDeclines(Insert.of("CSV", "1,\"" + array.replace("\"", "\"\"") + "\"\n"));
                oracle.agreesOrDeclines(Insert.of("TSV", "1\t" + array + "\n"));
            }
        }
    }

    @Test
    void rowsLongerThanItsBufferAreEncoded() {
        try (var oracle = new Oracle(Insert.schema(KEY, "k UInt8", "v String"))) {
            oracle.encodes(Insert.of("TSV", ("1\t" + "é\\n".repeat(50_000) + "\n2\tx\n").repeat(3)));
        }
    }

    @Test
    void aBlockThatWouldOutgrowItsLimitIsDeclined() {
        TableSchema schema = Insert.schema(KEY, "k UInt8", "v Array(FixedString(256))");
        String row = "1\t[" + "'',".repeat(999) + "'']\n";
        assertThat(isEncoded(Insert.of("TSV", row.repeat(10)), schema)).isTrue();
        assertThat(isEncoded(Insert.of("TSV", row.repeat(200)), schema)).isFalse();
    }

    private static boolean isEncoded(Insert insert, TableSchema schema) {
        return insert.scan(schema)
                .encoded(insert, schema, Oracle.PRECISE_FLOATS)
                .isPresent();
    }
}
