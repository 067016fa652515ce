package io.hapax.http;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.hapax.api.GuardOptions;
import io.hapax.clickhouse.ClickHouse;
import io.hapax.clickhouse.Credentials;
import io.hapax.clickhouse.Request;
import io.hapax.cluster.Peers;
import io.hapax.compress.Compression;
import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import io.hapax.store.server.Catalog;
import io.hapax.tables.Tables;
import io.hapax.testing.Capability;
import io.hapax.testing.Certificates;
import io.hapax.testing.Fault;
import io.hapax.testing.FaultyLink;
import io.hapax.testing.Http;
import io.hapax.testing.Needs;
import io.hapax.testing.Reply;
import io.hapax.testing.TestEngine;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import io.vertx.core.Vertx;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.URI;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import org.apache.commons.codec.digest.DigestUtils;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Servers with options of their own, in front of one engine behind a faulty link. */
@Needs(Capability.EMBEDDED)
class ServerTest {
    private static final Duration PATIENT = Duration.ofSeconds(60);
    private static final String INSERT = "/?query=INSERT+INTO+default.t+FORMAT+JSONEachRow";

    @TempDir
    static Path directory;

    /** Stands for a cluster's other server, which no row should reach. */
    private static ServerSocket shard;

    private static TestEngine engine;
    private static FaultyLink link;
    private static Vertx vertx;
    private static Credentials account;
    private static ClickHouse clickHouse;
    private static Catalog catalog;
    private static Tables guards;

    private final MeterRegistry meters = new SimpleMeterRegistry();
    private Server server;
    private URI url;

    @BeforeAll
    static void start() throws IOException {
        shard = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
        engine = TestEngine.own(
                directory.resolve("engine"),
                "<remote_servers><c><shard><replica><host>127.0.0.1</host><port>" + shard.getLocalPort()
                        + "</port></replica></shard></c></remote_servers>");
        link = FaultyLink.to(engine.url());
        vertx = Vertx.vertx();
        account = new Credentials(engine.user(), engine.password());
        clickHouse = new ClickHouse(vertx, link.url(), account);
        var direct = new ClickHouse(vertx, engine.url(), account);
        catalog = new Catalog(direct, null);
        guards = new Tables(
                vertx,
                direct,
                catalog,
                new SimpleMeterRegistry(),
                new Tables.Options(List.of(engine.url()), directory.resolve("keys"), PATIENT));
        // No other gateway is there to call it.
        guards.start(new Peers.Address(link.url(), "", directory.resolve("id")));
        engine.query("CREATE TABLE t (k UInt32) ENGINE = MergeTree ORDER BY k");
        engine.query("CREATE TABLE free (k UInt32) ENGINE = Memory");
        guards.guard(new TableName("default", "t"), GuardOptions.keyedBy("k"));
    }

    @AfterEach
    void stopServer() throws IOException {
        link.heal();
        server.close();
    }

    @AfterAll
    static void stop() throws IOException {
        guards.close();
        catalog.close();
        vertx.close().await();
        link.close();
        shard.close();
        engine.close();
    }

    private Http serve(ServerOptions options) throws IOException {
        server = new Server(vertx, clickHouse, guards, meters, options);
        int port = server.listen(request -> request.response().end("admin"));
        url = URI.create((options.tls() == null ? "http" : "https") + "://localhost:" + port);
        return Http.to(url).as(account.user(), account.password());
    }

    private Http serve(int maxConnections, Duration clientTimeout) throws IOException {
        return serve(new ServerOptions("127.0.0.1", 0, null, account, maxConnections, clientTimeout));
    }

    private Http serve() throws IOException {
        return serve(1000, PATIENT);
    }

    @Test
    void whatTouchesNoGuardedTableIsRelayedByteForByte() throws IOException {
        Http client = serve();
        String rows = new Random(1)
                .ints(20_000, 0, Integer.MAX_VALUE)
                .mapToObj(Integer::toString)
                .collect(Collectors.joining("\n"));
        byte[] body = Compression.encode(("INSERT INTO free FORMAT TSV\n" + rows).getBytes(UTF_8), "gzip", false);
        FaultyLink.Trap seen =
                link.once(request -> request.header("Content-Encoding").equals("gzip"), Fault.none());
        assertThat(client.header("Content-Encoding", "gzip").post(body).orFail().header("X-Hapax-Summary"))
                .isEmpty();
        assertThat(seen.awaitSprung().text()).isEqualTo(new String(body, UTF_8));

        String select = "SELECT * FROM free, numbers(20) AS n ORDER BY ALL FORMAT Native";
        assertThat(client.post(select).body())
                .hasSizeGreaterThan(4 << 20)
                .isEqualTo(engine.http().post(select).body());
        assertThat(Http.to(url).path("/ping").get().text()).isEqualTo("Ok.");
        assertThat(client.parameter("query", "SELECT 1").get().text()).isEqualTo("1");
        assertThat(client.post("SELEC 1").text())
                .isEqualTo(engine.http().post("SELEC 1").text());
    }

