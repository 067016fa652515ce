package io.hapax.cluster;

import io.hapax.api.DedupTable;
import io.hapax.api.GuardStatus;
import io.hapax.api.MovedException;
import io.hapax.api.UnavailableException;
import io.hapax.cluster.GatewayState.LeaseState;
import io.hapax.cluster.GatewayState.Phase;
import io.hapax.concurrent.Scheduler;
import io.hapax.concurrent.WakeUp;
import io.hapax.sql.TableName;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.BooleanSupplier;
import java.util.stream.Stream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Takes and releases leases as {@link Placement} decides, and tells requests which gateway owns a shard. One thread
 * makes the decisions, whenever the state of a gateway has changed. Thread-safe.
 */
public final class Leases implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(Leases.class);
    /** How long a request waits for its table to have an owner. */
    static final Duration OWNER_TIMEOUT = Duration.ofSeconds(20);

    private static final Duration TICK = Duration.ofMillis(250);
    private static final Duration LEAVE_TIMEOUT = Duration.ofSeconds(12);

    final String self;
    final Membership membership;
    final Scheduler scheduler;
    private final BooleanSupplier knowsGuards;
    private final Map<TableShard, Lease> leases =
            new ConcurrentSkipListMap<>(Comparator.comparing(TableShard::toString));
    private final Set<TableShard> lastHeld = ConcurrentHashMap.newKeySet();
    private final AtomicLong serials = new AtomicLong();
    private final WakeUp wakeUp = new WakeUp();

    /** Completed and replaced after each round of decisions. */
    private volatile CompletableFuture<Void> decided = new CompletableFuture<>();

    private volatile long version;
    private volatile boolean leaving;
    private volatile boolean closed;
    private List<Object> published = List.of();

    /** @param knowsGuards as in {@link GatewayState} */
    public Leases(String self, Membership membership, Scheduler scheduler, BooleanSupplier knowsGuards) {
        this.self = self;
        this.membership = membership;
        this.scheduler = scheduler;
        this.knowsGuards = knowsGuards;
    }

    public void start() {
        scheduler.spawn(() -> {
            while (!closed) {
                try {
                    decide();
                } catch (RuntimeException | OutOfMemoryError failure) {
                    LOG.error("Cannot decide who owns which table; trying again", failure);
                }
                wakeUp.await(scheduler, TICK);
            }
        });
    }

    /** The guards must not have been started. */
    public Lease open(Lease.Spec spec) {
        var lease = new Lease(this, spec, lastHeld.remove(spec.shard()));
        leases.put(spec.shard(), lease);
        return lease;
    }

    void remove(Lease lease, boolean wasHeld) {
        leases.remove(lease.shard(), lease);
        if (wasHeld) {
            lastHeld.add(lease.shard());
        }
        wakeUp();
    }

    /** To be called when a gateway's state has changed. Never blocks. */
    public void wakeUp() {
        wakeUp.signal();
    }

    private void decide() {
        if (membership.isComplete() && membership.isCurrent()) {
            var states = new ArrayList<>(membership.states());
            GatewayState own = state(false);
            states.add(own);
            Map<TableShard, Placement.Assignment> assignments = Placement.of(states);
            Map<TableShard, Long> checkpoints = new HashMap<>();
            states.stream()
                    .flatMap(state -> state.leases().stream())
                    .filter(lease -> lease.phase() != Phase.FREE)
                    .forEach(lease ->
                            checkpoints.put(lease.shard(), lease.standing().checkpoint()));
            for (LeaseState published : own.leases()) {
                Lease lease = leases.get(published.shard());
                if (lease != null && lease.spec.configVersion().equals(published.configVersion())) {
                    lease.actOn(
                            Objects.requireNonNull(assignments.get(published.shard())),
                            checkpoints.getOrDefault(published.shard(), 0L));
                }
            }
        }
        GatewayState now = state(false);
        List<Object> summary = List.of(now.knowsGuards(), now.leaving(), now.leases());
        if (!summary.equals(published)) {
            published = summary;
            version = now.version() + 1;
        }
        CompletableFuture<Void> round = decided;
        decided = new CompletableFuture<>();
        round.complete(null);
    }

    public GatewayState state() {
        return state(true);
    }

    private GatewayState state(boolean withStatus) {
        return new GatewayState(
                self,
                serials.incrementAndGet(),
                version,
                knowsGuards.getAsBoolean(),
                leaving,
                leases.values().stream()
                        .flatMap(lease -> lease.state(withStatus).stream())
                        .toList());
    }

    /** Waits until the state has another version, or the time is up. */
    public GatewayState stateAfter(long knownVersion, Duration timeout) {
        await(() -> version != knownVersion, timeout);
        return state();
    }

    private boolean await(BooleanSupplier condition, Duration timeout) {
        long start = scheduler.nanos();
        for (var round = decided; !condition.getAsBoolean(); round = decided) {
            if (closed || scheduler.hasPassed(timeout, start)) {
                return false;
            }
            scheduler.await(round, TICK);
        }
        return true;
    }

    record Holder(String gateway, LeaseState lease) {}

    Optional<Holder> otherHolderOf(TableShard shard) {
        return membership.states().stream()
                .flatMap(state -> state.leaseOn(shard).stream().map(lease -> new Holder(state.gateway(), lease)))
                .filter(holder -> holder.lease.phase() == Phase.HELD)
                .max(Comparator.comparingLong(holder -> holder.lease.standing().epoch()));
    }

    /** Waits until the shard has an owner, and returns its id unless it is this gateway. */
    Optional<String> awaitOwner(Lease lease, Duration timeout) throws UnavailableException {
        var other = new AtomicReference<Optional<Holder>>(Optional.empty());
        boolean found = lease.isHeld()
                || await(
                        () -> lease.isClosed()
                                || lease.isHeld()
                                || (membership.isCurrent()
                                        && other.updateAndGet(last -> otherHolderOf(lease.shard()))
                                                .isPresent()),
                        timeout);
        if (!found) {
            throw new UnavailableException("No gateway owns " + lease.shard() + " just now");
        }
        return Objects.requireNonNull(other.get()).map(Holder::gateway);
    }

    /** The local guard, for a peer that takes this gateway for the owner. */
    public DedupTable heldGuard(TableShard shard, String configVersion) throws MovedException {
        Lease lease = leases.get(shard);
        if (lease == null || !lease.spec.configVersion().equals(configVersion) || !lease.isHeld()) {
            throw new MovedException("The owner of " + shard + " is changing");
        }
        return lease.spec.local();
    }

    /** The one gateway that may create a table of this name, so that two never race. Empty if it is this one. */
    Optional<String> ddlCoordinatorOf(TableName table) {
        return Stream.concat(Stream.of(state(false)), membership.states().stream())
                .filter(state -> state.knowsGuards() && !state.leaving())
                .map(GatewayState::gateway)
                .min(Comparator.comparingLong(gateway -> Placement.rank(gateway, TableShard.whole(table))))
                .filter(gateway -> !gateway.equals(self));
    }

    /** Hands every shard over to a gateway that stays, if there is one, and takes no more. */
    public void leave() {
        List<Lease> claimed = leases.values().stream().filter(Lease::isClaimed).toList();
        leaving = true;
        wakeUp();
        // Until the next owner is known, peers would forward requests to this gateway.
        await(
                () -> (leases.values().stream().noneMatch(Lease::isClaimed)
                                && claimed.stream()
                                        .allMatch(lease -> lease.isClosed()
                                                || otherHolderOf(lease.shard()).isPresent()))
                        || membership.states().stream().allMatch(GatewayState::leaving),
                LEAVE_TIMEOUT);
    }

    public boolean isLeaving() {
        return leaving;
    }

    /** Whether taking over a shard that another gateway serves would first have to load its keys. Never blocks. */
    public boolean isLoadingStandby() {
        return leases.values().stream()
                .anyMatch(
                        lease -> lease.isColdStandby() && lease.guard().status().state() == GuardStatus.State.READY);
    }

    @Override
    public void close() {
        closed = true;
        wakeUp();
    }
}
