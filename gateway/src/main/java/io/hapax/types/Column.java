package io.hapax.types;

/**
 * A column as {@code system.columns} lists it.
 *
 * @param type the type as ClickHouse spells it
 * @param expression what computes or defaults the value; empty for none
 */
public record Column(String name, String type, Kind kind, String expression) {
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

    /** Whether an INSERT without a column list supplies this column. */
    public boolean insertedByDefault() {
        return kind == Kind.ORDINARY || kind == Kind.DEFAULT;
    }

    public boolean stored() {
        return insertedByDefault() || kind == Kind.MATERIALIZED;
    }
}
