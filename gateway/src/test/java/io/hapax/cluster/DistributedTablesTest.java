package io.hapax.cluster;

import static io.hapax.testing.GatewayCalls.patiently;
import static io.hapax.testing.GatewayCalls.summary;
import static io.hapax.testing.Usage.range;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.InstanceOfAssertFactories.STRING;

import io.hapax.cleanup.Cleanups;
import io.hapax.server.GatewayOptions;
import io.hapax.testing.Account;
import io.hapax.testing.Capability;
import io.hapax.testing.Http;
import io.hapax.testing.ManualsAccount;
import io.hapax.testing.Needs;
import io.hapax.testing.Reply;
import io.hapax.testing.TestEngine;
import io.hapax.testing.TestGateway;
import io.hapax.testing.TestShards;
import io.hapax.testing.Usage;
import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.RepeatedTest;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Two real shards behind two gateways, which have only the grants that the manual lists. */
@Needs(Capability.EMBEDDED)
class DistributedTablesTest {
    private static final String COLUMNS = "(id String, part UInt8, amount UInt64)";
    private static final String GRANTED = Account.DATABASE + ".granted";
    private static final String BINARY_STRING_TYPE = "15";

    @TempDir
    static Path directory;

    private static TestShards shards;
    private static TestGateway one;
    private static TestGateway other;
    private static int databases;

    private final String database = "sharded_" + ++databases;
    private final Usage usage = new Usage(shards.first(), database);
    private final String local = database + ".local";

    @BeforeAll
    static void start() throws IOException {
        shards = new TestShards(directory);
        one = launch("one");
        other = launch("other");
    }

    private static TestGateway launch(String name) {
        URI url = shards.first().url();
        var upstream = new GatewayOptions.Upstream(url, ManualsAccount.CREDENTIALS, null);
        return TestGateway.own(
                shards.first(),
                url,
                directory.resolve(name),
                options -> GatewayOptions.local(options.data(), upstream));
    }

    @AfterAll
    static void stop() {
        one.close();
        other.close();
        shards.close();
    }

    @BeforeEach
    void createDatabase() {
        shards.onBoth("CREATE DATABASE " + database);
    }

    @AfterEach
    void release() {
        one.admin(usage.table()).delete();
    }

    private void create(String columns, String cluster, String shardingKey) {
        shards.onBoth("CREATE TABLE %s %s ENGINE = MergeTree ORDER BY amount".formatted(local, columns));
        distribute(usage.table(), cluster, shardingKey);
    }

    private void distribute(String name, String cluster, String shardingKey) {
        one.query("CREATE OR REPLACE TABLE %s AS %s ENGINE = Distributed(%s, %s, local, %s)"
                .formatted(name, local, cluster, database, shardingKey));
    }

    @ParameterizedTest
    @ValueSource(strings = {"cityHash64(id)", "rand()"})
    void deduplicatingKeepsTheFirstShardsCopyAndLetsNoKeyInAgain(String shardingKey) {
        create(COLUMNS, "both", shardingKey);
        shards.onBoth(
                "CREATE MATERIALIZED VIEW %s ENGINE = SummingMergeTree ORDER BY part AS SELECT part, amount FROM %s"
                        .formatted(usage.view(), local));
        shards.first().query("INSERT INTO " + local + " FORMAT JSONEachRow\n" + Usage.rows(range(0, 8)));
        shards.second()
                .query("INSERT INTO " + local + " FORMAT JSONEachRow\n"
                        + Usage.rows(List.of(2, 3, 4, 5, 6, 7, 8, 8, 9)));
        one.guard(usage.table(), "id");

        assertThat(other.admin(usage.table() + "/deduplicate")
                        .post("{\"dryRun\": true}")
                        .text())
                .contains("\"duplicateRows\" : 7", "\"-35\"");
        assertThat(Cleanups.deduplicate(other::admin, usage.table()).getInteger("removedRows"))
                .isEqualTo(7);
        Cleanups.erase(one::admin, usage.table(), "m-2", "m-9");

        assertThat(usage.store(one, range(0, 10))).isZero();
        assertThat(amountsOnEachShard()).containsExactly("[0,1,3,4,5,6,7]", "[8]");
        assertThat(one.status(usage.table()).getJsonArray("doubts")).hasSize(1);
        assertThat(one.status(usage.table()).getJsonArray("attention")).isEmpty();
        assertThat(one.admin(usage.table() + "/verify").post("").text()).contains("\"ok\" : true");
    }

    private List<String> amountsOnEachShard() {
        return Stream.of(shards.first(), shards.second())
                .map(shard -> shard.query("SELECT arraySort(groupArray(amount)) FROM " + local))
                .toList();
    }

