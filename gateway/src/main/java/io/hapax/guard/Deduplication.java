package io.hapax.guard;

import io.hapax.dictionary.SlotSet;
import java.util.BitSet;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * The policy of a guarded table. A live key is a duplicate. A pending key is deferred: the commit that holds it may fail, so the
 * row is decided again when that commit ends. Any other key is claimed. Used under the committer's lock.
 */
final class Deduplication implements Policy {
    private final GuardContext guard;
    private final GuardOptions options;
    private final boolean defers;
    private final SlotSet pending;

    Deduplication(GuardContext guard) {
        this.guard = guard;
        this.options = guard.options();
        this.defers = guard.safeguards().deferral() && !options.observes();
        this.pending = new SlotSet(options.shards());
    }

    @Override
    public Reconciliation reconciliation(ViewRepair views, Tally tally) {
        return new Reconciler(guard, views, tally)::reconcile;
    }

    @Override
    public int lanes() {
        return Session.LANES;
    }

    /** Spares the committer the hashing, and a submission of nothing but new keys its look. */
    @Override
    public void receive(Submission submission, @Nullable Term last) {
        try {
            if (last != null && submission.resolveIn(last.ledger())) {
                submission.allNewIn = last;
            }
        } catch (UnavailableException broken) {
            // The keeper's next turn reopens the dictionary, and the committer tries once more.
        }
    }

    /** A key met before may have gained or lost its row behind the gateway's back. */
    @Override
    public boolean needsLook(Submission submission) {
        return submission.allNewIn == null;
    }

    @Override
    public void prepare(Submission submission, Term term) throws GuardException {
        if (term.ledger().since > submission.heldSince) {
            throw new MovedException("Another gateway may have written " + guard.table() + " meanwhile");
        }
        if (!term.look().definition().findsSameKeysAs(submission.scannedUnder)) {
            throw new StaleSchemaException();
        }
        if (!submission.isResolvedIn(term.ledger())) {
            submission.resolveIn(term.ledger());
        }
    }

    @Override
    public Attempt commit(List<Claim> group, Session session, Term term) {
        int rowCount =
                group.stream().mapToInt(claim -> claim.rows().cardinality()).sum();
        var commit = new Commit(guard.newToken(), group.get(0).shape(), rowCount, out -> {
            for (Claim claim : group) {
                claim.submission().batch.write(claim.rows(), out);
            }
        });
        return new Attempt(commit, guard.insert(session, commit));
    }

    /** Settles the submission's duplicates, claims what it can, and leaves the deferred rows undecided. */
    @Override
    public Optional<Claim> decide(Submission submission, Ledger ledger) {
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

    @Override
    public void release(Claim claim, SlotSet live) {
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

    @Override
    public void withdraw(Claim claim) {
        Submission submission = claim.submission();
        submission.undecided.or(claim.rows());
        if (options.observes()) {
            submission.duplicates.clear();
        }
        pending.removeAll(claim.slots());
    }

    @Override
    public void confirm(Claim claim, Ledger ledger) {
        int rows = claim.rows().cardinality();
        claim.submission().written += rows;
        ledger.committed(claim.slots(), rows);
        pending.removeAll(claim.slots());
    }

    @Override
    public boolean shouldRescan(Submission submission, Look look) {
        return !look.definition().schema().equals(submission.scannedUnder);
    }
}
