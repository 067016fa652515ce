package io.hapax.cleanup;

import static io.hapax.cleanup.Cleanups.deduplicate;
import static io.hapax.testing.GatewayCalls.patiently;
import static io.hapax.testing.GatewayCalls.summary;
import static io.hapax.testing.Usage.range;
import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.testing.Account;
import io.hapax.testing.Capability;
import io.hapax.testing.Http;
import io.hapax.testing.Needs;
import io.hapax.testing.Reply;
import io.hapax.testing.TestEngine;
import io.hapax.testing.TestGateway;
import io.hapax.testing.Usage;
import io.vertx.core.json.JsonObject;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

class DeduplicationTest {
    private static final TestGateway GATEWAY = TestGateway.shared();
    private static final TestEngine ENGINE = GATEWAY.engine();

    private String table = ENGINE.newDatabase() + ".t";

    @AfterEach
    void release() {
        GATEWAY.admin(table).delete();
    }

    private void create(String definition, String... inserts) {
        ENGINE.query("CREATE TABLE " + table + " " + definition);
        Stream.of(inserts).forEach(rows -> ENGINE.query("INSERT INTO " + table + " " + rows));
    }

    private JsonObject dryRun(Http caller, String key) {
        return new JsonObject(caller.path("/admin/tables/" + table + "/deduplicate")
                .post("{\"dryRun\": true, \"key\": " + key + "}")
                .orFail()
                .text());
    }

    private static String rowsOf(String name) {
        return ENGINE.query("SELECT COLUMNS('^[^_]') FROM " + name + " ORDER BY ALL FORMAT Values");
    }

    @Test
    void theFirstStoredCopyStaysAndTheOthersMoveToTheSideTable() {
        create(
                "(id String, month UInt8, amount Decimal(10, 2)) ENGINE = MergeTree PARTITION BY month ORDER BY amount",
                "VALUES ('a', 2, 5), ('b', 2, 1.25), ('b', 2, 1.25), ('c', 2, 7)",
                "VALUES ('a', 1, 3), ('d', 1, 9)",
                "VALUES ('b', 3, 1.25), ('e', 3, 2)");
        GATEWAY.guard(table, "id");

        JsonObject report = dryRun(GATEWAY.http(), "null");

        assertThat(report.getMap())
                .containsAllEntriesOf(Map.of("rows", 8, "duplicateRows", 3, "duplicateKeys", 2, "differingRows", 2));
        assertThat(report.getJsonObject("differingColumns")).isEqualTo(JsonObject.of("month", 2, "amount", 1));
        assertThat(report.getJsonObject("sumChanges")).isEqualTo(JsonObject.of("month", "-6", "amount", "-5.5"));
        assertThat(report.getJsonArray("examples").getJsonObject(0).encode()).isEqualTo("""
                {"key":{"id":"a"},"copies":2,"kept":{"id":"a","month":2,"amount":5},"removed":{"id":"a","month":1,"amount":3}}""");
        assertThat(ENGINE.query("SELECT count() FROM " + table)).isEqualTo("8");

        JsonObject run = deduplicate(GATEWAY::admin, table);

        assertThat(run.getInteger("removedRows")).isEqualTo(3);
        assertThat(rowsOf(table)).isEqualTo("('a',2,5),('b',2,1.25),('c',2,7),('d',1,9),('e',3,2)");
        assertThat(rowsOf(run.getString("sideTable"))).isEqualTo("('a',1,3),('b',2,1.25),('b',3,1.25)");
        assertThat(GATEWAY.status(table).getInteger("storedDuplicates")).isZero();
        assertThat(summary(GATEWAY.insert(table, "CSV", "a,1,3\nb,3,1\nf,1,1\n"))
                        .getInteger("written"))
                .isEqualTo(1);
        assertThat(deduplicate(GATEWAY::admin, table).getInteger("removedRows")).isZero();
    }

    @Test
    void aLaterRunAddsToTheSideTableAndFollowsNewColumns() {
        create("(id String) ENGINE = MergeTree ORDER BY id", "VALUES ('a'), ('a')");
        GATEWAY.guard(table, "id");
        deduplicate(GATEWAY::admin, table);
        ENGINE.query("ALTER TABLE " + table + " ADD COLUMN n UInt8");
        ENGINE.query("INSERT INTO " + table + " VALUES ('a', 0), ('a', 4)");

        deduplicate(GATEWAY::admin, table);

        assertThat(rowsOf(table)).isEqualTo("('a',0)");
        assertThat(rowsOf(table + "_removed")).isEqualTo("('a',0),('a',0),('a',4)");
    }

