package io.hapax.store.table;

import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.parts.Mutation;
import io.hapax.parts.Part;
import io.hapax.parts.ServerClock;
import java.io.IOException;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class SnapshotQueryTest {
    /** Parts are given as partition_firstBlock_lastBlock_rows. */
    private static SnapshotQuery listing(String names) {
        List<Part> parts = Arrays.stream(names.split(" "))
                .map(name -> {
                    String[] fields = name.split("_", -1);
                    long first = Long.parseLong(fields[1]);
                    return new Part(
                            name,
                            fields[0],
                            first,
                            Long.parseLong(fields[2]),
                            first,
                            Long.parseLong(fields[3]),
                            name,
                            0,
                            0,
                            false,
                            0);
                })
                .toList();
        return new SnapshotQuery(Set.of(), new ServerClock(0, 0), parts, List.of());
    }

    @ParameterizedTest
    @CsvSource({
        "a_0_0_5 a_1_1_5, a_0_0_5 a_1_1_5 b_0_0_1, true",
        "a_0_0_5 a_1_1_5, a_0_1_10,                true",
        "a_0_0_5 a_1_1_0, a_0_0_5,                 true",
        "a_0_0_5 a_1_1_5, a_0_0_5 a_2_2_5,         false",
        "a_0_0_5 b_0_0_5, b_0_1_10,                false"
    })
    void aPartThatIsSetAsideShowsAndAMergeDoesNot(String earlier, String later, boolean covered) {
        assertThat(listing(later).covers(listing(earlier))).isEqualTo(covered);
    }

    private static List<Mutation> deletes(Boolean... done) {
        return IntStream.range(0, done.length)
                .mapToObj(i -> new Mutation("mutation_" + i, Map.of("", (long) i), Mutation.Effect.DELETES, done[i]))
                .toList();
    }

    /** Gives those answers in turn, and fails unless each is asked for. */
    private static SnapshotQuery ask(List<Mutation> earlier, List<List<Mutation>> answers) throws IOException {
        Iterator<List<Mutation>> left = answers.iterator();
        SnapshotQuery seen = SnapshotQuery.ask(
                () -> new SnapshotQuery(Set.of(), new ServerClock(0, 0), List.of(), left.next()), earlier);
        assertThat(left).isExhausted();
        return seen;
    }

    @Test
    void unchangedMutationsTakeOneStatement() throws IOException {
        assertThat(ask(deletes(true, false), List.of(deletes(true, false))).mutations())
                .isEqualTo(deletes(true, false));
    }

    @Test
    void aMutationIsDoneOnlyIfItWasBeforeThePartsWereListed() throws IOException {
        SnapshotQuery seen = ask(deletes(false), List.of(deletes(true, false), deletes(true, true, true)));

        assertThat(seen.mutations()).isEqualTo(deletes(true, false, false));
    }
}
