package io.hapax.guard;

import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.guard.Parts.Growth;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.stream.Collectors;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** A part is written as its name, its rows, and optionally the first and last expiry, joined by colons. */
class PartsTest {
    private static final long NOW = 100;

    @ParameterizedTest(name = "{0}")
    @CsvSource(delimiter = '|', textBlock = """
            # case                        | earlier                       | later                     | rows | exact | gapless | merged
            nothing happened              | a_1_1_0:5                     | a_1_1_0:5                 | 0    | true  | true    | false
            inserts in two partitions     | a_1_1_0:5                     | a_1_1_0:5 b_2_2_0:1 a_3_3_0:2 | 3 | true | true    | false
            old parts merged              | a_1_1_0:5 a_2_2_0:1           | a_1_2_1:6                 | 0    | true  | true    | false
            old and new merged            | a_1_1_0:5                     | a_1_3_1:7 b_2_2_0:1       | 3    | true  | true    | true
            merged after an old mutation  | a_1_1_0_2:5                   | a_1_3_1_2:7               | 2    | true  | true    | true
            a block number is unused      | a_1_1_0:5                     | a_1_1_0:5 a_3_3_0:2       | 2    | true  | false   | false
            an empty part fills no gap    | a_1_1_0:5                     | a_1_1_0:5 b_2_2_1:0 a_3_3_0:2 | 2 | true | false   | false
            some rows expired             | a_1_1_0:5:90:200              | a_1_1_1:3:150:200         | 0    | true  | true    | false
            a whole part expired          | a_1_1_0:5:90:100 b_2_2_0:1    | b_2_2_0:1                 | 0    | true  | true    | false
            an empty part was cleared     | a_1_1_1:0 b_2_2_0:1           | b_2_2_0:1                 | 0    | true  | true    | false
            expiry hides how many came    | a_1_1_0:5:90:200              | a_1_2_1:6:150:200         | 1    | false | true    | true
            """)
    void tellsWhatWasAdded(
            String name, String earlier, String later, long rows, boolean exact, boolean gapless, boolean merged) {
        assertThat(growth(earlier, later).orElseThrow())
                .extracting(Growth::rows, Growth::exact, Growth::gapless, Growth::merged)
                .containsExactly(rows, exact, gapless, merged);
    }

    @ParameterizedTest(name = "{0}")
    @CsvSource(delimiter = '|', textBlock = """
            a part is gone                     | a_1_1_0:5 b_2_2_0:1 | b_2_2_0:1
            a part is being dropped            | a_1_1_0:5           | a_1_1_1:0
            a part not wholly expired is gone  | a_1_1_0:5:90:101    | ''
            rows left before they expired      | a_1_1_0:5:101:200   | a_1_1_1:3:150:200
            a mutation kept the count          | a_1_1_0:5           | a_1_1_0_2:5
            a pending mutation was applied     | a_1_1_0:5 a_3_3_0:1 | a_1_3_1_2:6
            a new part was mutated             | ''                  | a_1_1_0_2:5
            a patch came                       | a_1_1_0:5           | a_1_1_0:5 patch-a_3_3_0_2:1
            a name came round with other rows  | a_1_1_0:5           | a_1_1_0:6
            a number came round                | a_2_2_0:5           | a_2_2_0:5 b_1_1_0:1
            """)
    void vouchesForNothingIfOldRowsMayHaveChanged(String name, String earlier, String later) {
        assertThat(growth(earlier, later)).isEmpty();
    }

    /** An addition is written as its series, its rows, and whether it is gapless. */
    @ParameterizedTest(name = "{0}")
    @CsvSource(delimiter = '|', textBlock = """
            each partition counts from 0      | a_0_0_0:5           | a_0_1_1:7 b_0_0_0:1           | a:2:true b:1:true
            a block is still on its way       | a_0_0_0:5           | a_0_0_0:5 a_2_2_0:1           | a:1:false
            a dropped partition is used again | ''                  | a_3_3_0:1                     | a:1:false
            a block came after a later one    | a_0_0_0:5 a_2_2_0:1 | a_0_0_0:5 a_1_1_0:1 a_2_2_0:1 | unknown
            a replica has yet to merge        | a_0_1_1:6           | a_0_0_0:5 a_1_1_0:1           | unknown
            a partition is gone               | a_0_0_0:5 b_0_0_0:1 | b_0_0_0:1                     | unknown
            """)
    void tellsWhatWasAddedToEachPartitionOfAReplicatedTable(
            String name, String earlier, String later, String expected) {
        assertThat(new Parts(parts(later).all(), true)
                        .additionsSince(new Parts(parts(earlier).all(), true), NOW)
                        .map(additions -> additions.stream()
                                .map(added -> added.newRows().series() + ":"
                                        + added.growth().rows() + ":"
                                        + added.growth().gapless())
                                .collect(Collectors.joining(" ")))
                        .orElse("unknown"))
                .isEqualTo(expected);
    }

    private static Optional<Growth> growth(String earlier, String later) {
        return parts(later).growthSince(parts(earlier), NOW);
    }

    private static Parts parts(String text) {
        return new Parts(
                text.isEmpty()
                        ? List.of()
                        : Arrays.stream(text.split(" ")).map(PartsTest::part).toList());
    }

    private static Part part(String text) {
        String[] fields = (text + ":0:0").split(":", -1);
        String[] name = fields[0].split("_", -1);
        return new Part(
                fields[0],
                name[0],
                Long.parseLong(name[1]),
                Long.parseLong(name[2]),
                Long.parseLong(name[name.length > 4 ? 4 : 1]),
                Long.parseLong(fields[1]),
                text,
                Long.parseLong(fields[2]),
                Long.parseLong(fields[3]));
    }
}