    private List<Integer> metricsOn(TestEngine shard) {
        return shard.query("SELECT amount FROM " + local)
                .lines()
                .map(Integer::valueOf)
                .toList();
    }

    private List<String> owners() {
        return one.status(usage.table()).getJsonArray("leases").stream()
                .map(lease -> ((JsonObject) lease).getString("owner"))
                .toList();
    }

    /** The first three are determined by the key, and give each shard an owner. */
    @ParameterizedTest
    @CsvSource(
            delimiter = ';',
            value = {
                "cityHash64(id); 2",
                "toInt8(-toInt8(substring(id, 3))); 2",
                "toInt64(-toInt8(substring(id, 3))); 2",
                "intHash32(amount) + doubled; 1"
            })
    void rowsLandWhereClickHouseWouldPutThem(String shardingKey, int leases) {
        create("(id String, part UInt8, amount UInt64, doubled UInt64 MATERIALIZED 2 * amount)", "both", shardingKey);
        shards.first()
                .query("INSERT INTO %s SETTINGS distributed_foreground_insert = 1 FORMAT JSONEachRow %s"
                        .formatted(usage.table(), Usage.rows(range(0, 40))));
        List<String> byClickHouse = amountsOnEachShard();
        shards.onBoth("TRUNCATE TABLE " + local);
        one.guard(usage.table(), "id");

        assertThat(usage.store(one, range(0, 30))).isEqualTo(30);
        assertThat(usage.store(other, range(10, 40))).isEqualTo(10);

        assertThat(amountsOnEachShard()).isEqualTo(byClickHouse).doesNotContain("[]");
        assertThat(owners()).hasSize(leases).doesNotHaveDuplicates().doesNotContainNull();
    }

    @Test
    void everyFormatReachesAShardThatAnotherGatewayOwns() {
        create("(id String, part UInt8 DEFAULT 7, amount UInt64)", "both", "sipHash64(id)");
        one.guardWith(usage.table(), JsonObject.of("key", JsonArray.of("id"), "auditDays", 1));
        List<String> formats = List.of(
                "JSONEachRow", "CSVWithNames", "TSV", "Values", "RowBinary", "Native", "JSONCompactEachRow", "Parquet");
        for (int i = 0; i < formats.size(); i++) {
            // Half of each body repeats the one before.
            byte[] body = shards.first()
                    .http()
                    .post(
                            "SELECT 'm-' || toString(number) AS id, toUInt8(1) AS part, number AS amount FROM numbers(%d, 20) FORMAT %s"
                                    .formatted(10 * i, formats.get(i)))
                    .body();
            Reply reply = one.http()
                    .parameter("query", "INSERT INTO " + usage.table() + " FORMAT " + formats.get(i))
                    .post(body);
            assertThat(summary(reply).getInteger("written")).as(formats.get(i)).isEqualTo(i == 0 ? 20 : 10);
        }
        other.query("INSERT INTO %s (id, amount) SELECT 'm-' || toString(number), number FROM numbers(100)"
                .formatted(usage.table()));

        assertThat(usage.stored()).isEqualTo(range(0, 100));
        assertThat(Stream.of(one, other)
                        .flatMap(gateway ->
                                gateway.http().path("/metrics").get().text().lines()))
                .filteredOn(line -> line.startsWith("hapax_conversions") && line.contains(usage.table()))
                .as("only Parquet is converted, and only by the gateway that it is sent to")
                .singleElement(STRING)
                .endsWith(" 1.0");
        patiently()
                .untilAsserted(() -> assertThat(
                                one.query("SELECT count(), countIf(differs) FROM " + usage.table() + "_duplicates"))
                        .isEqualTo("160\t0"));
    }

    @Test
    void racingClientsStoreEachKeyOnceThoughAnyShardMayGetIt() {
        create(COLUMNS, "both", "rand()");
        one.guard(usage.table(), "id");

        int written = IntStream.range(0, 6)
                .mapToObj(client -> CompletableFuture.supplyAsync(
                        () -> {
                            var metrics = new ArrayList<>(range(10 * client, 10 * client + 40));
                            metrics.addAll(metrics.subList(0, 10));
                            return usage.store(client % 2 == 0 ? one : other, metrics);
                        },
                        task -> new Thread(task).start()))
                .toList()
                .stream()
                .mapToInt(CompletableFuture::join)
                .sum();

        assertThat(written).isEqualTo(90);
        assertThat(usage.stored()).isEqualTo(range(0, 90));
        assertThat(amountsOnEachShard()).doesNotContain("[]");
        assertThat(other.status(usage.table()).getInteger("keys")).isEqualTo(90);
    }

