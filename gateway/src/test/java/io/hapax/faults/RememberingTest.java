package io.hapax.faults;

import static io.hapax.faults.Tables.COLUMNS;
import static io.hapax.faults.Tables.LAYOUT;
import static io.hapax.testing.GatewayCalls.patiently;
import static io.hapax.testing.Usage.range;
import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.testing.TestEngine;
import io.hapax.testing.Usage;
import io.vertx.core.json.JsonObject;
import java.util.List;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Which keys count as known when rows expire, are archived, or come around the gateway. */
class RememberingTest {
    /** Merges would otherwise wait hours between two deletions by TTL. */
    private static final String EAGER = " SETTINGS merge_with_ttl_timeout = 0";

    @RegisterExtension
    static final Rig rig = new Rig();

    private final TestEngine engine = rig.engine();

    @BeforeAll
    static void startGateway() {
        rig.start();
    }

    @Test
    void rowsThatExpireAreNeitherForgottenNorACauseToReadTheTableAgain() {
        // Odd metrics and all of partition 2 expire, which shrinks two parts and removes one.
        Usage usage = rig.guardForTest(Tables.withoutView(
                engine,
                COLUMNS + ", ends DateTime DEFAULT now() + if(part = 2 OR amount % 2 = 1, 2, 86400)",
                LAYOUT + " TTL ends" + EAGER));

        engine.query("SYSTEM STOP MERGES " + usage.table());
        usage.store(rig, range(0, 12));
        assertThat(rig.verify(usage).getInteger("keys")).isEqualTo(12);
        engine.query("SYSTEM START MERGES " + usage.table());
        awaitExpiry(usage, List.of(0, 4, 6, 10));

        assertThat(usage.store(rig, range(0, 13))).isOne();
        assertThat(rig.activity(usage, "rebuilds")).isOne();
        JsonObject audit = rig.verify(usage);
        assertThat(audit.getBoolean("ok")).isTrue();
        assertThat(audit.getInteger("keysWithoutRow")).isEqualTo(8);
    }

    @Test
    void rowsThatExpireOnArrivalReachTheViewOnce() {
        assertThat(engine.query("SELECT value FROM system.merge_tree_settings WHERE name = 'old_parts_lifetime'"))
                .as("the seconds for which the engine lists the parts that these rows came in")
                .isEqualTo("480");
        Usage usage = rig.guardForTest(Tables.withFragileView(
                engine,
                COLUMNS
                        + ", ends DateTime DEFAULT toDateTime(if(part = 2 OR amount % 2 = 1, '2020-01-01', '2100-01-01'))",
                LAYOUT + " TTL ends" + EAGER));

        for (int end = 6; end <= 18; end += 6) {
            assertThat(usage.store(rig, range(0, end))).isEqualTo(6);
        }
        awaitExpiry(usage, List.of(0, 4, 6, 10, 12, 16));

        assertThat(usage.store(rig, range(0, 18))).isZero();
        assertThat(Tables.metricsIn(engine, usage.view())).isEqualTo(18);
        assertThat(rig.activity(usage, "rebuilds")).isOne();
    }

    @Test
    void keysRememberedForeverOutliveTheirRowsUntilTheyAreForgotten() {
        Usage usage = rig.guardForTest(rig.guardForever(Tables.withoutView(engine)));
        usage.store(rig, range(0, 6));
        engine.query("ALTER TABLE " + usage.table() + " DROP PARTITION 0");

        assertThat(usage.store(rig, range(0, 6))).isZero();
        assertThat(rig.verify(usage).getMap()).containsEntry("ok", true).containsEntry("keysWithoutRow", 2);

        String keys = "{\"keys\": [{\"id\": \"m-0\"}, {\"id\": \"m-0\"}, {\"id\": \"m-1\"}, {\"id\": \"never sent\"}]}";
        var answer = new JsonObject(
                rig.admin(usage.table() + "/forget").post(keys).orFail().text());

        assertThat(answer).isEqualTo(JsonObject.of("forgotten", 1, "stillStored", 1));
        assertThat(usage.store(rig, range(0, 6))).isOne();
        assertThat(usage.stored()).containsExactly(0, 1, 2, 4, 5);
        assertThat(rig.admin(usage.table() + "/forget")
                        .post("{\"keys\": [{\"name\": \"m-3\"}]}")
                        .text())
                .contains("exactly the fields [id]");
    }

    @Test
    void rowsThatComeAroundTheGatewayAreLearntAndTheirDuplicatesReported() {
        Usage usage = rig.guardForTest(Tables.withoutView(engine));
        usage.store(rig, range(0, 3));

        usage.storeDirectly(range(3, 6));
        rig.status(usage.table());
        assertThat(usage.store(rig, range(0, 7))).isOne();
        assertThat(rig.verify(usage).getMap()).containsEntry("ok", true).containsEntry("keys", 7);

        // Unasked: nothing but the gateway's own watch can have brought these to the metrics.
        usage.storeDirectly(List.of(0, 6, 7, 7, 8));
        patiently()
                .until(() -> rig.http().path("/metrics").get().text().matches("(?s).*hapax_stored_duplicates\\S* 3.*"));

        assertThat(usage.store(rig, List.of(7, 8))).isZero();
        assertThat(rig.verify(usage).getMap())
                .containsEntry("ok", false)
                .containsEntry("rows", 12)
                .containsEntry("duplicateRows", 3)
                .containsEntry("unknownRows", 0);
        assertThat(rig.activity(usage, "rebuilds")).isOne();
    }

    private void awaitExpiry(Usage usage, List<Integer> survivors) {
        patiently().until(() -> {
            engine.query("OPTIMIZE TABLE " + usage.table() + " FINAL");
            return usage.stored().equals(survivors);
        });
    }
}
