package io.hapax.cluster;

import io.hapax.api.DedupTable;
import io.hapax.api.MovedException;
import io.hapax.api.UnavailableException;
import io.hapax.cluster.GatewayState.Phase;
import io.hapax.cluster.GatewayState.Stake;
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
 * Takes and releases units as {@link Placement} says, and tells requests where each is served. One thread decides, whenever
 * a view has changed. Thread-safe.
 */
public final class Leases implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(Leases.class);
    /** How long a request waits for its table to have an owner. */
    static final Duration PATIENCE = Duration.ofSeconds(20);

    private static final Duration TICK = Duration.ofMillis(250);
    private static final Duration LEAVE_PATIENCE = Duration.ofSeconds(5);

    final String self;
    final Neighbours neighbours;
    final Scheduler scheduler;
    private final BooleanSupplier informed;
    private final Map<TableShard, Lease> leases =
            new ConcurrentSkipListMap<>(Comparator.comparing(TableShard::toString));
    private final Set<TableShard> lastHeld = ConcurrentHashMap.newKeySet();
    private final AtomicLong serials = new AtomicLong();
    private final WakeUp alarm = new WakeUp();

    /** Completed and replaced after each round of decisions. */
    private volatile CompletableFuture<Void> decided = new CompletableFuture<>();

    private volatile long version;
    private volatile boolean leaving;
    private volatile boolean closed;
    private List<Object> published = List.of();

    /** @param informed as in {@link GatewayState} */
    public Leases(String self, Neighbours neighbours, Scheduler scheduler, BooleanSupplier informed) {
        this.self = self;
        this.neighbours = neighbours;
        this.scheduler = scheduler;
        this.informed = informed;
    }

    public void start() {
        scheduler.spawn(() -> {
            while (!closed) {
                try {
                    decide();
                } catch (RuntimeException | OutOfMemoryError failure) {
                    LOG.error("Cannot decide who owns which table; trying again", failure);
                }
                alarm.await(scheduler, TICK);
            }
        });
    }

    /** The guards must not have been started. */
    public Lease open(Lease.Terms terms) {
        var lease = new Lease(this, terms, lastHeld.remove(terms.unit()));
        leases.put(terms.unit(), lease);
        return lease;
    }

    void remove(Lease lease, boolean wasHeld) {
        leases.remove(lease.unit(), lease);
        if (wasHeld) {
            lastHeld.add(lease.unit());
        }
        reconsider();
    }

    /** To be called when a neighbour's view has changed. Never blocks. */
    public void reconsider() {
        alarm.ring();
    }

    private void decide() {
        if (neighbours.areAllAccountedFor() && neighbours.areCurrent()) {
            var views = new ArrayList<>(neighbours.views());
            GatewayState own = view(false);
            views.add(own);
            Map<TableShard, Placement.Seat> seats = Placement.of(views);
            Map<TableShard, Long> checkpoints = new HashMap<>();
            views.stream()
                    .flatMap(view -> view.stakes().stream())
                    .filter(stake -> stake.phase() != Phase.FREE)
                    .forEach(stake ->
                            checkpoints.put(stake.unit(), stake.standing().checkpoint()));
            for (Stake stake : own.stakes()) {
                Lease lease = leases.get(stake.unit());
                if (lease != null && lease.terms.edition().equals(stake.edition())) {
                    lease.actOn(
                            Objects.requireNonNull(seats.get(stake.unit())),
                            checkpoints.getOrDefault(stake.unit(), 0L));
                }
            }
        }
        GatewayState now = view(false);
        List<Object> gist = List.of(now.informed(), now.leaving(), now.stakes());
        if (!gist.equals(published)) {
            published = gist;
            version = now.version() + 1;
        }
        CompletableFuture<Void> round = decided;
        decided = new CompletableFuture<>();
        round.complete(null);
    }

    /** This gateway's view as it is now. */
    public GatewayState view() {
        return view(true);
    }

    private GatewayState view(boolean withStatus) {
        return new GatewayState(
                self,
                serials.incrementAndGet(),
                version,
                informed.getAsBoolean(),
                leaving,
                leases.values().stream()
                        .flatMap(lease -> lease.stake(withStatus).stream())
                        .toList());
    }

    /** Waits, for at most that long, for a view of another version. */
    public GatewayState viewAfter(long knownVersion, Duration patience) {
        await(() -> version != knownVersion, patience);
        return view();
    }

    private boolean await(BooleanSupplier condition, Duration patience) {
        long start = scheduler.nanos();
        for (var round = decided; !condition.getAsBoolean(); round = decided) {
            if (closed || scheduler.hasPassed(patience, start)) {
                return false;
            }
            scheduler.await(round, TICK);
        }
        return true;
    }

    /** A gateway that holds a unit, and what it says of it. */
    record Holder(String gateway, Stake stake) {}

    Optional<Holder> otherHolderOf(TableShard unit) {
        return neighbours.views().stream()
                .flatMap(view -> view.stakeIn(unit).stream().map(stake -> new Holder(view.gateway(), stake)))
                .filter(holder -> holder.stake.phase() == Phase.HELD)
                .max(Comparator.comparingLong(holder -> holder.stake.standing().epoch()));
    }

    /** Waits until the unit is served, and names its owner unless that is this gateway. */
    Optional<String> awaitOwner(Lease lease, Duration patience) throws UnavailableException {
        var other = new AtomicReference<Optional<Holder>>(Optional.empty());
        boolean found = lease.isHeld()
                || await(
                        () -> lease.isClosed()
                                || lease.isHeld()
                                || (neighbours.areCurrent()
                                        && other.updateAndGet(last -> otherHolderOf(lease.unit()))
                                                .isPresent()),
                        patience);
        if (!found) {
            throw new UnavailableException("No gateway owns " + lease.unit() + " just now");
        }
        return Objects.requireNonNull(other.get()).map(Holder::gateway);
    }

    /** The unit's guard here, for another gateway that takes this one for its owner. */
    public DedupTable heldGuard(TableShard unit, String edition) throws MovedException {
        Lease lease = leases.get(unit);
        if (lease == null || !lease.terms.edition().equals(edition) || !lease.isHeld()) {
            throw new MovedException("The owner of " + unit + " is changing");
        }
        return lease.terms.local();
    }

    /** The gateway that all ask to create a table, so that two of them never do it at once; empty for this one. */
    Optional<String> founderOf(TableName table) {
        return Stream.concat(Stream.of(view(false)), neighbours.views().stream())
                .filter(view -> view.informed() && !view.leaving())
                .map(GatewayState::gateway)
                .min(Comparator.comparingLong(gateway -> Placement.rank(gateway, TableShard.whole(table))))
                .filter(gateway -> !gateway.equals(self));
    }

    /** Hands every unit to a gateway that stays, if there is one, and takes no more. */
    public void leave() {
        leaving = true;
        reconsider();
        await(
                () -> leases.values().stream().noneMatch(Lease::isClaimed)
                        || neighbours.views().stream().allMatch(GatewayState::leaving),
                LEAVE_PATIENCE);
    }

    @Override
    public void close() {
        closed = true;
        reconsider();
    }
}
