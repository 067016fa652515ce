package io.hapax.dedup;

import io.hapax.api.GuardException;
import io.hapax.rows.Batch;
import java.util.BitSet;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;

/**
 * Rows of one batch that are to be written. Their ids stay pending until the table's answer is known.
 *
 * @param onLeaving runs when their commit leaves the queue, on its thread, and must not block
 * @param result may complete well after the commit, and fails if the sender must be told of a view
 */
record Claim(Batch batch, BitSet rows, Ids ids, Runnable onLeaving, CompletableFuture<Result> result) {

    /**
     * What became of the rows.
     *
     * @param error why not all have landed
     * @param shared whether another claim's rows were in the commit, and so may be at fault
     */
    record Result(BitSet landed, Optional<GuardException> error, boolean shared) {}

    Claim(Batch batch, BitSet rows, Ids ids, Runnable onLeaving) {
        this(batch, rows, ids, onLeaving, new CompletableFuture<>());
    }

    /** An estimate: rows are taken to be of equal size. */
    long sizeBytes() {
        return (long) batch.sizeBytes() * rows.cardinality() / batch.keys().count();
    }
}
