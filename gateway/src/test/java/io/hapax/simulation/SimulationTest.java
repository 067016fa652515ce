package io.hapax.simulation;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.hapax.simulation.Simulation.Result;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.function.BiFunction;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.extension.AnnotatedElementContext;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.api.io.TempDirFactory;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/**
 * To run other seeds, or to see the trace of a failing one:
 *
 * <pre>mvn -Dquick -pl gateway test -Dtest='SimulationTest#promisesHold*' -Dhapax.setting=REPLICAS -Dhapax.seeds=0..10000</pre>
 */
@Timeout(value = 2, unit = TimeUnit.HOURS) // For long ranges of seeds.
class SimulationTest {
    private static final int TRACE_LINES = 300;

    @TempDir(factory = InMemory.class)
    private Path scratch;

    @ParameterizedTest
    @CsvSource({"ONE_SERVER, 0..250", "GATEWAYS, 0..100", "REPLICAS, 0..100", "SPLIT, 0..50", "SPANNING, 0..50"})
    void promisesHoldUnderEveryFault(Setting setting, String seeds) {
        assertSeedsPass(setting, seeds, dice -> Scenario.draw(setting, dice), Simulation::play);
    }

    @ParameterizedTest
    @CsvSource({"ONE_SERVER, 0..100", "GATEWAYS, 0..80", "REPLICAS, 0..60"})
    void primaryKeyTablesMatchTheirModelUnderEveryFault(Setting setting, String seeds) {
        assertSeedsPass(
                setting, seeds, dice -> Scenario.draw(setting, dice).forPrimaryKeyTable(), MergeSimulation::run);
    }

    private static Set<Fault> faultsIn(String names) {
        return Stream.of(names.split(" "))
                .map(Fault::valueOf)
                .collect(Collectors.toCollection(() -> EnumSet.noneOf(Fault.class)));
    }

    private List<String> traceOf(long seed, Setting setting) {
        return Simulation.run(new World(seed, setting, Set.of(), true), scratch, Simulation::play)
                .trace();
    }

    private void assertSeedsPass(
            Setting setting,
            String byDefault,
            Function<Dice, Scenario> plan,
            BiFunction<World, Path, Optional<Throwable>> play) {
        assumeTrue(System.getProperty("hapax.setting", setting.name()).equals(setting.name()));
        BiFunction<Long, Boolean, Result> run =
                (seed, tracing) -> Simulation.run(new World(seed, plan, Set.of(), tracing), scratch, play);
        String[] range = System.getProperty("hapax.seeds", byDefault).split("\\.\\.", 2);
        long from = Long.parseLong(range[0]);
        long to = range.length == 1 ? from + 1 : Long.parseLong(range[1]);
        var failing = new ArrayList<Long>();
        for (long seed = from; seed < to; seed++) {
            Result result = run.apply(seed, false);
            if (result.brokePromise()) {
                System.out.printf("Seed %d: %s%n", seed, result.failure().orElseThrow());
                failing.add(seed);
            }
        }
        System.out.printf("%s, seeds %d..%d: %d failed%n", setting, from, to, failing.size());
        assertThat(failing)
                .as(() -> story(failing.get(0), run.apply(failing.get(0), true)))
                .isEmpty();
    }

    @ParameterizedTest
    @CsvSource({
        "ONE_SERVER, FENCE, DELAYED_REQUEST, Stored twice, 0",
        "ONE_SERVER, SNAPSHOT, TRUNCATE, Lost, 0",
        "ONE_SERVER, LOOKUP, DROP_PARTITION, Lost, 0",
        "ONE_SERVER, MUTATIONS, DELETE, Lost, 0",
        "ONE_SERVER, INACTIVE_PARTS, SWAP_FRESH_ROWS, Lost, 0",
        "GATEWAYS, FENCE, PARTED_GATEWAYS, Stored twice, 0",
        "REPLICAS, SYNC, READ_ONLY, Stored twice, 0",
        "REPLICAS, BLOCKS_IN_FLIGHT, LOST_KEEPER_ANSWER RESTARTED_SERVER, Stored twice, 0",
        "REPLICAS, PARTS_IN_KEEPER, LOST_KEEPER_ANSWER, Lost, 0",
        "REPLICAS, UNFETCHED_PARTS, STOPPED_REPLICA, Stored twice, 109",
        "REPLICAS, BLOCK_COUNTERS, SWAP_FRESH_ROWS, Lost, 168",
        "SPLIT, SURVEYS, ADDED_SHARD, Stored twice, 0",
        "SPLIT, LAYOUT, ADDED_SHARD MISSED_LAYOUT PARTED_GATEWAYS, Stored twice, 0"
    })
    void noticesEachSafeguardMissing(
            Setting setting, Safeguard missing, String faults, String complaint, long firstSeed) {
        // The search starts at a seed that is known to tell, and goes on should a change to the code have spoilt it.

        assertThat(LongStream.range(firstSeed, firstSeed + 2000)
                        .mapToObj(seed -> new World(
                                seed, dice -> Scenario.draw(setting, faultsIn(faults), dice), Set.of(missing), false))
                        .map(world -> Simulation.run(world, scratch, Simulation::play))
                        .filter(Result::brokePromise)
                        .anyMatch(result ->
                                result.failure().orElseThrow().getMessage().startsWith(complaint)))
                .isTrue();
    }

    @ParameterizedTest
    @EnumSource
    void theSameSeedGivesTheSameRun(Setting setting) {
        for (long seed = 0; seed < 2; seed++) {
            assertThat(traceOf(seed, setting)).isNotEmpty().isEqualTo(traceOf(seed, setting));
        }
    }

    private static String story(long seed, Result result) {
        List<String> trace = result.trace();
        return "Seed %d: %s%n%s%n"
                .formatted(
                        seed,
                        result.scenario(),
                        String.join("\n", trace.subList(Math.max(0, trace.size() - TRACE_LINES), trace.size())));
    }

    /** Every run makes and maps a dictionary's files, which costs much less without a disk. */
    static final class InMemory implements TempDirFactory {
        @Override
        public Path createTempDirectory(AnnotatedElementContext element, ExtensionContext extension)
                throws IOException {
            Path memory = Path.of("/dev/shm");
            return Files.isWritable(memory)
                    ? Files.createTempDirectory(memory, "hapax-simulation")
                    : Files.createTempDirectory("hapax-simulation");
        }
    }
}