    @Test
    void aLongBodyIsRelayedWholeHoweverItIsCut() throws IOException {
        serve();
        engine.query("CREATE TABLE pieces (text String) ENGINE = Memory");
        var random = new Random(1);
        String text =
                random.ints(3_000_000, 'a', 'z').mapToObj(Character::toString).collect(Collectors.joining());

        try (var client = new RawClient(url, account, "/?query=INSERT+INTO+default.pieces+FORMAT+RawBLOB")) {
            // Single bytes first, and then pieces of up to two steps.
            for (int at = 0, size = 1;
                    at < text.length();
                    at += size, size = at < 20_000 ? 1 : 1 + random.nextInt(1 << 20)) {
                client.send(text.substring(at, Math.min(text.length(), at + size)));
            }
            assertThat(client.finish()).startsWith("HTTP/1.1 200");
        }

        assertThat(engine.query("SELECT lower(hex(SHA256(text))) FROM pieces")).isEqualTo(DigestUtils.sha256Hex(text));
    }

    @Test
    void aLateErrorReachesTheClientAndTheReplyStaysUnfinished() throws IOException {
        serve();
        try (var client = new RawClient(url, account, "/?max_block_size=1000")) {
            client.send("SELECT number, throwIf(number = 900000) FROM numbers(1000000) FORMAT Native");
            assertThat(client.finish()).startsWith("HTTP/1.1 200");
            String body = client.rest();
            assertThat(body.substring(body.length() - 1000))
                    .contains("Code: 395")
                    .endsWith("__exception__\r\n\r\n");
        }
    }

    @Test
    void anUploadThatIsCutIsNotEndedUpstream() throws Exception {
        Http client = serve();
        engine.query("CREATE TABLE cut (k UInt32) ENGINE = Memory");

        String target = "/?session_id=cut&query=INSERT+INTO+default.cut+FORMAT+CSV";
        RawClient.race(() -> new RawClient(url, account, target), "1\n23", 373).close();
        await().until(() ->
                client.parameter("session_id", "cut").post("SELECT 1").exceptionCode() == 0);
        assertThat(engine.query("SELECT count() FROM cut")).isEqualTo("0");
    }

    @Test
    void withClickHouseDownEveryRequestGetsARetryableError() throws IOException {
        Http client = serve();
        link.refuseConnections();
        for (String sql : List.of("SELECT 1", "INSERT INTO free VALUES (1)", "INSERT INTO t VALUES (1)")) {
            Reply reply = client.post(sql);
            assertThat(reply.status()).isEqualTo(503);
            assertThat(reply.exceptionCode()).isEqualTo(210);
            assertThat(reply.text()).matches("Code: 210\\. DB::Exception: .*\\. \\(NETWORK_ERROR\\)");
        }
        link.heal();
        client.query("INSERT INTO t VALUES (1)");
    }

    @Test
    void aStagingSessionIsClosedAfterSuccessAndFailure() throws IOException {
        Http client = serve();
        for (String row : List.of("k=2\n", "k=x\n")) {
            FaultyLink.Trap created = link.once("CREATE TEMPORARY TABLE", Fault.none());
            assertThat(client.post("INSERT INTO t FORMAT TSKV\n" + row).status() == 200)
                    .isEqualTo(row.contains("2"));
            String session = created.awaitSprung().line().replaceFirst(".*session_id=([\\w-]+).*", "$1");
            Http probe = engine.http().parameter("session_id", session).parameter("session_check", 1);
            await().until(() -> probe.post("SELECT 1").exceptionCode() == 372);
        }
    }

