package io.hapax.cluster;

import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.cluster.GatewayState.LeaseState;
import io.hapax.cluster.GatewayState.Phase;
import io.hapax.cluster.Placement.Assignment;
import io.hapax.cluster.Placement.HandOver;
import io.hapax.protocol.TableWriter.Standing;
import io.hapax.sql.TableName;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.IntSummaryStatistics;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.BiFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

class PlacementTest {
    private static final TableShard UNIT = TableShard.whole(new TableName("db", "events"));

    /** Gateways that all hear each other, and do at once what their seats say. */
    private static final class Cluster {
        private static final int MAX_ROUNDS = 100;

        final Random random;
        final List<TableShard> shards;
        final List<String> gateways = new ArrayList<>();
        final Map<TableShard, String> owners = new HashMap<>();
        final Map<TableShard, String> standbys = new HashMap<>();
        int handOvers;

        Cluster(long seed) {
            random = new Random(seed);
            shards = IntStream.rangeClosed(1, 1 + random.nextInt(20))
                    .mapToObj(shard -> new TableShard(UNIT.table(), shard))
                    .toList();
            for (int left = 2 + random.nextInt(4); left > 0; left--) {
                join();
            }
            settle();
        }

        void join() {
            gateways.add(Long.toHexString(random.nextLong()));
        }

        List<GatewayState> states() {
            return gateways.stream()
                    .map(gateway -> state(
                            gateway,
                            shards.stream()
                                    .map(shard -> leaseOf(gateway, shard))
                                    .toArray(LeaseState[]::new)))
                    .toList();
        }

        private LeaseState leaseOf(String gateway, TableShard shard) {
            Phase phase = gateway.equals(owners.get(shard)) ? Phase.HELD : Phase.FREE;
            return new LeaseState(
                    shard, "1", phase, 1, new Standing(0, 0, gateway.equals(standbys.get(shard)), false), null);
        }

        void settle() {
            for (int round = 0; round < MAX_ROUNDS; round++) {
                List<GatewayState> before = states();
                Placement.of(before).forEach(this::obey);
                if (states().equals(before)) {
                    return;
                }
            }
            throw new AssertionError("The units never come to rest");
        }

        private void obey(TableShard shard, Assignment assignment) {
            if (assignment.handOver() == HandOver.NEVER) {
                owners.put(shard, assignment.owner());
                standbys.put(shard, assignment.standby());
            } else {
                assertThat(assignment.standby()).as("The heir must be warm").isEqualTo(standbys.get(shard));
                owners.remove(shard);
                handOvers++;
            }
        }

        void assertEven() {
            IntSummaryStatistics loads = gateways.stream()
                    .mapToInt(gateway -> Collections.frequency(owners.values(), gateway))
                    .summaryStatistics();
            assertThat(loads.getSum()).isEqualTo(shards.size());
            assertThat(loads.getMax() - loads.getMin()).isLessThanOrEqualTo(1);
        }
    }

    static Stream<Long> seeds() {
        return Stream.iterate(0L, seed -> seed + 1).limit(40);
    }

    @ParameterizedTest
    @MethodSource("seeds")
    void unitsSpreadEvenlyAndEachHasAnotherGatewayAsHeir(long seed) {
        var cluster = new Cluster(seed);
        cluster.assertEven();
        assertThat(cluster.handOvers).isZero();
        assertThat(cluster.standbys)
                .allSatisfy(
                        (shard, standby) -> assertThat(standby).isNotNull().isNotEqualTo(cluster.owners.get(shard)));
    }

    @ParameterizedTest
    @MethodSource("seeds")
    void theOrderOfTheViewsChangesNothing(long seed) {
        var cluster = new Cluster(seed);
        cluster.join();
        cluster.owners.remove(cluster.shards.get(0));
        var shuffled = new ArrayList<>(cluster.states());
        Collections.shuffle(shuffled, cluster.random);
        assertThat(Placement.of(shuffled)).isEqualTo(Placement.of(cluster.states()));
    }

