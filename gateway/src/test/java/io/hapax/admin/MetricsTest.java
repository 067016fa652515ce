package io.hapax.admin;

import static java.util.stream.Collectors.toSet;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.dataformat.yaml.YAMLMapper;
import io.hapax.testing.Http;
import io.hapax.testing.TestGateway;
import io.vertx.core.json.JsonObject;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Set;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

class MetricsTest {
    private static String table;
    private static List<String> samples;
    private static Set<String> names;

    @BeforeAll
    static void scrapeAGatewayThatDoesABitOfEverything() throws IOException {
        TestGateway gateway = TestGateway.shared();
        Http source = gateway.http().path("/admin/sources/metered");
        try (var troubled = new TroubledTable(gateway)) {
            table = troubled.name;
            gateway.guardWith(table, new JsonObject("{\"key\": [\"id\"], \"auditDays\": 1}"));
            gateway.insert(table, "TSKV", "id=a\nid=b\nid=a\n").orFail();
            source.put(troubled.sourceWithoutBroker()).orFail();
            samples = Http.to(gateway.url())
                    .path("/metrics")
                    .get()
                    .text()
                    .lines()
                    .filter(line -> !line.startsWith("#"))
                    .toList();
            source.delete().orFail();
        }
        names = samples.stream().map(line -> line.split("[{ ]", 2)[0]).collect(toSet());
    }

    @Test
    void everyNameStartsWithHapaxAndTheCountsAreTrue() {
        String label = "{table=\"" + table + "\"} ";

        assertThat(names).allMatch(name -> name.startsWith("hapax_"));
        assertThat(samples)
                .contains(
                        "hapax_clickhouse_up 1.0",
                        "hapax_rows_received_total" + label + "3.0",
                        "hapax_rows_written_total" + label + "2.0",
                        "hapax_rows_duplicate_total" + label + "1.0",
                        "hapax_commit_seconds_count" + label + "1");
    }

    @Test
    void theExampleAlertsUseOnlyMetricsThatExist() throws IOException {
        JsonNode rules = new YAMLMapper().readTree(Path.of("deploy/alerts.yml").toFile());

        assertThat(namesIn(rules.findValuesAsText("expr").toString()))
                .isNotEmpty()
                .isSubsetOf(names);
    }

    @Test
    void theManualNamesOnlyMetricsThatExist() throws IOException {
        assertThat(namesIn(Files.readString(Path.of("../docs/operations.md"))))
                .isNotEmpty()
                .isSubsetOf(names);
    }

    private static List<String> namesIn(String text) {
        return Pattern.compile("hapax_\\w+")
                .matcher(text)
                .results()
                .map(MatchResult::group)
                .toList();
    }
}
