package io.hapax.protocol;

import static java.util.Objects.requireNonNull;

import io.hapax.api.GuardException;
import io.hapax.api.GuardStatus.State;
import io.hapax.api.MovedException;
import io.hapax.api.Role;
import io.hapax.api.StoppedException;
import io.hapax.api.UnavailableException;
import io.hapax.concurrent.StartQueue;
import io.hapax.parts.TableSnapshot;
import io.hapax.protocol.CoordinatorState.Phase;
import io.hapax.protocol.SnapshotBarrier.Round;
import io.hapax.protocol.TableState.Reason;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.stream.Stream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A table's control thread, which moves through the phases of {@link CoordinatorState}. While it serves, it takes snapshots
 * and starts checkpoints beside the commits. Only a {@link Recovery} stops those.
 */
final class TableCoordinator<S extends TableState> {
    private static final Logger LOG = LoggerFactory.getLogger(TableCoordinator.class);
    private static final Duration TICK = Duration.ofMillis(500);
    private static final Duration MAX_LINGER = Duration.ofMillis(10);

    final CoordinatorState state;
    final Recovery<S> recovery;
    final Standby standby;

    /** Completes when the thread has ended, for whatever reason. */
    final CompletableFuture<Void> ended = new CompletableFuture<>();

    private final TableContext context;
    private final Fence fence;
    private final Checkpointer checkpointer;
    private final Backoff backoff = new Backoff(Duration.ofMillis(100), Duration.ofSeconds(2));
    private final Queue<CompletableFuture<Void>> roleChanges = new ConcurrentLinkedQueue<>();
    private volatile Role role = Role.OWNER;
    private volatile boolean tableChanged;
    private volatile boolean closing;
    private long retryNanos;

    TableCoordinator(TableContext context, Recovery<S> recovery) {
        this.context = context;
        this.recovery = recovery;
        this.fence = recovery.fence;
        this.checkpointer = recovery.checkpointer;
        this.state = new CoordinatorState(context.table, context.scheduler);
        this.standby = new Standby(context, recovery.dictionaries);
    }

    void run() {
        try {
            while (!closing) {
                state.progressed();
                try {
                    step();
                } catch (IOException | RuntimeException | OutOfMemoryError | InternalError failure) {
                    LOG.warn("Unexpected failure while guarding {}", context.table, failure);
                    failWaiters(context.explain(failure));
                    abortCommits();
                    context.scheduler.sleep(backoff.next());
                }
                long untilRetry = retryNanos - context.scheduler.nanos();
                context.coordinator.await(
                        context.scheduler,
                        state.phase() == Phase.FAILED && untilRetry > 0 ? Duration.ofNanos(untilRetry) : TICK);
            }
            stepDown(closed());
            recovery.dictionaries.close();
        } finally {
            state.moveTo(
                    Phase.CLOSED,
                    closing ? State.STANDING_BY : State.STOPPED,
                    closing ? null : "Its thread has died; restart the gateway");
            context.barrier.close(closed());
            ended.complete(null);
        }
    }

    private void step() throws IOException {
        Role now = applyRole();
        if (now == Role.STANDBY) {
            standby.follow((keys, expected) -> requireOpen(), () -> closing || role != Role.STANDBY);
        } else if (now == Role.IDLE) {
            recovery.dictionaries.close();
        } else if (state.phase() == Phase.SERVING) {
            serve(requireNonNull(recovery.serving));
        } else if (state.phase() != Phase.FAILED || isRetryDue()) {
            recover(context.barrier.begin());
        }
    }

    private Role applyRole() {
        List<CompletableFuture<Void>> changes =
                Stream.generate(roleChanges::poll).takeWhile(Objects::nonNull).toList();
        Role now = role;
        try {
            if (now != Role.STANDBY) {
                standby.stop();
            }
            if (now != Role.OWNER) {
                stepDown(moved());
            } else if (state.phase() == Phase.STANDBY) {
                state.beginRecovery();
            } else if (!changes.isEmpty()) {
                // Another gateway may have fenced this one, which a snapshot will show.
                fence.forceNextTakeOver();
                tableChanged = true;
            }
            return now;
        } finally {
            changes.forEach(change -> change.complete(null));
        }
    }

    private boolean isRetryDue() {
        if (context.scheduler.nanos() - retryNanos < 0) {
            return false;
        }
        boolean requested = context.barrier.isAwaited() || checkpointer.isAwaited();
        // Only a client's request takes the table back from a gateway that may still be writing it.
        return requested
                || (fence.isYielding()
                        ? fence.haveCompetitorsLeft()
                        : tableChanged || state.status().state() != State.STOPPED);
    }

    private void serve(Serving<S> serving) throws IOException {
        if (!checkpointer.collect() || (serving.snapshot().parts().replicated() && fence.hasAbandonedCompetitor())) {
            serving.commits().abort(true);
        }
        if (serving.commits().isClosed() || recovery.dictionaries.isBroken()) {
            recover(context.barrier.begin());
            return;
        }
        fence.fenceDeferredInBackground();
        if (context.barrier.isAwaited() || tableChanged || serving.state().isDue()) {
            long began = context.scheduler.nanos();
            follow(serving, context.barrier.begin());
            lingerIfBusy(context.scheduler.nanos() - began);
        }
        if (!serving.commits().isClosed()) {
            checkpointer.saveIfDue(serving.state(), serving.epoch());
        }
    }

