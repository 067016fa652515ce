package io.hapax.guard;

import java.io.IOException;
import org.jspecify.annotations.Nullable;

/**
 * Holds the ledger and the right to write, and does the work of a turn: fence if any write is in doubt, look and catch up,
 * settle setbacks, run errands, capture a checkpoint. Keeper's thread only, and but for {@link #isDue} with commits paused.
 */
final class Custody {
    private final GuardContext guard;
    private final Keeper keeper;
    private final Fence fence;
    private final Policy.Reconciliation reconciler;
    private final CatchUp.Progress progress;

    private @Nullable Ledger ledger;

    /** Null while a write may be in doubt. */
    private @Nullable Owner owner;

    private boolean lookedAsOwner;

    Custody(GuardContext guard, Keeper keeper, Fence fence, Policy.Reconciliation reconciler) {
        this.guard = guard;
        this.keeper = keeper;
        this.fence = fence;
        this.reconciler = reconciler;
        this.progress = keeper::report;
    }

    boolean isDue() {
        return ledger == null
                || ledger.broken
                || keeper.checkpointer.needsFence()
                || keeper.checkpointer.isDue(ledger)
                || !keeper.views.unfinished().isEmpty();
    }

    /** Makes the next turn fence. */
    void doubtSessions() {
        owner = null;
    }

    /** Makes the next turn load the ledger again. */
    void doubtLedger() {
        if (ledger != null) {
            ledger.broken = true;
        }
    }

    /** A session that has expired, or ended with a restart, is no reason to fail anyone. */
    Term refresh() throws IOException {
        if (keeper.views.needsFence() || keeper.checkpointer.needsFence()) {
            owner = null;
        }
        boolean wasOwner = owner != null;
        try {
            return refreshAsOwner();
        } catch (GuardException definite) {
            throw definite;
        } catch (IOException failure) {
            if (!wasOwner) {
                throw failure;
            }
            owner = null;
            return refreshAsOwner();
        }
    }

    private Term refreshAsOwner() throws IOException {
        Owner self = owner;
        Ledger current = ledger;
        if (self == null || current == null || current.broken) {
            owner = null;
            Fence.Tenure tenure = fence.takeOver();
            keeper.tally.fences.increment();
            keeper.views.fenced();
            keeper.peephole.shut();
            if (current != null && (current.broken || !tenure.unbroken() || keeper.checkpointer.isOvertaken())) {
                discardLedger(new UnavailableException("The gateway has to reload the keys of " + guard.table()));
            }
            current = keeper.checkpointer.restore(ledger, progress);
            ledger = current;
            self = tenure.owner();
            owner = self;
            lookedAsOwner = false;
        }
        try {
            return lookAndSettle(current, self, false);
        } catch (OutdatedLedgerException outdated) {
            Ledger empty = keeper.checkpointer.startAfresh(current, Session.ofKeeper(self));
            ledger = empty;
            return lookAndSettle(empty, self, false);
        }
    }

    private Term lookAndSettle(Ledger current, Owner self, boolean isLast) throws IOException {
        Session session = Session.ofKeeper(self);
        Look look = reconcile(current, session, lookedAsOwner);
        lookedAsOwner = true;
        keeper.views.settle(current, look, session);
        keeper.errands.run(current, look, session);
        if (current.incomplete || current.recentRows > 0) {
            look = reconcile(current, session, true);
        }
        // A successor tells the rows that a view may lack by their keys being absent from the last checkpoint.
        if (isLast || (current.rebuiltSinceSave && !look.definition().views().isEmpty())) {
            keeper.checkpointer.saveNow(current, self, keeper.views.unfinishedAsDoubts(look));
            current.rebuiltSinceSave = false;
        } else {
            keeper.checkpointer.saveIfDue(current, self, keeper.views.unfinishedAsDoubts(look));
        }
        return new Term(
                current,
                self,
                look,
                current.doubts.stream().map(Doubt::describe).toList());
    }

    private Look reconcile(Ledger current, Session session, boolean asOwner) throws IOException {
        return keeper.peephole.covering(current, () -> reconciler.reconcile(current, session, asOwner, progress));
    }

    /**
     * Gives the table up, and the ledger whether or not that succeeds.
     *
     * @param withCheckpoint whether to leave one from which the next owner has nothing to read
     */
    void giveUp(boolean withCheckpoint, GuardException error) throws IOException {
        Owner self = owner;
        owner = null;
        try {
            if (self != null && ledger != null && withCheckpoint && !keeper.views.needsFence()) {
                lookAndSettle(ledger, self, true);
            }
            if (self != null) {
                fence.giveUp(self);
            } else {
                fence.giveUpAttempt();
            }
        } finally {
            discardLedger(error);
        }
    }

    private void discardLedger(GuardException error) throws IOException {
        keeper.peephole.shut();
        keeper.views.abandon(error);
        // The next ledger's checkpoint need not hold what they are waiting to see stored.
        keeper.checkpointer.failWaiters(error);
        Ledger discarded = ledger;
        ledger = null;
        if (discarded != null) {
            discarded.dictionary.close();
        }
    }
}
