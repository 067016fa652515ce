package io.hapax.guard;

import io.hapax.dictionary.SlotSet;
import io.hapax.rows.Shape;
import java.util.BitSet;

/**
 * Rows of one submission that are to be written. Their slots stay pending until the table's answer is known.
 *
 * @param slots those of the rows whose key is new
 */
record Claim(Submission submission, BitSet rows, SlotSet slots) {
    Shape shape() {
        return submission.batch.shape();
    }

    /** An estimate: rows are taken to be of equal size. */
    long sizeBytes() {
        return (long) submission.batch.sizeBytes()
                * rows.cardinality()
                / submission.batch.keys().count();
    }
}
