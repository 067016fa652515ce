package io.hapax.scan;

import io.hapax.types.ColumnType;

/**
 * A value that each row holds.
 *
 *
 * @param key the place in the key, or {@link #NO_KEY}
 */
record Field(String name, ColumnType type, int key) {
    static final int NO_KEY = -1;

    /** A field that ClickHouse skips, which in text it does as it would read a String. */
    static final Field UNKNOWN = new Field("", ColumnType.parse("String"), NO_KEY);

    boolean isUnknown() {
        return name.isEmpty();
    }

    boolean isKey() {
        return key != NO_KEY;
    }
}
