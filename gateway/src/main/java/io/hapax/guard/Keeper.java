package io.hapax.guard;

import io.hapax.guard.GuardStatus.Contents;
import io.hapax.guard.GuardStatus.Progress;
import io.hapax.guard.GuardStatus.State;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The one thread that keeps a guard true to its table. Each of its turns is the same: pause the commits, fence if any
 * write is in doubt, look and catch up, settle setbacks, capture a checkpoint, resume. With nothing in flight, every new
 * row is either counted as the gateway's own or read. A turn that fails leaves commits paused and is tried again.
 * While its {@link Role} is not the owner's, it takes no turns.
 */
final class Keeper {
    private static final Logger LOG = LoggerFactory.getLogger(Keeper.class);
    private static final Duration TICK = Duration.ofSeconds(1);
    private static final Duration RETRY_INTERVAL = Duration.ofMillis(100);

    /** How long a request waits for a long read or a mutation, before it is told to come back. */
    static final Duration PATIENCE = Duration.ofSeconds(20);

    /** Work that needs the ledger to itself. Only a {@link RefusedException} from it leaves the turn going. */
    interface Chore<T> {
        T run(Ledger ledger, Look look, Session session) throws IOException;
    }

    record Condition(
            State state, @Nullable String message, @Nullable Progress progress) {}

    private record Errand<T>(Chore<T> chore, CompletableFuture<T> result) {
        void run(Ledger ledger, Look look, Session session) throws IOException {
            try {
                result.complete(chore.run(ledger, look, session));
            } catch (RefusedException refusal) {
                result.completeExceptionally(refusal);
            } catch (IOException | RuntimeException | OutOfMemoryError | InternalError failure) {
                // It may have been done in part, so only its sender can decide to repeat it.
                result.completeExceptionally(new UnavailableException("The request broke off", failure));
                throw failure;
            }
        }
    }

    final Freshness freshness;
    final Committer committer;
    final Checkpointer checkpointer;
    final ViewRepair views;
    final Peephole peephole;
    final Standby standby;
    final Tally tally = new Tally();
    private final GuardContext guard;
    private final Fence fence;
    private final Policy.Reconciliation reconciler;
    private final Queue<Errand<?>> errands = new ConcurrentLinkedQueue<>();
    private final CompletableFuture<Void> ended = new CompletableFuture<>();

    volatile Condition condition = new Condition(State.STARTING, null, null);
    volatile Contents contents = Contents.NONE;

    /** The last term, which may be over. */
    volatile @Nullable Term term;

    private volatile boolean noticed;
    private volatile boolean closing;
    private volatile Role role = Role.OWNER;
    /** Each completes once the keeper has acted on a role. */
    private final Queue<CompletableFuture<Void>> assignments = new ConcurrentLinkedQueue<>();
    /** Whether it has begun to act as the owner, and not yet stepped down. */
    private boolean inCharge;

    private @Nullable Ledger ledger;

    /** Null while a write may be in doubt. */
    private @Nullable Owner owner;

    private boolean lookedAsOwner;

    Keeper(GuardContext guard, Policy policy, Path directory) {
        this.guard = guard;
        this.freshness = new Freshness(guard.scheduler(), guard.keeper());
        this.committer = new Committer(guard, policy, freshness);
        var reserve = new Reserve(guard, directory);
        this.checkpointer = new Checkpointer(guard, directory, reserve);
        this.standby = new Standby(guard, reserve);
        this.views = new ViewRepair(guard, committer);
        this.peephole = new Peephole(guard, this);
        this.fence = new Fence(guard);
        this.reconciler = policy.reconciliation(views, tally);
    }

    void run() {
        try {
            while (!closing) {
                Role now = takeUpRole();
                standby.serveAs(now, (keys, expected) -> refuseIfClosing());
                if (now == Role.OWNER && isDue() && !turn()) {
                    guard.scheduler().sleep(RETRY_INTERVAL);
                }
                guard.keeper().await(guard.scheduler(), freshness.isAwaited() ? RETRY_INTERVAL : TICK);
            }
            stepDown(Long.MAX_VALUE, Guard.closed(guard.table()));
            standby.serveAs(Role.BYSTANDER, (keys, expected) -> {});
        } finally {
            ended.complete(null);
        }
    }

