package io.hapax.http;

import static io.hapax.testing.GatewayCalls.summary;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.hapax.compress.Compression;
import io.hapax.testing.Capability;
import io.hapax.testing.Http;
import io.hapax.testing.Needs;
import io.hapax.testing.Reply;
import io.hapax.testing.TestGateway;
import io.vertx.core.json.JsonObject;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class StatementsTest {
    private static final TestGateway GATEWAY = TestGateway.shared();
    private static final AtomicInteger KEYS = new AtomicInteger();
    private static String database;
    private static Http client;

    @BeforeAll
    static void guard() {
        database = GATEWAY.engine().newDatabase();
        client = GATEWAY.http().parameter("database", database);
        client.query("CREATE TABLE t (k UInt32, v UInt32) ENGINE = MergeTree PARTITION BY v ORDER BY k");
        client.query("CREATE TABLE free (k UInt32, v UInt32) ENGINE = Memory");
        GATEWAY.guard(database + ".t", "k");
    }

    @AfterAll
    static void noKeyIsStoredTwice() {
        GATEWAY.release(database + ".t");
        assertThat(client.query("SELECT count() - uniqExact(k) FROM t")).isEqualTo("0");
    }

    /** Each {@code @} becomes the same new key, and {@code DB} the database. */
    private static String fresh(String text) {
        return text.replace("@", Integer.toString(KEYS.incrementAndGet())).replace("DB", database);
    }

    private static void assertOneOfTwoIsWritten(Reply reply) {
        assertThat(reply.orFail().header("X-Hapax-Summary"))
                .isEqualTo("{\"received\":2,\"written\":1,\"duplicates\":1}");
    }

    private static Reply postForm(Http http, String... parts) {
        String body = Stream.of(parts)
                .map(part -> "--b\r\nContent-Disposition: form-data; " + part + "\r\n")
                .collect(Collectors.joining());
        return http.header("Content-Type", "multipart/form-data; boundary=b").post(body + "--b--\r\n");
    }

    /** The text before the bar goes in the URL. */
    @ParameterizedTest
    @ValueSource(
            strings = {
                "|INSERT INTO t VALUES (@, 1), (@, 2)",
                "INSERT INTO t VALUES (@, 1), (@, 2)|",
                "INSERT INTO|DB . `\\x74` FORMAT CSV\n@,1\n@,2",
                "INSERT INTO t FORMAT CSV @,1|@,2",
                "|\uFEFF/* /* */ */ insert into table \"t\" (t.v, t.k) settings max_threads = 1 format `ndjson` {\"k\":@} {\"k\":@}",
                "|INSERT INTO t (* EXCEPT (v)) VALUES (@), (@)",
                "|INSERT INTO t (COLUMNS('^k')) VALUES (@), (@)",
                "|INSERT INTO {table:Identifier} VALUES (@, 1), (@, 2)",
                "|WITH @ AS key INSERT INTO t SELECT key, number FROM numbers(2)"
            })
    void everyFormOfInsertGoesThroughTheGuard(String request) {
        String[] halves = fresh(request).split("\\|", -1);
        assertOneOfTwoIsWritten(client.parameter("param_table", "t")
                .parameter("query", halves[0])
                .post(halves[1]));
    }

    @Test
    void theTableIsFoundAsClickHouseFindsIt() {
        String insert = "INSERT INTO t VALUES (@, 1), (@, 2)";
        assertOneOfTwoIsWritten(client.parameter("database", "default")
                .header("X-ClickHouse-Database", database)
                .post(fresh(insert)));
        assertOneOfTwoIsWritten(GATEWAY.http()
                .path("/query?database=" + database + "&database=default")
                .post(fresh(insert)));
        assertOneOfTwoIsWritten(client.post("/*" + " ".repeat(200_000) + "*/" + fresh(insert)));
        assertThat(client.path("/elsewhere").post(fresh(insert)).exceptionCode())
                .isEqualTo(392);
        assertThat(client.parameter("query", fresh(insert)).get().exceptionCode())
                .isEqualTo(164);
    }

    @Test
    @Needs(Capability.HTTP_HANDLER)
    void aFormMayHoldTheStatementAndExternalTables() {
        assertOneOfTwoIsWritten(postForm(
                client.parameter("query", "INSERT INTO "),
                "name=\"query\"\r\n\r\nt VALUES ({k:UInt32}, 1), ({k:UInt32}, 2)",
                fresh("name=\"param_k\"\r\n\r\n@")));
        Http external = client.parameter("x_structure", "k UInt32");
        String file = fresh("name=\"x\"; filename=\"x\"\r\n\r\n@\n@\n");
        assertOneOfTwoIsWritten(postForm(external, file, "name=\"query\"\r\n\r\nINSERT INTO t (k) SELECT k FROM x"));
        assertThat(postForm(external, file, "name=\"query\"\r\n\r\nSELECT count() FROM x")
                        .text())
                .isEqualTo("2");
        assertThat(client.header("Content-Type", "multipart/form-data; boundary=b")
                        .post("no part")
                        .status())
                .isEqualTo(400);
    }

    @ParameterizedTest
    @ValueSource(strings = {"gzip", "deflate", "zstd", "lz4", "br", "xz", "snappy", "blocks"})
    @Needs(Capability.HTTP_HANDLER)
    void aCompressedBodyMayHoldTheStatement(String encoding) {
        boolean blocks = encoding.equals("blocks");
        Http compressing = blocks ? client.parameter("decompress", 1) : client.header("Content-Encoding", encoding);
        Function<String, byte[]> encode =
                text -> Compression.encode(text.getBytes(UTF_8), blocks ? null : encoding, blocks);
        byte[] insert = encode.apply(fresh("INSERT INTO t FORMAT CSV\n@,1\n@,2\n"));
        assertThat(compressing.post(Arrays.copyOf(insert, insert.length - 3)).exceptionCode())
                .isEqualTo(271);
        assertOneOfTwoIsWritten(compressing.post(insert));
        assertThat(compressing.post(encode.apply("SELECT 42")).text()).isEqualTo("42");
    }

    @Test
    void theReplyCarriesClickHousesHeaders() {
        Reply reply = client.parameter("query_id", "mine").post(fresh("INSERT INTO t VALUES (@, 1), (@, 2)"));
        assertThat(new JsonObject(reply.header("X-ClickHouse-Summary")).getString("written_rows"))
                .isEqualTo("1");
        assertThat(reply.header("X-ClickHouse-Query-Id")).isEqualTo("mine");
        assertThat(reply.header("X-ClickHouse-Timezone")).isEqualTo(client.query("SELECT timezone()"));
        assertThat(summary(client.post("INSERT INTO t FORMAT Native")).getLong("received"))
                .isZero();
    }

    @Test
    void anErrorIsCompressedAsAsked() throws IOException {
        Reply reply = client.parameter("compress", 1)
                .header("Accept-Encoding", "gzip")
                .post("INSERT INTO t (none) VALUES (1)");
        try (var text =
                Compression.decode(new ByteArrayInputStream(reply.body()), reply.header("Content-Encoding"), true)) {
            assertThat(text).asString(UTF_8).startsWith("Code: 16. DB::Exception: No such column none");
        }
    }

    @Test
    @Needs(Capability.HTTP_HANDLER)
    void aSessionDecidesTheTableAndHowRowsAreRead() {
        Http session = GATEWAY.http().parameter("session_id", database);
        session.query("USE " + database);
        session.query("SET format_csv_delimiter = ';', param_table = 't'");
        String insert = "INSERT INTO {table:Identifier} FORMAT CSV\n@;1\n@;2\n";
        assertOneOfTwoIsWritten(session.parameter("param_table", "free").post(fresh(insert)));

        session.query("CREATE TEMPORARY TABLE t (k UInt32, v UInt32)");
        session.query(fresh(insert));
        assertThat(session.query("SELECT count() FROM t")).isEqualTo("2");

        assertOneOfTwoIsWritten(
                session.parameter("close_session", 1).post(fresh("INSERT INTO DB.t VALUES (@, 1), (@, 2)")));
        assertThat(session.parameter("session_check", 1)
                        .post(fresh("INSERT INTO DB.t VALUES (@, 1)"))
                        .exceptionCode())
                .isEqualTo(372);
    }

    @ParameterizedTest
    @CsvSource({"session_id, 373", "query_id, 216"})
    void aSessionAndAQueryIdServeOneRequestAtATime(String parameter, int code) throws Exception {
        String target = "/?" + parameter + "=busy&query=INSERT+INTO+" + database + ".t+FORMAT+CSV";
        try (var running = RawClient.race(() -> new RawClient(GATEWAY, target), fresh("@,1"), code)) {
            assertThat(running.finish()).startsWith("HTTP/1.1 200");
        }
        client.parameter(parameter, "busy").query("INSERT INTO t FORMAT CSV");
    }

    @Test
    void theClientsOwnSettingsNeverCostARow() {
        Http careless = client.parameters(
                Map.of("insert_deduplication_token", "same", "async_insert", "1", "wait_for_async_insert", "0"));
        for (int round = 0; round < 2; round++) {
            careless.query(fresh("INSERT INTO t VALUES (@, 77)"));
        }
        assertThat(careless.post(fresh("INSERT INTO t FORMAT CSV\n@,bad\n")).status())
                .isEqualTo(400);
        assertThat(client.query("SELECT count() FROM t WHERE v = 77")).isEqualTo("2");
    }

    @Test
    void otherSettingsAreHonouredOrRefused() {
        String twoPartitions = "SELECT 9000 + number, number FROM numbers(2)";
        String limit = " SETTINGS max_partitions_per_insert_block = 1 ";
        assertThat(client.post("INSERT INTO t" + limit + twoPartitions).exceptionCode())
                .isEqualTo(252);
        assertThat(client.post("INSERT INTO t " + twoPartitions + limit).exceptionCode())
                .isEqualTo(252);
        String unknownField = fresh("INSERT INTO t FORMAT JSONEachRow {\"k\":@,\"x\":1}");
        assertThat(client.parameter("input_format_skip_unknown_fields", 0)
                        .post(unknownField)
                        .exceptionCode())
                .isEqualTo(117);
        assertThat(client.parameter("no_such_setting", 1).post(unknownField).exceptionCode())
                .isEqualTo(115);
        assertThat(client.parameter("allow_settings_after_format_in_insert", 1)
                        .post(unknownField)
                        .exceptionCode())
                .isEqualTo(392);
        assertOneOfTwoIsWritten(
                client.parameter("compatibility", "24.8").post(fresh("INSERT INTO t VALUES (@, 1), (@, 2)")));
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "INSERT INTO FUNCTION remote('ENGINE', DB.t) VALUES (1, 1)",
                "DROP TABLE IF EXISTS none PARALLEL WITH INSERT INTO t SELECT 1, 1",
                "CREATE OR REPLACE TABLE t ENGINE = Memory AS SELECT 1 AS k",
                "CREATE MATERIALIZED VIEW refreshed REFRESH EVERY 1 DAY APPEND TO t AS SELECT * FROM free"
            })
    void aStatementThatWouldPassTheGuardIsRefused(String sql) {
        Reply reply = client.post(
                fresh(sql).replace("'ENGINE'", "'" + GATEWAY.engine().url().getAuthority() + "'"));
        assertThat(reply.exceptionCode()).as(reply.text()).isEqualTo(392);
    }

    @Test
    void aTableThatPassesRowsOnToTheGuardedOneTakesNone() {
        boolean hasAlias = GATEWAY.engine().isAtLeast(26, 3);
        Http ddl = hasAlias ? client.parameter("allow_experimental_alias_table_engine", 1) : client;
        ddl.query("CREATE TABLE source AS free");
        client.query("INSERT INTO source VALUES (1, 1)");
        ddl.query("CREATE MATERIALIZED VIEW feed TO t AS SELECT * FROM source");
        if (hasAlias) {
            ddl.query("CREATE TABLE alias ENGINE = Alias(t)");
        }
        ddl.query("CREATE TABLE buffer AS free ENGINE = Buffer(currentDatabase(), source, 1, 1, 1, 1, 1, 1, 1)");
        for (String table : List.of("source", "feed", hasAlias ? "alias" : "feed", "buffer")) {
            assertThat(client.post("INSERT INTO " + table + " VALUES (1, 1)").text())
                    .as(table)
                    .contains("guarded table " + database + ".t");
        }
        ddl.query("DROP TABLE feed");
        client.query("INSERT INTO source VALUES (1, 1)");
        client.query("INSERT INTO FUNCTION null('k UInt32') VALUES (1)");
    }

    @Test
    void aKeyOrRowOrStatementPastItsLimitIsRefused() {
        String huge = "x".repeat(18 << 20);
        assertThat(client.post("INSERT INTO t FORMAT JSONEachRow {\"k\":1,\"x\":\"" + huge + "\"}")
                        .text())
                .contains("limit of 16 MiB");
        assertThat(client.post("SELECT '" + huge + "'").text()).contains("longer than 16 MiB");
        try (var twins = new Twins("k String", "k")) {
            Reply reply = GATEWAY.insert(twins.guarded, "JSONEachRow", "{\"k\":\"" + "x".repeat(1 << 16) + "\"}");
            assertThat(reply.status()).isEqualTo(413);
            assertThat(reply.text()).contains("limit of 64 KiB");
        }
    }

    @Test
    void aBodyThatIsCutStoresNoUnfinishedRow() throws Exception {
        String target = "/?query_id=cut&query=INSERT+INTO+" + database + ".t+FORMAT+CSV";
        RawClient.race(() -> new RawClient(GATEWAY, target), "5000,12", 216).close();
        await().until(() -> client.parameter("query_id", "cut")
                        .post("INSERT INTO t FORMAT CSV")
                        .status()
                == 200);
        assertThat(summary(client.post("INSERT INTO t VALUES (5000, 123)")).getLong("written"))
                .isEqualTo(1);
    }
}
