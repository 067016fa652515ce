package io.hapax.rows;

import java.io.IOException;
import java.io.OutputStream;
import java.util.BitSet;

/** Consecutive rows of one sender, with the key of each. It never changes, so any thread may read it. */
public interface Batch {
    InsertFormat format();

    /** One key for each row, in order. */
    Keys keys();

    /** The size of all rows together. */
    int sizeBytes();

    /** The size of the longest row, or 0 in a format that has no rows to measure. */
    default int largestRowBytes() {
        return 0;
    }

    /**
     * Writes the chosen rows, in order and without the format's header, so that the rows of any batch of
     * the same format may follow. The same choice always gives the same bytes.
     */
    void write(BitSet rows, OutputStream out) throws IOException;

    default void writeAll(OutputStream out) throws IOException {
        write(RowSets.all(keys()), out);
    }
}
