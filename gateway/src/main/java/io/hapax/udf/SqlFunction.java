package io.hapax.udf;

import java.util.Arrays;
import java.util.Locale;
import java.util.Optional;

/** The functions as ClickHouse sees them. Each takes a table's name and one more argument. */
public enum SqlFunction {
    ID("Dynamic", "UInt64"),
    KEY("Nullable(Int64)", "Nullable(String)"),
    SEEN("Dynamic", "UInt8");

    /** The most rows of one call to the gateway: two of ClickHouse's default blocks. */
    public static final int MAX_ROWS = 1 << 17;

    /** A Dynamic value comes with its type, so the gateway can tell a key from something that only looks like one. */
    final String argumentType;

    final String resultType;

    SqlFunction(String argumentType, String resultType) {
        this.argumentType = argumentType;
        this.resultType = resultType;
    }

    public static Optional<SqlFunction> named(String name) {
        return Arrays.stream(values())
                .filter(any -> any.toString().equals(name))
                .findFirst();
    }

    boolean takesKeys() {
        return this != KEY;
    }

    /** The name under which the process is declared. */
    String executableName() {
        return takesKeys() ? this + "_impl" : toString();
    }

    /**
     * The SQL function in front of the process, if it needs one. Beside a constant, ClickHouse would call the process on
     * a LowCardinality column's whole dictionary, which also holds the type's default, NULL, and the keys of other rows.
     */
    public Optional<String> wrapper() {
        return takesKeys()
                ? Optional.of("CREATE OR REPLACE FUNCTION %s AS (name, key) -> %s(materialize(name), key)"
                        .formatted(this, executableName()))
                : Optional.empty();
    }

    /** The name in SQL. */
    @Override
    public String toString() {
        return "hapax_" + name().toLowerCase(Locale.ROOT);
    }
}
