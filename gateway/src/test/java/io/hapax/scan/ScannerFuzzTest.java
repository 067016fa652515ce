package io.hapax.scan;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.code_intelligence.jazzer.junit.FuzzTest;
import io.hapax.types.TableSchema;
import java.util.Arrays;
import java.util.BitSet;
import java.util.HexFormat;
import java.util.List;
import java.util.Random;
import java.util.stream.Stream;
import org.junit.jupiter.params.provider.MethodSource;

/** On any bytes, a scanner throws nothing, decides alike however they are cut, and can scan again what it writes. */
class ScannerFuzzTest {
    private static final TableSchema NESTED = Insert.schema(
            List.of("k"),
            "k LowCardinality(Nullable(String))",
            "v Dynamic",
            "w Map(String, Tuple(Variant(Date, Float64), Array(Time), JSON(a UInt8)))");

    private static final List<String> KEY_TYPES = List.of(
            "FixedString(3)",
            "Int8",
            "UInt64",
            "Int256",
            "Decimal(18, 3)",
            "Decimal(50, 20)",
            "Bool",
            "UUID",
            "IPv4",
            "IPv6",
            "Date",
            "Date32",
            "DateTime('Europe/Berlin')",
            "DateTime64(9)",
            "Enum8('a\\'' = 1)");

    private static Stream<byte[]> seeds(String family, String... more) {
        Stream<byte[]> samples = Samples.TEXT.stream()
                .filter(sample -> sample.format().replace("WithNames", "").equals(family))
                .map(Insert::body);
        return Stream.concat(samples, Stream.of(more).map(text -> text.getBytes(UTF_8)));
    }

    private static Stream<byte[]> hex(String... seeds) {
        return Stream.of(seeds)
                .map(seed -> HexFormat.of()
                        .parseHex(seed.replace("_", "00000000000000").replace(" ", "")));
    }

    static Stream<byte[]> json() {
        return seeds("JSONEachRow", "[{\"k\":\"\\ud83d\\ude00\",\"w\":{\"01:02:03\":[1]}}]");
    }

    static Stream<byte[]> jsonCompact() {
        return seeds("JSONCompactEachRow", "[\"k\"][\"LowCardinality(Nullable(String))\"][null]");
    }

    static Stream<byte[]> csv() {
        return seeds("CSV", "k,v\nLowCardinality(Nullable(String)),Dynamic\n\"a\",1\n", "\uFEFFa,1,{}\n,2,{}\n");
    }

    static Stream<byte[]> tsv() {
        return seeds("TSV", "a\t1\t{'a':(1e5,['-100:00:00.5'],'{}')}\n");
    }

    static Stream<byte[]> values() {
        return seeds("Values", "('a',[(1,{'a':true})],{'a':('2024-01-02',['01:02:03'],'{}')})");
    }

    static Stream<byte[]> rowBinary() {
        return hex(
                "0100 0161 02000000 010178 000100 00",
                "000161 1e2315 02 01 000178 01 0161 00 0100 00 02 016107 0162 2d01",
                "01 30000010000000 01 0161 1f02 1701016101 190902 01 01000000 00",
                "02 016e 016b 0f4e756c6c61626c6528496e74313629 06537472696e67 01 0161");
    }

    static Stream<byte[]> nativeBlocks() {
        String key = "016b 06537472696e67 0161 0162";
        return hex(
                "0102 016b 164c6f7743617264696e616c69747928537472696e6729 01_ 0006000000000000 01_ 0161 02_ 0000",
                "0202" + key + "0176 0b417272617928496e743829 01_ 03_ 010203",
                "0202" + key + "0176 0744796e616d6963 02_ 01 04496e7438 00_ 00ff 07",
                "0202" + key + "0176 044a534f4e 00_ 01010161 03_ 01 04496e7438 0001 07 00_ 00_");
    }

    static Stream<byte[]> keyTexts() {
        return seeds(
                "",
                "-12.5",
                "true",
                "a\\'",
                "::ffff:1.2.3.4",
                "1.2.3.4",
                "2024-01-02T03:04:05.678+01:00",
                "1704164645",
                "1969-12-31 23:59:59.5",
                "61f0c404-5cb3-11e7-907b-a6006ad3dba0");
    }

    @MethodSource("json")
    @FuzzTest(maxDuration = "20s")
    void jsonKeepsTheContract(byte[] body) {
        check(body, "JSONEachRow");
    }

    @MethodSource("jsonCompact")
    @FuzzTest(maxDuration = "20s")
    void jsonCompactKeepsTheContract(byte[] body) {
        check(body, "JSONCompactEachRow", "JSONCompactEachRowWithNames", "JSONCompactEachRowWithNamesAndTypes");
    }

    @MethodSource("csv")
    @FuzzTest(maxDuration = "20s")
    void csvKeepsTheContract(byte[] body) {
        check(body, "CSV", "CSVWithNames");
    }

    @MethodSource("tsv")
    @FuzzTest(maxDuration = "20s")
    void tsvKeepsTheContract(byte[] body) {
        check(body, "TSV", "TSVWithNames");
    }

    @MethodSource("values")
    @FuzzTest(maxDuration = "20s")
    void valuesKeepsTheContract(byte[] body) {
        check(body, "Values");
    }

    @MethodSource("rowBinary")
    @FuzzTest(maxDuration = "20s")
    void rowBinaryKeepsTheContract(byte[] body) {
        check(body, "RowBinary", "RowBinaryWithDefaults", "RowBinaryWithNamesAndTypes");
    }

    @MethodSource("nativeBlocks")
    @FuzzTest(maxDuration = "20s")
    void nativeKeepsTheContract(byte[] body) {
        check(body, "Native");
    }

    @MethodSource("keyTexts")
    @FuzzTest(maxDuration = "20s")
    void everyKeyTypeKeepsTheContract(byte[] body) {
        for (String type : KEY_TYPES) {
            check(Insert.of("TSV", body == null ? new byte[0] : body), Insert.schema(List.of("k"), "k " + type));
        }
    }

    private static void check(byte[] body, String... formats) {
        for (String format : formats) {
            Insert insert = Insert.of(format, body == null ? new byte[0] : body);
            check(insert, Samples.SCHEMA);
            check(insert, NESTED);
        }
    }

    private static void check(Insert insert, TableSchema schema) {
        var random = new Random(Arrays.hashCode(insert.body()));
        Scanned whole = insert.scan(schema);
        Scanned cut = insert.scanWithin(1 + random.nextInt(300), schema, random.nextInt(insert.body().length + 1));
        List<String> keys = whole.keys();
        assertThat(cut.keys()).isEqualTo(keys);
        assertThat(cut.consumed()).isEqualTo(whole.consumed());
        assertThat(cut.declined()).isEqualTo(whole.declined());
        if (!keys.isEmpty()) {
            var chosen = new BitSet();
            random.ints(keys.size(), 0, keys.size()).forEach(chosen::set);
            Scanned again = cut.commit(insert, chosen).scan(schema);
            assertThat(again.declined()).isNull();
            assertThat(again.keys())
                    .isEqualTo(chosen.stream().mapToObj(keys::get).toList());
        }
    }
}
