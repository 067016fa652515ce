package io.hapax.protocol;

import static java.util.Objects.requireNonNull;

import io.hapax.api.GuardException;
import io.hapax.api.GuardStatus;
import io.hapax.api.GuardStatus.State;
import io.hapax.api.MovedException;
import io.hapax.api.Role;
import io.hapax.api.StaleSchemaException;
import io.hapax.api.StoppedException;
import io.hapax.api.UnavailableException;
import io.hapax.concurrent.LogicalClock;
import io.hapax.concurrent.StartQueue;
import io.hapax.parts.TableSnapshot;
import io.hapax.protocol.TableState.Reason;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The one thread that keeps a table's {@link TableState} true to the table. While it serves, it takes snapshots and
 * checkpoints beside the commits. Only a recovery stops them: after a take-over, or a write whose outcome is unknown.
 *
 * <pre>
 * STANDBY    → RECOVERING  the lease makes this gateway the owner
 * RECOVERING → SERVING     it has fenced earlier writers and caught up
 * SERVING    → RECOVERING  a write is in doubt, a session is lost, or two snapshots in a row have failed
 * RECOVERING → FAILED      it could not; requests get the reason
 * FAILED     → RECOVERING  after a pause that grows with each failure
 * any        → STANDBY     the lease has gone to another gateway
 * any        → CLOSED
 * </pre>
 */
final class TableCoordinator<S extends TableState> {
    private static final Logger LOG = LoggerFactory.getLogger(TableCoordinator.class);
    private static final Duration TICK = Duration.ofMillis(500);

    /** A step that has shown no progress for this long is reported, whatever holds it up. */
    private static final Duration STALL = Duration.ofSeconds(30);

    /** A rival's fence closes this owner's sessions well within this time. */
    private static final Duration ABANDONED = Duration.ofSeconds(3);

    /** More rows than these are left for the next owner to read. */
    private static final long MAX_LAST_READ_ROWS = 5_000_000;

    enum Phase {
        STANDBY,
        RECOVERING,
        SERVING,
        FAILED,
        CLOSED;

        boolean mayBecome(Phase next) {
            return switch (next) {
                case STANDBY, CLOSED -> this != CLOSED;
                case RECOVERING -> this == STANDBY || this == SERVING || this == FAILED;
                case SERVING, FAILED -> this == RECOVERING;
            };
        }
    }

    interface Opener<S> {
        S open(TableState.Restored restored) throws IOException;
    }

    record Condition(State state, @Nullable String message, GuardStatus.@Nullable Progress progress) {}

    final Checkpointer checkpointer;
    final Standby standby;

    private final TableContext context;
    private final Opener<S> opener;
    private final Dictionaries dictionaries;
    private final Fence fence;
    private final Backoff backoff = new Backoff(Duration.ofMillis(100), Duration.ofSeconds(2));
    private final Queue<CompletableFuture<Void>> roleChanges = new ConcurrentLinkedQueue<>();
    private final CompletableFuture<Void> ended = new CompletableFuture<>();

    private volatile Phase phase = Phase.STANDBY;
    private volatile Condition condition = new Condition(State.STARTING, null, null);
    private volatile Role role = Role.OWNER;
    private volatile boolean noticed;
    private volatile boolean ownersChanged;
    private volatile boolean closing;
    private volatile long progressNanos;

    /** The last that was served. Its queue may be closed; null once its state has been discarded. */
    private volatile @Nullable Serving<S> serving;

    /** Whether the state is being caught up, so that it may lack keys. */
    private volatile boolean catchingUp;

    private @Nullable S state;
    private long ownedSince;

    /** Null while a write may be in doubt. */
    private @Nullable WriterEpoch owner;

    private long retryNanos;
    private OptionalLong rivalSeenNanos = OptionalLong.empty();

    TableCoordinator(TableContext context, Opener<S> opener, Path directory) {
        this.context = context;
        this.opener = opener;
        this.dictionaries = new Dictionaries(context, directory);
        this.checkpointer = new Checkpointer(context, dictionaries);
        this.standby = new Standby(context, dictionaries);
        this.fence = new Fence(context);
        this.progressNanos = context.scheduler.nanos();
    }