    @Test
    void addingAShardDoublesNoKey() {
        create(COLUMNS, "first", "cityHash64(id)");
        one.guard(usage.table(), "id");
        usage.store(one, range(0, 30));

        distribute(usage.table(), "both", "cityHash64(id)");

        assertThat(usage.store(other, range(0, 45))).isEqualTo(15);
        assertThat(usage.store(one, range(0, 60))).isEqualTo(15);
        assertThat(usage.stored()).isEqualTo(range(0, 60));
        assertThat(metricsOn(shards.second())).isNotEmpty().allMatch(metric -> metric >= 30);
        assertThat(owners()).hasSize(2);

        // The table stays the truth for a key that lay on the wrong shard.
        shards.first().query("TRUNCATE TABLE " + local);
        usage.store(other, range(0, 60));
        assertThat(usage.stored()).isEqualTo(range(0, 60));
        patiently().untilAsserted(() -> assertThat(strays()).isEqualTo("0"));
    }

    @Test
    void aShardThatTheClusterGainsDoublesNoKey() throws IOException {
        create(COLUMNS, "growing", "cityHash64(id)");
        one.guard(usage.table(), "id");
        usage.store(one, range(0, 30));

        shards.grow();

        patiently().until(() -> usage.send(other, range(0, 45)).status() == 200 && owners().size() == 2);
        assertThat(usage.store(one, range(0, 60))).isEqualTo(15);
        assertThat(usage.stored()).isEqualTo(range(0, 60));
        assertThat(metricsOn(shards.second())).isNotEmpty().allMatch(metric -> metric >= 30);
    }

    @ParameterizedTest
    @ValueSource(strings = {"cityHash64(id)", "amount"})
    void keysAreObservedRememberedAndForgottenThroughEitherGateway(String shardingKey) {
        create(COLUMNS, "both", shardingKey);
        one.guardWith(
                usage.table(), JsonObject.of("key", JsonArray.of("id"), "mode", "observe", "remember", "forever"));
        usage.send(one, range(0, 6)).orFail();

        assertThat(summary(usage.send(other, range(4, 8))))
                .isEqualTo(JsonObject.of("received", 4, "written", 4, "duplicates", 2));
        assertThat(usage.stored()).containsExactly(0, 1, 2, 3, 4, 4, 5, 5, 6, 7);

        other.guardWith(usage.table(), JsonObject.of("mode", "enforce"));
        shards.onBoth("TRUNCATE TABLE " + local);

        assertThat(usage.store(other, range(0, 10))).isEqualTo(2);
        for (int metric : List.of(0, 1)) {
            TestGateway gateway = metric == 0 ? one : other;
            Http seen = gateway.admin(usage.table() + "/functions/hapax_seen").parameter("type", BINARY_STRING_TYPE);
            assertThat(seen.post("\3m-7\3m-9\4m-10").orFail().body()).containsExactly(1, 1, 0);
            String keys = "{\"keys\": [{\"id\": \"m-%d\"}, {\"id\": \"m-9\"}]}".formatted(metric);
            assertThat(new JsonObject(gateway.admin(usage.table() + "/forget")
                            .post(keys)
                            .orFail()
                            .text()))
                    .isEqualTo(JsonObject.of("forgotten", 1, "stillStored", 1));
        }
        assertThat(usage.store(one, range(0, 10))).isEqualTo(2);
        assertThat(usage.stored()).containsExactly(0, 1, 8, 9);
    }

    @ParameterizedTest
    @CsvSource({"cityHash64(id), enforce", "amount, enforce", "cityHash64(id), observe", "amount, observe"})
    void duplicatesAreReportedThroughEitherGateway(String shardingKey, String mode) {
        create(COLUMNS, "both", shardingKey);
        one.guardWith(usage.table(), JsonObject.of("key", JsonArray.of("id"), "mode", mode));
        usage.send(one, range(0, 4)).orFail();
        for (TestGateway gateway : List.of(one, other)) {
            // With the sharding key amount, the known and the repeated keys come for the other shard.
            String rows =
                    "%1$s,0,0\nm-0,0,1\nm-1,0,2\n%1$s-2,0,1\nm-2,0,2\n%1$s,0,1\nm-3,0,3\n".formatted(gateway.url());
            assertThat(gateway.http()
                            .parameter("hapax_report", 1)
                            .post("INSERT INTO " + usage.table() + " FORMAT CSV\n" + rows)
                            .text())
                    .isEqualToIgnoringWhitespace("{\"duplicates\": [1, 2, 4, 5, 6]}");
        }
    }