    CompletableFuture<Void> assume(Role next) {
        var assumed = new CompletableFuture<Void>();
        role = next;
        assignments.add(assumed);
        guard.keeper().ring();
        return assumed;
    }

    private Role takeUpRole() {
        var assigned = new ArrayList<CompletableFuture<Void>>();
        for (var next = assignments.poll(); next != null; next = assignments.poll()) {
            assigned.add(next);
        }
        Role now = role;
        if (now != Role.OWNER) {
            stepDown(Stamps.next(), moved());
            condition = new Condition(State.STANDING_BY, null, null);
        } else if (!inCharge || (fence.isSuperseded() && !assigned.isEmpty())) {
            inCharge = true;
            fence.startOver();
            condition = new Condition(State.STARTING, null, null);
        }
        assigned.forEach(assumed -> assumed.complete(null));
        return now;
    }

    /** Whether a look would take the table from another gateway. Only an owner that was shut out has a message. */
    boolean isStandingBy() {
        return role != Role.OWNER || (condition.state == State.STANDING_BY && condition.message != null);
    }

    MovedException moved() {
        return new MovedException("Another gateway guards " + guard.table() + " now");
    }

    private void refuseIfClosing() throws UnavailableException {
        if (closing) {
            throw Guard.closed(guard.table());
        }
    }

    void notice() {
        noticed = true;
        guard.keeper().ring();
    }

    <T> CompletableFuture<T> perform(Chore<T> chore) {
        var errand = new Errand<>(chore, new CompletableFuture<T>());
        errands.add(errand);
        guard.keeper().ring();
        return errand.result;
    }

    CompletableFuture<Void> close() {
        closing = true;
        guard.keeper().ring();
        return ended;
    }

    /** Fails everyone who is waiting. */
    void dismiss(long stamp, GuardException error) {
        freshness.failed(stamp, error);
        committer.expire(Duration.ZERO, error);
        checkpointer.failWaiters(error);
        for (Errand<?> errand = errands.poll(); errand != null; errand = errands.poll()) {
            errand.result.completeExceptionally(error);
        }
    }

    private boolean isDue() {
        if (freshness.isAwaited() || committer.hasWaiting() || !errands.isEmpty()) {
            return true;
        }
        if (fence.isSuperseded()) {
            // Only a client's insert takes the table back.
            return checkpointer.isAwaited();
        }
        if (condition.state == State.STOPPED) {
            return noticed || checkpointer.isAwaited();
        }
        return noticed
                || committer.isPaused()
                || ledger == null
                || ledger.broken
                || checkpointer.needsFence()
                || checkpointer.isDue(ledger)
                || !views.unfinished().isEmpty();
    }

    private boolean turn() {
        Committer.Trouble trouble = committer.pause();
        views.add(trouble.setbacks());
        noticed = false;
        long stamp = Stamps.next();
        try {
            if (trouble.sessionLost() || views.needsFence() || checkpointer.needsFence()) {
                owner = null;
            }
            resume(refresh(), stamp);
            return true;
        } catch (IOException | RuntimeException | OutOfMemoryError | InternalError failure) {
            fail(stamp, failure);
            return false;
        }
    }