    void run() {
        try {
            while (!closing) {
                progressNanos = context.scheduler.nanos();
                try {
                    step();
                } catch (IOException | RuntimeException | OutOfMemoryError | InternalError failure) {
                    LOG.warn("Trouble while guarding {}", context.table, failure);
                    dismiss(context.explain(failure));
                    abortCommits();
                    context.scheduler.sleep(backoff.next());
                }
                long untilRetry = retryNanos - context.scheduler.nanos();
                context.coordinator.await(
                        context.scheduler,
                        phase == Phase.FAILED && untilRetry > 0 ? Duration.ofNanos(untilRetry) : TICK);
            }
            stepDown(closed());
            closeDictionaries();
        } finally {
            moveTo(
                    Phase.CLOSED,
                    closing
                            ? condition
                            : new Condition(State.STOPPED, "Its thread has died; restart the gateway", null));
            context.barrier.close(closed());
            ended.complete(null);
        }
    }

    private void step() throws IOException {
        var answered = new ArrayList<CompletableFuture<Void>>();
        for (var change = roleChanges.poll(); change != null; change = roleChanges.poll()) {
            answered.add(change);
        }
        Role now = role;
        try {
            takeUp(now, !answered.isEmpty());
        } finally {
            answered.forEach(change -> change.complete(null));
        }
        if (now == Role.HEIR) {
            standby.follow((keys, expected) -> refuseIfClosing(), () -> closing || role != Role.HEIR);
        } else if (now == Role.BYSTANDER) {
            closeDictionaries();
        } else if (phase == Phase.SERVING) {
            serve();
        } else if (phase == Phase.RECOVERING || isRetryDue()) {
            recover(context.barrier.begin());
        }
    }

    private void takeUp(Role now, boolean assigned) {
        if (now != Role.HEIR) {
            standby.stop();
        }
        if (now != Role.OWNER) {
            stepDown(moved());
            moveTo(Phase.STANDBY, new Condition(State.STANDING_BY, null, null));
        } else if (phase == Phase.STANDBY) {
            fence.startOver();
            moveTo(Phase.RECOVERING, new Condition(State.STARTING, null, null));
        } else if (assigned) {
            // It may have been fenced and not know yet.
            fence.insist();
            noticed = true;
        }
    }

    private void moveTo(Phase next, Condition shown) {
        if (next != phase && !phase.mayBecome(next)) {
            throw new IllegalStateException(
                    "The coordinator of " + context.table + " cannot go from " + phase + " to " + next);
        }
        phase = next;
        condition = shown;
    }

    private boolean isRetryDue() {
        boolean requested = context.barrier.isAwaited() || checkpointer.isAwaited();
        if (context.scheduler.nanos() - retryNanos < 0) {
            return false;
        }
        if (fence.isSuperseded()) {
            // From a rival that may still be writing, only a client's request takes the table back.
            return requested || fence.hasRivalLeft();
        }
        return requested || noticed || condition.state != State.STOPPED;
    }

    private void serve() throws IOException {
        Serving<S> current = requireNonNull(serving);
        if (!checkpointer.collect() || hasAbandonedRival(current)) {
            current.commits().abort(true);
        }
        if (current.commits().isClosed() || dictionaries.isBroken()) {
            recover(context.barrier.begin());
            return;
        }
        if (context.barrier.isAwaited() || noticed || current.state().isDue()) {
            follow(current, context.barrier.begin());
        }
        if (phase == Phase.SERVING && !requireNonNull(serving).commits().isClosed()) {
            checkpointer.saveIfDue(requireNonNull(state), requireNonNull(owner));
        }
    }

    /** A snapshot that fails is tried once more. Only then are the sessions, or the replica, in doubt. */
    private void follow(Serving<S> current, SnapshotBarrier.Round round) {
        Reason reason = round.afterChange() ? Reason.STATEMENT : noticed ? Reason.POLL : Reason.REQUEST;
        noticed = false;
        Session session = Session.ofCoordinator(requireNonNull(owner));
        for (int attempt = 0; attempt < 2 && !current.commits().isClosed(); attempt++) {
            try {
                TableSnapshot snapshot = current.state().follow(session, current.commits(), reason);
                if (!current.commits().isClosed()) {
                    serving = new Serving<>(current.state(), current.commits(), snapshot, ownedSince, session.owner());
                    context.barrier.pass(round);
                    return;
                }
            } catch (StoppedException unfit) {
                current.commits().abort(false);
            } catch (IOException failure) {
                LOG.debug("A snapshot of {} failed: {}", context.table, failure.getMessage());
                if (attempt > 0 || failure instanceof MovedException) {
                    current.commits().abort(true);
                }
            } catch (RuntimeException | OutOfMemoryError | InternalError failure) {
                moveTo(Phase.RECOVERING, condition);
                fail(round, failure);
                return;
            }
        }
        recover(round);
    }

