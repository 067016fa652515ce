package io.hapax.http;

import static io.hapax.testing.GatewayCalls.summary;
import static java.nio.charset.StandardCharsets.UTF_16LE;
import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.testing.Http;
import io.hapax.testing.Reply;
import io.hapax.testing.TestGateway;
import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Dirty files and careless settings give the clean result, or an error about the right thing. */
class OrdinaryMistakesTest {
    private static final TestGateway GATEWAY = TestGateway.shared();
    private String table;
    private Http client;

    @BeforeEach
    void guard() {
        String database = GATEWAY.engine().newDatabase();
        table = database + ".t";
        client = GATEWAY.http().parameter("database", database);
        client.query(
                "CREATE TABLE t (k String, v UInt32, CONSTRAINT small CHECK v < 1000) ENGINE = MergeTree ORDER BY k");
        GATEWAY.guard(table, "k");
    }

    @AfterEach
    void release() {
        GATEWAY.release(table);
    }

    private String stored() {
        return client.query("SELECT arrayStringConcat(arraySort(groupArray(k || toString(v))), ' ') FROM t");
    }

    private static String csv(int from, int to) {
        return IntStream.range(from, to).mapToObj(row -> "k" + row + ",1\n").collect(joining());
    }

    @Test
    void aByteOrderMarkIsNoPartOfTheFirstKey() {
        for (String mark : List.of("\uFEFF", "")) {
            GATEWAY.insert(table, "CSV", mark + "a,1\r\n").orFail();
            GATEWAY.insert(table, "CSV", mark + "k,v\r\n\"b\",2\r\n").orFail();
            GATEWAY.insert(table, "TSV", mark + "c\t3\n").orFail();
            GATEWAY.insert(table, "TSVRaw", mark + "d\t4\n").orFail();
            GATEWAY.insert(table, "TSKV", mark + "k=e\tv=5\n").orFail();
            client.parameter("query", "INSERT INTO t SELECT * FROM input('k String, v UInt32') FORMAT CSV")
                    .post(mark + "f,6\n")
                    .orFail();
        }
        assertThat(stored()).isEqualTo("a1 b2 c3 d4 e5 f6");
    }

    @Test
    void aFileThatClickHouseCannotReadIsRefusedWithTheCause() {
        Reply unicode =
                client.parameter("query", "INSERT INTO t (k) FORMAT TSV").post("\uFEFF日本\r\n".getBytes(UTF_16LE));
        assertThat(unicode.text()).contains("UTF-16");
        assertThat(GATEWAY.insert(table, "TSVWithNames", "\uFEFFv\tk\r\n1\ta\r\n")
                        .text())
                .contains("carriage return");
        assertRefusedAt(GATEWAY.insert(table, "CSV", "a,1\r\n,\r\n"), 2);
        assertThat(stored()).isEmpty();
    }

    @Test
    void malformedRowsAreSkippedAsFarAsTheClientAllows() {
        String rows = "INSERT INTO t FORMAT CSV\na,oops\nb,1\nc,oops\na,2\nb,3\n";
        assertThat(client.parameter("input_format_allow_errors_num", 1)
                        .post(rows)
                        .status())
                .isEqualTo(400);
        assertThat(summary(client.parameter("input_format_allow_errors_num", 2).post(rows)))
                .isEqualTo(JsonObject.of("received", 3, "written", 2, "duplicates", 1));
        client.query("INSERT INTO t SETTINGS input_format_allow_errors_ratio = 0.9 FORMAT CSV\nd,4\ne,oops\n");
        assertThat(stored()).isEqualTo("a2 b1 d4");
    }

    @Test
    void aPrimaryKeyTableSkipsMalformedRowsToo() {
        client.query("CREATE TABLE keyed (k STRING, v INT, PRIMARY KEY (k) NOT ENFORCED)");
        client.parameter("input_format_allow_errors_num", 1)
                .query("INSERT INTO keyed FORMAT CSV\n\uFEFFa,1\nb,oops\na,2\n");
        assertThat(client.query("SELECT * FROM keyed")).isEqualTo("a\t2");
        client.query("DROP TABLE keyed");
    }

    private static void assertRefusedAt(Reply reply, int row) {
        assertThat(reply.status()).isNotEqualTo(200);
        assertThat(reply.text()).containsPattern("at row " + row + "\\b").doesNotContain("_tmp_");
    }

