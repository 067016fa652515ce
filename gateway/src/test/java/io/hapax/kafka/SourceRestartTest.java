package io.hapax.kafka;

import static io.hapax.kafka.TestSource.BROKER;
import static io.hapax.kafka.TestSource.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.testing.Fault;
import io.hapax.testing.FaultyLink;
import io.hapax.testing.GatewayProcess;
import io.hapax.testing.TestEngine;
import io.hapax.testing.Usage;
import io.vertx.core.json.JsonObject;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.apache.kafka.clients.admin.MemberDescription;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** One story, since an engine and two gateway processes are dear. All of it runs on SASL over TLS. */
class SourceRestartTest {
    @TempDir
    Path directory;

    @Test
    void anOutageAKillAndAFullRewindLeaveEachMetricOnce() throws IOException {
        Path secrets = Files.createDirectory(directory.resolve("secrets"));
        Files.writeString(secrets.resolve("ca.pem"), BROKER.certificate);
        Files.writeString(secrets.resolve("scram"), "out of date\n");
        try (var engine = TestEngine.own(directory.resolve("engine"));
                var link = FaultyLink.to(engine.url())) {
            Usage usage;
            TestSource source;
            TestSource paused;
            try (var gateway = startGateway(engine, link)) {
                usage = Usage.guardedBy(gateway);
                source = TestSource.into(gateway, usage.table(), 3);
                paused = TestSource.into(gateway, usage.table(), 1);
                source.send(0, 300);
                String group = source.start(secure(source, "PLAIN", "env:HAPAX_SECRET_KAFKA", BROKER.certificate))
                        .getString("group");
                paused.start(secure(paused, "SCRAM-SHA-512", "file:scram", "file:ca.pem"));
                paused.awaitState("retrying", "Authentication failed");
                paused.admin("/pause").post("").orFail();
                paused.send(5000, 5010);
                source.awaitDrained();

                rideOutAnOutage(source, group, link);

                // ClickHouse stores these rows, and the gateway dies before it hears so.
                var unanswered = link.once("m-60000", Fault.forward().then(Fault.hold()));
                long committed = source.committed(group);
                source.send(60_000, 60_001);
                unanswered.awaitSprung();
                eventually(() -> assertThat(usage.stored()).contains(60_000));
                gateway.kill();
                assertThat(source.committed(group)).isEqualTo(committed);
            }
            source.send(60_001, 60_100);
            try (var gateway = startGateway(engine, link)) {
                source = source.through(gateway);
                paused = paused.through(gateway);
                assertThat(source.awaitDrained().getJsonObject("activity").getLong("duplicates"))
                        .isEqualTo(1);
                assertThat(paused.status().getString("state")).isEqualTo("paused");
                assertThat(usage.stored()).hasSize(700);

                Files.writeString(secrets.resolve("scram"), TestBroker.SCRAM_PASSWORD + "\n");
                paused.admin("/resume").post("").orFail();
                source.rewind("start").orFail();
                assertThat(source.awaitDrained().getJsonObject("activity").getLong("records"))
                        .isEqualTo(800);
                paused.awaitDrained();
                assertThat(usage.stored()).hasSize(710).doesNotHaveDuplicates();
                usage.assertViewEqualsTable();
                assertThat(List.of(
                                engine.query("SELECT spec FROM hapax.sources"),
                                gateway.http().path("/admin/sources").get().text(),
                                Files.readString(GatewayProcess.LOG)))
                        .allSatisfy(text ->
                                assertThat(text).doesNotContain("9d\\", TestBroker.SCRAM_PASSWORD, "out of date"));
            }
        }
    }

    private static void rideOutAnOutage(TestSource source, String group, FaultyLink link) {
        List<String> members = members(group);
        link.refuseConnections();
        source.send(300, 600);
        eventually(
                () -> assertThat(source.gateway().http().path("/metrics").get().text())
                        .contains("hapax_source_failing{source=\"" + source.topic() + "\"} 1.0")
                        .contains("hapax_source_lag{source=\"" + source.topic() + "\"} 300.0"));
        link.heal();
        source.awaitDrained();
        assertThat(source.deadLetters("offset")).isEmpty();
        assertThat(members(group)).hasSize(1).isEqualTo(members);
    }

    private static List<String> members(String group) {
        return TestBroker.get(BROKER.admin
                        .describeConsumerGroups(List.of(group))
                        .describedGroups()
                        .get(group))
                .members()
                .stream()
                .map(MemberDescription::consumerId)
                .toList();
    }

    private GatewayProcess startGateway(TestEngine engine, FaultyLink link) {
        return new GatewayProcess(
                engine,
                link.url(),
                directory.resolve("data"),
                "--secrets-dir=" + directory.resolve("secrets"),
                "HAPAX_KAFKA_BROKERS=" + BROKER.address + "," + BROKER.secureAddress,
                "HAPAX_SECRET_KAFKA=" + TestBroker.PLAIN_PASSWORD);
    }

    private static JsonObject secure(TestSource source, String mechanism, String password, String certificate) {
        return source.definition(new JsonObject()
                .put("bootstrap.servers", BROKER.secureAddress)
                .put("session.timeout.ms", 5000)
                .put("security.protocol", "SASL_SSL")
                .put("sasl.mechanism", mechanism)
                .put("sasl.username", TestBroker.USER)
                .put("sasl.password", password)
                .put("ssl.truststore.certificates", certificate));
    }
}
