package io.hapax.guard.simulation;

import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.guard.Internals.Safeguard;
import io.hapax.guard.simulation.Simulation.Result;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.function.BiFunction;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.extension.AnnotatedElementContext;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.api.io.TempDirFactory;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * To run other seeds, or to see the trace of a failing one:
 *
 * <pre>mvn -Dquick -pl gateway test -Dtest='SimulationTest#promisesHold*' -Dhapax.seeds=0..100000</pre>
 */
@Timeout(value = 2, unit = TimeUnit.HOURS) // For long ranges of seeds.
class SimulationTest {
    private static final int TRACE_LINES = 300;

    @TempDir(factory = InMemory.class)
    private Path scratch;

    @Test
    void promisesHoldUnderEveryFault() {
        assertSeedsPass("0..600", (seed, tracing) -> Simulation.run(seed, Set.of(), tracing, scratch));
    }

    @Test
    void primaryKeyTablesMatchTheirModelUnderEveryFault() {
        assertSeedsPass("0..300", (seed, tracing) -> Simulation.run(seed, tracing, scratch, MergeSimulation::run));
    }

    private static void assertSeedsPass(String byDefault, BiFunction<Long, Boolean, Result> run) {
        String[] range = System.getProperty("hapax.seeds", byDefault).split("\\.\\.", 2);
        long from = Long.parseLong(range[0]);
        long to = range.length == 1 ? from + 1 : Long.parseLong(range[1]);
        var failing = new ArrayList<Long>();
        int cutShort = 0;
        for (long seed = from; seed < to; seed++) {
            Result result = run.apply(seed, false);
            cutShort += result.enteredBlindSpot() ? 1 : 0;
            if (result.brokePromise()) {
                System.out.printf("Seed %d: %s%n", seed, result.failure().orElseThrow());
                failing.add(seed);
            }
        }
        System.out.printf(
                "Seeds %d..%d: %d failed, %d ended early in the blind spot%n", from, to, failing.size(), cutShort);
        assertThat(failing)
                .as(() -> story(failing.get(0), run.apply(failing.get(0), true)))
                .isEmpty();
    }

    /** Each once broke a promise. A change to the model, or to the guard's calls, gives a seed another run. */
    @ParameterizedTest
    @ValueSource(
            longs = {
                21, 489, 613, 1294, 2234, 2322, 2623, 3053, 3542, 3617, 22927, 39708, 46161, 48353, 56172, 62144, 75867,
                98077
            })
    void seedsThatFoundFaultsPass(long seed) {
        assertThat(Simulation.run(seed, Set.of(), false, scratch).brokePromise())
                .as(() -> story(seed, Simulation.run(seed, Set.of(), true, scratch)))
                .isFalse();
    }

    @ParameterizedTest
    @CsvSource({"FENCE, Stored twice", "DEFERRAL, Lost", "FRESHNESS, Lost"})
    void noticesEachSafeguardMissing(Safeguard missing, String complaint) {
        assertThat(LongStream.range(0, 500)
                        .mapToObj(seed -> Simulation.run(seed, Set.of(missing), false, scratch))
                        .filter(Result::brokePromise)
                        .anyMatch(result ->
                                result.failure().orElseThrow().getMessage().startsWith(complaint)))
                .isTrue();
    }

    @Test
    void theSameSeedGivesTheSameRun() {
        for (long seed = 0; seed < 10; seed++) {
            assertThat(Simulation.run(seed, Set.of(), true, scratch).trace())
                    .isNotEmpty()
                    .isEqualTo(Simulation.run(seed, Set.of(), true, scratch).trace());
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
