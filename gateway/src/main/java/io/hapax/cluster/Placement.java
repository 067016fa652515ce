package io.hapax.cluster;

import com.dynatrace.hash4j.hashing.Hashing;
import io.hapax.cluster.GatewayState.LeaseState;
import io.hapax.cluster.GatewayState.Phase;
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
 * Decides the owner and the standby of each table shard. Every gateway computes this for itself, and equal states give
 * equal results. A shard moves only if its owner is shutting down, reaches fewer of its servers than another gateway,
 * or owns two shards more than another, which first becomes its standby.
 */
final class Placement {
    /**
     * Where a shard belongs.
     *
     * @param owner null while some gateway has yet to learn of the guard, and so may be relaying its inserts
     * @param handOver when the owner is to release it
     * @param contested whether more than one gateway claims it
     */
    record Assignment(@Nullable String owner, @Nullable String standby, HandOver handOver, boolean contested) {}

    enum HandOver {
        NEVER,
        NOW,
        /** Gateways notice at different times that a server is down or back, so a difference may be temporary. */
        AFTER_DELAY
    }

    private record Candidate(GatewayState state, LeaseState lease) {
        String id() {
            return state.gateway();
        }

        long rank() {
            return Placement.rank(id(), lease.shard());
        }
    }

    private final List<GatewayState> states;
    private final Map<TableShard, List<Candidate>> candidates =
            new TreeMap<>(Comparator.comparing(TableShard::toString));
    private final Map<String, Integer> loads = new HashMap<>();
    private final Comparator<Candidate> byLoad =
            Comparator.comparingInt(this::load).thenComparingLong(Candidate::rank);

    private Placement(List<GatewayState> states) {
        this.states = states;
        for (GatewayState state : states) {
            for (LeaseState lease : state.leases()) {
                candidates
                        .computeIfAbsent(lease.shard(), shard -> new ArrayList<>())
                        .add(new Candidate(state, lease));
            }
        }
    }

    /** @param states of all gateways that are alive, this one included */
    static Map<TableShard, Assignment> of(List<GatewayState> states) {
        return new Placement(states).assignments();
    }

    /** Rendezvous hashing: orders the gateways differently for each shard. The least comes first. */
    static long rank(String gateway, TableShard shard) {
        return Hashing.xxh3_64().hashCharsToLong(gateway + shard);
    }

    private Map<TableShard, Assignment> assignments() {
        var owners = new HashMap<TableShard, Candidate>();
        BiConsumer<TableShard, Candidate> assign = (shard, owner) -> {
            owners.put(shard, owner);
            loads.merge(owner.id(), 1, Integer::sum);
        };
        candidates.forEach((shard, all) -> claimants(all)
                .max(Comparator.<Candidate, Phase>comparing(one -> one.lease.phase())
                        .thenComparingLong(one -> one.lease.standing().epoch())
                        .thenComparingLong(Candidate::rank))
                .ifPresent(owner -> assign.accept(shard, owner)));
        candidates.forEach((shard, all) -> {
            if (!owners.containsKey(shard) && isKnownToAll(all)) {
                eligible(all).stream()
                        .min(Comparator.<Candidate, Boolean>comparing(
                                        one -> !one.lease.standing().warm())
                                .thenComparing(byLoad))
                        .ifPresent(owner -> assign.accept(shard, owner));
            }
        });
        var assignments = new HashMap<TableShard, Assignment>();
        candidates.forEach((shard, all) -> {
            Candidate owner = owners.get(shard);
            assignments.put(
                    shard, owner == null ? new Assignment(null, null, HandOver.NEVER, false) : assignment(owner, all));
        });
        return assignments;
    }

    private Assignment assignment(Candidate owner, List<Candidate> all) {
        boolean contested = claimants(all).count() > 1;
        List<Candidate> eligible = eligible(all);
        List<Candidate> others =
                eligible.stream().filter(one -> !one.id().equals(owner.id())).toList();
        if (others.isEmpty()) {
            return new Assignment(owner.id(), null, HandOver.NEVER, contested);
        }
        boolean ineligible = others.size() == eligible.size();
        Candidate lightest = Collections.min(others, byLoad);
        if (!ineligible && !owner.lease.standing().pinned() && load(owner) - load(lightest) >= 2) {
            loads.merge(owner.id(), -1, Integer::sum);
            loads.merge(lightest.id(), 1, Integer::sum);
            return new Assignment(
                    owner.id(),
                    lightest.id(),
                    lightest.lease.standing().warm() ? HandOver.NOW : HandOver.NEVER,
                    contested);
        }
        Candidate standby = Collections.min(others, Comparator.comparingLong(Candidate::rank));
        HandOver urgency = owner.state.leaving() ? HandOver.NOW : HandOver.AFTER_DELAY;
        return new Assignment(owner.id(), standby.id(), ineligible ? urgency : HandOver.NEVER, contested);
    }

    private boolean isKnownToAll(List<Candidate> all) {
        List<Candidate> knowsGuards =
                all.stream().filter(one -> one.state.knowsGuards()).toList();
        return knowsGuards.size()
                        == states.stream().filter(GatewayState::knowsGuards).count()
                && knowsGuards.stream()
                                .map(one -> one.lease.configVersion())
                                .distinct()
                                .count()
                        <= 1;
    }

    private static Stream<Candidate> claimants(List<Candidate> all) {
        return all.stream().filter(one -> one.lease.phase() != Phase.FREE);
    }

    private static List<Candidate> eligible(List<Candidate> all) {
        Comparator<Candidate> fitness = Comparator.<Candidate, Boolean>comparing(one -> !one.state.leaving())
                .thenComparingInt(one -> one.lease.reachableServers());
        Candidate best = Collections.max(all, fitness);
        return all.stream().filter(one -> fitness.compare(one, best) == 0).toList();
    }

    private int load(Candidate candidate) {
        return loads.getOrDefault(candidate.id(), 0);
    }
}
