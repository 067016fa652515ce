package io.hapax.upsert;

import io.hapax.api.GuardException;
import io.hapax.api.RefusedException;
import io.hapax.upsert.merge.Changes;
import java.util.BitSet;
import java.util.Optional;
import java.util.function.IntPredicate;
import org.jspecify.annotations.Nullable;

/** One sender's rows on their way into a primary-key table. While it is queued, the thread that commits it owns it. */
final class PendingUpsert {
    final Changes changes;

    /** The rows that no stored commit has applied yet. */
    final BitSet undecided = new BitSet();

    /** The key of each row in the latest {@link UpsertBatch}. */
    final KeyState[] keys;

    /** The dictionary id of each row's event id; empty if the rows have none. */
    long[] events = {};

    /** The rows that the latest batch had room for, and those of them that changed the table or repeated an event. */
    final BitSet taken = new BitSet();

    final BitSet changed = new BitSet();
    final BitSet repeated = new BitSet();

    long written;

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

    PendingUpsert(Changes changes) {
        this.changes = changes;
        keys = new KeyState[changes.rows.count()];
        undecided.set(0, keys.length);
    }

    /** An estimate, which takes all rows to be of equal size. */
    long sizeBytes() {
        return (long) changes.rows.start(keys.length) * undecided.cardinality() / keys.length;
    }

    /** Counts the rows of the latest batch as applied, if the table has them. */
    void settle(IntPredicate landed) {
        taken.stream().filter(landed).forEach(row -> {
            undecided.clear(row);
            written += changed.get(row) ? 1 : 0;
        });
    }
}
