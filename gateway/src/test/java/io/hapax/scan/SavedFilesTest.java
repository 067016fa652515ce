package io.hapax.scan;

import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.testing.Capability;
import io.hapax.testing.Needs;
import io.hapax.types.Column;
import io.hapax.types.TableSchema;
import java.time.ZoneId;
import java.util.BitSet;
import java.util.List;
import org.junit.jupiter.api.Test;

/** Files as people save them, and statements as drivers write them. */
class SavedFilesTest {
    private static final String BOM = "\uFEFF";
    private static final TableSchema NUMBERED = Insert.schema(List.of("k"), "k UInt32", "v String");
    private static final TableSchema WORDS = Insert.schema(List.of("k"), "k String", "v String");

    @Test
    void aMarkOrAHeaderNeverMakesARowLookNew() {
        List<Insert> savings = List.of(
                Insert.of("CSV", "1,a\n2,b\n"),
                Insert.of("CSV", BOM + "1,a\r\n2,b"),
                Insert.of("CSV", BOM + "k,v\r\n1,a\r\n2,b\r\n"),
                Insert.of("CSV", "\"v\",extra,\"k\"\na,,1\nb,\"x\ny\",2\n"),
                Insert.of("CSVWithNames", BOM + "v;k\r\na;1\r\nb;2\r\n").under("format_csv_delimiter", ";"),
                Insert.of("TSV", BOM + "k\tv\nUInt32\tString\n1\ta\n2\tb"),
                Insert.of("JSONEachRow", BOM + "{\"k\":1}\r\n{\"k\":2}\r\n\r\n\r\n"),
                Insert.of("Values", BOM + "(1,'a'),\r\n(2,'b');\r\n\r\n"));
        try (var oracle = new Oracle(NUMBERED)) {
            for (Insert saving : savings) {
                assertThat(oracle.scans(saving).keys()).as("%s", saving).containsExactly("01000000", "02000000");
            }
        }
    }

    @Test
    void aRowThatLooksLikeAFirstLineStaysARowWhenItComesFirst() {
        try (var oracle = new Oracle(WORDS)) {
            for (String format : List.of("CSV", "TSV")) {
                for (String line : List.of("k,v", "String,String", BOM + "a,b", "a,b\r")) {
                    Insert insert =
                            Insert.of(format, ("x,y\n" + line + "\n").replace(',', format.equals("CSV") ? ',' : '\t'));
                    Scanned scanned = insert.scan(WORDS);
                    Insert second = scanned.commit(insert, BitSet.valueOf(new long[] {2}));
                    assertThat(oracle.scans(second).keys())
                            .containsExactly(scanned.keys().get(1));
                }
            }
        }
    }

    @Test
    void headersAreDetectedAsClickHouseDetectsThem() {
        try (var oracle = new Oracle(WORDS)) {
            for (String file : List.of("k\nalice\n", "v,k\nalice,bob\n", "K,V\na,b\n", "k,v\ntext,bob\n", "k,v\n")) {
                oracle.scans(Insert.of("CSV", file));
            }
            oracle.scans(Insert.of("CSV", "k,v\na,b\n").under("input_format_csv_detect_header", "0"));
            oracle.scans(Insert.of("CSV", "a,b\n").into("v", "k"));
            for (String file : List.of(
                    "k,v\ntext,text\na,b\n", "k,v,x\nString,String,Int8\n", "k,k\na,b\n", "k,v\n,\n", BOM + "k,v\n")) {
                oracle.agreesOrDeclines(Insert.of("CSV", file));
            }
        }
    }

    @Test
    void blankLinesAndOddEndingsGiveWhatClickHouseGives() {
        try (var oracle = new Oracle(NUMBERED)) {
            for (String file : List.of(
                    "1,a\n\n", "1,a\r\n\r\n\r\n", "1,a\n2,", "1,a\n2,b,\n", "1,a\n" + BOM + "2,b\n", "1,a\n2,\"b")) {
                oracle.agreesOrDeclines(Insert.of("CSV", file));
                oracle.agreesOrDeclines(Insert.of("TSV", file.replace(',', '\t')));
            }
            for (String file : List.of(
                    "{\"k\":1}{\"k\":2};", "[{\"k\":1},{\"k\":2},]", "[{\"k\":1},{\"K\":2}]", "[ ]", "{\"k\":1},")) {
                oracle.agreesOrDeclines(Insert.of("JSONEachRow", file));
            }
        }
    }

