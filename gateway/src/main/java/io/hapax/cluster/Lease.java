package io.hapax.cluster;

import io.hapax.api.DedupTable;
import io.hapax.api.GuardStatus;
import io.hapax.api.Role;
import io.hapax.cluster.GatewayState.Phase;
import io.hapax.cluster.GatewayState.Stake;
import io.hapax.cluster.Placement.HandOver;
import io.hapax.concurrent.Scheduler;
import io.hapax.protocol.TableWriter;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.IntSupplier;

/** This gateway's part in one unit. It gives the unit's guards their role. Thread-safe. */
public final class Lease {
    /** How long the requests in progress are waited for, where they cannot follow the unit to its next owner. */
    private static final Duration DRAIN_PATIENCE = Duration.ofMillis(500);
    /** An owner that cannot step down in this time is left to its successor's fence. */
    private static final Duration STEP_DOWN_PATIENCE = Duration.ofSeconds(3);
    /** Time for every gateway to poll a server, and for its view to arrive. */
    private static final Duration REACH_PATIENCE = Duration.ofSeconds(3);

    /**
     * What a lease is about.
     *
     * @param local serves the unit while this gateway owns it
     * @param guards those behind {@code local}
     * @param reach as in {@link Stake}
     */
    public record Terms(
            TableShard unit,
            String edition,
            DedupTable local,
            List<? extends TableWriter<?>> guards,
            IntSupplier reach) {}

    final Terms terms;
    private final Leases leases;
    private final Map<Object, CompletableFuture<Void>> visits = new ConcurrentHashMap<>();
    private volatile Phase phase = Phase.FREE;
    private volatile boolean started;
    private volatile boolean closed;
    /** Whether this gateway has the files from owning an earlier edition. */
    private volatile boolean inherited;

    // The leases' thread only.
    private Role role = Role.BYSTANDER;
    private boolean contested;
    private long followed;
    private long fitNanos;

    Lease(Leases leases, Terms terms, boolean inherited) {
        this.leases = leases;
        this.terms = terms;
        this.inherited = inherited;
        var unused = assume(Role.BYSTANDER);
    }

    /** To be called once no insert that went past the guard is still running. Only then may anyone take the unit. */
    public void start() {
        terms.guards.forEach(TableWriter::start);
        started = true;
        leases.reconsider();
    }

    public TableShard unit() {
        return terms.unit;
    }

    /** The unit's guard, in whichever gateway owns it at the time of each call. */
    public DedupTable guard() {
        return new RoutedGuard(leases, this);
    }

    /** Whether this gateway serves the unit now. Never blocks. */
    public boolean isHeld() {
        return phase == Phase.HELD && leases.neighbours.areCurrent();
    }

    /** Delays a hand-over for a moment, until the result is run. */
    public Runnable visit() {
        var visit = new CompletableFuture<Void>();
        var ticket = new Object();
        visits.put(ticket, visit);
        return () -> {
            visits.remove(ticket);
            visit.complete(null);
        };
    }

    /** Ends the gateway's part. The caller then closes the guards. */
    public void close() {
        closed = true;
        leases.remove(this, phase == Phase.HELD);
    }

    boolean isClosed() {
        return closed;
    }

    boolean isClaimed() {
        return phase != Phase.FREE;
    }

    Optional<Stake> stake(boolean withStatus) {
        if (!started) {
            return Optional.empty();
        }
        List<TableWriter.Standing> all =
                terms.guards.stream().map(TableWriter::standing).toList();
        var standing = new TableWriter.Standing(
                all.stream().mapToLong(TableWriter.Standing::epoch).sum(),
                all.stream().mapToLong(TableWriter.Standing::checkpoint).sum(),
                inherited || all.stream().allMatch(TableWriter.Standing::warm));
        Phase now = phase;
        GuardStatus status = withStatus && now == Phase.HELD ? terms.local.status() : null;
        return Optional.of(new Stake(terms.unit, terms.edition, now, terms.reach.getAsInt(), standing, status));
    }

    /** Leases' thread only. */
    void actOn(Placement.Seat seat, long ownersCheckpoint) {
        boolean mine = leases.self.equals(seat.owner());
        inherited &= seat.owner() == null;
        if (phase != Phase.HELD || seat.handOver() != HandOver.IF_IT_LASTS) {
            fitNanos = leases.scheduler.nanos();
        }
        if (phase == Phase.HELD) {
            if (!mine || seat.handOver() == HandOver.NOW || leases.scheduler.hasPassed(REACH_PATIENCE, fitNanos)) {
                release();
            } else if (contested && !seat.contested()) {
                // The rival may have shut this gateway out before it gave way.
                var unused = assume(Role.OWNER);
            }
            contested = seat.contested();
        } else if (phase == Phase.FREE && mine) {
            var unused = assume(Role.OWNER);
            phase = Phase.HELD;
        } else if (phase == Phase.FREE && seat.owner() != null) {
            standBy(leases.self.equals(seat.heir()) ? Role.HEIR : Role.BYSTANDER, ownersCheckpoint);
        }
    }

    private void standBy(Role wanted, long ownersCheckpoint) {
        if (role != wanted) {
            var unused = assume(wanted);
        }
        if (wanted == Role.HEIR && followed != ownersCheckpoint) {
            followed = ownersCheckpoint;
            terms.guards.forEach(TableWriter::follow);
        }
    }

    private void release() {
        phase = Phase.RELEASING;
        Scheduler scheduler = leases.scheduler;
        scheduler.spawn(() -> {
            scheduler.await(CompletableFuture.allOf(visits.values().toArray(CompletableFuture[]::new)), DRAIN_PATIENCE);
            scheduler.await(assume(Role.BYSTANDER), STEP_DOWN_PATIENCE);
            phase = Phase.FREE;
            leases.reconsider();
        });
    }

    private CompletableFuture<Void> assume(Role next) {
        role = next;
        return CompletableFuture.allOf(
                terms.guards.stream().map(guard -> guard.assume(next)).toArray(CompletableFuture[]::new));
    }
}
