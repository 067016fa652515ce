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
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.IntSupplier;

/** This gateway's lease on one table shard, held or not. It sets the role of the shard's writers. Thread-safe. */
public final class Lease {
    /** How long a forced hand-over waits for requests that cannot follow the shard to its next owner. */
    private static final Duration DRAIN_TIMEOUT = Duration.ofMillis(500);

    /** A planned hand-over is put off for this long while such a request is slow, and then waits as long for it. */
    private static final Duration PLANNED_DRAIN_TIMEOUT = Duration.ofSeconds(5);

    private static final Duration SLOW_REQUEST = Duration.ofMillis(250);

    /** An owner that takes longer to step down is fenced by its successor. */
    private static final Duration STEP_DOWN_TIMEOUT = Duration.ofSeconds(3);
    /** Time for every gateway to poll a server, and for its heartbeat to arrive. */
    private static final Duration HAND_OVER_DELAY = Duration.ofSeconds(3);

    /**
     * What a lease covers.
     *
     * @param local serves the shard while this gateway owns it
     * @param guards the writers behind {@code local}
     * @param reachableServers as in {@link LeaseState}
     */
    public record Spec(
            TableShard shard,
            String configVersion,
            DedupTable local,
            List<? extends TableWriter<?>> guards,
            IntSupplier reachableServers) {}

    private record TrackedRequest(long startNanos, CompletableFuture<Void> ended) {}

    final Spec spec;
    private final Leases leases;
    private final Set<TrackedRequest> requests = ConcurrentHashMap.newKeySet();
    private volatile Phase phase = Phase.FREE;
    private volatile boolean started;
    private volatile boolean closed;
    /** Whether this gateway still has the key files from owning an earlier config version. */
    private volatile boolean inherited;

    private volatile Role role = Role.IDLE;
    private volatile boolean placed;

    // The leases' thread only.
    private boolean contested;
    private long followed;
    private long eligibleNanos;

    Lease(Leases leases, Spec spec, boolean inherited) {
        this.leases = leases;
        this.spec = spec;
        this.inherited = inherited;
        var unused = assume(Role.IDLE);
    }

    /** To be called once no insert that bypassed the guard is still running. Until then no gateway takes the shard. */
    public void start() {
        spec.guards.forEach(TableWriter::start);
        started = true;
        leases.wakeUp();
    }

    public TableShard shard() {
        return spec.shard;
    }

    /** The shard's guard, in whichever gateway owns it at the time of each call. */
    public DedupTable guard() {
        return new RoutedGuard(leases, this);
    }

    /** Whether this gateway serves the shard now. Never blocks. */
    public boolean isHeld() {
        return phase == Phase.HELD && leases.membership.isCurrent();
    }

    /** Delays a hand-over, for some seconds at most, until the returned action is run. */
    public Runnable trackRequest() {
        var request = new TrackedRequest(leases.scheduler.nanos(), new CompletableFuture<>());
        requests.add(request);
        return () -> {
            requests.remove(request);
            request.ended.complete(null);
        };
    }

    /** As {@link #trackRequest}, but empty if a hand-over has begun, which would not wait for the request. */
    public Optional<Runnable> trackIfHeld() {
        Runnable end = trackRequest();
        if (isHeld() || closed) {
            return Optional.of(end);
        }
        end.run();
        return Optional.empty();
    }

    /** Gives the lease up for good. The caller then closes the writers. */
    public void close() {
        closed = true;
        leases.remove(this, phase == Phase.HELD);
    }

    boolean isClosed() {
        return closed;
    }

    /** True also until the first placement, which may make it the standby. */
    boolean isColdStandby() {
        return !placed
                || (role == Role.STANDBY
                        && !spec.guards.stream()
                                .allMatch(guard -> guard.standing().warm()));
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
                inherited || all.stream().allMatch(TableWriter.Standing::warm),
                all.stream().anyMatch(TableWriter.Standing::pinned));
        Phase now = phase;
        GuardStatus status = withStatus && now == Phase.HELD ? spec.local.status() : null;
        return Optional.of(new LeaseState(
                spec.shard, spec.configVersion, now, spec.reachableServers.getAsInt(), standing, status));
    }

    /** Leases' thread only. */
    void actOn(Placement.Assignment assignment, long ownersCheckpoint) {
        boolean mine = leases.self.equals(assignment.owner());
        inherited &= assignment.owner() == null;
        if (phase != Phase.HELD || assignment.handOver() == HandOver.NEVER) {
            eligibleNanos = leases.scheduler.nanos();
        }
        if (phase == Phase.HELD) {
            Scheduler scheduler = leases.scheduler;
            if (mine && assignment.handOver() == HandOver.NOW) {
                // New requests wait during the drain, so it starts when it is likely to be short.
                if (scheduler.hasPassed(PLANNED_DRAIN_TIMEOUT, eligibleNanos)
                        || requests.stream()
                                .noneMatch(request -> scheduler.hasPassed(SLOW_REQUEST, request.startNanos))) {
                    release(PLANNED_DRAIN_TIMEOUT);
                }
            } else if (!mine || scheduler.hasPassed(HAND_OVER_DELAY, eligibleNanos)) {
                release(DRAIN_TIMEOUT);
            } else if (contested && !assignment.contested()) {
                // The competing owner may have fenced this gateway before it stepped down.
                var unused = assume(Role.OWNER);
            }
            contested = assignment.contested();
        } else if (phase == Phase.FREE && mine) {
            var unused = assume(Role.OWNER);
            phase = Phase.HELD;
        } else if (phase == Phase.FREE && assignment.owner() != null) {
            standBy(leases.self.equals(assignment.standby()) ? Role.STANDBY : Role.IDLE, ownersCheckpoint);
        }
        placed |= assignment.owner() != null;
    }

    private void standBy(Role wanted, long ownersCheckpoint) {
        if (role != wanted) {
            var unused = assume(wanted);
        }
        if (wanted == Role.STANDBY && followed != ownersCheckpoint) {
            followed = ownersCheckpoint;
            spec.guards.forEach(TableWriter::follow);
        }
    }

    private void release(Duration drainTimeout) {
        phase = Phase.RELEASING;
        Scheduler scheduler = leases.scheduler;
        scheduler.spawn(() -> {
            scheduler.await(
                    CompletableFuture.allOf(
                            requests.stream().map(TrackedRequest::ended).toArray(CompletableFuture[]::new)),
                    drainTimeout);
            scheduler.await(assume(Role.IDLE), STEP_DOWN_TIMEOUT);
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
