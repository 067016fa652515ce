package io.hapax.cluster;

import io.hapax.api.DedupTable;
import io.hapax.api.GuardStatus;
import io.hapax.api.Role;
import io.hapax.cluster.GatewayState.LeaseState;
import io.hapax.cluster.GatewayState.Phase;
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
    private static final Duration DRAIN_TIMEOUT = Duration.ofMillis(500);
    /** An owner that cannot step down in this time is left to its successor's fence. */
    private static final Duration STEP_DOWN_TIMEOUT = Duration.ofSeconds(3);
    /** Time for every gateway to poll a server, and for its view to arrive. */
    private static final Duration HAND_OVER_DELAY = Duration.ofSeconds(3);

    /**
     * What a lease is about.
     *
     * @param local serves the unit while this gateway owns it
     * @param guards those behind {@code local}
     * @param reach as in {@link LeaseState}
     */
    public record Spec(
            TableShard shard,
            String configVersion,
            DedupTable local,
            List<? extends TableWriter<?>> guards,
            IntSupplier reach) {}

    final Spec spec;
    private final Leases leases;
    private final Map<Object, CompletableFuture<Void>> requests = new ConcurrentHashMap<>();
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

    Lease(Leases leases, Spec spec, boolean inherited) {
        this.leases = leases;
        this.spec = spec;
        this.inherited = inherited;
        var unused = assume(Role.BYSTANDER);
    }

    /** To be called once no insert that went past the guard is still running. Only then may anyone take the unit. */
    public void start() {
        spec.guards.forEach(TableWriter::start);
        started = true;
        leases.wakeUp();
    }

    public TableShard shard() {
        return spec.shard;
    }

    /** The unit's guard, in whichever gateway owns it at the time of each call. */
    public DedupTable guard() {
        return new RoutedGuard(leases, this);
    }

    /** Whether this gateway serves the unit now. Never blocks. */
    public boolean isHeld() {
        return phase == Phase.HELD && leases.membership.isCurrent();
    }

    /** Delays a hand-over for a moment, until the result is run. */
    public Runnable trackRequest() {
        var trackRequest = new CompletableFuture<Void>();
        var ticket = new Object();
        requests.put(ticket, trackRequest);
        return () -> {
            requests.remove(ticket);
            trackRequest.complete(null);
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

    Optional<LeaseState> state(boolean withStatus) {
        if (!started) {
            return Optional.empty();
        }
        List<TableWriter.Standing> all =
                spec.guards.stream().map(TableWriter::standing).toList();
        var standing = new TableWriter.Standing(
                all.stream().mapToLong(TableWriter.Standing::epoch).sum(),
                all.stream().mapToLong(TableWriter.Standing::checkpoint).sum(),
                inherited || all.stream().allMatch(TableWriter.Standing::warm));
        Phase now = phase;
        GuardStatus status = withStatus && now == Phase.HELD ? spec.local.status() : null;
        return Optional.of(
                new LeaseState(spec.shard, spec.configVersion, now, spec.reach.getAsInt(), standing, status));
    }

    /** Leases' thread only. */
    void actOn(Placement.Assignment assignment, long ownersCheckpoint) {
        boolean mine = leases.self.equals(assignment.owner());
        inherited &= assignment.owner() == null;
        if (phase != Phase.HELD || assignment.handOver() != HandOver.IF_IT_LASTS) {
            fitNanos = leases.scheduler.nanos();
        }
        if (phase == Phase.HELD) {
            if (!mine
                    || assignment.handOver() == HandOver.NOW
                    || leases.scheduler.hasPassed(HAND_OVER_DELAY, fitNanos)) {
                release();
            } else if (contested && !assignment.contested()) {
                // The rival may have shut this gateway out before it gave way.
                var unused = assume(Role.OWNER);
            }
            contested = assignment.contested();
        } else if (phase == Phase.FREE && mine) {
            var unused = assume(Role.OWNER);
            phase = Phase.HELD;
        } else if (phase == Phase.FREE && assignment.owner() != null) {
            standBy(leases.self.equals(assignment.standby()) ? Role.HEIR : Role.BYSTANDER, ownersCheckpoint);
        }
    }

    private void standBy(Role wanted, long ownersCheckpoint) {
        if (role != wanted) {
            var unused = assume(wanted);
        }
        if (wanted == Role.HEIR && followed != ownersCheckpoint) {
            followed = ownersCheckpoint;
            spec.guards.forEach(TableWriter::follow);
        }
    }

    private void release() {
        phase = Phase.RELEASING;
        Scheduler scheduler = leases.scheduler;
        scheduler.spawn(() -> {
            scheduler.await(
                    CompletableFuture.allOf(requests.values().toArray(CompletableFuture[]::new)), DRAIN_TIMEOUT);
            scheduler.await(assume(Role.BYSTANDER), STEP_DOWN_TIMEOUT);
            phase = Phase.FREE;
            leases.wakeUp();
        });
    }

    private CompletableFuture<Void> assume(Role next) {
        role = next;
        return CompletableFuture.allOf(
                spec.guards.stream().map(guard -> guard.assume(next)).toArray(CompletableFuture[]::new));
    }
}
