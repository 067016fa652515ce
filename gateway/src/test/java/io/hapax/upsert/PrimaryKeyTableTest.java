package io.hapax.upsert;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.hapax.testing.Account;
import io.hapax.testing.Capability;
import io.hapax.testing.GatewayCalls;
import io.hapax.testing.Http;
import io.hapax.testing.Reply;
import io.hapax.testing.TestEngine;
import io.hapax.testing.TestGateway;
import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.time.Duration;
import java.time.Instant;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.BiFunction;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class PrimaryKeyTableTest {
    private static final String SUMS = "(k INT, n BIGINT, e STRING, PRIMARY KEY (k) NOT ENFORCED) WITH ("
            + "'table.merge-engine' = 'aggregation', 'fields.n.agg' = 'sum'%s)";

    @Test
    void aTableIsCreatedShownAlteredEmptiedAndDropped() {
        String asTyped = """
                (shop_id BIGINT, user_id BIGINT, num_orders INT, total_amount INT, ds STRING,
                  PRIMARY KEY (shop_id, user_id, ds) NOT ENFORCED) WITH ('bucket.num' = '4');""";
        Table table = Table.create(asTyped);
        table.assertRefuses("CREATE TABLE @ " + asTyped, "already exists");
        table.query("CREATE TABLE IF NOT EXISTS @ " + asTyped);
        table.query("INSERT INTO @ VALUES (1, 2, 3, NULL, 'd')");
        if (Capability.HTTP_HANDLER.isPresent()) {
            // The values travel as external data, which must be parsed under the request's settings.
            table.assertRefuses("INSERT INTO @ VALUES (NULL, 2, 3, 4, 'd')", "NULL");
        }
        table.assertRefuses("INSERT INTO @ FORMAT JSONEachRow {\"shop_id\": 1, \"ds\": \"d\"}", "user_id");
        table.assertRefuses("INSERT INTO @$storage (shop_id) VALUES (1)", "only the gateway writes");
        table.assertRefuses("RENAME TABLE @ TO other", "cannot be renamed");
        table.assertRefuses("ALTER TABLE @ SET ('bucket.num' = '8')", "'bucket.num'", "fixed at creation");
        table.assertRefuses("ALTER TABLE @ ADD COLUMN c INT NOT NULL", "must be nullable");
        assertThat(table.gateway().admin(table.name()).delete().status()).isEqualTo(400);

        table.query("ALTER TABLE @ ADD COLUMN note STRING COMMENT 'new'");
        table.query("INSERT INTO @ (* EXCEPT (num_orders, total_amount)) VALUES (1, 2, 'd', 'noted')");
        assertThat(table.rows()).isEqualTo("(1,2,3,NULL,'d','noted')");
        assertThat(table.query("SHOW CREATE TABLE @ FORMAT TSVRaw"))
                .contains(
                        "`note` Nullable(String) COMMENT 'new'",
                        "PRIMARY KEY (`shop_id`, `user_id`, `ds`) NOT ENFORCED",
                        "'bucket.num' = '4'");

        table.query("TRUNCATE TABLE @");
        assertThat(table.keysKnown()).isZero();
        table.query("INSERT INTO @ (shop_id, user_id, ds) VALUES (1, 2, 'd')");
        assertThat(table.changes("note")).containsExactly("4 +I \\N");

        table.query("DROP TABLE @");
        assertThat(table.directly("SHOW TABLES FROM " + table.database() + " LIKE '" + table.table() + "$%'"))
                .isEmpty();
        assertThat(table.gateway().admin(table.name()).get().status()).isEqualTo(404);
    }

    @Test
    void everyFormatStoresWhatClickHouseWould() {
        String columns = "k Int32, f Nullable(Float64), g Float32, d Decimal(9, 2), s LowCardinality(Nullable(String)),"
                + " t DateTime64(3, 'Asia/Tokyo'), day Date32, b Bool, u UUID";
        String source = """
                SELECT number + %d AS k, if(number = 1, NULL, number / 8 - 0.5) AS f, toFloat32(number * 1e10) AS g, toDecimal32(number, 2) / 4 AS d,
                    if(number = 2, NULL, 'é"\\n' || toString(number)) AS s, toDateTime64(number * 1000.125, 3, 'Asia/Tokyo') AS t,
                    toDate32('1969-12-30') + number AS day, number %% 2 = 0 AS b, toUUID('00112233-4455-6677-8899-aabbccddeeff') AS u FROM numbers(4)""";
        Table table = Table.create("(" + columns + ", PRIMARY KEY (k) NOT ENFORCED)");
        String twin = table.name() + "_twin";
        table.query("CREATE TABLE " + twin + " (" + columns + ", PRIMARY KEY (k)) ENGINE = MergeTree");
        int first = 0;
        for (String format :
                List.of("Values", "JSONEachRow", "CSVWithNames", "TSV", "RowBinary", "Native", "JSONColumns")) {
            table.directly("INSERT INTO " + twin + " " + source.formatted(first));
            byte[] rows = table.gateway()
                    .engine()
                    .http()
                    .post("SELECT * FROM " + twin + " WHERE k >= " + first + " FORMAT " + format)
                    .orFail()
                    .body();
            table.gateway()
                    .http()
                    .parameter("query", table.sql("INSERT INTO @ FORMAT " + format))
                    .post(rows)
                    .orFail();
            first += 4;
        }
        assertThat(table.rows()).isEqualTo(table.directly("SELECT * FROM " + twin + " ORDER BY k FORMAT Values"));
        assertThat(table.gateway().http().path("/metrics").get().text().lines())
                .filteredOn(line -> line.startsWith("hapax_conversions") && line.contains('"' + table.name() + '"'))
                .singleElement()
                .asString()
                .contains("reason=\"format\"")
                .endsWith(" 1.0");

        List<JsonObject> asClickHouseWrites = table.directly(
                        "SELECT * FROM @ WHERE k < 4 ORDER BY k FORMAT JSONEachRow")
                .lines()
                .map(JsonObject::new)
                .toList();
        assertThat(table.found("{'keys': [{'k': 0}, {'k': 1}, {'k': '2'}, {'k': 3}]}"))
                .isEqualTo(new JsonArray(asClickHouseWrites));
    }

    @Test
    void aRetryUnderATokenIsFoldedOnceAndOtherRowsUnderItAreNotLost() {
        Table table = Table.create(SUMS.formatted(""));
        String insert = "INSERT INTO @ (k, n) SETTINGS insert_deduplication_token = 'batch-1' VALUES ";
        table.query(insert + "(1, 10), (1, 10)");
        JsonObject retry = GatewayCalls.summary(table.send(insert + "(1, 10), (1, 10), (1, 5)"));
        table.query(insert + "(1, 100)");

        assertThat(retry.getInteger("duplicates")).isEqualTo(2);
        assertThat(table.rows()).isEqualTo("(1,125,NULL)");
    }

    @Test
    void aWriteTooLargeForOneCommitFoldsEachRowOnceAndInOrder() {
        Table table = Table.create(SUMS.formatted(""));
        table.query("INSERT INTO @ VALUES (1, 0, '" + "x".repeat(1 << 20) + "')");

        // Each of these logs the large row twice.
        table.query("INSERT INTO @ (k, n) VALUES " + "(1, 1) ".repeat(10));

        assertThat(table.directly("SELECT n, length(e) FROM @")).isEqualTo("10\t" + (1 << 20));
        assertThat(
                        table.directly(
                                "SELECT groupArray(n), uniqExact(_commit_timestamp) FROM"
                                        + " (SELECT n, _commit_timestamp FROM @$changelog WHERE _change_type = '+U' ORDER BY _log_offset)"))
                .isEqualTo("[1,2,3,4,5,6,7,8,9,10]\t2");
    }

    @Test
    void aWriteToMorePartitionsThanOneInsertMayHaveFoldsEachRowOnce() {
        Table table = Table.create("(k INT, p INT, n BIGINT, PRIMARY KEY (k, p) NOT ENFORCED) PARTITIONED BY (p)"
                + " WITH ('table.merge-engine' = 'aggregation', 'fields.n.agg' = 'sum')");

        table.query(IntStream.rangeClosed(0, 101)
                .mapToObj(row -> "(1, " + row % 101 + ", 1)")
                .collect(joining(", ", "INSERT INTO @ VALUES ", "")));

        assertThat(table.directly("SELECT count(), sum(n), sumIf(n, p = 0) FROM @"))
                .isEqualTo("101\t102\t2");
        table.query("DROP TABLE @");
    }

    @Test
    void aPartitionIsDroppedUnaskedOnceItsTimeIsOver() {
        // If the table and its rows took longer than the hour had left, it is tried again with more.
        for (long seconds = 5; !expiresAt(Instant.now().plusSeconds(seconds)); seconds *= 2) {
            assertThat(seconds).isLessThan(100);
        }
    }

    /** Uses a time zone in which an hour ends then. Returns false if that came too soon. */
    private static boolean expiresAt(Instant end) {
        var zone = ZoneOffset.ofTotalSeconds((int) -(end.getEpochSecond() % 3600));
        var hours = DateTimeFormatter.ofPattern("yyyyMMddHH").withZone(zone);
        Table table = Table.create("""
                (k INT, h STRING, PRIMARY KEY (k, h) NOT ENFORCED) PARTITIONED BY (h) WITH (
                    'table.auto-partition.enabled' = 'true', 'table.auto-partition.time-unit' = 'HOUR',
                    'table.auto-partition.num-retention' = '0', 'table.auto-partition.time-zone' = '%s')""".formatted(zone));
        Reply reply = table.send("INSERT INTO @ VALUES (1, '%s'), (2, '%s')"
                .formatted(hours.format(end.minusSeconds(1)), hours.format(end)));
        if (Instant.now().getEpochSecond() >= end.getEpochSecond()) {
            return false;
        }
        reply.orFail();

        await().atMost(Duration.ofMinutes(2))
                .pollInterval(Duration.ofMillis(500))
                .untilAsserted(() -> {
                    assertThat(table.directly("SELECT k FROM @")).isEqualTo("2");
                    assertThat(table.keysKnown()).isEqualTo(1);
                });
        return true;
    }

    @Test
    void updatesLoseNoConcurrentWriteAndOneSendersOverflowSparesTheOthers() {
        Table table = Table.create(SUMS.formatted(""));
        table.query("INSERT INTO @ (k, n) VALUES (1, 0), (2, 9223372036854775807)");
        List<String> statements = List.of(
                "UPDATE @ SET n = n + 1 WHERE k = 1",
                "ALTER TABLE @ UPDATE n = n + 10 WHERE k = 1 SETTINGS mutations_sync = 1",
                "INSERT INTO @ (k, n) VALUES (1, 100)",
                "INSERT INTO @ (k, n) VALUES (1, 1000), (2, 1)");
        List<Integer> statuses = Clients.run(
                statements.size(),
                client -> IntStream.range(0, 3)
                        .map(turn -> Clients.insist(() -> table.send(statements.get(client)))
                                .status())
                        .max()
                        .orElseThrow());

        assertThat(statuses).containsExactly(200, 200, 200, 400);
        assertThat(table.query("SELECT n FROM @ WHERE k = 1")).isEqualTo("333");
    }

    @Test
    void changesMadeDirectlyLeaveNoStaleRowOrEvent() {
        Table table = Table.create(SUMS.formatted(", 'event-id.field' = 'e'"));
        String insert = "INSERT INTO @ VALUES (1, 10, 'a'), (1, 10, 'a'), (1, 1, 'b')";
        table.query(insert);
        table.query(insert);
        assertThat(table.rows()).isEqualTo("(1,11,'b')");
        table.assertRefuses("INSERT INTO @ VALUES (1, 1, NULL)", "no event id");

        table.directly("TRUNCATE TABLE @$storage");
        table.query("INSERT INTO @ VALUES (1, 1, 'b')");
        assertThat(table.rows()).isEqualTo("(1,1,'b')");

        table.directly("DROP TABLE @");
        table.query("CREATE TABLE @ (k Int32, n Int64, e String) ENGINE = MergeTree ORDER BY k");
        table.query(insert);
        assertThat(table.directly("SELECT count() FROM @")).isEqualTo("3");
    }

    @Test
    void wholeRowsAreNotTakenForATableThatWasReplacedDirectly() {
        Table table = Table.create("(k INT, PRIMARY KEY (k) NOT ENFORCED)");
        table.query("INSERT INTO @ VALUES (1)");
        table.directly("CREATE OR REPLACE TABLE @ (k Int32) ENGINE = MergeTree ORDER BY k");

        Clients.insist(() -> table.send("INSERT INTO @ VALUES (2)")).orFail();

        assertThat(table.rows()).isEqualTo("(2)");
    }

    @Test
    void theChangelogIsFollowedAsItGrowsAndExpiresWithoutTheRows() {
        Table table = Table.create("(k INT, v INT, PRIMARY KEY (k) NOT ENFORCED) WITH ('bucket.num' = '2')");
        var waiting = CompletableFuture.supplyAsync(() -> table.follow("wait=30&limit=4"));
        table.query("INSERT INTO @ SELECT number % 6, number FROM numbers(9)");
        var followed = new ArrayList<String>();
        JsonObject page = new JsonObject(waiting.join().orFail().text());
        while (!page.getJsonArray("changes").isEmpty()) {
            page.getJsonArray("changes").stream()
                    .map(JsonObject.class::cast)
                    .forEach(change -> followed.add(change.getLong("_log_offset") + " "
                            + change.getString("_change_type") + " " + change.getLong("v")));
            page = new JsonObject(
                    table.follow("limit=4&offsets=" + offsets(page)).orFail().text());
        }
        assertThat(followed).hasSize(12).containsExactlyInAnyOrderElementsOf(table.changes("v"));
        assertThat(table.follow("offsets=1").status()).isEqualTo(400);

        String rows = table.rows();
        table.query("ALTER TABLE @ SET ('table.log.ttl' = '1 s')");
        await().atMost(GatewayCalls.PATIENCE).until(() -> table.changes("v").isEmpty());
        table.directly("OPTIMIZE TABLE @$storage FINAL");
        assertThat(table.directly("SELECT count() FROM @$storage")).isEqualTo("6");
        assertThat(table.rows()).isEqualTo(rows);
        assertThat(table.follow("offsets=1,1").status()).isEqualTo(410);
        assertThat(offsets(new JsonObject(table.follow("offsets=0").orFail().text())))
                .isEqualTo(offsets(page));
    }

    @Test
    void aFollowerThatHadReadEverythingLearnsOfATruncate() {
        Table table = Table.create("(k INT, PRIMARY KEY (k) NOT ENFORCED)");
        table.query("INSERT INTO @ VALUES (1), (2)");
        String end = offsets(new JsonObject(table.follow("offsets=0").orFail().text()));

        table.query("TRUNCATE TABLE @");
        assertThat(table.follow("offsets=" + end).status()).isEqualTo(410);
        table.query("INSERT INTO @ VALUES (3)");

        assertThat(table.follow("offsets=" + end).status()).isEqualTo(410);
        assertThat(new JsonObject(table.follow("offsets=0").orFail().text()).getJsonArray("changes"))
                .extracting(change -> ((JsonObject) change).getInteger("k"))
                .containsExactly(3);
    }

    private static String offsets(JsonObject page) {
        return page.getJsonArray("offsets").stream().map(String::valueOf).collect(joining(","));
    }

    @Test
    void everyStatementAndCallTakesItsOwnGrant() {
        Table table = Table.unborn(TestGateway.shared(), Account.DATABASE);
        Function<Account, Http> as = account -> Http.to(table.gateway().url()).as(account);
        BiFunction<Account, String, Integer> code =
                (account, sql) -> as.apply(account).post(table.sql(sql)).exceptionCode();
        BiFunction<Account, String, Reply> lookUp = (account, more) -> as.apply(account)
                .path("/admin/tables/" + table.name() + "/lookup")
                .post("{\"keys\": [{\"k\": 1}, {\"k\": 2}]" + more + "}");
        String create = "CREATE TABLE @ (k INT, v STRING, PRIMARY KEY (k) NOT ENFORCED)";
        table.directly("CREATE DATABASE IF NOT EXISTS " + Account.DATABASE);

        assertThat(code.apply(Account.INSERTER, create)).isEqualTo(497);
        assertThat(code.apply(Account.OWNER, create)).isZero();

        assertThat(code.apply(Account.SELECTOR, "INSERT INTO @ VALUES (1, 'a')"))
                .isEqualTo(497);
        assertThat(code.apply(Account.READ_ONLY, "INSERT INTO @ VALUES (1, 'a')"))
                .isEqualTo(164);
        assertThat(code.apply(Account.INSERTER, "INSERT INTO @ VALUES (1, 'a'), (2, 'b')"))
                .isZero();
        assertThat(List.of(
                        "UPDATE @ SET v = '' WHERE 1",
                        "DELETE FROM @ WHERE 1",
                        "TRUNCATE @",
                        "ALTER TABLE @ ADD c INT",
                        "ALTER TABLE @ RESET ('table.log.ttl')",
                        "DROP TABLE @"))
                .allSatisfy(sql ->
                        assertThat(code.apply(Account.AT_HOME, sql)).as(sql).isEqualTo(497));
        assertThat(code.apply(Account.OWNER, "UPDATE @ SET v = (SELECT any(options) FROM hapax.guards) WHERE 1"))
                .isEqualTo(497);
        assertThat(code.apply(Account.OWNER, "UPDATE @ SET v = currentUser() WHERE k = 1"))
                .isZero();
        assertThat(as.apply(Account.SELECTOR).query(table.sql("SELECT v FROM @ ORDER BY k")))
                .isEqualTo("owner\nb");

        assertThat(lookUp.apply(Account.INSERTER, "").status()).isEqualTo(403);
        assertThat(lookUp.apply(Account.SELECTOR, ", \"insertIfNotExists\": true")
                        .status())
                .isEqualTo(403);
        assertThat(lookUp.apply(Account.READ_ONLY, ", \"insertIfNotExists\": true")
                        .status())
                .isEqualTo(403);
        assertThat(lookUp.apply(Account.READ_ONLY, "").text())
                .isEqualTo("{\"rows\":[{\"k\":1,\"v\":\"owner\"},{\"k\":2,\"v\":\"b\"}]}");
        assertThat(as.apply(Account.INSERTER)
                        .path("/admin/tables/" + table.name() + "/changelog")
                        .get()
                        .status())
                .isEqualTo(403);
    }

    @Test
    void aRowPolicyHoldsForLookupsOfCachedRows() {
        TestEngine.shared().query("CREATE DATABASE IF NOT EXISTS " + Account.DATABASE);
        Table policed = new Table(TestGateway.shared(), Account.DATABASE, "policed")
                .created("(k INT, v STRING, PRIMARY KEY (k) NOT ENFORCED)");
        policed.query("INSERT INTO @ VALUES (1, 'open'), (2, 'hidden')");
        Http reader = Http.to(policed.gateway().url()).as(Account.POLICED);

        assertThat(reader.path("/admin/tables/" + policed.name() + "/lookup")
                        .post("{\"keys\": [{\"k\": 1}, {\"k\": 2}]}")
                        .text())
                .isEqualTo("{\"rows\":[{\"k\":1,\"v\":\"open\"},null]}");
        assertThat(reader.path("/admin/tables/" + policed.name() + "/changelog")
                        .get()
                        .status())
                .isEqualTo(403);

        // A grant on the whole database reaches no other way to the rows.
        assertThat(reader.query("SHOW TABLES FROM " + Account.DATABASE + " LIKE 'policed%'")
                        .lines())
                .containsExactly("policed", "policed$binlog", "policed$changelog");
        assertThat(reader.post(policed.sql("SELECT v FROM @$storage")).exceptionCode())
                .isEqualTo(497);
        assertThat(List.of(
                        "SELECT v FROM @$changelog", "SELECT count() FROM @$changelog", "SELECT after.v FROM @$binlog"))
                .allSatisfy(sql -> assertThat(reader.post(policed.sql(sql)).text())
                        .contains("has a row policy")
                        .doesNotContain("hidden"));
    }

    @Test
    void aChangelogWithAPolicyOfItsOwnIsReadUnderThat() {
        TestEngine.shared().query("CREATE DATABASE IF NOT EXISTS " + Account.DATABASE);
        Table table = new Table(TestGateway.shared(), Account.DATABASE, "covered")
                .created("(k INT, v STRING, PRIMARY KEY (k) NOT ENFORCED)");
        table.query("INSERT INTO @ VALUES (1, 'open'), (2, 'hidden')");

        assertThat(table.gateway().http().as(Account.POLICED).query(table.sql("SELECT v FROM @$changelog")))
                .isEqualTo("open");
    }

    @Test
    void aDatabaseTakesItsTablesRowsWithIt() {
        Table table = Table.unborn(TestGateway.shared(), TestEngine.shared().newDatabase())
                .created("(k INT, PRIMARY KEY (k) NOT ENFORCED)");
        String drop = "DROP DATABASE " + table.database();

        assertThat(table.gateway().http().as(Account.OWNER).post(drop).exceptionCode())
                .isEqualTo(497);
        assertThat(table.directly("EXISTS TABLE @$storage")).isEqualTo("1");
        table.query(drop + " SYNC");

        assertThat(table.directly("EXISTS TABLE @$storage")).isEqualTo("0");
    }
}
