package io.hapax.server;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.hapax.store.server.Scripts;
import io.hapax.testing.Capability;
import io.hapax.testing.GatewayCalls;
import io.hapax.testing.Http;
import io.hapax.testing.ManualsAccount;
import io.hapax.testing.Needs;
import io.hapax.testing.TestEngine;
import io.vertx.core.json.JsonObject;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.URI;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

@Needs(Capability.EMBEDDED)
class ServiceAccountTest {
    private static final String TABLE = "billing.usage";

    private record Calls(URI url, TestEngine engine) implements GatewayCalls {}

    @Test
    void theGrantsInTheManualAreEnough(@TempDir Path directory) throws IOException {
        try (TestEngine engine = engineWithTheManualsAccount(directory.resolve("engine"))) {
            Scripts.read("billing.sql").orElseThrow().forEach(engine::query);
            var upstream = new GatewayOptions.Upstream(engine.url(), ManualsAccount.CREDENTIALS, null);

            try (var first = new Gateway(GatewayOptions.local(directory.resolve("first"), upstream))) {
                var calls = new Calls(first.url(), engine);
                calls.guardWith(TABLE, new JsonObject("{\"key\": [\"metric_id\"], \"auditDays\": 1}"));
                assertThat(written(calls, "JSONEachRow", "{\"metric_id\": \"a\"} {\"metric_id\": \"a\"}"))
                        .isEqualTo(1);
                assertThat(written(calls, "TSKV", "metric_id=a\nmetric_id=b\n")).isEqualTo(1);
                awaitAudited(engine, 2);
            }
            engine.query("INSERT INTO " + TABLE + " (metric_id) VALUES ('c')");
            try (var second = new Gateway(GatewayOptions.local(directory.resolve("second"), upstream))) {
                var calls = new Calls(second.url(), engine);
                calls.query("DELETE FROM " + TABLE + " WHERE metric_id = 'a'");
                assertThat(calls.insert(TABLE, "TSKV", "metric_id=a\n").status())
                        .isEqualTo(409);
                calls.admin(TABLE + "/forget")
                        .post("{\"keys\": [{\"metric_id\": \"a\"}]}")
                        .orFail();
                assertThat(written(calls, "CSVWithNames", "metric_id\na\nb\nc\n"))
                        .isEqualTo(1);
                assertThat(calls.admin(TABLE + "/verify").post("").text()).contains("\"ok\" : true");
                assertThat(calls.admin(TABLE + "/keys")
                                .post("{\"keys\": [{\"metric_id\": 7}, {\"metric_id\": \"b\"}]}")
                                .text())
                        .contains("\"known\" : true");
                awaitAudited(engine, 4);
                defineASource(calls);
                calls.release(TABLE);
                useAPrimaryKeyTable(calls);
            }
        }
    }

    private static void defineASource(GatewayCalls calls) throws IOException {
        try (var silentBroker = new ServerSocket(0, 50, InetAddress.getLoopbackAddress())) {
            Http source = calls.http().path("/admin/sources/usage");
            source.put("""
                    {"table": "%s", "topics": ["usage"], "properties": {"bootstrap.servers": "127.0.0.1:%d"}}""".formatted(TABLE, silentBroker.getLocalPort())).orFail();
            source.delete().orFail();
        }
    }

    private static void useAPrimaryKeyTable(GatewayCalls calls) {
        calls.query("CREATE TABLE billing.plans (customer STRING, plan STRING, PRIMARY KEY (customer) NOT ENFORCED)");
        calls.query("INSERT INTO billing.plans VALUES ('a', 'free'), ('a', 'paid')");
        assertThat(calls.admin("billing.plans/lookup")
                        .post("{\"keys\": [{\"customer\": \"a\"}]}")
                        .text())
                .contains("paid");
        calls.query("DROP TABLE billing.plans");
    }

    private static void awaitAudited(TestEngine engine, int rows) {
        await().atMost(GatewayCalls.PATIENCE)
                .pollInterval(Duration.ofMillis(500))
                .until(() -> engine.query("SELECT count() FROM " + TABLE + "_duplicates")
                        .equals("" + rows));
    }

    private static int written(GatewayCalls gateway, String format, String rows) {
        return GatewayCalls.summary(gateway.insert(TABLE, format, rows)).getInteger("written");
    }

    private static TestEngine engineWithTheManualsAccount(Path directory) throws IOException {
        ManualsAccount.addTo(directory, List.of("billing"), "operations.md");
        return TestEngine.own(directory, ManualsAccount.STRICT);
    }
}
