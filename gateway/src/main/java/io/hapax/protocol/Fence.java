package io.hapax.protocol;

import io.hapax.api.GuardFutures;
import io.hapax.api.MovedException;
import io.hapax.api.StoppedException;
import io.hapax.api.UnavailableException;
import io.hapax.protocol.InFlightWrites.LateCommit;
import io.hapax.protocol.SessionBackend.Probe;
import io.hapax.protocol.SessionBackend.Registration;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * Gives this gateway the sole right to write a table, and makes sure that no earlier write can still land.
 *
 * <p>Every write runs in a session of its epoch, and ClickHouse refuses it once that session is closed. To take over, the
 * fence registers a new epoch, closes the sessions of all earlier ones, opens its own, and checks that its epoch is still the
 * newest. If two gateways take over at once, the older either sees the newer in that check, or has its sessions closed by it.
 *
 * <p>Sessions on a replica that is down cannot be closed. If they are this gateway's own, and it knows the rows that may
 * still land, the take-over <em>defers</em> their epoch: that stays active, which keeps other gateways out, and is fenced
 * in the background once the replica answers, is dropped, or can no longer commit those rows.
 *
 * <pre>
 * IDLE       → CLAIMING    a take-over registers a new epoch
 * CLAIMING   → OPENING     the sessions of all earlier epochs are closed
 * OPENING    → HELD        its own sessions are open, and no newer epoch is registered
 * HELD       → LOST        a write went unanswered, or a session is gone
 * LOST       → CLAIMING    the next take-over begins, as it also does from CLAIMING, OPENING and SUPERSEDED
 * LOST       → SUPERSEDED  another gateway has a newer epoch, which CLAIMING and OPENING may find too
 * any        → IDLE        the table is released
 * </pre>
 *
 * For the coordinator's thread.
 */
final class Fence {
    /** How long a take-over waits for an insert that is still running. */
    private static final Duration CLOSE_TIMEOUT = Duration.ofSeconds(10);

    private static final Duration CLOSE_INTERVAL = Duration.ofMillis(100);

    /** Two gateways that cannot reach each other, and both get inserts, take the table from each other at most this often. */
    private static final Duration YIELD_TIME = Duration.ofSeconds(5);

    /** A competing gateway that is alive closes this one's sessions well within this time. */
    private static final Duration TAKE_OVER_TIME = Duration.ofSeconds(3);

    private static final Duration DEFERRED_INTERVAL = Duration.ofSeconds(1);

    enum State {
        IDLE,
        CLAIMING,
        OPENING,
        HELD,
        LOST,
        SUPERSEDED;

        boolean mayBecome(State next) {
            return switch (next) {
                case IDLE -> true;
                case CLAIMING -> this != HELD;
                case OPENING -> this == CLAIMING;
                case HELD -> this == OPENING;
                case LOST -> this == HELD;
                case SUPERSEDED -> this == LOST || this == CLAIMING || this == OPENING;
            };
        }
    }

    private final TableContext context;
    private final SessionBackend sessions;
    private final long gateway;
    private State state = State.IDLE;
    private volatile String server = "";

    /** This gateway's earlier epochs that have late commits on another replica. */
    private final List<Registration> deferred = new CopyOnWriteArrayList<>();

    private CompletableFuture<?> fencingDeferred = CompletableFuture.completedFuture(null);

    /** The newest epoch that this gateway has tried to register. */
    private WriterEpoch epoch;

    /** Whether that epoch may be registered, and has never had a session. */
    private boolean unused;

    /** The epoch last held, unless the table has been released or another gateway has taken it since. */
    private @Nullable WriterEpoch lastHeld;

    /** Whether the next take-over goes ahead even if another gateway has a newer epoch. */
    private boolean forced;

    private long supersededNanos;
    private long checkedNanos;
    private OptionalLong competitorSeenNanos = OptionalLong.empty();
    private volatile boolean ownersChanged;

    Fence(TableContext context) {
        this.context = context;
        this.sessions = context.store.sessions();
        this.gateway = context.scheduler.random();
        this.epoch = new WriterEpoch(0, gateway);
    }

    State state() {
        return state;
    }

    /** The epoch under which this gateway writes. */
    WriterEpoch epoch() {
        if (state != State.HELD) {
            throw new IllegalStateException("The fence of " + context.table + " is " + state + ", not HELD");
        }
        return epoch;
    }

    boolean holds(WriterEpoch other) {
        return state == State.HELD && epoch.equals(other);
    }

    private void moveTo(State next) {
        if (!state.mayBecome(next)) {
            throw new IllegalStateException(
                    "The fence of " + context.table + " cannot go from " + state + " to " + next);
        }
        state = next;
    }

    /** Gives up the epoch that is held, if any, so that the next write needs a take-over. */
    void lose() {
        if (state == State.HELD) {
            moveTo(State.LOST);
        }
    }

    void forceNextTakeOver() {
        forced = true;
    }

    boolean isYielding() {
        return state == State.SUPERSEDED && !forced;
    }

