package io.hapax.http;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.testing.GatewayCalls;
import io.hapax.testing.Reply;
import io.hapax.testing.TestEngine;
import io.hapax.testing.TestGateway;
import io.vertx.core.json.JsonObject;
import java.io.IOException;
import java.util.List;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.commons.io.IOUtils;
import org.junit.jupiter.api.Named;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

class KeySpellingsEndToEndTest {
    /** ClickHouse makes up a key for a row of each of these. */
    private static final Set<String> WITHOUT_KEY = Set.of("""
            string-json-null-is-empty string-csv-null-marker string-tsv-null-marker string-values-null-default
            uuid-values uint64-json-zero-like uint8-tsv-empty lowcardinality-json lowcardinality-nullable-csv
            nullable-json nullable-values nullable-int-json rows-json-empty-object rows-json-missing-key-default
            rows-csv-empty-default enum-json-missing-is-first-name""".split("\\s+", -1));

    /** The cases of one key type share a table, so a key sent in two formats must also be one key. */
    static Stream<Named<List<JsonObject>>> casesByType() throws IOException {
        return IOUtils.resourceToString("/key-spellings.jsonl", UTF_8)
                .lines()
                .map(JsonObject::new)
                .collect(Collectors.groupingBy(
                        spelling -> spelling.getString("type"), TreeMap::new, Collectors.toList()))
                .entrySet()
                .stream()
                .map(type -> Named.of(type.getKey(), type.getValue()));
    }

    @ParameterizedTest
    @MethodSource("casesByType")
    void everySpellingGivesWhatADirectInsertGives(List<JsonObject> cases) {
        boolean recordedHere = TestEngine.shared().query("SELECT version()").startsWith("26.7.");
        try (var twins = new Twins("k " + cases.get(0).getString("type") + ", v UInt8", "k")) {
            for (JsonObject spelling : cases) {
                String name = spelling.getString("name");
                boolean otherCase = name.equals("rows-json-key-upper-case");
                if (WITHOUT_KEY.contains(name)
                        || (otherCase && !TestEngine.shared().isAtLeast(26, 7))) {
                    assertThat(TestGateway.shared()
                                    .insert(twins.guarded, spelling.getString("format"), spelling.getString("body"))
                                    .text())
                            .as(name)
                            .contains("no value for the key column k");
                    continue;
                }
                if (name.matches("rows-(csv|tsv)-bom")) {
                    continue; // The gateway strips the mark, which some releases store.
                }
                Reply reply = twins.insert("FORMAT " + spelling.getString("format"), spelling.getString("body"));
                if (!recordedHere) {
                    continue;
                }
                if (spelling.getString("error") == null) {
                    assertThat(GatewayCalls.summary(reply).getInteger("received"))
                            .as(spelling.getString("name"))
                            .isEqualTo(spelling.getJsonArray("stored").size());
                } else {
                    assertThat(reply.text()).contains("(" + spelling.getString("error") + ")");
                }
            }
            twins.assertFirstRowsAreStored();
        }
    }
}
