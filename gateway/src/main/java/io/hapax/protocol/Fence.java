package io.hapax.protocol;

import io.hapax.api.GuardFutures;
import io.hapax.api.MovedException;
import io.hapax.api.StoppedException;
import io.hapax.api.UnavailableException;
import io.hapax.protocol.SessionBackend.Probe;
import io.hapax.protocol.SessionBackend.Registration;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import org.jspecify.annotations.Nullable;

/**
 * Makes sure that no earlier write can land any more. Every write runs in one of its owner's sessions and fails if
 * that session is gone. So a new owner registers, closes all earlier owners' sessions, opens its own, and checks that it
 * is still the greatest: a later owner either is seen by that check or finds these sessions open. For the coordinator's thread.
 */
final class Fence {
    /** How long a statement that is still running is waited for, before requests are told to come back. */
    private static final Duration PATIENCE = Duration.ofSeconds(10);

    private static final Duration PROBE_INTERVAL = Duration.ofMillis(100);

    /** Two gateways that cannot hear each other, and both get inserts, take turns no faster than this. */
    private static final Duration STAND_DOWN = Duration.ofSeconds(5);

    private final TableContext context;
    private final SessionBackend sessions;
    private final long gateway;

    /** The last owner that this gateway tried to register. */
    private @Nullable WriterEpoch attempted;
    /** Whether that owner has yet to open a session. */
    private boolean unopened;

    /** The last owner that it became. */
    private @Nullable WriterEpoch held;

    private String server = "";
    private boolean superseded;
    private long supersededNanos;
    private long lookedForRivalNanos;

    /** Whether the next take-over yields to nobody who has written before it. */
    private boolean insisting;

    /**
     * The right to write.
     *
     * @param unbroken whether nobody else can have written since this gateway's previous tenure
     */
    record Tenure(WriterEpoch owner, boolean unbroken) {}

    Fence(TableContext context) {
        this.context = context;
        this.sessions = context.store.sessions();
        this.gateway = context.scheduler.random();
    }

    boolean isSuperseded() {
        return superseded && !insisting;
    }

    /** Forgets the last tenure, so that the next take-over yields to nobody who has written since. */
    void startOver() {
        held = null;
        superseded = false;
    }

    void insist() {
        insisting = true;
    }

    /** Whether the gateways that shut this one out have all given the table up. It asks only now and then. */
    boolean hasRivalLeft() {
        if (!context.scheduler.hasPassed(STAND_DOWN, lookedForRivalNanos)) {
            return false;
        }
        lookedForRivalNanos = context.scheduler.nanos();
        try {
            sessions.chooseServer();
            return !hasRival();
        } catch (IOException unknown) {
            return false;
        }
    }

    /** Whether another gateway is registered and not retired. */
    boolean hasRival() throws IOException {
        return hasWritingRival(sessions.owners(Long.MAX_VALUE));
    }

    private boolean hasWritingRival(List<Registration> known) {
        return known.stream()
                .anyMatch(other -> !other.retired() && other.owner().gateway() != gateway);
    }

    Tenure takeOver() throws IOException {
        server = sessions.chooseServer();
        long heldEpoch = held == null ? Long.MAX_VALUE : held.epoch();
        List<Registration> known = sessions.owners(heldEpoch);
        List<Registration> writing =
                known.stream().filter(other -> !other.retired()).toList();
        if (!insisting && !superseded && held != null && hasRivalAbove(held, writing)) {
            throw standDown();
        }
        if (isSuperseded() && !context.scheduler.hasPassed(STAND_DOWN, supersededNanos) && hasWritingRival(known)) {
            throw anotherOwner();
        }

        WriterEpoch owner = nextOwner(known);
        attempted = owner;
        unopened = true;

        sessions.register(owner);
        known = sessions.owners(Math.min(heldEpoch, owner.epoch()));
        checkGreatest(owner, known);
        shutOut(known.stream()
                .filter(other -> !other.retired() && !other.owner().equals(owner))
                .toList());
        unopened = false;
        GuardFutures.together(context.scheduler, Session.COUNT, index -> sessions.open(new Session(owner, index)));
        checkGreatest(owner, sessions.owners(owner.epoch()));
        var tenure = new Tenure(owner, held != null && !superseded && !hasRivalAbove(held, known));
        held = owner;
        superseded = false;
        insisting = false;
        return tenure;
    }