    @Test
    void anErrorCountsRowsAsTheClientSentThem() {
        GATEWAY.insert(table, "CSV", csv(0, 100)).orFail();
        Reply unparsable = GATEWAY.insert(table, "CSV", "k,v\n" + csv(0, 102) + "bad,many\n");
        assertRefusedAt(unparsable, 103);
        assertThat(unparsable.text()).contains("Row 103:");
        assertRefusedAt(GATEWAY.insert(table, "JSONEachRow", "{\"k\":\"k0\"}{\"k\":\"bad\",\"v\":\"many\"}"), 2);
        assertRefusedAt(GATEWAY.insert(table, "CSV", csv(0, 102) + "large,1000\n"), 103);
        assertRefusedAt(GATEWAY.insert(table, "CSV", csv(0, 102) + "too,1,many\n"), 103);
        assertRefusedAt(client.post("INSERT INTO t VALUES ('k0', 1), (lower('K1'), 1), ('large', 1000)"), 3);
    }

    @Test
    void rowsOfEarlierBatchesAreCounted() {
        assertRefusedAt(GATEWAY.insert(table, "CSV", csv(0, 200_000) + "bad,many\n" + csv(0, 600_000)), 200_001);
    }

    @Test
    void noErrorQuotesAnotherClientsRows() {
        var threads = Executors.newFixedThreadPool(8);
        var replies = IntStream.range(0, 80)
                .mapToObj(id -> CompletableFuture.supplyAsync(
                        () -> GATEWAY.insert(
                                table,
                                "CSV",
                                "secret%1$dx,1\nsecret%1$dy,%2$s\n".formatted(id, id % 4 == 0 ? "bad" : "2")),
                        threads))
                .toList();
        threads.shutdown();
        for (int id = 0; id < replies.size(); id++) {
            Reply reply = replies.get(id).join();
            if (id % 4 == 0) {
                assertRefusedAt(reply, 2);
                assertThat(reply.text().replaceAll("secret" + id + "[xy]", "")).doesNotContain("secret");
            } else {
                reply.orFail();
            }
        }
    }

    @Test
    void aFailingViewIsIgnoredOnlyWhereTheClientAsks() {
        client.query("CREATE MATERIALIZED VIEW picky ENGINE = Memory AS SELECT throwIf(v = 13) AS failed FROM t");
        client.parameter("materialized_views_ignore_errors", 1).query("INSERT INTO t VALUES ('a', 13)");
        client.query("INSERT INTO t SETTINGS materialized_views_ignore_errors = true FORMAT TSKV\nk=b\tv=13\n");
        assertThat(stored()).isEqualTo("a13 b13");
        assertThat(client.post("INSERT INTO t VALUES ('c', 13)").exceptionCode())
                .isEqualTo(395);
    }

    @Test
    void theSettingForAReloadNeverReachesClickHouse() {
        client.query("CREATE TABLE free AS t");
        client.parameter("hapax_reload", 1).query("INSERT INTO free VALUES ('a', 1)");
        client.parameter("hapax_reload", 1).query("INSERT INTO t FORMAT TSKV\nk=a\tv=1\n");
        client.query("INSERT INTO t SETTINGS hapax_reload = 1 VALUES (lower('B'), 2)");
        client.query("INSERT INTO t SELECT 'c', 3 SETTINGS hapax_reload = 1");
        client.query("INSERT INTO t SELECT 'd', 4 SETTINGS hapax_reload = 1, max_threads = 1");
        assertThat(client.parameter("hapax_reload", "yes")
                        .post("INSERT INTO t VALUES ('e', 5)")
                        .text())
                .contains("takes 0 or 1");
        assertThat(stored()).isEqualTo("a1 b2 c3 d4");
    }

    @Test
    void observingRefusesNothingAndDropsNothing() {
        client.query("CREATE TABLE o (k String, v UInt32) ENGINE = MergeTree ORDER BY k"
                + " SETTINGS non_replicated_deduplication_window = 9");
        client.query("CREATE TABLE landing AS o ENGINE = Null");
        client.query("CREATE MATERIALIZED VIEW feed TO o AS SELECT * FROM landing");
        String observed = table.replace(".t", ".o");
        GATEWAY.guardWith(observed, JsonObject.of("key", JsonArray.of("k"), "mode", "observe"));
        client.query("INSERT INTO landing VALUES ('a', 1)");
        client.query("INSERT INTO o FORMAT JSONEachRow {\"v\":2} {\"v\":4}");
        client.query("INSERT INTO o SETTINGS max_threads = DEFAULT VALUES ('a', 8)");
        client.parameter("allow_settings_after_format_in_insert", 1).query("INSERT INTO o VALUES ('a', 16)");
        for (int round = 0; round < 2; round++) {
            client.parameter("insert_deduplication_token", "once").query("INSERT INTO o VALUES ('a', 32)");
        }
        client.query("CREATE TABLE staged AS o");
        client.query("INSERT INTO staged VALUES ('a', 64)");
        client.query("ALTER TABLE o ATTACH PARTITION tuple() FROM staged");
        assertThat(client.query("SELECT sum(v) FROM o")).isEqualTo("127");
        GATEWAY.release(observed);
    }
}
