package io.hapax.protocol;

import static java.util.Objects.requireNonNull;

import io.hapax.api.GuardException;
import io.hapax.api.StaleSchemaException;
import io.hapax.api.UnavailableException;
import io.hapax.concurrent.LogicalClock;
import io.hapax.concurrent.StartQueue;
import io.hapax.parts.TableSnapshot;
import io.hapax.protocol.InFlightWrites.LateCommit;
import io.hapax.protocol.SessionBackend.Registration;
import io.hapax.protocol.TableState.LateCommits;
import io.hapax.protocol.TableState.Progress;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Gets a table ready to be written: it fences earlier writers, loads the last checkpoint unless the state in memory is still
 * good, and has that state catch up with the table. It also gives the table up. For the coordinator's thread.
 */
final class Recovery<S extends TableState> {
    private static final Logger LOG = LoggerFactory.getLogger(Recovery.class);

    /** If more rows are unread when the table is given up, the next owner reads them. */
    private static final long MAX_FINAL_READ_ROWS = 5_000_000;

    interface Opener<S> {
        S open(TableState.Restored restored) throws IOException;
    }

    final Fence fence;
    final Dictionaries dictionaries;
    final Checkpointer checkpointer;

    /** What requests work with. Its queue may be closed; null once its state is discarded. Any thread may read it. */
    volatile @Nullable Serving<S> serving;

    private final TableContext context;
    private final Opener<S> opener;
    private @Nullable S state;
    private long ownedSince;
    private volatile boolean catchingUp;

    Recovery(TableContext context, Opener<S> opener, Path directory) {
        this.context = context;
        this.opener = opener;
        this.fence = new Fence(context);
        this.dictionaries = new Dictionaries(context, directory);
        this.checkpointer = new Checkpointer(context, dictionaries);
    }

    /** Whether the state may lack keys. Any thread may ask. */
    boolean isIncomplete() {
        return catchingUp || dictionaries.isBroken();
    }

    /** Returns once no commit is in flight. */
    void stopCommits() {
        Serving<S> last = serving;
        if (last != null) {
            last.commits().drain();
            if (last.commits().needsFence() && fence.holds(last.epoch())) {
                fence.lose();
            }
        }
        catchingUp = true;
    }

    /** Sets {@link #serving}. Commits must have been stopped. */
    void run(Progress progress) throws IOException {
        boolean held = fence.state() == Fence.State.HELD;
        TableSnapshot snapshot;
        try {
            snapshot = catchUp(progress);
        } catch (IOException failure) {
            if (!held || failure instanceof GuardException) {
                throw failure;
            }
            // The session may only have expired, or ended with a restart.
            fence.lose();
            snapshot = catchUp(progress);
        }
        S recovered = requireNonNull(state);
        var commits = new CommitQueue(context, fence.epoch(), recovered.parallelCommits());
        serving = new Serving<>(recovered, commits, snapshot, ownedSince, fence.epoch());
        catchingUp = false;
    }

    private TableSnapshot catchUp(Progress progress) throws IOException {
        if (fence.state() != Fence.State.HELD || state == null || dictionaries.isBroken()) {
            fence.lose();
            boolean noOtherWriter = fence.takeOver(state != null && !dictionaries.isBroken());
            context.counters.fences.increment();
            if (state != null && (dictionaries.isBroken() || !noOtherWriter || checkpointer.isOutdated())) {
                discardState(new UnavailableException("The gateway has to reload the keys of " + context.table));
            }
            if (state == null) {
                fence.fenceDeferred();
                open(restore(progress));
            }
        }
        Session session = Session.ofCoordinator(fence.epoch());
        Serving<S> last = serving;
        S current = requireNonNull(state);
        if (current.lateCommits() == LateCommits.AWAITED) {
            fence.fenceDeferred();
        }
        if (current.lateCommits() != LateCommits.TOLERATED) {
            completeLateCommits(session);
        }
        try {
            TableSnapshot snapshot = current.recover(session, progress);
            if (last != null && snapshot.clock().restartedSince(last.snapshot().clock())) {
                checkpointer.recountKeys();
            }
            return snapshot;
        } catch (OutdatedKeysException outdated) {
            fence.fenceDeferred();
            serving = null;
            state = null;
            current.close(new StaleSchemaException());
            checkpointer.failWaiters(context.explain(outdated));
            return open(checkpointer.discardKeys(session, current.contents().doubts()))
                    .recover(session, progress);
        }
    }