    /**
     * Returns whether no other gateway can have written since this one last held the table.
     *
     * @param mayDefer whether the caller still knows the rows of its late commits
     */
    boolean takeOver(boolean mayDefer) throws IOException {
        server = sessions.chooseServer();
        long since = lastHeld == null ? Long.MAX_VALUE : lastHeld.number();
        List<Registration> known = sessions.owners(since);
        if (!forced && lastHeld != null && hasNewer(lastHeld, Registration.active(known))) {
            throw supersede();
        }
        if (isYielding() && !context.scheduler.hasPassed(YIELD_TIME, supersededNanos) && hasCompetitor(known)) {
            throw moved();
        }
        moveTo(State.CLAIMING);
        epoch = nextEpoch(known);
        unused = true;
        sessions.register(epoch);
        known = sessions.owners(Math.min(since, epoch.number()));
        requireNewest(known);
        boolean noOtherWriter = lastHeld != null && !hasNewer(lastHeld, known);
        var earlier = new ArrayList<>(Registration.active(known));
        earlier.removeIf(other -> other.epoch().equals(epoch));
        // Some may have been retired by another gateway, or by a statement whose answer was lost.
        context.writes.retired(Predicate.not(epochsOf(earlier)::contains));
        deferred.clear();
        earlier.stream()
                .filter(other -> mayDefer && noOtherWriter && canDefer(other))
                .forEach(deferred::add);
        earlier.removeAll(deferred);
        fence(earlier, Set.of(server));

        moveTo(State.OPENING);
        unused = false;
        GuardFutures.runAll(context.scheduler, Session.COUNT, index -> sessions.open(new Session(epoch, index)));
        requireNewest(sessions.owners(epoch.number()));

        moveTo(State.HELD);
        lastHeld = epoch;
        forced = false;
        return noOtherWriter;
    }

    private boolean canDefer(Registration other) {
        return isOwn(other.epoch())
                && !other.server().equals(server)
                && !context.writes.hasOtherWrites(other.epoch())
                && !lateCommitsOf(other.epoch()).isEmpty();
    }

    /** Fences the deferred epochs, and throws if one of them may still write. */
    void fenceDeferred() throws IOException {
        for (Registration other : List.copyOf(deferred)) {
            fence(List.of(other), Set.of());
            deferred.remove(other);
        }
    }

    /** Tries the same about once a second, on a thread of its own. */
    void fenceDeferredInBackground() {
        if (!deferred.isEmpty() && fencingDeferred.isDone()) {
            fencingDeferred = GuardFutures.spawn(context.scheduler, () -> {
                try {
                    fenceDeferred();
                } catch (IOException stillDown) {
                    context.scheduler.sleep(DEFERRED_INTERVAL);
                }
                return true;
            });
        }
    }

    /** An unused epoch is taken again. Otherwise the retries during an outage would leave thousands to fence. */
    private WriterEpoch nextEpoch(List<Registration> known) {
        Optional<Registration> last = Registration.last(known);
        if (unused && last.equals(Optional.of(ownRegistration()))) {
            return epoch;
        }
        long newest = last.map(other -> other.epoch().number()).orElse(0L);
        return new WriterEpoch(1 + Math.max(newest, epoch.number()), gateway);
    }

    private Registration ownRegistration() {
        return new Registration(epoch, sessions.account(), server, false);
    }

    private void requireNewest(List<Registration> known) throws UnavailableException {
        if (hasNewer(epoch, known)) {
            throw supersede();
        }
        if (!epochsOf(Registration.active(known)).contains(epoch)) {
            throw new UnavailableException("ClickHouse lost the record of who writes " + context.table);
        }
    }

    private boolean hasNewer(WriterEpoch own, List<Registration> known) {
        return known.stream().map(Registration::epoch).anyMatch(other -> !isOwn(other) && other.compareTo(own) > 0);
    }

    private boolean hasCompetitor(List<Registration> known) {
        return Registration.active(known).stream().anyMatch(other -> !isOwn(other.epoch()));
    }

    private MovedException supersede() {
        moveTo(State.SUPERSEDED);
        lastHeld = null;
        forced = false;
        supersededNanos = context.scheduler.nanos();
        checkedNanos = supersededNanos;
        return moved();
    }

    private MovedException moved() {
        return new MovedException("Another gateway has taken over " + context.table);
    }

    /**
     * Closes the sessions of these epochs, and retires them.
     *
     * @param alsoSettled further replicas that must show no part in doubt
     */
    private void fence(List<Registration> earlier, Set<String> alsoSettled) throws IOException {
        var servers = new TreeSet<>(alsoSettled);
        boolean mayBeCommitting = false;
        for (Registration other : earlier) {
            if (!other.account().equals(sessions.account())) {
                throw new StoppedException(("Table %s was last written under the service account '%s', and only that"
                                + " account can close its sessions. Start the gateway once under it and stop it with"
                                + " SIGTERM, or release the guard and set it again")
                        .formatted(context.table, other.account()));
            }
            if (other.server().equals(server)
                    || !(isOwn(other.epoch()) ? hasExpired(other) : neverWrote(other.epoch(), earlier))) {
                servers.add(other.server());
                mayBeCommitting |= !isAnswered(other.epoch());
                for (int index = 0; index < Session.COUNT; index++) {
                    close(new Session(other.epoch(), index), other.server());
                }
            }
        }
        if (mayBeCommitting) {
            sessions.awaitKeeperCommits();
        }
        sessions.requireSettled(servers);
        if (!earlier.isEmpty()) {
            sessions.retire(earlier);
            context.writes.retired(epochsOf(earlier)::contains);
        }
    }

