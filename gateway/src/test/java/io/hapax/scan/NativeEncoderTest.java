package io.hapax.scan;

import static java.util.stream.Collectors.joining;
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
import org.junit.jupiter.params.provider.CsvSource;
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
            String text = Oracle.NUMBERS.preciseFloats() && i % 2 == 0
                    ? Double.toString(value * Math.pow(10, random.nextInt(40) - 20))
                    : String.format(Locale.ROOT, "%." + random.nextInt(16) + "f", value);
            String row = "1," + text + "\n";
            if (isEncoded(Insert.of("CSV", row), schema)) {
                certain.append(row);
            } else {
                declined++;
            }
        }
        assertThat(declined).isLessThan(Oracle.NUMBERS.preciseFloats() ? count / 100 : count / 10);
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
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            String                           | 'web'           | true
            String                           | ''              | true
            LowCardinality(String)           | 'größe'         | true
            LowCardinality(Nullable(String)) | 'web'           | true
            FixedString(4)                   | 'ab'            | true
            Enum8('a' = 1, '7' = 2)          | 'a'             | true
            Nullable(Int8)                   | -7              | true
            Decimal(9, 2)                    | 12              | true
            Float32                          | 9999999         | true
            Bool                             | true            | true
            UInt8                            | 300             | false
            UInt8                            | -1              | false
            Decimal(9, 2)                    | 0.29            | false
            Enum8('a' = 1, '7' = 2)          | 1               | false
            String                           | concat('a', 'b') | false
            String                           | 'it\\'s'        | false
            String                           | 7               | false
            UInt32                           | k + 1           | false
            """)
    void aDefaultThatSomeRowsTakeIsEncodedIfItIsAPlainConstant(String type, String expression, boolean encoded) {
        var column = new Column("v", type, Column.Kind.DEFAULT, expression);
        var schema = new TableSchema(List.of(Column.ordinary("k", "UInt8"), column), KEY, ZoneId.of("UTC"));
        String given = type.equals("Bool")
                ? "0"
                : type.contains("Int") || type.contains("(9") || type.contains("Float") ? "7" : "\"7\"";
        var inserts = new ArrayList<>(List.of(
                Insert.of(
                        "JSONEachRow", "{\"k\":1} {\"k\":2,\"v\":%s} {\"k\":3,\"v\":null} {\"k\":4}".formatted(given)),
                Insert.of("CSV", "1,\n2,%s\n3,\\N\n".formatted(given))));
        if (type.contains("String") && encoded) {
            // In TSV the constant's own spelling is other text.
            inserts.add(Insert.of("TSV", "1\t%s\n2\t\\N\n3\t%1$s\n".formatted(expression)));
        }
        try (var oracle = new Oracle(schema)) {
            for (Insert insert : inserts) {
                assertThat(isEncoded(insert, schema)).as("%s", insert).isEqualTo(encoded);
                oracle.scans(insert);
            }
        }
    }

    @Test
    void fieldsThatFillNoColumnAreLeftOutUnlessClickHouseMightRefuseThem() {
        var schema = new TableSchema(
                List.of(
                        Column.ordinary("k", "UInt8"),
                        Column.ordinary("n.a", "UInt8"),
                        new Column("given", "UInt8", Column.Kind.EPHEMERAL, "3"),
                        new Column("made", "UInt8", Column.Kind.MATERIALIZED, "k + given")),
                KEY,
                ZoneId.of("UTC"));
        try (var oracle = new Oracle(schema)) {
            for (String value : List.of(
                    "-0.5e+999", "007", "null", "\"}\\\"\\ud83d\\ude00\"", "[]", "{ \"\" : [true, {\"k\": false}] }")) {
                oracle.encodes(Insert.of(
                        "JSONEachRow",
                        "{\"x\":%s,\"k\":1,\"y\":%1$s} {\"k\":2,\"n.a\":5,\"x\":1,\"x\":%1$s}".formatted(value)));
            }
            oracle.encodes(Insert.of("JSONEachRow", "{\"k\":1,\"given\":9,\"made\":9}"));
            oracle.encodes(Insert.of("JSONEachRow", "{\"k\":1,\"n.a\":9}").into("k"));

            for (String field : List.of(
                    "\"x\":1-2",
                    "\"x\":[tru]",
                    "\"x\":NaN",
                    "\"x\":1.",
                    "\"x\":\"\\ud83d\"",
                    "\"x\":{\"\\q\":1}",
                    "\"N.A\":1",
                    "\"n\":{\"a\":1}")) {
                var insert = Insert.of("JSONEachRow", "{" + field + ",\"k\":1}");
                assertThat(isEncoded(insert, schema)).as("%s", insert).isFalse();
                oracle.agreesOrDeclines(insert);
            }
            oracle.agreesOrDeclines(
                    Insert.of("JSONEachRow", "{\"k\":1,\"x\":1}").under("input_format_skip_unknown_fields", "0"));
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"String", "Nullable(String)", "LowCardinality(String)"})
    void anObjectOrArrayInAStringIsKeptAsItIsWritten(String type) {
        TableSchema schema = Insert.schema(KEY, "k UInt8", "v " + type, "all Map(String, Array(%s))".formatted(type));
        try (var oracle = new Oracle(schema)) {
            for (String value : List.of(
                    "{}", "[ ]", "{\"a\" : [1.50, \"}\\\"\\\\\"],\n\"\\u00e9\":null }", "[\"]\", {\"\\q\":tru}]")) {
                var insert =
                        Insert.of("JSONEachRow", "{\"k\":1,\"v\":%s,\"all\":{\"a\":[%1$s,\"x\"]}}".formatted(value));
                oracle.encodes(insert);
                oracle.encodes(Insert.of("JSONCompactEachRow", "[1,%s,{}]".formatted(value)));
                oracle.agreesOrDeclines(insert.under("input_format_json_read_objects_as_strings", "0"));
                oracle.agreesOrDeclines(insert.under("input_format_json_read_arrays_as_strings", "0"));
            }
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 3, 6})
    void unixMillisecondsAreEncodedForAColumnOfMilliseconds(int scale) {
        TableSchema schema =
                Insert.schema(KEY, "k UInt8", "v DateTime64(%d, 'Asia/Tokyo')".formatted(scale), "last UInt8");
        Map<String, String> rows = Map.of(
                "CSV",
                "1,%s,2\n",
                "TSV",
                "1\t%s\t2\n",
                "JSONCompactEachRow",
                "[1,\"%s\",2]",
                "JSONEachRow",
                "{\"k\":1,\"v\":%s,\"last\":2}",
                "Values",
                "(1,%s,2)");
        try (var oracle = new Oracle(schema)) {
            for (String digits : List.of("1000000000000000", "1774832520123456", "9999999999999999")) {
                for (int length : List.of(12, 13, 16)) {
                    rows.forEach((format, row) -> {
                        boolean bare = format.equals("JSONEachRow") || format.equals("Values");
                        boolean certain = length == 13 && scale == 3 && (!bare || Oracle.NUMBERS.bareTicks());
                        for (String parser : List.of("basic", "best_effort")) {
                            var insert = Insert.of(format, row.formatted(digits.substring(0, length)))
                                    .under("date_time_input_format", parser);
                            assertThat(isEncoded(insert, schema))
                                    .as("%s", insert)
                                    .isEqualTo(certain);
                            if (certain || digits.startsWith("17")) {
                                oracle.agreesOrDeclines(insert);
                            }
                        }
                    });
                }
            }
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"1774832520123", "'1774832520123'", "1774832520123456", "'1774832520123456'"})
    void aUnixTimeInALiteralIsReadAsClickHouseReadsItOrDeclined(String time) {
        try (var oracle = new Oracle(Insert.schema(List.of("k"), "k DateTime64(3)", "v Array(DateTime64(3))"))) {
            for (String parser : List.of("basic", "best_effort")) {
                Map.of("Values", "(%s,[%1$s])", "CSV", "1774832520123,\"[%s]\"\n", "TSV", "1774832520123\t[%s]\n")
                        .forEach((format, row) -> oracle.agreesOrDeclines(
                                Insert.of(format, row.formatted(time)).under("date_time_input_format", parser)));
            }
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"Decimal(5, 2)", "Decimal(9, 0)", "Decimal(18, 4)", "Decimal(38, 20)", "Decimal(76, 2)"})
    void digitsPastADecimalsScaleAreCutOff(String type) {
        var random = new Random(5);
        var values = new ArrayList<>(List.of("999." + "9".repeat(90), "0.000" + "0".repeat(30) + "1"));
        for (int i = 0; i < 200 * Oracle.EFFORT; i++) {
            double value = (1 + 998 * random.nextDouble()) * (random.nextBoolean() ? 1 : -1);
            values.add(String.format(Locale.ROOT, "%." + random.nextInt(30) + "f", value));
        }
        try (var oracle = new Oracle(Insert.schema(List.of("v"), "v " + type))) {
            Map.of(
                            "JSONEachRow",
                            "{\"v\":%s}",
                            "JSONCompactEachRow",
                            "[\"%s\"]",
                            "CSV",
                            "%s\n",
                            "TSV",
                            "%s\n",
                            "Values",
                            "(%s)")
                    .forEach((format, row) -> {
                        oracle.encodes(Insert.of(
                                format, values.stream().map(row::formatted).collect(joining())));
                        for (String odd : List.of("-0.000" + "0".repeat(30) + "1", "1.23456e2", "1000.123")) {
                            oracle.agreesOrDeclines(Insert.of(format, row.formatted(odd)));
                        }
                    });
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
        return insert.scan(schema).encoded(insert, schema, Oracle.NUMBERS).isPresent();
    }
}
