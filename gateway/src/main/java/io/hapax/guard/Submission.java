package io.hapax.guard;

import io.hapax.dictionary.Resolved;
import io.hapax.rows.Batch;
import io.hapax.types.TableSchema;
import java.util.BitSet;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** A batch on its way to an answer. One thread has it at a time; once admitted, whoever holds the committer's lock. */
final class Submission {
    final Batch batch;
    final TableSchema scannedUnder;
    final long arrival;
    final long sinceNanos;
    final CompletableFuture<Receipt> answer = new CompletableFuture<>();

    /** The rows that are neither stored, dropped nor claimed. */
    final BitSet undecided = new BitSet();

    /** The rows whose key was known. */
    final BitSet duplicates = new BitSet();

    long written;
    /** Its rows may be stored only under a ledger that is no younger than this stamp. */
    long heldSince = Long.MAX_VALUE;

    /** Set once a commit that it shared was refused, to find out whose row was at fault. */
    boolean alone;

    /** How often it has been put back after a commit went wrong. */
    int retries;

    /** The term in which the dictionary had none of its keys. Null if it had some, or a look has since been awaited. */
    @Nullable
    Term allNewIn;

    /** Why the rest of its rows are refused, as found while a commit was drafted. */
    @Nullable
    RefusedException refusal;

    private long[] slots = new long[0];
    private @Nullable Ledger resolvedIn;

    Submission(Batch batch, TableSchema scannedUnder, long arrival, long sinceNanos) {
        this.batch = batch;
        this.scannedUnder = scannedUnder;
        this.arrival = arrival;
        this.sinceNanos = sinceNanos;
        undecided.set(0, batch.keys().count());
    }

    /** Gives every row its slot in that ledger, and tells whether all keys were new to it. */
    boolean resolveIn(Ledger ledger) throws UnavailableException {
        Resolved resolved = ledger.resolve(batch.keys());
        slots = resolved.slots();
        resolvedIn = ledger;
        return resolved.added() == slots.length;
    }

    @SuppressWarnings("ReferenceEquality")
    boolean isResolvedIn(Ledger ledger) {
        return resolvedIn == ledger;
    }

    /** Whether a key that was new has been found by a look, which may be older than this submission. */
    @SuppressWarnings("ReferenceEquality")
    boolean lacksLook(Term now) {
        return allNewIn != null
                && allNewIn != now
                && undecided.stream().anyMatch(row -> now.ledger().live.contains(slot(row)));
    }

    boolean isPartlySettledOutside(Ledger ledger) {
        return !isResolvedIn(ledger) && undecided.cardinality() < batch.keys().count();
    }

    long slot(int row) {
        return slots[row];
    }
}
