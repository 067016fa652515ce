package io.hapax.udf;

import static io.hapax.testing.GatewayCalls.patiently;
import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.server.Gateway;
import io.hapax.server.GatewayOptions;
import io.hapax.store.server.Scripts;
import io.hapax.testing.Capability;
import io.hapax.testing.Http;
import io.hapax.testing.Needs;
import io.hapax.testing.Reply;
import java.io.IOException;
import java.nio.file.Path;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The functions as the embedded ClickHouse has them, with no set-up. */
@Needs(Capability.EMBEDDED)
class FunctionsTest {
    private static Gateway gateway;
    private static Http http;

    @BeforeAll
    static void start(@TempDir Path data) throws IOException {
        gateway = new Gateway(GatewayOptions.local(data, null));
        http = Http.to(gateway.url());
        patiently().until(() -> http.path("/admin/health").get().status() == 200);
        createMapping("names", "k String", "k");
        createMapping("numbers", "k Int32", "k");
        createMapping("triples", "a UUID, b DateTime('UTC'), c String", "a, b, c");
    }

    @AfterAll
    static void stop() {
        gateway.close();
    }

    @Test
    void theExampleCountsAsUniqExactDoes() throws IOException {
        for (int round = 0; round < 2; round++) {
            runExample();
            http.query("""
                    INSERT INTO analytics.visits
                    SELECT toDate('2026-01-01') + number %% 3, 'user-' || toString(intHash32(number) %% 900), 'home'
                    FROM numbers(%d, 1500)""".formatted(1000 * round));
        }
        runExample();

        String exact = http.query("SELECT day, uniqExact(user_id) FROM analytics.visits GROUP BY day ORDER BY day");
        assertThat(exact).hasLineCount(3);
        assertThat(http.query(
                        "SELECT day, groupBitmapMerge(users) FROM analytics.daily_users GROUP BY day ORDER BY day"))
                .isEqualTo(exact);
        assertThat(http.query("SELECT day, bitmapCardinality(users) FROM analytics.daily_users_folded ORDER BY day"))
                .isEqualTo(exact);
        assertThat(http.query("""
                        SELECT hapax_key('analytics.uid_mapping', arrayJoin(bitmapToArray(groupBitmapAndState(users)))) AS u
                        FROM analytics.daily_users_folded ORDER BY u"""))
                .isNotEmpty()
                .isEqualTo(http.query(
                        "SELECT user_id FROM analytics.visits GROUP BY user_id HAVING uniqExact(day) = 3 ORDER BY 1"));
    }

    @Test
    void everyStringComesBackFromItsId() {
        assertThat(http.query("""
                        SELECT count(), uniqExact(id), countIf(hapax_key('default.names', id) = k) FROM (
                            SELECT arrayJoin(['', 'a', 'a\\n', 'a\\0', '\\xFF', 'é', repeat('x', 20000)]) AS k,
                                hapax_id('default.names', k) AS id)""")).isEqualTo("7\t7\t7");
        assertThat(http.query("SELECT hapax_key('default.names', arrayJoin([0, -1, 999999999, NULL])) IS NULL"))
                .isEqualTo("1\n1\n1\n1");
    }

    @Test
    void equalValuesOfOtherTypesAreTheSameKey() {
        assertThat(http.query("""
                        WITH 'default.numbers' AS t, hapax_id(t, toInt32(10)) AS id
                        SELECT [hapax_id(t, 10), hapax_id(t, '10'), hapax_id(t, toNullable(10::UInt64))] = [id, id, id],
                            hapax_key(t, id), hapax_key(t, hapax_id(t, -3))""")).isEqualTo("1\t10\t-3");
        assertThat(http.query("""
                        WITH 'default.triples' AS t, '61f0c404-5cb3-11e7-907b-a6006ad3dba0' AS u,
                            hapax_id(t, (toUUID(u), toDateTime(60, 'UTC'), 'c')) AS id
                        SELECT id = hapax_id(t, (u, toDateTime64(60, 3, 'Asia/Tokyo'), toLowCardinality('c'))),
                            hapax_key(t, id) FORMAT TSVRaw""")).isEqualTo("1\t('61f0c404-5cb3-11e7-907b-a6006ad3dba0','1970-01-01 00:01:00','c')");
    }

    @Test
    void storesOnlyTheKeysOfItsRowsEachInItsOwnTable() {
        createMapping("even", "k String", "k");
        createMapping("odd", "k String", "k");
        http.query("CREATE TABLE words (n UInt8, k LowCardinality(Nullable(String))) ORDER BY n");
        http.query("INSERT INTO words VALUES (0, 'a'), (1, 'b'), (2, 'c'), (3, NULL), (4, 'filtered')");

        assertThat(http.query("""
                        SELECT if(k IS NULL, NULL, hapax_id(['default.even', 'default.odd'][n % 2 + 1], k))
                        FROM words WHERE n < 4""")).isEqualTo("1\n1\n2\n\\N");
        assertThat(http.query("SELECT hapax_id('default.odd', k) FROM words WHERE n = 1"))
                .isEqualTo("1");
        assertThat(http.query("SELECT (SELECT count() FROM even), (SELECT count() FROM odd)"))
                .isEqualTo("2\t1");
    }