    @Test
    void aReplacingTableKeepsTheFirstCopyAlsoAfterItsMerges() {
        create(
                "(id String, month UInt8, n UInt8) ENGINE = ReplacingMergeTree PARTITION BY month ORDER BY id"
                        + " SETTINGS max_bytes_to_merge_at_max_space_in_pool = 1",
                "VALUES ('a', 2, 1), ('b', 2, 1)",
                "VALUES ('a', 2, 2)",
                "VALUES ('a', 1, 3), ('b', 1, 3)");
        GATEWAY.guard(table, "id");

        deduplicate(GATEWAY::admin, table);

        assertThat(rowsOf(table + " FINAL")).isEqualTo("('a',2,1),('b',2,1)");
        ENGINE.query("OPTIMIZE TABLE " + table + " FINAL");
        assertThat(rowsOf(table)).isEqualTo("('a',2,1),('b',2,1)");
    }

    @Test
    void aViewIsReportedAndItsRepairMakesItEqualTheTable() {
        Usage usage = Usage.create(ENGINE);
        table = usage.table();
        usage.storeDirectly(range(0, 30));
        usage.storeDirectly(range(10, 20));
        GATEWAY.guard(table, "id");

        JsonObject view =
                deduplicate(GATEWAY::admin, table).getJsonArray("views").getJsonObject(0);

        assertThat(view.getString("view")).isEqualTo(usage.view());
        assertThat(GATEWAY.status(table).getJsonArray("doubts").getJsonObject(0).getMap())
                .containsAllEntriesOf(Map.of("kind", "may_hold_duplicates", "rows", 10));
        assertThat(usage.store(GATEWAY, range(0, 31))).isEqualTo(1);
        GATEWAY.http()
                .path(view.getString("repair"))
                .post("{\"how\": \"rebuild\"}")
                .orFail();
        assertThat(usage.stored()).isEqualTo(range(0, 31));
        usage.assertViewEqualsTable();
    }

    @Test
    void aKeyWhoseRowHasExpiredStaysADuplicate() {
        create(
                "(id String, at DateTime) ENGINE = MergeTree ORDER BY id TTL at + INTERVAL 1 DAY",
                "VALUES ('a', '2100-01-01 00:00:00'), ('a', '2100-01-01 00:00:00')");
        GATEWAY.guard(table, "id");
        ENGINE.query("SYSTEM STOP MERGES " + table);
        GATEWAY.insert(table, "CSV", "old,2001-01-01 00:00:00\n").orFail();
        GATEWAY.admin(table + "/verify").post("").orFail();
        ENGINE.query("SYSTEM START MERGES " + table);
        patiently().until(() -> ENGINE.query("SELECT count() FROM " + table).equals("2"));
        int rebuilds = GATEWAY.status(table).getJsonObject("activity").getInteger("rebuilds");

        deduplicate(GATEWAY::admin, table);

        assertThat(GATEWAY.status(table).getJsonObject("activity").getInteger("rebuilds"))
                .isEqualTo(rebuilds);
        assertThat(summary(GATEWAY.insert(table, "CSV", "old,2100-01-01 00:00:00\n"))
                        .getInteger("written"))
                .isZero();
    }

    @Test
    void nullsOddNamesAndProjectionsAreHandled() {
        create(
                """
                (`te'n``ant` Nullable(String), id LowCardinality(String), x Nullable(Float64), big UInt64, tags Map(String, UInt8),
                    twice UInt64 MATERIALIZED big * 2, label ALIAS id, PROJECTION ids (SELECT id, count() GROUP BY id))
                ENGINE = MergeTree ORDER BY tuple()""",
                "VALUES (NULL, 'a', nan, 18446744073709551615, {'k': 1}), ('', 'a', NULL, 1, {})",
                "VALUES (NULL, 'a', nan, 18446744073709551615, {'k': 1}), (NULL, 'a', 1, 18446744073709551615, {})");
        GATEWAY.guard(table, "te'n`ant", "id");

        assertThat(dryRun(GATEWAY.http(), "null").getJsonObject("sumChanges").getMap())
                .containsAllEntriesOf(Map.of("x", "nan", "big", "-36893488147419103230"));
        deduplicate(GATEWAY::admin, table);

        assertThat(ENGINE.query("SELECT id, count() FROM " + table + " GROUP BY id"))
                .isEqualTo("a\t2");
        assertThat(ENGINE.query("SELECT count(), min(twice) FROM " + table + "_removed"))
                .isEqualTo("2\t18446744073709551614");
    }

