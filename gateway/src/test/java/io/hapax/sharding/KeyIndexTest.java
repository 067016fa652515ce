package io.hapax.sharding;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.rows.Keys;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class KeyIndexTest {
    @Test
    void agreesWithAListOfTheKeys() {
        var random = new Random(1);
        var outcomes = new HashSet<Boolean>();
        for (int round = 0; round < 500; round++) {
            List<String> some = draw(random);
            List<String> others = draw(random);
            KeyIndex index = indexOf(some);
            boolean shared = !Collections.disjoint(some, others);

            assertThat(IntStream.range(0, some.size())
                            .map(index::firstRowLike)
                            .boxed()
                            .toList())
                    .isEqualTo(some.stream().map(some::indexOf).toList());
            assertThat(index.sharesKeyWith(indexOf(others))).isEqualTo(shared);
            outcomes.add(shared);
        }
        assertThat(outcomes).hasSize(2);
    }

    private static List<String> draw(Random random) {
        return random.ints(random.nextInt(40), 0, 300).mapToObj(String::valueOf).toList();
    }

    private static KeyIndex indexOf(List<String> keys) {
        return new KeyIndex(
                Keys.of(keys.stream().map(key -> key.getBytes(UTF_8)).toArray(byte[][]::new)));
    }
}
