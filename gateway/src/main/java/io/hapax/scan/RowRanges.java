package io.hapax.scan;

import java.io.IOException;
import java.util.BitSet;

/** Walks a choice of rows by its ranges of consecutive rows, each of which can be copied at once. */
final class RowRanges {
    private RowRanges() {}

    /** Receives the rows {@code [first, end)}. */
    interface Action {
        void accept(int first, int end) throws IOException;
    }

    static void forEach(BitSet rows, Action action) throws IOException {
        int first = rows.nextSetBit(0);
        while (first >= 0) {
            int end = rows.nextClearBit(first);
            action.accept(first, end);
            first = rows.nextSetBit(end);
        }
    }
}