    /** An attempt that got no further than the earlier owners is taken up again, or an outage would leave thousands to shut out. */
    private WriterEpoch nextOwner(List<Registration> known) {
        Optional<Registration> last = Registration.last(known);
        if (unopened
                && attempted != null
                && last.equals(Optional.of(new Registration(attempted, sessions.account(), server, false)))) {
            return attempted;
        }
        long epoch = last.map(other -> other.owner().epoch()).orElse(0L);
        return new WriterEpoch(1 + Math.max(epoch, attempted == null ? 0 : attempted.epoch()), gateway);
    }

    /** Spares the next owner the work, which it could not do under another account. */
    void giveUp(WriterEpoch owner) throws IOException {
        if (hasLeftNothing(owner)) {
            // It sends nothing more, so its sessions may be left to expire.
            sessions.retire(List.of(owner));
        } else {
            shutOut(List.of(new Registration(owner, sessions.account(), server, false)));
        }
    }

    /** Strikes off an owner that opened no session. It would pass for a writer, and tie the table to its replica. */
    void giveUpAttempt() throws IOException {
        if (unopened && attempted != null) {
            unopened = false;
            sessions.retire(List.of(attempted));
        }
    }

    private void checkGreatest(WriterEpoch owner, List<Registration> known) throws UnavailableException {
        if (hasRivalAbove(owner, known)) {
            throw standDown();
        }
        if (known.stream().noneMatch(other -> other.owner().equals(owner) && !other.retired())) {
            throw new UnavailableException("ClickHouse lost the record of who writes " + context.table);
        }
    }

    private boolean hasRivalAbove(WriterEpoch owner, List<Registration> known) {
        return known.stream()
                .map(Registration::owner)
                .anyMatch(other -> other.gateway() != gateway && other.compareTo(owner) > 0);
    }

    private void shutOut(List<Registration> earlier) throws IOException {
        var servers = new TreeSet<>(Set.of(server));
        for (Registration other : earlier) {
            if (!other.account().equals(sessions.account())) {
                throw new StoppedException(("Table %s was last written under the service account '%s', and only that"
                                + " account can close its sessions. Start the gateway once under it and stop it with"
                                + " SIGTERM, or release the guard and set it again")
                        .formatted(context.table, other.account()));
            }
            if (other.server().equals(server)
                    || !(hasLeftNothing(other.owner()) || cameTooLate(other.owner(), earlier))) {
                servers.add(other.server());
                for (int index = 0; index < Session.COUNT; index++) {
                    close(new Session(other.owner(), index), other.server());
                }
            }
        }
        sessions.requireSettled(servers);
        if (!earlier.isEmpty()) {
            List<WriterEpoch> owners = earlier.stream().map(Registration::owner).toList();
            sessions.retire(owners);
            owners.forEach(context.writes::retired);
        }
    }

    /** Only an owner itself can know that. It is what lets it move on from a replica that is down. */
    private boolean hasLeftNothing(WriterEpoch other) {
        return other.gateway() == gateway && context.writes.areAnswered(other);
    }

    /** The last fence retired all whom it saw. A lesser owner that registered after that saw a greater one, and never wrote. */
    private boolean cameTooLate(WriterEpoch other, List<Registration> known) {
        return held != null
                && other.compareTo(held) < 0
                && known.stream().map(Registration::owner).anyMatch(held::equals);
    }

    private void close(Session session, String on) throws IOException {
        long start = context.scheduler.nanos();
        for (Probe probe = sessions.close(session, on); probe != Probe.ABSENT; probe = sessions.close(session, on)) {
            if (context.scheduler.hasPassed(PATIENCE, start)) {
                throw new UnavailableException("An earlier insert into " + context.table + " is still running");
            }
            if (probe == Probe.BUSY) {
                context.scheduler.sleep(PROBE_INTERVAL);
            }
        }
    }

    private UnavailableException standDown() {
        superseded = true;
        insisting = false;
        supersededNanos = context.scheduler.nanos();
        lookedForRivalNanos = supersededNanos;
        return anotherOwner();
    }

    private UnavailableException anotherOwner() {
        return new MovedException("Another gateway has taken over " + context.table);
    }
}