    @Test
    @Tag("long")
    void moreDuplicatesThanOneMutationTakesAreRemovedBesideInsertsAndMerges() {
        create(
                "(id UInt64, n UInt64) ENGINE = MergeTree PARTITION BY n % 2 ORDER BY n",
                "SELECT number % 60000, number % 60000 FROM numbers(240000)",
                "SELECT number, number + 1 FROM numbers(5000)");
        GATEWAY.guard(table, "id");
        Cleanups.start(GATEWAY::admin, table);

        var sent = new AtomicInteger();
        patiently().until(() -> {
            int fresh = 60_000 + sent.getAndIncrement();
            assertThat(summary(GATEWAY.insert(table, "CSV", fresh + "," + fresh + "\n7,7\n"))
                            .getInteger("written"))
                    .isEqualTo(1);
            assertThat(ENGINE.query("SELECT uniqExact(id) FROM " + table)).isEqualTo("" + (fresh + 1));
            return GATEWAY.admin(table + "/deduplicate").get().text().matches("(?s).*\"(done|failed)\",.*");
        });

        assertThat(Cleanups.awaitEnd(GATEWAY::admin, table).getString("state")).isEqualTo("done");
        assertThat(ENGINE.query("SELECT count() FROM " + table)).isEqualTo("" + (60_000 + sent.get()));
        assertThat(ENGINE.query("SELECT count() FROM " + table + "_removed")).isEqualTo("185000");
    }

    @Test
    @Needs(Capability.ACCOUNTS)
    void aDryRunNeedsNoGuardAndSeesOnlyTheCallersRows() {
        table = Account.DATABASE + ".policed";
        ENGINE.query("CREATE DATABASE IF NOT EXISTS " + Account.DATABASE);
        ENGINE.query("DROP TABLE IF EXISTS " + table);
        create(
                "(k UInt8, id String, n UInt8) ENGINE = MergeTree ORDER BY id",
                "VALUES (1, 'mine', 1), (1, 'mine', 1), (2, 'theirs', 50), (2, 'theirs', 50)");
        try {
            assertThat(dryRun(GATEWAY.http().as(Account.POLICED), "[\"id\"]").encode())
                    .contains("\"duplicateRows\":1", "\"n\":\"-1\"", "mine")
                    .doesNotContain("theirs");
            assertThat(dryRun(GATEWAY.http().as(Account.READ_ONLY), "[\"id\"]").getInteger("duplicateRows"))
                    .isEqualTo(2);
            GATEWAY.guard(table, "id");
            Http real = GATEWAY.admin(table + "/deduplicate");
            assertThat(real.as(Account.NOBODY).post("{\"dryRun\": true}").status())
                    .isEqualTo(403);
            assertThat(real.as(Account.NOBODY).get().status()).isEqualTo(403);
            assertThat(real.as(Account.SELECTOR).post("").text()).contains("ALTER DELETE");
            assertThat(real.as(Account.OWNER).post("").text()).contains("has a row policy");
            assertThat(ENGINE.query("SELECT count() FROM " + table)).isEqualTo("4");
        } finally {
            release();
            ENGINE.query("DROP TABLE " + table);
        }
    }

    @Test
    void badCallsNameTheirCauseAndAUsersTableIsLeftAlone() {
        create("(id String, x Float64) ENGINE = MergeTree ORDER BY id", "VALUES ('a', 1), ('a', 1)");
        Http call = GATEWAY.admin(table + "/deduplicate");
        assertThat(call.post("").status()).isEqualTo(404);
        GATEWAY.guard(table, "id");

        Map.of(
                        "{\"dry_run\": true}",
                        "dry_run",
                        "{\"dryRun\": true, \"key\": []}",
                        "'key'",
                        "{\"dryRun\": true, \"key\": [\"nope\"]}",
                        "'nope' does not exist",
                        "{\"key\": [\"x\"]}",
                        "Only a dry run")
                .forEach((body, cause) -> {
                    Reply reply = call.post(body);
                    assertThat(reply.status()).as(body).isEqualTo(400);
                    assertThat(reply.text()).contains(cause);
                });
        assertThat(GATEWAY.admin(table + "/deduplicate")
                        .parameter("dryRun", "1")
                        .post("")
                        .orFail()
                        .text())
                .contains("sumChanges");
        ENGINE.query("CREATE TABLE " + table + "_removed (id String) ENGINE = MergeTree ORDER BY id");
        call.post("");
        assertThat(Cleanups.awaitEnd(GATEWAY::admin, table).getString("message"))
                .contains("another table has that name");
        assertThat(ENGINE.query("SELECT count() FROM " + table)).isEqualTo("2");
    }
}