    /**
     * A gateway that registered and then gave up, or died, would tie the table to its replica, since nobody could close its
     * sessions elsewhere. It is retired while that replica is still there.
     */
    private boolean hasAbandonedRival(Serving<S> current) {
        boolean overdue =
                rivalSeenNanos.isPresent() && context.scheduler.hasPassed(ABANDONED, rivalSeenNanos.getAsLong());
        if (!(overdue || (ownersChanged && rivalSeenNanos.isEmpty()))
                || !current.snapshot().parts().replicated()) {
            return false;
        }
        ownersChanged = false;
        try {
            boolean rival = fence.hasRival();
            rivalSeenNanos = rival && !overdue ? OptionalLong.of(context.scheduler.nanos()) : OptionalLong.empty();
            if (rival && overdue) {
                // This throws if the rival has fenced this owner, and so is no abandoned one.
                context.store.table().snapshot(Session.ofCoordinator(current.owner()));
                fence.insist();
            }
            return rival && overdue;
        } catch (IOException unknown) {
            ownersChanged = true;
            rivalSeenNanos = OptionalLong.empty();
            return true;
        }
    }

    /** The round began before the commits were stopped, so all who wait for it arrived before the table is read. */
    private void recover(SnapshotBarrier.Round round) {
        moveTo(Phase.RECOVERING, condition);
        noticed = false;
        try {
            stopCommits();
            catchingUp = true;
            TableSnapshot snapshot = catchUpInTurn(round);
            S recovered = requireNonNull(state);
            WriterEpoch self = requireNonNull(owner);
            serving = new Serving<>(
                    recovered, new CommitQueue(context, self, recovered.parallelCommits()), snapshot, ownedSince, self);
            catchingUp = false;
            if (condition.message != null) {
                LOG.info("{} is served again", context.table);
            }
            moveTo(Phase.SERVING, new Condition(State.READY, null, null));
            backoff.reset();
            context.barrier.pass(round);
            context.coordinator.ring();
        } catch (IOException | RuntimeException | OutOfMemoryError | InternalError failure) {
            fail(round, failure);
        }
    }

    private TableSnapshot catchUpInTurn(SnapshotBarrier.Round round) throws IOException {
        StartQueue.Permit permit = context.starts
                .enter(() -> round.isAwaited() || context.barrier.isAwaited(), () -> closing || role != Role.OWNER)
                .orElseThrow(() -> closing ? closed() : moved());
        boolean fencing = owner == null;
        try (permit) {
            try {
                return catchUp();
            } catch (IOException failure) {
                // A session that has expired, or ended with a restart, is no reason to fail anyone.
                if (fencing || failure instanceof GuardException) {
                    throw failure;
                }
                owner = null;
                return catchUp();
            }
        }
    }

    private void stopCommits() {
        Serving<S> last = serving;
        if (last != null) {
            last.commits().drain();
            if (last.commits().needsFence() && last.owner().equals(owner)) {
                owner = null;
            }
        }
    }

    private TableSnapshot catchUp() throws IOException {
        if (owner == null || state == null || dictionaries.isBroken()) {
            owner = null;
            Fence.Tenure tenure = fence.takeOver();
            context.counters.fences.increment();
            if (state != null && (dictionaries.isBroken() || !tenure.unbroken() || checkpointer.isOvertaken())) {
                discardState(new UnavailableException("The gateway has to reload the keys of " + context.table));
            }
            if (state == null) {
                open(checkpointer.restore(this::report));
            }
            owner = tenure.owner();
        }
        Session session = Session.ofCoordinator(owner);
        Serving<S> last = serving;
        try {
            TableSnapshot snapshot = requireNonNull(state).recover(session, this::report);
            if (last != null && snapshot.clock().restartedSince(last.snapshot().clock())) {
                checkpointer.distrustStore();
            }
            return snapshot;
        } catch (OutdatedKeysException outdated) {
            S old = requireNonNull(state);
            serving = null;
            state = null;
            old.close(new StaleSchemaException());
            checkpointer.failWaiters(context.explain(outdated));
            open(checkpointer.discardKeys(session, old.contents().doubts()));
            return requireNonNull(state).recover(session, this::report);
        }
    }

    private void open(TableState.Restored restored) throws IOException {
        try {
            state = opener.open(restored);
            ownedSince = LogicalClock.next();
        } catch (IOException | RuntimeException failure) {
            dictionaries.close();
            throw failure;
        }
    }

