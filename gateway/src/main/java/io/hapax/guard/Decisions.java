package io.hapax.guard;

import io.hapax.dictionary.SlotSet;
import java.util.BitSet;
import java.util.Optional;

/**
 * Decides each row. A live key is a duplicate. A pending key is deferred: the commit that holds it may fail, so the
 * row is decided again when that commit ends. Any other key is claimed. Used under the committer's lock.
 */
final class Decisions {
    private final GuardOptions options;
    private final boolean defers;
    private final SlotSet pending;

    Decisions(GuardOptions options, Safeguards safeguards) {
        this.options = options;
        this.defers = safeguards.deferral() && !options.observes();
        this.pending = new SlotSet(options.buckets());
    }

    /** Settles the submission's duplicates, claims what it can, and leaves the deferred rows undecided. */
    Optional<Claim> decide(Submission submission, Ledger ledger) {
        BitSet undecided = submission.undecided;
        var claimed = new BitSet(undecided.length());
        var deferred = new BitSet();
        SlotSet slots = ledger.newSet();
        for (int row = undecided.nextSetBit(0); row >= 0; row = undecided.nextSetBit(row + 1)) {
            long slot = submission.slot(row);
            if (ledger.live.contains(slot)) {
                submission.duplicates.set(row);
            } else if (!pending.contains(slot) && !slots.contains(slot)) {
                slots.add(slot);
                claimed.set(row);
            } else if (defers) {
                deferred.set(row);
            } else {
                submission.duplicates.set(row);
            }
        }
        if (options.observes()) {
            claimed.or(undecided);
        }
        undecided.and(deferred);
        pending.addAll(slots);
        return claimed.isEmpty() ? Optional.empty() : Optional.of(new Claim(submission, claimed, slots));
    }

    /** Ends the claim: its rows are written if their keys are now live, and otherwise undecided again. */
    void release(Claim claim, SlotSet live) {
        Submission submission = claim.submission();
        claim.rows().stream().forEach(row -> {
            if (live.contains(submission.slot(row))) {
                submission.written++;
            } else {
                submission.undecided.set(row);
            }
        });
        pending.removeAll(claim.slots());
    }

    /** Ends a claim that was never sent. */
    void withdraw(Claim claim) {
        Submission submission = claim.submission();
        submission.undecided.or(claim.rows());
        if (options.observes()) {
            submission.duplicates.clear();
        }
        pending.removeAll(claim.slots());
    }

    /** Ends a claim whose rows were all stored. */
    void confirm(Claim claim, Ledger ledger) {
        int rows = claim.rows().cardinality();
        claim.submission().written += rows;
        ledger.committed(claim.slots(), rows);
        pending.removeAll(claim.slots());
    }
}