    @ParameterizedTest
    @MethodSource("seeds")
    void aNewGatewayGetsItsShareAndLittleElseMoves(long seed) {
        var cluster = new Cluster(seed);
        cluster.join();
        cluster.settle();
        cluster.assertEven();
        String newcomer = cluster.gateways.get(cluster.gateways.size() - 1);
        int share = Collections.frequency(cluster.owners.values(), newcomer);
        assertThat(cluster.handOvers).isBetween(share, 2 * share);
    }

    @ParameterizedTest
    @MethodSource("seeds")
    void theUnitsOfAGatewayThatDiesGoToTheirHeirs(long seed) {
        var cluster = new Cluster(seed);
        String dead = cluster.gateways.remove(0);
        assertThat(Placement.of(cluster.states()))
                .allSatisfy((shard, assignment) -> assertThat(assignment.owner())
                        .isEqualTo((dead.equals(cluster.owners.get(shard)) ? cluster.standbys : cluster.owners)
                                .get(shard)));
        cluster.settle();
        cluster.assertEven();
    }

    @Test
    void nobodyTakesAUnitThatAnInformedGatewayDoesNotKnow() {
        GatewayState knowing = state("a", lease("1", Phase.FREE, 1, 0));
        assertThat(assignment(knowing, state("b")).owner()).isNull();
        assertThat(assignment(knowing, state("b", lease("2", Phase.FREE, 1, 0))).owner())
                .isNull();
        assertThat(assignment(knowing, new GatewayState("b", 1, 1, false, false, List.of()))
                        .owner())
                .isEqualTo("a");
    }

    @Test
    void ofTwoClaimantsTheOneThatFencedLastStays() {
        for (String last : List.of("a", "b")) {
            GatewayState[] states = Stream.of("a", "b")
                    .map(gateway -> state(gateway, lease("1", Phase.HELD, 1, gateway.equals(last) ? 5 : 4)))
                    .toArray(GatewayState[]::new);
            assertThat(assignment(states))
                    .extracting(Assignment::owner, Assignment::contested)
                    .containsExactly(last, true);
        }
    }

    @Test
    void anOwnerHandsOverAtOnceIfItLeavesAndLaterIfItReachesLess() {
        GatewayState other = state("b", lease("1", Phase.FREE, 1, 0));
        var leaving = new GatewayState("a", 1, 1, true, true, List.of(lease("1", Phase.HELD, 1, 1)));
        assertThat(assignment(leaving, other)).isEqualTo(new Assignment("a", "b", HandOver.NOW, false));
        assertThat(assignment(leaving).handOver()).isEqualTo(HandOver.NEVER);
        assertThat(assignment(state("a", lease("1", Phase.HELD, 0, 1)), other))
                .isEqualTo(new Assignment("a", "b", HandOver.AFTER_DELAY, false));
    }

    @ParameterizedTest
    @CsvSource({"false, NOW", "true, NEVER"})
    void anOwnerThatDoesWithoutAReplicaKeepsItsTablesHoweverUnevenTheLoad(boolean pinned, HandOver handOver) {
        List<TableShard> shards = List.of(UNIT, new TableShard(UNIT.table(), 7));
        BiFunction<Phase, Standing, LeaseState[]> leases = (phase, standing) -> shards.stream()
                .map(shard -> new LeaseState(shard, "1", phase, 1, standing, null))
                .toArray(LeaseState[]::new);

        Map<TableShard, Assignment> placed = Placement.of(List.of(
                state("a", leases.apply(Phase.HELD, new Standing(1, 0, false, pinned))),
                state("b", leases.apply(Phase.FREE, new Standing(0, 0, true, false)))));

        assertThat(placed.values())
                .extracting(Assignment::handOver)
                .isSubsetOf(handOver, HandOver.NEVER)
                .contains(handOver);
    }

    private static Assignment assignment(GatewayState... states) {
        return Placement.of(List.of(states)).get(UNIT);
    }

    private static GatewayState state(String gateway, LeaseState... leases) {
        return new GatewayState(gateway, 1, 1, true, false, List.of(leases));
    }

    private static LeaseState lease(String configVersion, Phase phase, int reachableServers, long epoch) {
        return new LeaseState(UNIT, configVersion, phase, reachableServers, new Standing(epoch, 0, false, false), null);
    }
}
