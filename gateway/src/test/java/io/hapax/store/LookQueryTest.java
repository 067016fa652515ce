package io.hapax.store;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.Arrays;
import java.util.stream.Collectors;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class LookQueryTest {
    /** Parts are given as partition_firstBlock_lastBlock_rows. */
    private static LookQuery look(String parts) {
        return LookQuery.parse(Arrays.stream(parts.split(" "))
                .map(part -> part.replaceFirst("(.+)_(.+)_(.+)_(.+)", "part\t$0\t$1\t$2\t$3\t$2\t$4\thash\t[0,0]"))
                .collect(Collectors.joining("\n")));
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
        assertThat(look(later).covers(look(earlier))).isEqualTo(covered);
    }
}