    @RepeatedTest(5)
    void theOtherGatewayObservesAsSoonAsOneReportsTheGuardReady() {
        create(COLUMNS, "both", "cityHash64(id)");
        one.guardWith(usage.table(), JsonObject.of("key", JsonArray.of("id"), "mode", "observe"));
        assertThat(summary(usage.send(other, range(0, 4))))
                .isEqualTo(JsonObject.of("received", 4, "written", 4, "duplicates", 0));
    }

    @Test
    void aViewInDoubtOnAShardIsRebuiltThroughAGatewayThatDoesNotOwnIt() {
        shards.onBoth("CREATE TABLE %s %s ENGINE = MergeTree ORDER BY amount".formatted(local, COLUMNS));
        distribute(usage.table(), "both", "toUInt64(substring(id, 3)) % 2");
        // A target with partitions may take some of a block, so nobody knows which rows it lacks.
        shards.onBoth(
                "CREATE TABLE %s (amount UInt64, CONSTRAINT sound CHECK amount != 3) PARTITION BY amount ORDER BY amount"
                        .formatted(usage.view()));
        shards.onBoth("CREATE MATERIALIZED VIEW %s.copy TO %s AS SELECT amount FROM %s"
                .formatted(database, usage.view(), local));
        one.guard(usage.table(), "id");
        TestGateway stranger = owners().get(1).equals(one.url().toString()) ? other : one;

        assertThat(usage.send(stranger, range(0, 6)).text()).contains("may lack 3 rows");
        shards.onBoth("ALTER TABLE " + usage.view() + " DROP CONSTRAINT sound");
        String doubt = stranger.status(usage.table())
                .getJsonArray("doubts")
                .getJsonObject(0)
                .getString("id");
        stranger.admin(usage.table() + "/doubts/" + doubt + "/repair")
                .post("{\"how\": \"rebuild\"}")
                .orFail();

        assertThat(shards.second().query("SELECT arraySort(groupArray(amount)) FROM " + usage.view()))
                .isEqualTo("[1,3,5]");
        assertThat(stranger.status(usage.table()).getJsonArray("doubts")).isEmpty();
        assertThat(usage.store(stranger, range(0, 6))).isZero();
    }

    @Test
    void aClientNeedsItsGrantOnTheShardsTableToo() {
        shards.onBoth("CREATE TABLE %s %s ENGINE = MergeTree ORDER BY amount".formatted(local, COLUMNS));
        distribute(GRANTED, "both", "cityHash64(id)");
        one.guard(GRANTED, "id");
        try {
            Reply reply = Http.to(other.url())
                    .as(Account.TABLE_INSERTER)
                    .post("INSERT INTO " + GRANTED + " VALUES ('m-1', 0, 1)");

            assertThat(reply.exceptionCode()).isEqualTo(497);
            assertThat(reply.text()).contains(local);
            assertThat(amountsOnEachShard()).containsOnly("[]");
        } finally {
            one.release(GRANTED);
        }
    }

    private String strays() {
        return one.query("""
                SELECT sum(strays) FROM hapax.surveys FINAL WHERE toString(layout) IN
                (SELECT JSONExtractString(layout, 'id') FROM hapax.layouts FINAL WHERE database = '%s')""".formatted(database));
    }

    @Test
    void keysPutOnTheWrongShardDirectlyAreLearntAndVerified() {
        create(COLUMNS, "both", "cityHash64(id)");
        one.guard(usage.table(), "id");
        usage.store(one, range(0, 10));
        int repeated = metricsOn(shards.first()).get(0);

        shards.second()
                .query("INSERT INTO " + local + " FORMAT JSONEachRow " + Usage.rows(range(10, 30))
                        + Usage.row(repeated, 0));
        patiently().untilAsserted(() -> assertThat(strays()).isEqualTo("1"));

        for (TestGateway gateway : List.of(one, other)) {
            patiently()
                    .untilAsserted(() -> assertThat(new JsonObject(gateway.admin(usage.table() + "/verify")
                                    .post("")
                                    .orFail()
                                    .text()))
                            .isEqualTo(new JsonObject("""
                            {"ok": false, "rows": 31, "keys": 30, "duplicateRows": 1, "unknownRows": 0, "keysWithoutRow": 0}""")));
            assertThat(usage.store(gateway, range(0, 30))).isZero();
        }
        JsonArray found = new JsonObject(other.admin(usage.table() + "/keys")
                        .post("{\"keys\": [{\"id\": \"m-12\"}, {\"id\": \"m-99\"}]}")
                        .orFail()
                        .text())
                .getJsonArray("keys");
        assertThat(found.getJsonObject(0).getJsonArray("rows")).hasSize(1);
        assertThat(found.stream().map(key -> ((JsonObject) key).getBoolean("known")))
                .containsExactly(true, false);
    }