    /** A session that has expired, or ended with a restart, is no reason to fail anyone. */
    private Term refresh() throws IOException {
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
            tally.fences.increment();
            views.fenced();
            peephole.shut();
            if (current != null && (current.broken || !tenure.unbroken() || checkpointer.isOvertaken())) {
                discardLedger(new UnavailableException("The gateway has to reload the keys of " + guard.table()));
            }
            current = checkpointer.restore(ledger, this::report);
            ledger = current;
            self = tenure.owner();
            owner = self;
            lookedAsOwner = false;
        }
        try {
            return lookAndSettle(current, self);
        } catch (OutdatedLedgerException outdated) {
            Ledger empty = checkpointer.startAfresh(current, Session.ofKeeper(self));
            ledger = empty;
            return lookAndSettle(empty, self);
        }
    }

    private Term lookAndSettle(Ledger current, Owner self) throws IOException {
        Session session = Session.ofKeeper(self);
        Look look = reconcile(current, session, lookedAsOwner);
        lookedAsOwner = true;
        views.settle(current, look, session);
        for (Errand<?> errand = errands.poll(); errand != null; errand = errands.poll()) {
            errand.run(current, look, session);
        }
        if (current.incomplete || current.recentRows > 0) {
            look = reconcile(current, session, true);
        }
        // A successor tells the rows that a view may lack by their keys being absent from the last checkpoint.
        if (!inCharge || (current.rebuiltSinceSave && !look.definition().views().isEmpty())) {
            checkpointer.saveNow(current, self, views.unfinishedAsDoubts(look));
            current.rebuiltSinceSave = false;
        } else {
            checkpointer.saveIfDue(current, self, views.unfinishedAsDoubts(look));
        }
        return new Term(
                current,
                self,
                look,
                current.doubts.stream().map(Doubt::describe).toList());
    }

    private Look reconcile(Ledger current, Session session, boolean asOwner) throws IOException {
        return peephole.covering(current, () -> reconciler.reconcile(current, session, asOwner, this::report));
    }

    private void resume(Term next, long stamp) {
        Ledger current = next.ledger();
        List<Setback> unfinished = views.unfinished();
        current.doubts.stream()
                .filter(doubt -> !contents.doubts().contains(doubt))
                .forEach(doubt -> LOG.warn("{}: {}. {}", guard.table(), doubt.describe(), doubt.reason()));
        contents = new Contents(
                current.live.size(),
                current.dictionary.indexBytes(),
                current.covered().duplicateRows(),
                unfinished.size(),
                List.copyOf(current.doubts));
        if (condition.message != null) {
            LOG.info("{} is served again", guard.table());
        }
        condition = new Condition(State.READY, null, null);
        term = next;
        freshness.looked(stamp, !next.look().mutating());
        committer.resume(next, unfinished);
        if (next.look().mutating()) {
            freshness.expire(
                    PATIENCE,
                    new UnavailableException("A DELETE or UPDATE of " + guard.table() + " is still running, so the"
                            + " gateway cannot tell which of these rows are duplicates"));
        }
    }

    private void fail(long stamp, Throwable failure) {
        GuardException error = failure instanceof StoppedException || failure instanceof UnavailableException
                ? (GuardException) failure
                : new UnavailableException("Cannot guard " + guard.table() + " just now", failure);
        State state = error instanceof StoppedException
                ? State.STOPPED
                : fence.isSuperseded() ? State.STANDING_BY : State.UNAVAILABLE;
        if (state != State.STOPPED) {
            owner = null;
        }
        if (!(failure instanceof IOException)) {
            LOG.error("Unexpected failure while guarding {}", guard.table(), failure);
            if (ledger != null) {
                ledger.broken = true;
            }
        } else if (state != condition.state && role == Role.OWNER) {
            LOG.warn("{}", error.getMessage());
        }
        condition = new Condition(state, error.getMessage(), null);
        peephole.shut();
        views.failSenders(error);
        dismiss(stamp, error);
    }

    private void report(long rowsRead, long rowsExpected) throws UnavailableException {
        refuseIfClosing();
        if (role != Role.OWNER) {
            throw moved();
        }
        condition = new Condition(State.READING, condition.message, new Progress(rowsRead, rowsExpected));
        var busy = new UnavailableException(
                "The keys of %s are being read (%d of %d)".formatted(guard.table(), rowsRead, rowsExpected));
        freshness.expire(PATIENCE, busy);
        committer.expire(PATIENCE, busy);
    }

    private void discardLedger(GuardException error) throws IOException {
        peephole.shut();
        views.abandon(error);
        // The next ledger's checkpoint need not hold what they are waiting to see stored.
        checkpointer.failWaiters(error);
        Ledger discarded = ledger;
        ledger = null;
        if (discarded != null) {
            discarded.dictionary.close();
        }
    }

    /** Leaves a checkpoint from which the next owner has nothing to read. Failing to is only slower. */
    private void stepDown(long stamp, UnavailableException error) {
        inCharge = false;
        views.add(committer.pause().setbacks());
        dismiss(stamp, error);
        Owner self = owner;
        owner = null;
        Ledger current = ledger;
        try {
            try {
                if (self != null && current != null && !views.needsFence() && condition.state == State.READY) {
                    lookAndSettle(current, self);
                }
                if (self != null) {
                    fence.giveUp(self);
                }
            } finally {
                contents = Contents.NONE;
                discardLedger(error);
                dismiss(stamp, error);
            }

        } catch (IOException | RuntimeException failure) {
            LOG.info("{} was left without a final checkpoint: {}", guard.table(), failure.getMessage());
        }
    }
}
