package io.hapax.upsert;

import io.hapax.api.GuardException;
import io.hapax.api.RefusedException;
import io.hapax.upsert.merge.Changes;
import java.util.BitSet;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** One batch on its way into a primary-key table. Its sender's thread has it, but while it waits in the commit queue. */
final class PendingUpsert {
    final Changes changes;

    /** The rows that no commit has taken yet. */
    final BitSet undecided = new BitSet();

    long written;
    long unchanged;

    /** Why the rest of its rows are refused, as found while a commit was drafted. */
    @Nullable
    RefusedException refusal;

    /** What went wrong with its last commit. */
    Optional<Failure> failure = Optional.empty();

    /**
     * A commit that was not stored whole.
     *
     * @param draft empty if nothing was sent; otherwise the next recovery tells it which rows landed
     * @param shared whether other senders' rows were in it
     */
    record Failure(GuardException error, Optional<UpsertBatch> draft, boolean shared) {}

    PendingUpsert(Changes changes) {
        this.changes = changes;
        undecided.set(0, changes.keys().count());
    }

    /** An estimate: rows are taken to be of equal size. */
    long sizeBytes() {
        return (long) changes.sizeBytes()
                * undecided.cardinality()
                / changes.keys().count();
    }
}
