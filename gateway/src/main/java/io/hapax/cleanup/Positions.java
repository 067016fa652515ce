package io.hapax.cleanup;

import java.util.StringJoiner;

/** Writes rows' numbers into a mutation as one short literal, so that it needs no other table on any replica. */
final class Positions {
    private final StringJoiner deltas = new StringJoiner(",");
    private long last;
    private int count;

    /** In ascending order. */
    void add(long number) {
        deltas.add(Long.toString(number - last));
        last = number;
        count++;
    }

    int count() {
        return count;
    }

    int length() {
        return deltas.length();
    }

    String contain(String column) {
        return column + " IN arrayCumSum(CAST('[" + deltas + "]' AS Array(UInt64)))";
    }
}
