package io.hapax.ingest;

import io.hapax.sql.Sql;
import io.hapax.types.Column;
import io.hapax.types.ColumnType;
import io.hapax.types.TableSchema;
import java.io.IOException;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import java.util.UUID;
import java.util.function.Predicate;
import org.roaringbitmap.RoaringBitmap;

/**
 * Finds the staged rows that gave no value for a column. ClickHouse fills in a default without saying so, in every
 * format, so the rows are parsed again under another default: a value that follows the default was not given. A column
 * in which no row holds the default needs no second parse. For one thread.
 */
final class OmittedValues {
    /** Under these, ClickHouse gives a column its default wherever a row has no value for it. */
    static final Map<String, String> REPORTING = Map.of(
            "input_format_defaults_for_omitted_fields", "1",
            "input_format_force_null_for_omitted_fields", "0",
            "input_format_null_as_default", "1");

    /** Without these, ClickHouse reads an empty text as the number 0. */
    private static final Map<String, String> EMPTY_IS_OMITTED =
            Map.of("input_format_tsv_empty_as_default", "1", "input_format_json_empty_as_default", "1");

    private final StagingTable staging;
    private final TableSchema schema;
    private final Predicate<Column> hasFixedDefault;
    private final boolean skipsErrors;

    /** Sends the staged rows again, in their order. */
    interface Rows {
        void into(StagingTable other, Map<String, String> pins) throws IOException;
    }

    /**
     * @param hasFixedDefault whether a column's default is a constant
     * @param skipsErrors whether malformed rows were skipped, so that other settings would shift the rows
     */
    OmittedValues(StagingTable staging, TableSchema schema, Predicate<Column> hasFixedDefault, boolean skipsErrors) {
        this.staging = staging;
        this.schema = schema;
        this.hasFixedDefault = hasFixedDefault;
        this.skipsErrors = skipsErrors;
    }

    /** Whether the column's type has the marker values that detection needs. */
    static boolean canDetect(Column column) {
        return twoValues(plain(column)).size() == 2;
    }

    /** A condition that is true at least for the rows that omit the column. */
    static String suspect(Column column) {
        ColumnType type = plain(column);
        if (!column.expression().isEmpty() || !column.stored() || type.kind() == ColumnType.Kind.ENUM) {
            return "1";
        }
        String name = Sql.identifier(column.name());
        return "isNull(%1$s) OR %1$s = defaultValueOfTypeName(%2$s) OR %1$s != %1$s"
                .formatted(name, Sql.literal(type.name()));
    }

    /** The rows that omit each column, by its name. */
    Map<String, RoaringBitmap> in(List<Column> columns, Rows rows) throws IOException {
        var omitted = new HashMap<String, RoaringBitmap>();
        for (boolean text : new boolean[] {true, false}) {
            List<Column> alike =
                    columns.stream().filter(column -> isText(column) == text).toList();
            if (alike.isEmpty()) {
                continue;
            }
            var pins = new HashMap<>(REPORTING);
            if (skipsErrors) {
                pins.keySet().retainAll(List.of("input_format_defaults_for_omitted_fields"));
            } else if (!text) {
                pins.putAll(EMPTY_IS_OMITTED);
            }
            StagingTable other = staging.beside(text ? "texts" : "others", structure(alike));
            rows.into(other, pins);
            List<RoaringBitmap> marked =
                    other.find(alike.stream().map(this::isMarker).toList());
            List<RoaringBitmap> given = staging.find(alike.stream()
                    .map(column -> column.stored() ? isMarker(column) : "0")
                    .toList());
            for (int index = 0; index < alike.size(); index++) {
                omitted.put(alike.get(index).name(), RoaringBitmap.andNot(marked.get(index), given.get(index)));
            }
        }
        return omitted;
    }

    /** The table's columns, of which only the given ones have a default. An insert fills the same ones in both. */
    private String structure(List<Column> marked) {
        var columns = new StringJoiner(", ");
        for (Column column : schema.columns()) {
            String declared = Sql.identifier(column.name()) + " " + column.type();
            String kind = column.kind() == Column.Kind.MATERIALIZED ? " MATERIALIZED " : " DEFAULT ";
            if (marked.contains(column)) {
                columns.add(declared + kind + marker(column));
            } else if (column.kind() == Column.Kind.MATERIALIZED) {
                columns.add(declared + kind + "defaultValueOfTypeName(" + Sql.literal(column.type()) + ")");
            } else if (column.kind() != Column.Kind.ALIAS) {
                columns.add(column.kind() == Column.Kind.EPHEMERAL ? declared + " EPHEMERAL" : declared);
            }
        }
        return columns.toString();
    }

    private String isMarker(Column column) {
        return Sql.identifier(column.name()) + " = " + marker(column);
    }

    /** A constant other than the column's own default. */
    private String marker(Column column) {
        ColumnType type = plain(column);
        List<String> values = twoValues(type).stream()
                .map(value -> "CAST(" + value + ", " + Sql.literal(type.name()) + ")")
                .toList();
        return hasFixedDefault.test(column)
                ? "if(CAST((%s), %s) = %3$s, %4$s, %3$s)"
                        .formatted(column.expression(), Sql.literal(column.type()), values.get(0), values.get(1))
                : values.get(0);
    }

    /** Two different values of the type. The first is never its default. */
    private static List<String> twoValues(ColumnType type) {
        return switch (type.kind()) {
            case SIGNED, UNSIGNED, FLOAT, DATE, DATE32, DATE_TIME, DATE_TIME64, TIME, IPV4 -> List.of("113", "114");
            case DECIMAL -> type.parameters().scale() > 0 ? List.of("'0.7'", "'0.9'") : List.of("7", "9");
            case BOOL -> List.of("true", "false");
            case STRING, FIXED_STRING -> List.of("'\\x1E'", "'\\x1F'");
            case UUID -> List.of("'00000000-0000-0000-0000-000000000113'", "'00000000-0000-0000-0000-000000000114'");
            case IPV6 -> List.of("'::113'", "'::114'");
            case ENUM ->
                type.parameters().enumValues().values().stream()
                        .sorted(Comparator.reverseOrder())
                        .limit(2)
                        .map(String::valueOf)
                        .toList();
            default -> List.of();
        };
    }

    private static boolean isText(Column column) {
        return switch (plain(column).kind()) {
            case STRING, FIXED_STRING, ENUM -> true;
            default -> false;
        };
    }

    private static ColumnType plain(Column column) {
        return ColumnType.parse(column.type()).plain();
    }
}