    private static List<WriterEpoch> epochsOf(List<Registration> rows) {
        return rows.stream().map(Registration::epoch).toList();
    }

    private boolean isOwn(WriterEpoch other) {
        return other.gateway() == gateway;
    }

    private List<LateCommit> lateCommitsOf(WriterEpoch own) {
        return context.writes.late(commit -> commit.epoch().equals(own));
    }

    /** A gateway knows this only of its own epochs. */
    private boolean isAnswered(WriterEpoch other) {
        return isOwn(other)
                && !context.writes.hasOtherWrites(other)
                && lateCommitsOf(other).isEmpty();
    }

    /** Whether nothing of this gateway's own epoch can land any more, even if its sessions stay open. */
    private boolean hasExpired(Registration own) throws IOException {
        long now = context.scheduler.nanos();
        List<LateCommit> late = lateCommitsOf(own.epoch());
        return !context.writes.hasOtherWrites(own.epoch())
                && late.stream()
                        .allMatch(commit -> commit.expiryNanos().stream().anyMatch(expiry -> now - expiry >= 0))
                && (late.isEmpty() || sessions.isInactive(own.server()));
    }

    /** The last take-over retired every epoch that it saw. An older one that registered later saw the newer, and stopped. */
    private boolean neverWrote(WriterEpoch other, List<Registration> earlier) {
        return lastHeld != null
                && other.compareTo(lastHeld) < 0
                && epochsOf(earlier).contains(lastHeld);
    }

    private void close(Session session, String on) throws IOException {
        long start = context.scheduler.nanos();
        for (Probe probe = sessions.close(session, on); probe != Probe.ABSENT; probe = sessions.close(session, on)) {
            if (context.scheduler.hasPassed(CLOSE_TIMEOUT, start)) {
                throw new UnavailableException("An earlier insert into " + context.table + " is still running");
            }
            if (probe == Probe.BUSY) {
                context.scheduler.sleep(CLOSE_INTERVAL);
            }
        }
    }

    /** Retires this gateway's epoch where it can, which spares the next owner a fence that may be beyond its reach. */
    void release() throws IOException {
        if (isHarmless()) {
            sessions.retire(List.of(ownRegistration()));
        } else if (state == State.HELD) {
            fence(List.of(ownRegistration()), Set.of());
        }
        abandon();
    }

    /** Retires the epoch through another replica, if its own has failed. The next owner would have to wait for that one. */
    void retireElsewhere() throws IOException {
        if (isHarmless() && !sessions.chooseServer().equals(server)) {
            sessions.retire(List.of(ownRegistration()));
        }
    }

    private boolean isHarmless() {
        return unused || (state == State.HELD && isAnswered(epoch));
    }

    /** Stops writing, and leaves it to the next owner to close the sessions. */
    void abandon() {
        moveTo(State.IDLE);
        lastHeld = null;
        unused = false;
    }

    /** Whether the gateways that took the table have all released it. It asks ClickHouse only every few seconds. */
    boolean haveCompetitorsLeft() {
        if (!context.scheduler.hasPassed(YIELD_TIME, checkedNanos)) {
            return false;
        }
        checkedNanos = context.scheduler.nanos();
        try {
            sessions.chooseServer();
            return !hasCompetitor(sessions.owners(Long.MAX_VALUE));
        } catch (IOException unknown) {
            return false;
        }
    }

    /** Any thread may report that {@code hapax.owners} has changed. */
    void noticeOwners() {
        ownersChanged = true;
    }

    /**
     * Whether another gateway registered an epoch and then died or gave up. Its sessions can be closed only on its replica,
     * so the caller takes over again while that replica is still there. In doubt, the answer is yes.
     */
    boolean hasAbandonedCompetitor() {
        boolean seen = competitorSeenNanos.isPresent();
        if (seen ? !context.scheduler.hasPassed(TAKE_OVER_TIME, competitorSeenNanos.getAsLong()) : !ownersChanged) {
            return false;
        }
        ownersChanged = false;
        competitorSeenNanos = OptionalLong.empty();
        try {
            if (!hasCompetitor(sessions.owners(Long.MAX_VALUE))) {
                return false;
            }
            if (seen) {
                // This throws if the competitor is alive, and has closed the session.
                context.store.table().snapshot(Session.ofCoordinator(epoch()));
                forced = true;
            } else {
                competitorSeenNanos = OptionalLong.of(context.scheduler.nanos());
            }
            return seen;
        } catch (IOException unknown) {
            ownersChanged = true;
            return true;
        }
    }
}
