package io.hapax.types;

import java.util.List;
import java.util.regex.Pattern;

/**
 * A column as {@code system.columns} lists it.
 *
 * @param type the type as ClickHouse spells it
 * @param expression what computes or defaults the value; empty for none
 */
public record Column(String name, String type, Kind kind, String expression) {
    private static final Pattern TIME = Pattern.compile("\\bTime(64)?\\b");

    /** Where a column's value comes from. */
    public enum Kind {
        ORDINARY,
        DEFAULT,
        MATERIALIZED,
        ALIAS,
        EPHEMERAL
    }

    public static Column ordinary(String name, String type) {
        return new Column(name, type, Kind.ORDINARY, "");
    }

    /** From a row of DESCRIBE, whose {@code default_type} is empty for an ordinary column. */
    public static Column described(String name, String type, String defaultType, String expression) {
        return new Column(name, type, defaultType.isEmpty() ? Kind.ORDINARY : Kind.valueOf(defaultType), expression);
    }

    /** Whether a {@code Time} or {@code Time64} may occur in them, at any depth. */
    public static boolean mayHoldTimes(List<Column> columns) {
        return columns.stream().anyMatch(column -> TIME.matcher(column.type).find());
    }

    /** Whether an INSERT without a column list supplies this column. */
    public boolean insertedByDefault() {
        return kind == Kind.ORDINARY || kind == Kind.DEFAULT;
    }

    public boolean stored() {
        return insertedByDefault() || kind == Kind.MATERIALIZED;
    }
}