    /** Loads the newest checkpoint, and throws if keys that it lacks could be in parts that only a dead replica has. */
    private TableState.Restored restore(Progress progress) throws IOException {
        SessionBackend sessions = context.store.sessions();
        var unfetched = new TreeMap<>(sessions.fetchCheckpoints());
        unfetched.putAll(sessions.fetchParts());
        if (!unfetched.isEmpty()) {
            requireNone(notCovered(unfetched, context.store.checkpoints().last()));
        }
        TableState.Restored restored = checkpointer.restore(progress);
        if (restored.keysLost()) {
            requireNone(unfetched);
        }
        return restored;
    }

    /**
     * A checkpoint has the keys of all epochs before its own, unless it lists commits as unfinished. Of these replicas, it
     * fails to cover only those that an epoch has written through since.
     */
    private Map<String, String> notCovered(Map<String, String> replicas, Optional<Checkpoint> last) throws IOException {
        Optional<WriterEpoch> saved =
                last.filter(any -> !any.synced().viewsBehind()).map(Checkpoint::epoch);
        List<Registration> since =
                context.store.sessions().owners(saved.map(WriterEpoch::number).orElse(0L));
        var left = new TreeMap<>(replicas);
        if (saved.filter(since.stream().map(Registration::epoch).toList()::contains)
                .isPresent()) {
            left.keySet().retainAll(since.stream().map(Registration::server).toList());
        }
        return left;
    }

    /** Sends the late commits again, so that nothing changes if their first copies land. */
    private void completeLateCommits(Session session) throws IOException {
        // A resend would wait for the quorum of a part that only a dead replica has, or be dropped as its duplicate.
        requireNone(context.store.sessions().fetchParts());
        for (LateCommit late : context.writes.late(any -> true)) {
            Outcome outcome = context.insert(session, late.commit());
            if (!(outcome instanceof Outcome.Stored)) {
                throw new UnavailableException(
                        "An insert into %s may still commit on a replica that is down, and sending it again failed: %s"
                                .formatted(
                                        context.table,
                                        outcome.failure()
                                                .map(Throwable::getMessage)
                                                .orElse("its session was lost")));
            }
            requireNone(context.store.sessions().fetchParts());
            context.writes.dismiss(late.commit());
        }
    }

    private void requireNone(Map<String, String> unfetched) throws UnavailableException {
        if (!unfetched.isEmpty()) {
            throw context.waitingFor(unfetched.values().iterator().next());
        }
    }

    private S open(TableState.Restored restored) throws IOException {
        try {
            state = opener.open(restored);
            ownedSince = LogicalClock.next();
            return state;
        } catch (IOException | RuntimeException failure) {
            dictionaries.close();
            throw failure;
        }
    }

    /** Commits must have been stopped. A failure here only makes the next owner's start slower. */
    void release(boolean withCheckpoint, GuardException reason) {
        StartQueue.Permit permit = context.starts.enter(() -> true, () -> false).orElseThrow();
        try (permit) {
            if (withCheckpoint && state != null && fence.state() == Fence.State.HELD) {
                state.recover(Session.ofCoordinator(fence.epoch()), (read, expected) -> {
                    if (expected > MAX_FINAL_READ_ROWS) {
                        throw new UnavailableException("too many rows are unread");
                    }
                });
                checkpointer.saveLast(state, fence.epoch());
            }
            fence.release();
        } catch (IOException | RuntimeException failure) {
            LOG.info("{} was left without a final checkpoint: {}", context.table, failure.getMessage());
            abandon();
        }
        discardState(reason);
    }

    private void abandon() {
        Serving<S> last = serving;
        try {
            if (last != null && last.snapshot().parts().replicated()) {
                fence.retireElsewhere();
            }
        } catch (IOException | RuntimeException failure) {
            LOG.info("The next owner of {} must close this one's sessions: {}", context.table, failure.getMessage());
        }
        fence.abandon();
    }

    private void discardState(GuardException reason) {
        serving = null;
        if (state != null) {
            state.close(reason);
            state = null;
            dictionaries.close();
        }
        // The next state's checkpoint may lack the keys that they are waiting to see stored.
        checkpointer.failWaiters(reason);
    }
}
