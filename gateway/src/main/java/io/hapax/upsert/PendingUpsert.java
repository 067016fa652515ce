package io.hapax.upsert;

import io.hapax.api.GuardException;
import io.hapax.api.RefusedException;
import io.hapax.rows.Keys;
import io.hapax.upsert.merge.Changes;
import java.util.Arrays;
import java.util.BitSet;
import java.util.Optional;
import java.util.function.IntPredicate;
import org.jspecify.annotations.Nullable;

/**
 * Some of one sender's rows on their way into a primary-key table. Its arrays and sets are indexed by the place among those
 * rows. While it is queued, the thread that commits it owns it.
 */
final class PendingUpsert {
    final Changes changes;

    /** Which of the changes' rows these are, in order. */
    final int[] rows;

    final Keys keys;
    final int[] buckets;

    /** The rows that no stored commit has applied yet. */
    final BitSet undecided = new BitSet();

    /** The key of each row in the latest {@link UpsertBatch}. */
    final KeyState[] states;

    /** The dictionary id of each row's event id; empty if the rows have none. */
    long[] events = {};

    /** The rows that the latest batch had room for, and those of them that changed the table or repeated an event. */
    final BitSet taken = new BitSet();

    final BitSet changed = new BitSet();
    final BitSet repeated = new BitSet();

    /** The rows that have changed the table. */
    final BitSet written = new BitSet();

    /** Whether the latest batch stopped at a key whose id has yet to be reserved. */
    boolean needsIds;

    /** Why the merge refused its rows, as for an overflow. */
    @Nullable
    RefusedException refusal;

    Optional<Failure> failure = Optional.empty();

    /**
     * A commit that was not stored whole.
     *
     * @param batch empty if nothing was sent; otherwise the next recovery tells it which rows landed
     * @param shared whether other senders' rows were in it
     */
    record Failure(GuardException error, Optional<UpsertBatch> batch, boolean shared) {}

    /** Takes the rows of the chosen buckets. Rows with event ids must all be chosen. */
    PendingUpsert(Changes changes, IntPredicate chosenBuckets) {
        var chosen = new BitSet();
        for (int row = 0; row < changes.buckets.length; row++) {
            chosen.set(row, chosenBuckets.test(changes.buckets[row]));
        }
        this.changes = changes;
        rows = chosen.stream().toArray();
        keys = rows.length == changes.buckets.length ? changes.keys : changes.keys.only(chosen);
        buckets = new int[rows.length];
        Arrays.setAll(buckets, i -> changes.buckets[rows[i]]);
        states = new KeyState[rows.length];
        undecided.set(0, rows.length);
    }

    /** An estimate, which takes all rows to be of equal size. */
    long sizeBytes() {
        return (long) changes.rows.start(changes.rows.count()) * undecided.cardinality() / changes.rows.count();
    }

    /** Counts the rows of the latest batch as applied, if the table has them. */
    void settle(IntPredicate landed) {
        for (int i = taken.nextSetBit(0); i >= 0; i = taken.nextSetBit(i + 1)) {
            if (landed.test(i)) {
                undecided.clear(i);
                written.set(i, changed.get(i));
            }
        }
    }
}
