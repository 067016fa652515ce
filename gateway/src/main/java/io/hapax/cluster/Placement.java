package io.hapax.cluster;

import com.dynatrace.hash4j.hashing.Hashing;
import io.hapax.cluster.GatewayState.Phase;
import io.hapax.cluster.GatewayState.Stake;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.BiConsumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Decides who owns each unit and who is its heir. Every gateway works it out for itself, and equal views give equal
 * answers. A unit stays where it is unless its owner is leaving, reaches fewer of its servers than another gateway, or owns
 * two units more than another, which first becomes its heir.
 */
final class Placement {
    /**
     * Where a unit is to be.
     *
     * @param owner null while some gateway has yet to learn of the unit, and so may be letting its inserts past
     * @param handOver when the owner is to release it
     * @param contested whether more than one gateway claims it
     */
    record Seat(@Nullable String owner, @Nullable String heir, HandOver handOver, boolean contested) {}

    enum HandOver {
        NEVER,
        NOW,
        /** Gateways notice a server's going and coming at different times, so one may only seem to reach less. */
        IF_IT_LASTS
    }

    private record Candidate(GatewayState view, Stake stake) {
        String id() {
            return view.gateway();
        }

        long rank() {
            return Placement.rank(id(), stake.unit());
        }
    }

    private final List<GatewayState> views;
    private final Map<TableShard, List<Candidate>> candidates =
            new TreeMap<>(Comparator.comparing(TableShard::toString));
    private final Map<String, Integer> loads = new HashMap<>();
    private final Comparator<Candidate> byLoad =
            Comparator.comparingInt(this::load).thenComparingLong(Candidate::rank);

    private Placement(List<GatewayState> views) {
        this.views = views;
        for (GatewayState view : views) {
            for (Stake stake : view.stakes()) {
                candidates
                        .computeIfAbsent(stake.unit(), unit -> new ArrayList<>())
                        .add(new Candidate(view, stake));
            }
        }
    }

    /** @param views of all gateways that are alive, this one included */
    static Map<TableShard, Seat> of(List<GatewayState> views) {
        return new Placement(views).seats();
    }

    /** Orders the gateways differently for each unit; the least comes first. */
    static long rank(String gateway, TableShard unit) {
        return Hashing.xxh3_64().hashCharsToLong(gateway + unit);
    }

    private Map<TableShard, Seat> seats() {
        var owners = new HashMap<TableShard, Candidate>();
        BiConsumer<TableShard, Candidate> assign = (unit, owner) -> {
            owners.put(unit, owner);
            loads.merge(owner.id(), 1, Integer::sum);
        };
        candidates.forEach((unit, all) -> claimants(all)
                .max(Comparator.<Candidate, Phase>comparing(one -> one.stake.phase())
                        .thenComparingLong(one -> one.stake.standing().epoch())
                        .thenComparingLong(Candidate::rank))
                .ifPresent(owner -> assign.accept(unit, owner)));
        candidates.forEach((unit, all) -> {
            if (!owners.containsKey(unit) && isKnownToAll(all)) {
                fittest(all).stream()
                        .min(Comparator.<Candidate, Boolean>comparing(
                                        one -> !one.stake.standing().warm())
                                .thenComparing(byLoad))
                        .ifPresent(owner -> assign.accept(unit, owner));
            }
        });
        var seats = new HashMap<TableShard, Seat>();
        candidates.forEach((unit, all) -> {
            Candidate owner = owners.get(unit);
            seats.put(unit, owner == null ? new Seat(null, null, HandOver.NEVER, false) : seat(owner, all));
        });
        return seats;
    }

    private Seat seat(Candidate owner, List<Candidate> all) {
        boolean contested = claimants(all).count() > 1;
        List<Candidate> fittest = fittest(all);
        List<Candidate> others =
                fittest.stream().filter(one -> !one.id().equals(owner.id())).toList();
        if (others.isEmpty()) {
            return new Seat(owner.id(), null, HandOver.NEVER, contested);
        }
        boolean unfit = others.size() == fittest.size();
        Candidate lightest = Collections.min(others, byLoad);
        if (!unfit && load(owner) - load(lightest) >= 2) {
            loads.merge(owner.id(), -1, Integer::sum);
            loads.merge(lightest.id(), 1, Integer::sum);
            return new Seat(
                    owner.id(),
                    lightest.id(),
                    lightest.stake.standing().warm() ? HandOver.NOW : HandOver.NEVER,
                    contested);
        }
        Candidate heir = Collections.min(others, Comparator.comparingLong(Candidate::rank));
        HandOver urgency = owner.view.leaving() ? HandOver.NOW : HandOver.IF_IT_LASTS;
        return new Seat(owner.id(), heir.id(), unfit ? urgency : HandOver.NEVER, contested);
    }

    private boolean isKnownToAll(List<Candidate> all) {
        List<Candidate> informed =
                all.stream().filter(one -> one.view.informed()).toList();
        return informed.size() == views.stream().filter(GatewayState::informed).count()
                && informed.stream().map(one -> one.stake.edition()).distinct().count() <= 1;
    }

    private static Stream<Candidate> claimants(List<Candidate> all) {
        return all.stream().filter(one -> one.stake.phase() != Phase.FREE);
    }

    private static List<Candidate> fittest(List<Candidate> all) {
        Comparator<Candidate> fitness = Comparator.<Candidate, Boolean>comparing(one -> !one.view.leaving())
                .thenComparingInt(one -> one.stake.reach());
        Candidate best = Collections.max(all, fitness);
        return all.stream().filter(one -> fitness.compare(one, best) == 0).toList();
    }

    private int load(Candidate candidate) {
        return loads.getOrDefault(candidate.id(), 0);
    }
}
