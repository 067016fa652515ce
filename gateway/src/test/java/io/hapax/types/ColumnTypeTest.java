package io.hapax.types;

import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.sql.Sql;
import io.hapax.testing.TestEngine;
import io.hapax.types.ColumnType.Kind;
import java.util.HexFormat;
import java.util.List;
import java.util.Locale;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ColumnTypeTest {
    @Test
    void namesAreSpelledAsClickHouseSpellsThem() {
        List<String> spellings = List.of(
                "Decimal64(3)",
                "Map( String,Array(Decimal(9,2)) )",
                "Enum8('b\\'('=2,'a, ='=-1)",
                "Tuple(\n  a Int8,\n  `b, c` DateTime64(3,'UTC'))",
                "Variant(UInt8, Array( String), Point)",
                "SimpleAggregateFunction(max,UInt8)");
        String names = spellings.stream()
                .map(type -> "toTypeName(defaultValueOfTypeName(" + Sql.literal(type) + "))")
                .collect(Collectors.joining(
                        ", '|', ", "SELECT concat(", ") SETTINGS print_pretty_type_names = 0 FORMAT TSVRaw"));
        assertThat(spellings.stream().map(type -> ColumnType.parse(type).name()))
                .containsExactly(TestEngine.shared().query(names).split("\\|", -1));
    }

    @Test
    void everyNameThatClickHouseHasForATypeMightBeOne() {
        assertThat(TestEngine.shared()
                        .query("SELECT name FROM system.data_type_families")
                        .lines())
                .isNotEmpty()
                .allMatch(name -> ColumnType.mightBeOne(name) && ColumnType.mightBeOne(name.toLowerCase(Locale.ROOT)));
        assertThat(List.of("", "12", "alice", "texts", "Émile", "[1]")).noneMatch(ColumnType::mightBeOne);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "",
                "AggregateFunction(uniq, UInt64)",
                "Tuple()",
                "Array(",
                "Array(Int8))",
                "FixedString(0)",
                "Decimal(9, 10)",
                "Enum8('a' = 200)",
                "Enum8('a)",
                "Variant(Int8, Int8)",
                "Variant(TEXT, UInt8)",
                "Tuple(Int8 /*, Int8 */)"
            })
    void whatIsNotCertainIsOpaque(String type) {
        assertThat(ColumnType.parse(type).kind()).isEqualTo(Kind.OPAQUE);
    }

    @Test
    void deepNestingEndsInAnOpaqueType() {
        ColumnType type = ColumnType.parse("Array(".repeat(10_000) + "Int8" + ")".repeat(10_000));
        assertThat(type.contains(part -> part.kind() == Kind.OPAQUE)).isTrue();
    }

    @Test
    void onlyExactScalarsCanBeKeys() {
        assertThat(ColumnType.parse("LowCardinality(Nullable(String))").keyProblem())
                .isEmpty();
        assertThat(ColumnType.parse("Nullable(Float64)").keyProblem().orElseThrow())
                .contains("floating-point");
        assertThat(ColumnType.parse("Array(UInt8)").keyProblem().orElseThrow()).contains("not a scalar");
    }

    @Test
    void aBinaryValueIsSkippedWholeOrNotAtAll() {
        ColumnType type = ColumnType.parse("Map(String, Array(Nullable(UInt16)))");
        byte[] value = HexFormat.of().parseHex("01" + "0161" + "02" + "01" + "000700");
        assertThat(type.skipBinary(value, 0, value.length)).isEqualTo(value.length);
        for (int to = 0; to < value.length; to++) {
            assertThat(type.skipBinary(value, 0, to)).isEqualTo(BinaryValues.CUT_SHORT);
        }
    }
}