    @Test
    void aLowCardinalityArgumentGivesOnlyItsRowsKeysInDefaultsAndViews() {
        createMapping("tags", "k String", "k");
        http.query(
                "CREATE TABLE tagged (k LowCardinality(String), id UInt64 DEFAULT hapax_id('default.tags', k)) ORDER BY k");
        http.query("""
                CREATE MATERIALIZED VIEW tag_ids ORDER BY id AS
                SELECT hapax_id('default.tags', concat(k, '!')) AS id FROM tagged WHERE k != 'b'""");
        guard("tagged", "\"k\"");

        http.query("INSERT INTO tagged (k) VALUES ('a'), ('b')");

        assertThat(http.query("SELECT k FROM tags ORDER BY k")).isEqualTo("a\na!\nb");
        assertThat(http.query("SELECT sum(hapax_seen('default.tagged', k)) FROM tagged"))
                .isEqualTo("2");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            hapax_id('default.numbers', 4294967297)                       | could not be cast to it exactly
            hapax_id('default.numbers', '07')                             | could not be cast to it exactly
            hapax_id('default.numbers', toDecimal32(1.5, 1))              | could not be cast to it exactly
            hapax_id('default.numbers', toDate(1))                        | of type Date cannot be one
            hapax_id('default.names', ('a', 'b'))                         | cannot be one
            hapax_id('default.names', nullIf(toString(number), '5'))      | the key is NULL
            hapax_id('names', 'a')                                        | name the table with its database
            hapax_key('default.no such/table', 1)                         | no such/table is not a primary-key table
            hapax_seen('default.names', 'a')                              | default.names is not a guarded table
            """)
    void aBadCallFailsWithItsReason(String call, String reason) {
        Reply reply = http.post("SELECT max(" + call + ") FROM numbers(20000)");

        assertThat(reply.status()).isNotEqualTo(200);
        assertThat(reply.text()).contains(reason);
    }

    @Test
    void aStringWithAPaddedLengthIsNoKey() {
        Reply reply = http.path("/admin/tables/default.names/functions/hapax_id")
                .parameter("type", "15")
                .post(new byte[] {(byte) 0x81, 0, 'a'});

        assertThat(reply.status()).as("%s", reply).isEqualTo(400);
    }

    @Test
    void seenFollowsTheTable() {
        http.query("CREATE TABLE orders (k String, n Nullable(UInt16)) ORDER BY k");
        guard("orders", "\"k\", \"n\"");
        String seen = "SELECT groupArray(hapax_seen('default.orders', ('a', nullIf(number, 0)))) FROM numbers(3)";

        http.query("INSERT INTO orders VALUES ('a', NULL), ('a', 2)");
        assertThat(http.query(seen)).isEqualTo("[1,0,1]");
        assertThat(http.parameter("use_query_cache", 1).post(seen).text()).contains("non-deterministic");

        http.query("TRUNCATE TABLE orders");
        assertThat(http.query(seen)).isEqualTo("[0,0,0]");
    }

    /** Every request repeats a key, so snapshots are always waiting for the commits that call back. */
    @Test
    void commitsThatCallBackDoNotDeadlock() {
        http.query("CREATE TABLE marks (k String, seen UInt8) ORDER BY k");
        for (String table : new String[] {"ping", "pong"}) {
            http.query("""
                    CREATE TABLE %1$s (k String, id UInt64 DEFAULT hapax_id('default.names', k),
                        own UInt8 DEFAULT hapax_seen('default.%1$s', k)) ORDER BY k""".formatted(table));
            http.query("""
                    CREATE MATERIALIZED VIEW %s_marks TO marks AS
                    SELECT k, hapax_seen(arrayJoin(['default.ping', 'default.pong']), k) AS seen FROM %1$s""".formatted(table));
            guard(table, "\"k\"");
        }

        CompletableFuture.allOf(IntStream.range(0, 4)
                        .mapToObj(client -> CompletableFuture.runAsync(
                                () -> IntStream.range(0, 3)
                                        .forEach(request -> http.query("INSERT INTO %s (k) VALUES ('all'), ('%d-%d')"
                                                .formatted(client < 2 ? "ping" : "pong", client, request))),
                                task -> new Thread(task).start()))
                        .toArray(CompletableFuture[]::new))
                .join();

        assertThat(http.query("""
                        SELECT count(), sum(own), countIf(hapax_key('default.names', id) = k), (SELECT count() FROM marks)
                        FROM (SELECT * FROM ping UNION ALL SELECT * FROM pong)""")).isEqualTo("14\t0\t14\t28");
    }

    @Test
    void aViewOverIdsIsCompletedOnceTheFunctionWorks() {
        http.query("CREATE TABLE events (k String) ORDER BY k");
        http.query("CREATE TABLE event_ids (id UInt64) ORDER BY id");
        http.query(
                "CREATE MATERIALIZED VIEW to_ids TO event_ids AS SELECT hapax_id('default.later', k) AS id FROM events");
        guard("events", "\"k\"");
        String insert = "INSERT INTO events VALUES ('a'), ('b')";
        assertThat(http.post(insert).text()).contains("not a primary-key table", "still trying to fill");

        createMapping("later", "k String", "k");

        patiently().until(() -> http.post(insert).status() == 200);
        assertThat(http.query("SELECT id FROM event_ids ORDER BY id")).isEqualTo("1\n2");
    }

    private static void runExample() throws IOException {
        Scripts.read("unique-users.sql").orElseThrow().forEach(http::query);
    }

    private static void createMapping(String table, String columns, String key) {
        http.query(
                "CREATE TABLE %s (%s, id BIGINT, PRIMARY KEY (%s) NOT ENFORCED) WITH ('auto-increment.fields' = 'id')"
                        .formatted(table, columns, key));
    }

    private static void guard(String table, String key) {
        Http admin = http.path("/admin/tables/default." + table);
        patiently().until(() -> admin.put("{\"key\": [" + key + "]}").status() == 200);
    }
}
