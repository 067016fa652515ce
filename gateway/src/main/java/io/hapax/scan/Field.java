package io.hapax.scan;

import io.hapax.types.ColumnType;

/**
 * A value that each row holds.
 *
 * @param capture its place among the values that a scanner captures, or {@link #NOT_CAPTURED}. Those are the key's, in
 *     order, or for a {@link NativeEncoder} all.
 */
record Field(String name, ColumnType type, int capture) {
    static final int NOT_CAPTURED = -1;

    /** A field that ClickHouse skips, which in text it does as it would read a String. */
    static final Field UNKNOWN = new Field("", ColumnType.parse("String"), NOT_CAPTURED);

    boolean isUnknown() {
        return name.isEmpty();
    }

    boolean isCaptured() {
        return capture != NOT_CAPTURED;
    }
}
