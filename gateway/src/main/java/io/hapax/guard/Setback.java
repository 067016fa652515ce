package io.hapax.guard;

import io.hapax.dictionary.SlotSet;
import java.util.ArrayList;
import java.util.List;
import java.util.SortedSet;
import java.util.TreeSet;

/**
 * A commit that was refused or is in doubt, from then until the table has shown what landed and its views are
 * complete or in doubt. No other commit may write its keys meanwhile. It belongs to the keeper's thread.
 */
final class Setback {
    final Commit commit;
    final Term term;
    final SlotSet slots;
    final long sinceNanos;

    /** Emptied once the senders have their answers. */
    final List<Claim> claims;

    /** The blocks in which its rows have been found. */
    final SortedSet<Block> blocks = new TreeSet<>();

    /** The error of each sending so far. */
    final List<GuardException> errors = new ArrayList<>();

    /** Whether its last sending may still land. */
    boolean needsFence;

    /** Whether someone else has since changed rows with its keys, or may have. */
    boolean disturbed;

    /** How many of its keys were in the table at the last look. */
    long landed;

    /** Whether it has been sent since that look. */
    private boolean sentSinceLook;

    Setback(Commit commit, Term term, List<Claim> claims, GuardException error, long sinceNanos) {
        // Only a view's repair sends the bytes again.
        this.commit = term.look().definition().views().isEmpty() ? commit : commit.detached();
        this.term = term;
        this.claims = new ArrayList<>(claims);
        this.sinceNanos = sinceNanos;
        this.slots = term.ledger().newSet();
        claims.forEach(claim -> slots.addAll(claim.slots()));
        failed(error);
    }

    void failed(GuardException error) {
        errors.add(error);
        needsFence = !(error instanceof RefusedException);
        sentSinceLook = true;
    }

    GuardException error() {
        return errors.get(errors.size() - 1);
    }

    boolean wasRefused() {
        return errors.stream().anyMatch(RefusedException.class::isInstance);
    }

    /** Counts its keys after a look. Its own sending can add to them, and any other change is someone else's. */
    void recount(SlotSet live) {
        long now = slots.and(live).size();
        disturbed |= sentSinceLook ? now < landed : now != landed;
        landed = now;
        sentSinceLook = false;
    }

    boolean touches(Submission submission) {
        return submission.undecided.stream().anyMatch(row -> slots.contains(submission.slot(row)));
    }
}