    @Test
    void tablesThatLeadToTheGuardedOneThroughAClusterTakeNoRows() throws IOException {
        Http client = serve();
        client.query("CREATE TABLE spread AS t ENGINE = Distributed(c, default, t)");
        client.query("CREATE TABLE proxy (k UInt32) AS cluster(c, default.t)");
        assertThat(client.post("INSERT INTO spread VALUES (1)").exceptionCode()).isEqualTo(392);
        assertThat(client.post("INSERT INTO proxy VALUES (1)").exceptionCode()).isEqualTo(392);
    }

    @Test
    void theEmbeddedEngineIsOpenToItsOwnMachineButNotToItsFiles() throws IOException {
        serve();
        Http anonymous = Http.to(url);
        assertThat(anonymous.query("SELECT currentUser()")).isEqualTo(account.user());
        assertThat(anonymous
                        .header("Origin", "https://example.org")
                        .post("SELECT 1")
                        .status())
                .isEqualTo(403);
        String file = Sql.literal(directory.resolve("none").toString());
        for (String sql : List.of(
                "INSERT INTO free FROM INFILE " + file + " FORMAT CSV",
                "CREATE TABLE d (k UInt8) ENGINE = MergeTree ORDER BY k SETTINGS disk = disk(path = " + file + ")",
                "SELECT (SELECT 1 SETTINGS `format_template_row` = " + file + ")")) {
            assertThat(anonymous.post(sql).text()).contains("may not touch the host's files");
        }
        assertThat(anonymous.parameter("dialect", "prql").post("from t").exceptionCode())
                .isEqualTo(392);
    }

    @Test
    void stalledClientsHoldNoneOfTheBudget() throws IOException {
        Http client = serve();
        var slow = new ArrayList<RawClient>();
        for (int index = 0; index < 20; index++) {
            slow.add(new RawClient(url, account, INSERT));
            slow.get(index).send("{\"k\":" + (100 + index) + ",\"padding\":\"" + "x".repeat(300_000));
        }
        client.query("INSERT INTO t VALUES (99)");
        await().during(Duration.ofMillis(300))
                .until(() -> meters.get("hapax.buffered.bytes").gauge().value() == 0);
        for (RawClient one : slow) {
            one.send("\"}");
            one.send("");
        }
        for (RawClient one : slow) {
            try (one) {
                assertThat(one.head()).contains("\"written\":1");
            }
        }
    }

    @Test
    void aConnectionPastTheLimitAndASilentClientAreToldToRetry() throws IOException {
        serve(1, Duration.ofSeconds(1));
        try (var silent = new RawClient(url, account, INSERT);
                var surplus = new RawClient(url, account, "/")) {
            assertThat(surplus.head()).startsWith("HTTP/1.1 503").contains("Code: 202");
            assertThat(silent.head()).startsWith("HTTP/1.1 503");
            assertThat(silent.rest()).contains("silent for");
        }
    }

    @Test
    void drainingLetsAnInsertEnd() throws Exception {
        serve();
        try (var inserting = new RawClient(url, account, INSERT)) {
            inserting.send("{\"k\":");
            var drained = Executors.newSingleThreadExecutor();
            var done = drained.submit(() -> {
                server.drain(PATIENT);
                return true;
            });
            drained.shutdown();
            await().untilAsserted(() -> assertThatThrownBy(
                            () -> Http.to(url).path("/ping").get())
                    .isInstanceOf(UncheckedIOException.class));
            inserting.send("500}");
            assertThat(inserting.finish()).contains("\"written\":1");
            assertThat(done.get(30, TimeUnit.SECONDS)).isTrue();
        }
    }

    /** The gateway's own client stands for both: a client of this server, and a gateway whose ClickHouse speaks HTTPS. */
    @Test
    void httpsWorksOnBothSidesAndChecksTheCertificate() throws Exception {
        ServerOptions.Tls tls = Certificates.selfSigned(directory);
        serve(new ServerOptions("127.0.0.1", 0, tls, null));
        try (var trusting = new ClickHouse(vertx, url, account, tls.certificate());
                var wary = new ClickHouse(vertx, url, account)) {
            trusting.text(Request.of("INSERT INTO t VALUES (600), (600)"));
            assertThat(trusting.text(Request.of("SELECT count() FROM t WHERE k = 600")))
                    .isEqualTo("1");
            assertThatThrownBy(() -> wary.text(Request.of("SELECT 1"))).hasMessageContaining("SSL");
        }
    }
}
