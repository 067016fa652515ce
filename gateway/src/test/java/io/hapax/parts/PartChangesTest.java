package io.hapax.parts;

import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.parts.Mutation.Effect;
import io.hapax.types.Column;
import io.hapax.types.TableSchema;
import java.time.ZoneOffset;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** A part is written as its name and rows, such as {@code a_1_2_1=10}; {@code m} marks a masked one, and {@code x} a due one. */
class PartChangesTest {
    private static final long NOW = 1000;

    @ParameterizedTest(name = "{0}")
    @CsvSource(delimiter = '|', textBlock = """
            an insert                | a_1_1_0=5           | a_1_1_0=5 a_2_2_0=3 |                               | false | 3
            a merge                  | a_1_1_0=5 a_2_2_0=3 | a_1_2_1=8           |                               | false | 0
            a merge with a new part  | a_1_1_0=5           | a_1_2_1=8           | a_1_1_0=5 a_2_2_0=3           | false | 3
            a drop                   | a_1_1_0=5 b_2_2_0=3 | b_2_2_0=3           |                               | true  | 0
            a merge that lost rows   | a_1_1_0=5 a_2_2_0=3 | a_1_2_1=7           |                               | true  | 0
            new rows that hide a loss| a_1_1_0=5           | a_1_2_2=7           | a_1_1_1=4 a_2_2_0=3           | true  | 3
            a purge of masked rows   | a_1_1_0=5m          | a_1_1_1=3           |                               | false | 0
            an expiry                | a_1_1_0=5x          | a_1_1_1=3           |                               | false | 0
            a part that expired      | a_1_1_0=5x          |                     |                               | false | 0
            a killed mutation        | a_1_1_0=5           | a_1_1_0_7=5         |                               | true  | 0
            a patch that is unknown  | a_1_1_0=5           | a_1_1_0=5 patch-f-a_3_3_0_2=1 |                     | true  | 0
            """)
    void aRemovalIsToldFromAllElse(
            String what, String before, String after, String inactive, boolean removal, long added) {
        var changes = new PartChanges(
                listOf(before), snapshot(after, List.of()), listOf(inactive).all());

        assertThat(changes.hasRemoval()).isEqualTo(removal);
        assertThat(changes.addedRows()).isEqualTo(added);
    }

    @ParameterizedTest
    @CsvSource({
        "NONE,         a_1_1_0_2=5,  false",
        "DELETES,      a_1_1_0_2=5,  false",
        "DELETES,      a_1_1_0_2=4,  true",
        "DELETES,      a_1_1_0_2=5m, true",
        "EXPIRES,      a_1_1_0_2=4,  false",
        "CHANGES_KEYS, a_1_1_0_2=5,  true"
    })
    void aMutationIsARemovalOnlyIfItCanHaveTakenAKey(Effect effect, String after, boolean removal) {
        var mutation = new Mutation("2", Map.of("", 2L), effect, true);

        assertThat(new PartChanges(listOf("a_1_1_0=5"), snapshot(after, List.of(mutation)), List.of()).hasRemoval())
                .isEqualTo(removal);
    }

    @Test
    void aMergeOfKnownAndUnseenPartsIsAmbiguousUntilItsSourcesAreListed() {
        TableSnapshot merged = snapshot("a_1_2_1=8", List.of());

        assertThat(new PartChanges(listOf("a_1_1_0=5"), merged, List.of()).isAmbiguous())
                .isTrue();
        assertThat(new PartChanges(
                                listOf("a_1_1_0=5"), merged, listOf("a_2_2_0=3").all())
                        .isAmbiguous())
                .isFalse();
    }

    private static TableSnapshot snapshot(String parts, List<Mutation> mutations) {
        var schema = new TableSchema(List.of(Column.ordinary("id", "String")), List.of("id"), ZoneOffset.UTC);
        var definition = new Definition("uuid", schema, List.of(), true, false, List.of());
        return new TableSnapshot(definition, listOf(parts), mutations, Map.of(), new ServerClock(NOW, NOW));
    }

    private static PartList listOf(String parts) {
        return new PartList(
                Stream.ofNullable(parts)
                        .flatMap(some -> Stream.of(some.split(" ")))
                        .map(PartChangesTest::part)
                        .toList(),
                false,
                0);
    }

    private static Part part(String text) {
        String name = text.substring(0, text.indexOf('='));
        String[] fields = name.split("_", -1);
        long first = Long.parseLong(fields[1]);
        long expiry = text.endsWith("x") ? NOW - 1 : NOW + 100;
        return new Part(
                name,
                fields[0],
                first,
                Long.parseLong(fields[2]),
                fields.length > 4 ? Long.parseLong(fields[4]) : first,
                Long.parseLong(text.replaceAll(".*=|[mx]", "")),
                text,
                expiry,
                expiry,
                text.endsWith("m"),
                0);
    }
}