    @Test
    void blanksAndLineEndsAfterAnUnquotedKeyGiveWhatClickHouseGives() {
        try (var oracle = new Oracle(WORDS)) {
            oracle.scans(Insert.of("CSV", "x,a \r\nx,b\t\r\nx,c \n\rx,d").into("v", "k"));
            for (String file :
                    List.of("x,z\nx,a\r\n\rx,b\r\n", "x,z\nx,a\rb\n", "x,z\nx,a\r\r\n", "x,z\nx,a\r", "x,z\nx,a ")) {
                oracle.agreesOrDeclines(Insert.of("CSV", file).into("v", "k"));
            }
        }
    }

    @Test
    void aDateAloneInATimeColumnDoesNotTakeTheNextField() {
        TableSchema schema = Insert.schema(
                List.of("k"), "t DateTime", "u Tuple(Nullable(DateTime64(3)), String)", "w DateTime64(3)", "k String");
        try (var oracle = new Oracle(schema)) {
            oracle.scans(Insert.of(
                    "CSV", "2024-01-02,2024-01-02,03:04:05,2024-01-02,03:04:05\n1/2/2024,2 Jan 2024,a,03:04:05,b\n"));
            oracle.scans(Insert.of("TSV", "2024-01-02\t(NULL,'a')\t2024-01-02\t03:04:05\n"));
        }
    }

    @Test
    void whatDriversWriteInValuesStaysOnTheFastPath() {
        TableSchema schema = Insert.schema(
                List.of("k"),
                "k Int64",
                "f Float64",
                "m Decimal(18, 4)",
                "b Bool",
                "t DateTime",
                "u DateTime64(3)",
                "a Array(Nullable(Int8))",
                "p Map(String, Tuple(Int8, String))");
        try (var oracle = new Oracle(schema)) {
            oracle.scans(Insert.of("Values", """
                    (-1, 1.0E10, 1E+3, 1, '2024-01-02 03:04:05.123', '2024-01-02 03:04:05.123456789', [1,NULL], {'a' : (1, 'b')}),
                    (2, NaN, 1.234567, TRUE, '2024-01-02', 1704164645123, [], {}), (3, -Infinity, -0.5, false, 5, 5, NULL, NULL),
                    (4, NULL, NULL, NULL, NULL, NULL, DEFAULT, default), (5, 7, 7, 0, '2024-01-02T03:04:05Z', '2024-01-02', [], {})"""));
        }
    }

    @Test
    @Needs(Capability.HTTP_HANDLER)
    void defaultsOfOtherColumnsAndTheSessionsZoneAreHonoured() {
        var schema = new TableSchema(
                List.of(
                        Column.ordinary("k", "DateTime"),
                        new Column("m", "UInt8", Column.Kind.MATERIALIZED, "3"),
                        new Column("e", "UInt8", Column.Kind.EPHEMERAL, "1"),
                        new Column("v", "UInt8", Column.Kind.DEFAULT, "e + 5"),
                        Column.ordinary("n.a", "Array(UInt8)")),
                List.of("k"),
                ZoneId.of("UTC"));
        try (var oracle = new Oracle(schema)) {
            Insert json = Insert.of("JSONEachRow", "{\"k\":\"2024-07-02 03:04:05\",\"e\":9,\"m\":1,\"n\":{\"a\":[1]}}");
            oracle.scans(json.under("session_timezone", "Europe/Berlin"));
            oracle.scans(json.under("input_format_import_nested_json", "1"));
            oracle.scans(json.into("e", "k"));
            oracle.scans(Insert.of("CSV", "2024-07-02,,[]\n").under("session_timezone", "Asia/Tokyo"));
            oracle.scans(Insert.of("Values", "('2024-07-02', DEFAULT, []), ('2024-07-03', NULL, [])"));
        }
    }
}