    /** Both tables put even metrics on the first shard. In one the key says so, and in the other the amount. */
    @Test
    void aShardThatIsDownFailsOnlyWhatNeedsIt() {
        create(COLUMNS, "both", "toUInt64(substring(id, 3)) % 2");
        var spanning = new Usage(shards.first(), database + "_spanning");
        shards.onBoth("CREATE DATABASE " + spanning.database());
        shards.onBoth(
                "CREATE TABLE %s.local %s ENGINE = MergeTree ORDER BY amount".formatted(spanning.database(), COLUMNS));
        one.query("CREATE TABLE %s %s ENGINE = Distributed(both, %s, local, amount %% 2)"
                .formatted(spanning.table(), COLUMNS, spanning.database()));
        List<Usage> both = List.of(usage, spanning);
        for (Usage table : both) {
            one.guard(table.table(), "id");
            table.store(one, range(0, 4));
        }

        shards.second().kill();
        try {
            for (Usage table : both) {
                assertThat(table.store(other, List.of(0, 2, 4, 6))).isEqualTo(2);
                for (int odd : List.of(1, 5)) {
                    Reply refused = table.send(one, List.of(odd));
                    assertThat(refused.status()).isEqualTo(503);
                    assertThat(refused.text()).contains("Shard 2");
                }
            }
            // Its row would go to the first shard, but the key is on the second.
            assertThat(one.insert(spanning.table(), "CSV", "m-1,0,8").status()).isEqualTo(503);
            assertThat(one.status(usage.table()).getString("state")).isEqualTo("unavailable");
        } finally {
            shards.restartSecond();
        }

        for (Usage table : both) {
            patiently().until(() -> table.send(one, range(0, 8)).status() == 200);
            assertThat(table.stored()).isEqualTo(range(0, 8));
        }
        one.release(spanning.table());
    }

    @Test
    void insertsWaitWhileAShardHasOtherColumns() {
        create(COLUMNS, "both", "cityHash64(id)");
        one.guard(usage.table(), "id");

        one.query("ALTER TABLE " + usage.table() + " ADD COLUMN note String FIRST");
        Reply refused = other.insert(usage.table(), "CSV", "hello,m-1,0,1");
        shards.onBoth("ALTER TABLE " + local + " ADD COLUMN note String FIRST");

        assertThat(refused.status()).isEqualTo(503);
        assertThat(refused.text()).contains("its columns");
        other.insert(usage.table(), "CSV", "hello,m-1,0,1\nagain,m-1,0,1").orFail();
        assertThat(one.query("SELECT note, id FROM " + usage.table())).isEqualTo("hello\tm-1");
    }

    @Test
    void nothingGetsToTheShardsUnfiltered() {
        create(COLUMNS, "both", "cityHash64(id)");
        distribute(database + ".twin", "both", "rand()");
        one.guard(usage.table(), "id");

        assertThat(other.insert(local, "CSV", "m-1,0,1").text()).contains("insert into " + usage.table());
        assertThat(other.insert(database + ".twin", "CSV", "m-1,0,1").text()).contains("could put duplicates");
        assertThat(refusal(local)).contains("holds the rows of " + usage.table());
        assertThat(refusal(database + ".twin")).contains("already writes " + local);
        assertThat(usage.stored()).isEmpty();
    }

    @Test
    void tablesThatCannotBeKeptExactAreRefusedWithTheReason() {
        create(COLUMNS, "copies", "rand()");
        assertThat(refusal(usage.table())).contains("copies that do not replicate each other");

        one.query("CREATE OR REPLACE TABLE %s AS %s ENGINE = Distributed(both, %s, local)"
                .formatted(usage.table(), local, database));
        assertThat(refusal(usage.table())).contains("no sharding key");

        distribute(usage.table(), "both", "rand()");
        shards.second().query("ALTER TABLE " + local + " MODIFY COLUMN part UInt8 DEFAULT 3");
        assertThat(refusal(usage.table())).contains("their defaults");

        one.query("CREATE MATERIALIZED VIEW %s ENGINE = Null AS SELECT id FROM %s"
                .formatted(usage.view(), usage.table()));
        assertThat(refusal(usage.table())).contains("the view " + usage.view() + " reads it");
    }

    private static String refusal(String table) {
        Reply reply = one.admin(table).put("{\"key\": [\"id\"]}");
        assertThat(reply.status()).as(reply.text()).isEqualTo(400);
        return reply.text();
    }
}
