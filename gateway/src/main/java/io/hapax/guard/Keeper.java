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
 * The one thread that keeps a guard true to its table. Each of its turns is the same: pause the commits, have the {@link
 * Custody} bring the ledger up to date, resume. With nothing in flight, every new row is either counted as the gateway's own
 * or read. A turn that fails leaves commits paused and is tried again. While its {@link Role} is not the owner's, it takes no
 * turns.
 */
final class Keeper {
    private static final Logger LOG = LoggerFactory.getLogger(Keeper.class);
    private static final Duration TICK = Duration.ofSeconds(1);
    private static final Duration RETRY_INTERVAL = Duration.ofMillis(100);

    /** How long a request waits for a long read or a mutation, before it is told to come back. */
    static final Duration PATIENCE = Duration.ofSeconds(20);

    record Condition(
            State state, @Nullable String message, @Nullable Progress progress) {}

    final Freshness freshness;
    final Committer committer;
    final Checkpointer checkpointer;
    final ViewRepair views;
    final Peephole peephole;
    final Standby standby;
    final Errands errands;
    final Tally tally = new Tally();
    private final GuardContext guard;
    private final Fence fence;
    private final Custody custody;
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
        this.errands = new Errands(guard.keeper());
        this.custody = new Custody(guard, this, fence, policy.reconciliation(views, tally));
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
        } else if (!inCharge) {
            inCharge = true;
            fence.startOver();
            condition = new Condition(State.STARTING, null, null);
        } else if (!assigned.isEmpty()) {
            // It may have been shut out and not know yet.
            fence.insist();
            noticed = true;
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
        errands.fail(error);
    }

    private boolean isDue() {
        if (freshness.isAwaited() || committer.hasWaiting() || !errands.isEmpty()) {
            return true;
        }
        if (fence.isSuperseded()) {
            // From a rival that may still be writing, only a client's request takes the table back.
            return checkpointer.isAwaited() || fence.hasRivalLeft();
        }
        if (condition.state == State.STOPPED) {
            return noticed || checkpointer.isAwaited();
        }
        return noticed || committer.isPaused() || custody.isDue();
    }

    private boolean turn() {
        Committer.Trouble trouble = committer.pause();
        views.add(trouble.setbacks());
        noticed = false;
        long stamp = Stamps.next();
        try {
            if (trouble.sessionLost()) {
                custody.doubtSessions();
            }
            resume(custody.refresh(), stamp);
            return true;
        } catch (IOException | RuntimeException | OutOfMemoryError | InternalError failure) {
            fail(stamp, failure);
            return false;
        }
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
                List.copyOf(current.doubts),
                List.of());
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
            custody.doubtSessions();
        }
        if (!(failure instanceof IOException)) {
            LOG.error("Unexpected failure while guarding {}", guard.table(), failure);
            custody.doubtLedger();
        } else if (state != condition.state && role == Role.OWNER) {
            LOG.warn("{}", error.getMessage());
        }
        condition = new Condition(state, error.getMessage(), null);
        peephole.shut();
        views.failSenders(error);
        dismiss(stamp, error);
    }

    void report(long rowsRead, long rowsExpected) throws UnavailableException {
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

    /** Failing to leave a checkpoint only makes the next owner slower. */
    private void stepDown(long stamp, UnavailableException error) {
        inCharge = false;
        views.add(committer.pause().setbacks());
        dismiss(stamp, error);
        try {
            custody.giveUp(condition.state == State.READY, error);
        } catch (IOException | RuntimeException failure) {
            LOG.info("{} was left without a final checkpoint: {}", guard.table(), failure.getMessage());
        }
        contents = Contents.NONE;
        dismiss(stamp, error);
    }
}
