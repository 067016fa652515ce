package io.hapax.scan;

import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.types.Column;
import io.hapax.types.TableSchema;
import java.time.ZoneId;
import java.util.HexFormat;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class FallbackReasonTest {
    private static final TableSchema SCHEMA = Insert.schema(List.of("k"), "k UInt8", "v String");

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            Parquet     | PAR1                          | 0 | FORMAT
            JSONEachRow | {"k":1}{"v":"a"}              | 1 | KEY_MISSING
            JSONEachRow | {"k":1}{"k":null}             | 1 | KEY_MISSING
            JSONEachRow | {"k":1}{"k":256}              | 1 | KEY_SPELLING
            JSONEachRow | {"k":1}{"K":2}                | 1 | COLUMNS
            JSONEachRow | {"k":1}{"k":2,"k":3}          | 1 | SYNTAX
            JSONEachRow | {"k":1}{"k":2,"v":"\\u"}{"}   | 1 | SYNTAX
            JSONEachRow | {"k":1}{"k":2                 | 1 | SYNTAX
            Values      | (1,'a'),(2,currentUser())     | 1 | EXPRESSION
            Values      | (1,'a'),(2,'a' IN 'b')        | 1 | EXPRESSION
            Values      | (1,'a'),(2,3)                 | 1 | EXPRESSION
            Values      | (1,'a'),('2','a')             | 1 | EXPRESSION
            Values      | (1,'a'),(2,'\\x'),(3,')       | 1 | SYNTAX
            Values      | (1,'a'),(DEFAULT,'a')         | 1 | KEY_MISSING
            CSV         | v                             | 0 | KEY_MISSING
            """)
    void theRowsBeforeADeclineAreKept(String format, String body, int rows, FallbackReason reason) {
        Scanned scanned = Insert.of(format, body).scan(SCHEMA);
        assertThat(scanned.declined()).isEqualTo(reason);
        assertThat(scanned.keys()).hasSize(rows);
    }

    @ParameterizedTest
    @CsvSource(textBlock = """
            input_format_allow_errors_num,          1,     SETTING
            input_format_allow_errors_ratio,        0.1,   SETTING
            yet_to_be_invented,                     1,     SETTING
            format_csv_null_representation,         NULL,  SETTING
            format_csv_delimiter,                   -,     SETTING
            input_format_csv_skip_first_lines,      1,     SETTING
            input_format_yet_to_be_invented,        1,     SETTING
            insert_allow_materialized_columns,      1,     SETTING
            input_format_allow_errors_num,          0,
            input_format_csv_trim_whitespaces,      true,
            input_format_tsv_skip_first_lines,      1,
            input_format_parquet_max_block_size,    1,
            input_format_skip_unknown_fields,       0,
            output_format_csv_crlf_end_of_line,     1,
            max_threads,                            1,
            """)
    void onlySettingsThatMightChangeTheParsingAreDeclined(String setting, String value, FallbackReason reason) {
        assertThat(Insert.of("CSV", "1,a\n").under(setting, value).scan(SCHEMA).declined())
                .isEqualTo(reason);
    }

    @Test
    void aKeyThatTheRowsDoNotGiveIsDeclined() {
        Insert insert = Insert.of("CSV", "1\n");
        var computed = new TableSchema(
                List.of(new Column("k", "UInt8", Column.Kind.MATERIALIZED, "v"), Column.ordinary("v", "UInt8")),
                List.of("k"),
                ZoneId.of("UTC"));
        assertThat(insert.scan(computed).declined()).isEqualTo(FallbackReason.KEY_MISSING);
        assertThat(insert.into("k").scan(computed).declined()).isEqualTo(FallbackReason.COLUMNS);
        assertThat(insert.into("v").scan(SCHEMA).declined()).isEqualTo(FallbackReason.KEY_MISSING);
        assertThat(Insert.of("RowBinaryWithDefaults", new byte[] {1, 1})
                        .scan(SCHEMA)
                        .declined())
                .isEqualTo(FallbackReason.KEY_MISSING);
    }

    /** Split at tabs and line ends, each of these is two rows; ClickHouse can read it as one. */
    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            Date          | 2024>1<2>7<
            Array(String) | ['>1<']>7<
            String        | \\x>1<a>7<
            """)
    void aRowHiddenInAnotherIsDeclined(String type, String body) {
        Insert insert = Insert.of("TSV", body.replace('>', '\t').replace('<', '\n'));
        Scanned scanned = insert.scan(Insert.schema(List.of("k"), "v " + type, "k UInt8"));
        assertThat(scanned.declined()).isEqualTo(FallbackReason.SYNTAX);
        assertThat(scanned.keys()).isEmpty();
    }

    @Test
    void aShortTimeIsDeclinedWhereClickHouseWouldReadOn() {
        Insert insert = Insert.of("JSONEachRow", "{\"k\":1,\"v\":{\"a\":[\"2024\"]}}");
        TableSchema schema = Insert.schema(List.of("k"), "k UInt8", "v Map(String, Array(DateTime))");
        assertThat(insert.scan(schema).declined()).isNull();
        assertThat(insert.under("date_time_input_format", "basic").scan(schema).declined())
                .isEqualTo(FallbackReason.SYNTAX);
    }

    @Test
    void anObjectThatCouldFillTheKeyIsDeclined() {
        Insert insert =
                Insert.of("JSONEachRow", "{\"n\":{\"k\":1},\"n.k\":2}").under("input_format_import_nested_json", "1");
        assertThat(insert.scan(Insert.schema(List.of("n.k"), "n.k UInt8")).declined())
                .isEqualTo(FallbackReason.COLUMNS);
    }

    @Test
    void deepNestingIsDeclinedWithoutOverflowingTheStack() {
        TableSchema dynamic = Insert.schema(List.of("k"), "k UInt8", "v Dynamic");
        int depth = 100_000;
        assertThat(Insert.of("JSONEachRow", "{\"k\":1,\"v\":" + "[".repeat(depth))
                        .scan(dynamic)
                        .declined())
                .isEqualTo(FallbackReason.LIMIT);
        assertThat(Insert.of("Values", "(1," + "[".repeat(depth)).scan(dynamic).declined())
                .isEqualTo(FallbackReason.LIMIT);
        for (String level : List.of("1e", "1e2b0001")) { // a type within a type, and a value within a value
            byte[] body = HexFormat.of().parseHex("01" + level.repeat(depth));
            assertThat(Insert.of("RowBinary", body).scan(dynamic).declined()).isNotNull();
        }
    }

    @Test
    void scannedValuesCannotRunExpressionsButTheRemainderMay() {
        Insert insert =
                Insert.of("Values", "(1,'a'),(2,upper('b'))").under("input_format_values_interpret_expressions", "1");
        Scanned scanned = insert.scan(SCHEMA);
        assertThat(scanned.commit(insert, scanned.all()).settings())
                .containsEntry("input_format_values_interpret_expressions", "0")
                .containsEntry("input_format_values_deduce_templates_of_expressions", "0");
        assertThat(scanned.rest(insert).settings()).containsEntry("input_format_values_interpret_expressions", "1");
    }
}