    /** Snapshots taken back to back would keep one of ClickHouse's cores busy. After a pause more requests share the next. */
    private void lingerIfBusy(long snapshotNanos) {
        if (context.barrier.isAwaited()) {
            context.scheduler.sleep(Duration.ofNanos(Math.min(snapshotNanos, MAX_LINGER.toNanos())));
        }
    }

    /** A snapshot that fails is tried once more, before the sessions or the replica are given up. */
    private void follow(Serving<S> serving, Round round) {
        Reason reason = round.afterChange() ? Reason.STATEMENT : tableChanged ? Reason.POLL : Reason.REQUEST;
        tableChanged = false;
        CommitQueue commits = serving.commits();
        for (int attempt = 0; attempt < 2 && !commits.isClosed(); attempt++) {
            try {
                TableSnapshot snapshot =
                        serving.state().follow(Session.ofCoordinator(serving.epoch()), commits, reason);
                if (!commits.isClosed()) {
                    recovery.serving = serving.with(snapshot);
                    context.barrier.pass(round);
                    return;
                }
            } catch (StoppedException unsupported) {
                commits.abort(false);
            } catch (IOException failure) {
                LOG.debug("A snapshot of {} failed: {}", context.table, failure.getMessage());
                if (attempt > 0 || failure instanceof MovedException) {
                    commits.abort(true);
                }
            } catch (RuntimeException | OutOfMemoryError | InternalError failure) {
                state.beginRecovery();
                fail(round, failure);
                return;
            }
        }
        recover(round);
    }

    /** The round began before commits were stopped, so the table is read after all its requests arrived. */
    private void recover(Round round) {
        if (state.phase() != Phase.RECOVERING) {
            state.beginRecovery();
        }
        tableChanged = false;
        try {
            recovery.stopCommits();
            StartQueue.Permit permit = context.starts
                    .enter(() -> round.isAwaited() || context.barrier.isAwaited(), () -> closing || role != Role.OWNER)
                    .orElseThrow(() -> closing ? closed() : moved());
            try (permit) {
                recovery.run(this::reportProgress);
            }
            if (state.status().message() != null) {
                LOG.info("{} is served again", context.table);
            }
            state.moveTo(Phase.SERVING, State.READY, null);
            backoff.reset();
            context.barrier.pass(round);
            context.coordinator.signal();
        } catch (IOException | RuntimeException | OutOfMemoryError | InternalError failure) {
            fail(round, failure);
        }
    }

    private void reportProgress(long rowsRead, long rowsExpected) throws UnavailableException {
        requireOpen();
        if (role != Role.OWNER) {
            throw moved();
        }
        state.reading(rowsRead, rowsExpected);
    }

    private void fail(Round round, Throwable failure) {
        boolean stopped = failure instanceof StoppedException;
        GuardException error = stopped || failure instanceof UnavailableException
                ? (GuardException) failure
                : new UnavailableException("Cannot guard " + context.table + " just now", failure);
        State shown = stopped ? State.STOPPED : fence.isYielding() ? State.STANDING_BY : State.UNAVAILABLE;
        abortCommits();
        if (!stopped) {
            fence.lose();
        }
        if (!(failure instanceof IOException)) {
            LOG.error("Unexpected failure while guarding {}", context.table, failure);
            var unused = recovery.dictionaries.failed(error);
        } else if (shown != state.status().state() && role == Role.OWNER) {
            LOG.warn("{}", error.getMessage());
        }
        // An unsupported table is cheap to check again, and whoever has fixed it should not have to wait.
        retryNanos = context.scheduler.nanos() + (stopped ? Duration.ofMillis(100) : backoff.next()).toNanos();
        state.moveTo(Phase.FAILED, shown, error.getMessage());
        context.barrier.fail(round, error);
        checkpointer.failWaiters(error);
    }

    private void abortCommits() {
        Optional.ofNullable(recovery.serving).ifPresent(last -> last.commits().abort(false));
    }

    private void stepDown(UnavailableException reason) {
        Phase before = state.phase();
        state.moveTo(Phase.STANDBY, State.STANDING_BY, null);
        if (before != Phase.STANDBY) {
            boolean healthy = before == Phase.SERVING && !recovery.dictionaries.isBroken();
            recovery.stopCommits();
            failWaiters(reason);
            recovery.release(healthy, reason);
        }
        failWaiters(reason);
    }

    private void requireOpen() throws UnavailableException {
        if (closing) {
            throw closed();
        }
    }

    // Any thread may call the methods below.

    void failWaiters(GuardException error) {
        context.barrier.fail(context.barrier.begin(), error);
        checkpointer.failWaiters(error);
    }

    MovedException moved() {
        return new MovedException("Another gateway guards " + context.table + " now");
    }

    MovedException closed() {
        return new MovedException("The guard of " + context.table + " is being stopped or replaced");
    }

    CompletableFuture<Void> assume(Role next) {
        var applied = new CompletableFuture<Void>();
        role = next;
        roleChanges.add(applied);
        context.coordinator.signal();
        return applied;
    }

    void noticeChange() {
        tableChanged = true;
        context.coordinator.signal();
    }

    void close() {
        closing = true;
        context.coordinator.signal();
    }

    /** Whether asking for a snapshot would take the table from another gateway. */
    boolean isStandingBy() {
        return role != Role.OWNER
                || (state.phase() != Phase.STANDBY && state.status().state() == State.STANDING_BY);
    }
}