    private void fail(SnapshotBarrier.Round round, Throwable failure) {
        GuardException error = failure instanceof StoppedException || failure instanceof UnavailableException
                ? (GuardException) failure
                : new UnavailableException("Cannot guard " + context.table + " just now", failure);
        State shown = error instanceof StoppedException
                ? State.STOPPED
                : fence.isSuperseded() ? State.STANDING_BY : State.UNAVAILABLE;
        abortCommits();
        if (shown != State.STOPPED) {
            owner = null;
        }
        if (!(failure instanceof IOException)) {
            LOG.error("Unexpected failure while guarding {}", context.table, failure);
            var unused = dictionaries.failed(error);
        } else if (shown != condition.state && role == Role.OWNER) {
            LOG.warn("{}", error.getMessage());
        }
        // A table that is unfit is cheap to ask again, and whoever has mended it should not wait.
        retryNanos = context.scheduler.nanos()
                + (shown == State.STOPPED ? Duration.ofMillis(100) : backoff.next()).toNanos();
        moveTo(Phase.FAILED, new Condition(shown, error.getMessage(), null));
        context.barrier.fail(round, error);
        checkpointer.failWaiters(error);
    }

    private void abortCommits() {
        Serving<S> last = serving;
        if (last != null) {
            last.commits().abort(false);
        }
    }

    private void report(long read, long expected) throws UnavailableException {
        refuseIfClosing();
        if (role != Role.OWNER) {
            throw moved();
        }
        progressNanos = context.scheduler.nanos();
        condition = new Condition(State.READING, condition.message, new GuardStatus.Progress(read, expected));
    }

    /** Failing to leave a checkpoint only makes the next owner slower. */
    private void stepDown(UnavailableException error) {
        if (phase != Phase.STANDBY) {
            boolean healthy = phase == Phase.SERVING && !dictionaries.isBroken();
            moveTo(Phase.STANDBY, condition);
            stopCommits();
            dismiss(error);
            StartQueue.Permit permit =
                    context.starts.enter(() -> true, () -> false).orElseThrow();
            try (permit) {
                giveUp(healthy);
            } catch (IOException | RuntimeException failure) {
                LOG.info("{} was left without a final checkpoint: {}", context.table, failure.getMessage());
            }
            discardState(error);
        }
        dismiss(error);
    }

    private void giveUp(boolean withCheckpoint) throws IOException {
        WriterEpoch self = owner;
        owner = null;
        if (self == null) {
            fence.giveUpAttempt();
            return;
        }
        if (withCheckpoint && state != null) {
            state.recover(Session.ofCoordinator(self), (read, expected) -> {
                if (expected > MAX_LAST_READ_ROWS) {
                    throw new UnavailableException("too many rows are unread");
                }
            });
            checkpointer.saveLast(state, self);
        }
        fence.giveUp(self);
    }

    private void discardState(GuardException error) {
        serving = null;
        if (state != null) {
            state.close(error);
            state = null;
            closeDictionaries();
        }
        // The next state's checkpoint need not hold what they are waiting to see stored.
        checkpointer.failWaiters(error);
    }

    private void closeDictionaries() {
        try {
            dictionaries.close();
        } catch (IOException failure) {
            LOG.warn("Cannot close the key files of {}: {}", context.table, failure.getMessage());
        }
    }

    /** Fails everyone who is waiting. */
    void dismiss(GuardException error) {
        context.barrier.fail(context.barrier.begin(), error);
        checkpointer.failWaiters(error);
    }

    private void refuseIfClosing() throws UnavailableException {
        if (closing) {
            throw closed();
        }
    }

    MovedException moved() {
        return new MovedException("Another gateway guards " + context.table + " now");
    }

    MovedException closed() {
        return new MovedException("The guard of " + context.table + " is being stopped or replaced");
    }

    // Any thread may call the methods below.

    CompletableFuture<Void> assume(Role next) {
        var assumed = new CompletableFuture<Void>();
        role = next;
        roleChanges.add(assumed);
        context.coordinator.ring();
        return assumed;
    }

    void notice() {
        noticed = true;
        context.coordinator.ring();
    }

    void noticeOwners() {
        ownersChanged = true;
    }

    CompletableFuture<Void> close() {
        closing = true;
        context.coordinator.ring();
        return ended;
    }

    /** Completes when the thread has ended, for whatever reason. */
    CompletableFuture<Void> ended() {
        return ended;
    }

    Optional<Serving<S>> lastServed() {
        return Optional.ofNullable(serving);
    }

    boolean isCatchingUp() {
        return catchingUp || dictionaries.isBroken();
    }

    Condition condition() {
        Condition shown = condition;
        return shown.state == State.READY && context.scheduler.hasPassed(STALL, progressNanos)
                ? new Condition(State.UNAVAILABLE, "A statement about " + context.table + " has not ended", null)
                : shown;
    }

    /** Whether asking for a snapshot would take the table from another gateway. */
    boolean isStandingBy() {
        return role != Role.OWNER || (phase != Phase.STANDBY && condition.state == State.STANDING_BY);
    }
}
