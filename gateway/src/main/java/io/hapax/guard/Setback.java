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
    final SortedSet<Long> blocks = new TreeSet<>();

    GuardException error;

    /** Whether its last sending may still land. */
    boolean needsFence;

    /** Whether any sending of it ended in an error from ClickHouse. */
    boolean wasRefused;

    /** Whether someone else has since changed rows with its keys, or may have. */
    boolean disturbed;

    /** How many of its keys were in the table at the first look after its last sending; negative before that look. */
    long landed = -1;

    Setback(Commit commit, Term term, List<Claim> claims, GuardException error, long sinceNanos) {
        // Only a view's repair sends the bytes again.
        this.commit = term.look().definition().views().isEmpty() ? commit : commit.detached();
        this.term = term;
        this.claims = new ArrayList<>(claims);
        this.sinceNanos = sinceNanos;
        this.slots = term.ledger().newSet();
        claims.forEach(claim -> slots.addAll(claim.slots()));
        this.error = error;
        this.wasRefused = error instanceof RefusedException;
        this.needsFence = !wasRefused;
    }

    void failedAgain(GuardException again) {
        error = again;
        needsFence = again instanceof UnavailableException;
        wasRefused |= !needsFence;
        if (landed < slots.size()) {
            landed = -1;
        }
    }

    boolean touches(Submission submission) {
        return submission.undecided.stream().anyMatch(row -> slots.contains(submission.slot(row)));
    }
}
