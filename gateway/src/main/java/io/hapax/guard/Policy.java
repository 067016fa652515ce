package io.hapax.guard;

import io.hapax.dictionary.SlotSet;
import java.io.IOException;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * What differs between a guarded table and a primary-key table: how rows are decided and turned into a commit, and how
 * the ledger catches up. The queue, the fence, the keeper's turn and the checkpoints are the same for both. Unless a
 * method says otherwise, it is called under the committer's lock.
 */
interface Policy {
    /** A commit, and how it ended. */
    record Attempt(Commit commit, Outcome outcome) {}

    /** Keeper's thread only, with commits paused. */
    interface Reconciliation {
        /**
         * Returns a look that the ledger covers.
         *
         * @param unbroken whether the ledger's last look was made in this same session
         */
        Look reconcile(Ledger ledger, Session session, boolean unbroken, CatchUp.Progress progress) throws IOException;
    }

    Reconciliation reconciliation(ViewRepair views, Tally tally);

    /** How many commits may be in flight. */
    int lanes();

    /** Does what can be done on the sender's thread, without the lock. */
    default void receive(Submission submission, @Nullable Term last) {}

    /** Whether the table must be looked at after the submission arrived. Called without the lock. */
    boolean needsLook(Submission submission);

    /** Fits a submission with undecided rows to the term, or fails it. */
    void prepare(Submission submission, Term term) throws GuardException;

    /** Claims the rows that are to go into a commit. Those that stay undecided are deferred. */
    Optional<Claim> decide(Submission submission, Ledger ledger);

    /** Called on the lane's thread, without the lock. Never throws. */
    Attempt commit(List<Claim> group, Session session, Term term);

    /** Ends a claim whose commit was stored. */
    void confirm(Claim claim, Ledger ledger);

    /** Ends a claim whose commit went wrong, once the ledger has caught up. Rows that did not land are undecided again. */
    void release(Claim claim, SlotSet live);

    /** Whether the sender is to scan and submit all its rows again, after a commit of them went wrong. */
    boolean shouldRescan(Submission submission, Look look);

    /** Ends a claim as if it had never been sent. */
    void withdraw(Claim claim);
}
