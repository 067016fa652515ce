package io.hapax.cli;

import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.testing.Capability;
import io.hapax.testing.Needs;
import io.hapax.testing.TestEngine;
import io.hapax.testing.TestGateway;
import io.vertx.core.json.JsonObject;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.apache.commons.lang3.ArrayUtils;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** On a gateway of its own, since {@code export} and {@code --prune} reach every guard. */
@Needs(Capability.EMBEDDED)
class ApplyTest {
    @TempDir
    static Path directory;

    private static TestEngine engine;
    private static TestGateway gateway;
    private static ServerSocket silentBroker;

    @BeforeAll
    static void start() throws IOException {
        engine = TestEngine.own(directory.resolve("engine"));
        gateway = TestGateway.own(engine, engine.url(), directory.resolve("gateway"));
        silentBroker = new ServerSocket(0, 50, InetAddress.getLoopbackAddress());
        for (String database : List.of("db", "`o.d%d`")) {
            engine.query("CREATE DATABASE " + database);
            engine.query("CREATE TABLE " + database
                    + ".t (id String, no UInt8, `010` UInt8, `é: #` UInt8) ENGINE = MergeTree ORDER BY id");
        }
    }

    @AfterAll
    static void stop() throws IOException {
        silentBroker.close();
        gateway.close();
        engine.close();
    }

    @AfterEach
    void removeAll() throws IOException {
        assertThat(apply("guards:\nsources:\n", "--prune").status()).isEqualTo(Main.OK);
    }

    private static Run apply(String yaml, String... options) throws IOException {
        Path file = Files.writeString(
                directory.resolve("hapax.yaml"), yaml.replace("BROKER", "127.0.0.1:" + silentBroker.getLocalPort()));
        return Run.at(gateway, ArrayUtils.addAll(new String[] {"apply", file.toString()}, options));
    }

    private static String export() {
        return Run.at(gateway, "export").out();
    }

    @Test
    void whatIsExportedCanBeAppliedAgainAndElsewhere() throws IOException {
        String yaml = """
                \uFEFFguards:
                  db.t: {key: id, remember: 30D}
                  o%2Ed%25d.t:
                    key: [no, 010, "é: #"]
                sources:
                  usage:
                    table: o%2Ed%25d.t
                    topics: [usage]
                    properties: {bootstrap.servers: "BROKER", session.timeout.ms: 7000}
                """.replace("\n", "\r\n");
        assertThat(apply(yaml, "--dry-run").out())
                .contains("+ guard db.t", "+ remember: \"30d\"", "+ source usage", "3 changes to make");
        assertThat(export()).isEqualTo("guards: {}\nsources: {}\n");

        assertThat(apply(yaml).out()).contains("3 changes made");
        gateway.query("CREATE TABLE db.latest (id STRING, PRIMARY KEY (id) NOT ENFORCED)");
        String exported = export();

        assertThat(gateway.status("o%2Ed%25d.t").getJsonArray("key")).containsExactly("no", "010", "é: #");
        assertThat(exported)
                .contains("remember: 30d", "mode: enforce", "session.timeout.ms: '7000'")
                .doesNotContain("latest");
        assertThat(apply(yaml).out()).isEqualTo("Nothing to change.\n");
        assertThat(apply(exported, "--prune").out()).isEqualTo("Nothing to change.\n");
        removeAll();
        assertThat(export()).isEqualTo("guards: {}\nsources: {}\n");
        apply(exported);
        assertThat(export()).isEqualTo(exported);
        assertThat(gateway.status("db.latest").containsKey("primaryKey")).isTrue();
    }

    @Test
    void aGuardIsRekeyedOrReleasedOnlyWhenAsked() throws IOException {
        gateway.guardWith("db.t", new JsonObject("{\"key\": [\"id\"], \"remember\": \"1h\"}"));

        assertThat(apply("guards:\n").out()).contains("The guard db.t is not in the file, and stays");
        assertThat(apply("sources:\n", "--prune").out()).isEqualTo("Nothing to change.\n");
        assertThat(apply("", "--prune").status()).isEqualTo(Main.MISUSED);
        assertThat(apply("guards:\n  db.t:\n    mode: observe\n    key: [no]\n").err())
                .contains("hapax.yaml:4: ", "--rekey");
        assertThat(apply("guards: {db.t: {key: id, buckets: 2}}").err()).contains("--rekey");
        assertThat(gateway.status("db.t").getMap())
                .containsAllEntriesOf(Map.of("key", List.of("id"), "mode", "enforce"));

        assertThat(apply("guards: {db.t: {key: no}}", "--rekey").out())
                .isEqualTo("~ guard db.t\n    - key: [\"id\"]\n    + key: [\"no\"]\n1 change made.\n");
        assertThat(gateway.status("db.t").getMap())
                .containsAllEntriesOf(Map.of("key", List.of("no"), "remember", "1h"));
        assertThat(apply("guards:\n", "--prune").out()).startsWith("- guard db.t");
        assertThat(gateway.admin("db.t").get().status()).isEqualTo(404);
    }

    @Test
    void allErrorsAreReportedWithTheirLinesAndNothingIsChanged() throws IOException {
        Run run = apply("""
                guards:
                  o%2Ed%25d.t: {key: id}
                  db.t:
                    mode: watch
                    remembr: forever
                    key: [nope]
                    auditDays: -1
                  db.absent: {key: id}
                  bare: {key: id}
                  db.t: {key: id}
                sources:
                  one:
                    table: db.t
                  two:
                    table: db.t
                    topics: usage
                    properties:
                      bootstrap.servers: BROKER
                      sasl.password: s3cr3t
                tables: []
                """);

        assertThat(run.err()
                        .lines()
                        .map(line -> line.replaceFirst(".*hapax.yaml:", ""))
                        .toList())
                .satisfiesExactly(
                        line -> assertThat(line).startsWith("4: db.t: 'mode' must be"),
                        line -> assertThat(line).startsWith("5: db.t: 'remembr' is unknown"),
                        line -> assertThat(line).startsWith("6: db.t: ").contains("'nope' does not exist"),
                        line -> assertThat(line).startsWith("7: db.t: 'auditDays' must be"),
                        line -> assertThat(line).startsWith("8: db.absent: ").contains("does not exist"),
                        line -> assertThat(line).startsWith("9: bare: name a table with its database"),
                        line -> assertThat(line).startsWith("10: 'db.t' stands twice"),
                        line -> assertThat(line).startsWith("12: one: ").contains("'topics'"),
                        line -> assertThat(line)
                                .startsWith("19: two: ")
                                .contains("sasl.password")
                                .doesNotContain("s3cr3t"),
                        line -> assertThat(line).startsWith("20: unknown section"),
                        line -> assertThat(line).contains("nothing was changed"));
        assertThat(run.status()).isEqualTo(Main.MISUSED);
        assertThat(apply("guards:\n  db.t:\n\tkey: id\n").err()).contains("hapax.yaml:3: ");
        assertThat(apply("sources: {s: {table: db.t, topics: a, properties: {bootstrap.servers: 'BROKER'}}}")
                        .err())
                .contains("would have no guard");
        assertThat(export()).isEqualTo("guards: {}\nsources: {}\n");
    }
}
