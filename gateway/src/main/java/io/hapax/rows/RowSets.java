package io.hapax.rows;

import java.util.BitSet;

/** Sets of a batch's rows, which are counted from 0. */
public final class RowSets {
    private RowSets() {}

    public static BitSet all(Keys keys) {
        var rows = new BitSet(keys.count());
        rows.set(0, keys.count());
        return rows;
    }

    /** A new set of the rows that are not among the others. */
    public static BitSet minus(BitSet rows, BitSet others) {
        var rest = (BitSet) rows.clone();
        rest.andNot(others);
        return rest;
    }
}
