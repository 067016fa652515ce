package io.hapax.cluster;

import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.cluster.GatewayState.Phase;
import io.hapax.cluster.GatewayState.Stake;
import io.hapax.cluster.Placement.HandOver;
import io.hapax.cluster.Placement.Seat;
import io.hapax.protocol.TableWriter.Standing;
import io.hapax.sql.TableName;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.IntSummaryStatistics;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

class PlacementTest {
    private static final TableShard UNIT = TableShard.whole(new TableName("db", "events"));

    /** Gateways that all hear each other, and do at once what their seats say. */
    private static final class Cluster {
        private static final int MAX_ROUNDS = 100;

        final Random random;
        final List<TableShard> units;
        final List<String> gateways = new ArrayList<>();
        final Map<TableShard, String> owners = new HashMap<>();
        final Map<TableShard, String> heirs = new HashMap<>();
        int handOvers;

        Cluster(long seed) {
            random = new Random(seed);
            units = IntStream.rangeClosed(1, 1 + random.nextInt(20))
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

        List<GatewayState> views() {
            return gateways.stream()
                    .map(gateway -> view(
                            gateway,
                            units.stream().map(unit -> stakeOf(gateway, unit)).toArray(Stake[]::new)))
                    .toList();
        }

        private Stake stakeOf(String gateway, TableShard unit) {
            Phase phase = gateway.equals(owners.get(unit)) ? Phase.HELD : Phase.FREE;
            return new Stake(unit, "1", phase, 1, new Standing(0, 0, gateway.equals(heirs.get(unit))), null);
        }

        void settle() {
            for (int round = 0; round < MAX_ROUNDS; round++) {
                List<GatewayState> before = views();
                Placement.of(before).forEach(this::obey);
                if (views().equals(before)) {
                    return;
                }
            }
            throw new AssertionError("The units never come to rest");
        }

        private void obey(TableShard unit, Seat seat) {
            if (seat.handOver() == HandOver.NEVER) {
                owners.put(unit, seat.owner());
                heirs.put(unit, seat.heir());
            } else {
                assertThat(seat.heir()).as("The heir must be warm").isEqualTo(heirs.get(unit));
                owners.remove(unit);
                handOvers++;
            }
        }

        void assertEven() {
            IntSummaryStatistics loads = gateways.stream()
                    .mapToInt(gateway -> Collections.frequency(owners.values(), gateway))
                    .summaryStatistics();
            assertThat(loads.getSum()).isEqualTo(units.size());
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
        assertThat(cluster.heirs)
                .allSatisfy((unit, heir) -> assertThat(heir).isNotNull().isNotEqualTo(cluster.owners.get(unit)));
    }

    @ParameterizedTest
    @MethodSource("seeds")
    void theOrderOfTheViewsChangesNothing(long seed) {
        var cluster = new Cluster(seed);
        cluster.join();
        cluster.owners.remove(cluster.units.get(0));
        var shuffled = new ArrayList<>(cluster.views());
        Collections.shuffle(shuffled, cluster.random);
        assertThat(Placement.of(shuffled)).isEqualTo(Placement.of(cluster.views()));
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
        assertThat(Placement.of(cluster.views()))
                .allSatisfy((unit, seat) -> assertThat(seat.owner())
                        .isEqualTo((dead.equals(cluster.owners.get(unit)) ? cluster.heirs : cluster.owners).get(unit)));
        cluster.settle();
        cluster.assertEven();
    }

    @Test
    void nobodyTakesAUnitThatAnInformedGatewayDoesNotKnow() {
        GatewayState knowing = view("a", stake("1", Phase.FREE, 1, 0));
        assertThat(seat(knowing, view("b")).owner()).isNull();
        assertThat(seat(knowing, view("b", stake("2", Phase.FREE, 1, 0))).owner())
                .isNull();
        assertThat(seat(knowing, new GatewayState("b", 1, 1, false, false, List.of()))
                        .owner())
                .isEqualTo("a");
    }

    @Test
    void ofTwoClaimantsTheOneThatFencedLastStays() {
        for (String last : List.of("a", "b")) {
            GatewayState[] views = Stream.of("a", "b")
                    .map(gateway -> view(gateway, stake("1", Phase.HELD, 1, gateway.equals(last) ? 5 : 4)))
                    .toArray(GatewayState[]::new);
            assertThat(seat(views)).extracting(Seat::owner, Seat::contested).containsExactly(last, true);
        }
    }

    @Test
    void anOwnerHandsOverAtOnceIfItLeavesAndLaterIfItReachesLess() {
        GatewayState other = view("b", stake("1", Phase.FREE, 1, 0));
        var leaving = new GatewayState("a", 1, 1, true, true, List.of(stake("1", Phase.HELD, 1, 1)));
        assertThat(seat(leaving, other)).isEqualTo(new Seat("a", "b", HandOver.NOW, false));
        assertThat(seat(leaving).handOver()).isEqualTo(HandOver.NEVER);
        assertThat(seat(view("a", stake("1", Phase.HELD, 0, 1)), other))
                .isEqualTo(new Seat("a", "b", HandOver.IF_IT_LASTS, false));
    }

    private static Seat seat(GatewayState... views) {
        return Placement.of(List.of(views)).get(UNIT);
    }

    private static GatewayState view(String gateway, Stake... stakes) {
        return new GatewayState(gateway, 1, 1, true, false, List.of(stakes));
    }

    private static Stake stake(String edition, Phase phase, int reach, long epoch) {
        return new Stake(UNIT, edition, phase, reach, new Standing(epoch, 0, false), null);
    }
}
