package io.hapax.admin;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.hapax.testing.Account;
import io.hapax.testing.Capability;
import io.hapax.testing.GatewayCalls;
import io.hapax.testing.Needs;
import io.hapax.testing.TestEngine;
import io.hapax.testing.TestGateway;
import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

@Needs(Capability.ACCOUNTS)
@Tag("long")
class HistoryTest {
    @Test
    void countsOutliveARestartAndAreShownOnlyToThoseWhoSeeTheTable(@TempDir Path directory) {
        try (TestEngine engine = TestEngine.own(directory.resolve("engine"))) {
            String table = engine.newDatabase() + ".t";
            engine.query("CREATE TABLE " + table + " (id UInt32) ENGINE = MergeTree ORDER BY id");
            try (var first = TestGateway.own(engine, engine.url(), directory.resolve("first"))) {
                first.guard(table, "id");
                first.insert(table, "CSV", "1\n2\n2\n").orFail();
                assertThat(first.insert(table, "CSV", "two\n").status()).isEqualTo(400);
            }
            try (var second = TestGateway.own(engine, engine.url(), directory.resolve("second"))) {
                second.insert(table, "CSV", "2\n3\n").orFail();

                await().atMost(GatewayCalls.PATIENCE)
                        .until(() -> total(second, table, "15m").get(0) == 5);
                for (String range : List.of("15m", "1h", "24h", "7d")) {
                    assertThat(total(second, table, range)).as(range).containsExactly(5, 2, 1);
                }
                assertThat(new JsonObject(second.http()
                                        .path("/admin/history")
                                        .get()
                                        .text())
                                .getJsonArray("tables"))
                        .containsExactly(JsonObject.of(
                                "path", "/admin/tables/" + table, "received", 5, "duplicates", 2, "failedInserts", 1));
                assertThat(second.http()
                                .path("/admin/history")
                                .as(Account.OWNER)
                                .get()
                                .orFail()
                                .text())
                        .doesNotContain(table, "\"received\" : 5");
                assertThat(second.admin(table + "/history")
                                .as(Account.OWNER)
                                .get()
                                .status())
                        .isEqualTo(403);
                assertThat(second.admin(table + "/history")
                                .parameter("range", "1y")
                                .get()
                                .text())
                        .contains("must be 15m, 1h, 24h or 7d");
            }
        }
    }

    private static List<Integer> total(GatewayCalls gateway, String table, String range) {
        JsonArray samples = new JsonObject(gateway.admin(table + "/history")
                        .parameter("range", range)
                        .get()
                        .orFail()
                        .text())
                .getJsonArray("samples");
        JsonObject last = samples.getJsonObject(samples.size() - 1);
        return List.of(last.getInteger("received"), last.getInteger("duplicates"), last.getInteger("failedInserts"));
    }
}
