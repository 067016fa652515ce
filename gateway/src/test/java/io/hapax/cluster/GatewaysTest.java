package io.hapax.cluster;

import static io.hapax.testing.GatewayCalls.patiently;
import static io.hapax.testing.GatewayCalls.summary;
import static io.hapax.testing.Usage.range;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.hapax.http.ServerOptions;
import io.hapax.server.GatewayOptions;
import io.hapax.testing.Account;
import io.hapax.testing.Capability;
import io.hapax.testing.Certificates;
import io.hapax.testing.Fault;
import io.hapax.testing.FaultyLink;
import io.hapax.testing.FaultyLink.Trap;
import io.hapax.testing.GatewayCalls;
import io.hapax.testing.Http;
import io.hapax.testing.Needs;
import io.hapax.testing.Reply;
import io.hapax.testing.TestEngine;
import io.hapax.testing.TestGateway;
import io.hapax.testing.Usage;
import io.netty.handler.ssl.util.InsecureTrustManagerFactory;
import io.vertx.core.json.JsonObject;
import java.io.IOException;
import java.io.InputStream;
import java.io.PipedInputStream;
import java.io.PipedOutputStream;
import java.net.URI;
import java.net.http.HttpRequest.BodyPublishers;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.security.cert.Certificate;
import java.security.cert.CertificateFactory;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLSocket;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Two gateways on one ClickHouse, each over a link that can be cut. */
class GatewaysTest {
    @TempDir
    static Path directory;

    private static TestEngine engine;
    private static final List<FaultyLink> links = new ArrayList<>();
    private static final List<TestGateway> gateways = new ArrayList<>();

    private final List<String> guarded = new ArrayList<>();

    @BeforeAll
    static void start() {
        engine = TestEngine.own(directory.resolve("engine"));
        for (int i = 0; i < 2; i++) {
            links.add(FaultyLink.to(engine.url()));
            gateways.add(launch(i));
        }
    }

    private static TestGateway launch(int index) {
        return TestGateway.own(engine, links.get(index).url(), directory.resolve("gateway-" + index));
    }

    @AfterEach
    void release() {
        links.forEach(FaultyLink::heal);
        guarded.forEach(gateways.get(0)::release);
    }

    @AfterAll
    static void stop() {
        gateways.forEach(TestGateway::close);
        links.forEach(FaultyLink::close);
        engine.close();
    }

    private Usage newGuardedTable(String database) {
        var usage = new Usage(engine, database);
        engine.query("CREATE DATABASE IF NOT EXISTS " + database);
        engine.query("CREATE TABLE " + usage.table()
                + " (id String, part UInt8, amount UInt64) ENGINE = MergeTree ORDER BY amount");
        gateways.get(0).guard(usage.table(), "id");
        guarded.add(usage.table());
        return usage;
    }

    private static int ownerOf(String table) {
        String owner = gateways.get(0).lease(table).getString("owner");
        return gateways.stream()
                .map(gateway -> gateway.url().toString())
                .toList()
                .indexOf(owner);
    }

    private static TestGateway otherThanOwnerOf(String table) {
        return gateways.get(1 - ownerOf(table));
    }

    @Test
    void anyGatewayServesAnInsertUnderTheClientsOwnAccount() {
        Usage usage = newGuardedTable(Account.DATABASE);
        // The second gateway has had no time to find the guard by polling.
        assertThat(usage.store(gateways.get(1), List.of(1, 1, 2))).isEqualTo(2);
        TestGateway other = otherThanOwnerOf(usage.table());
        Http insert = Http.to(other.url()).parameter("query", "INSERT INTO " + usage.table() + " FORMAT CSV");

        assertThat(summary(insert.as(Account.SEMICOLONS).post("m-2;0;2\nm-3;0;3"))
                        .getInteger("written"))
                .isEqualTo(1);
        assertThat(insert.as(Account.SELECTOR).post("m-4,0,4").exceptionCode()).isEqualTo(497);
        assertThat(insert.as(Account.INSERTER.user(), "wrong").post("m-4,0,4").exceptionCode())
                .isEqualTo(516);
        assertThat(insert.as(Account.INSERTER).post("m-4,0,four").status()).isEqualTo(400);
        await().atMost(GatewayCalls.PATIENCE)
                .until(() -> other.status(usage.table()).containsKey("failures"));

        assertThat(usage.stored()).containsExactly(1, 2, 3);
        assertThat(other.status(usage.table()).getJsonObject("activity").getInteger("fences"))
                .isEqualTo(1);
        assertThat(other.http().path("/metrics").get().text())
                .contains("hapax_leases{table=\"access.usage\"} 0.0", "hapax_ready{table=\"access.usage\"} 1.0");
        assertThat(new JsonObject(other.admin(usage.table() + "/verify")
                                .post("")
                                .orFail()
                                .text())
                        .getInteger("keys"))
                .isEqualTo(3);
    }

    @Test
    void aStatementThroughOneGatewayTakesEffectInTheOwnerAtOnce() {
        Usage usage = newGuardedTable("changed");
        engine.query("CREATE TABLE changed.late AS " + usage.table());
        engine.query("INSERT INTO changed.late FORMAT JSONEachRow " + Usage.rows(range(0, 5)));
        TestGateway other = otherThanOwnerOf(usage.table());
        int owner = ownerOf(usage.table());
        // The owner's poll would find the change too.
        Trap poll = links.get(owner).once("hash_of_all_files AS digest", Fault.hold());
        poll.awaitSprung();

        other.query("ALTER TABLE " + usage.table() + " ATTACH PARTITION tuple() FROM changed.late");

        assertThat(usage.store(gateways.get(owner), range(0, 7))).isEqualTo(2);
        poll.release();
    }

    @Test
    void anInsertInASessionReachesTheOwnerAndKeepsTheSessionsSettings() {
        Usage usage = newGuardedTable("in_session");
        Http session = otherThanOwnerOf(usage.table()).http().parameter("session_id", "forwarded");
        session.query("SET format_csv_delimiter = '|'");
        session.query("USE in_session");

        Reply reply = session.parameter("query", "INSERT INTO usage FORMAT CSV").post("m-1|0|1\nm-2|0|2\nm-1|0|1");

        assertThat(summary(reply).getInteger("duplicates")).isEqualTo(1);
        assertThat(usage.stored()).containsExactly(1, 2);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "INSERT INTO $db.inbox VALUES ('m-1', 0, 1), ('m-1', 0, 1)",
                "CREATE MATERIALIZED VIEW $db.again REFRESH EVERY 1 YEAR APPEND TO $db.usage AS SELECT * FROM $db.usage"
            })
    void aGatewayThatCannotBeToldOfANewGuardLetsNoDuplicatePast(String statement) {
        try (var nowhere = FaultyLink.to(engine.url());
                var link = FaultyLink.to(engine.url())) {
            nowhere.refuseConnections();
            try (var deaf = launchThird(link.url(), null, nowhere.url())) {
                var usage = new Usage(engine, engine.newDatabase());
                usage.createTable();
                engine.query("CREATE TABLE %s.inbox AS %s ENGINE = Null".formatted(usage.database(), usage.table()));
                engine.query("CREATE MATERIALIZED VIEW %1$s.passing TO %2$s AS SELECT * FROM %1$s.inbox"
                        .formatted(usage.database(), usage.table()));
                Trap poll = link.once("hash_of_all_files AS digest", Fault.hold());
                poll.awaitSprung();

                gateways.get(0).guard(usage.table(), "id");
                guarded.add(usage.table());

                Reply indirect = deaf.http().post(statement.replace("$db", usage.database()));
                assertThat(indirect.text()).contains("could put duplicates");
                poll.release();
                patiently().until(() -> usage.send(deaf, List.of(1, 1)).status() == 200);
                assertThat(usage.stored()).containsExactly(1);
            }
        }
    }

    private TestGateway launchThird(URI upstream, ServerOptions.Tls tls, URI advertised) {
        return TestGateway.own(
                engine,
                upstream,
                directory.resolve("third"),
                options -> new GatewayOptions(
                        options.host(),
                        0,
                        tls,
                        advertised,
                        options.data(),
                        options.upstream(),
                        options.commitTimeout(),
                        options.sources()));
    }

    @Test
    @Needs(Capability.ACCOUNTS)
    void aPrimaryKeyTableIsServedByEitherGateway() {
        gateways.get(1).query("""
                CREATE TABLE totals (k STRING, n BIGINT, PRIMARY KEY (k) NOT ENFORCED)
                WITH ('table.merge-engine' = 'aggregation', 'fields.n.agg' = 'sum', 'table.delete.behavior' = 'allow',
                    'bucket.num' = '1')""");
        gateways.forEach(gateway -> gateway.query("INSERT INTO totals VALUES ('a', 1), ('b', 10)"));
        TestGateway other = otherThanOwnerOf("default.totals");

        other.query("DELETE FROM totals WHERE k = 'b'");
        assertThat(other.admin("default.totals/changelog")
                        .parameter("offsets", 0)
                        .get()
                        .orFail()
                        .text())
                .contains("-D");
        other.query("ALTER TABLE totals ADD COLUMN note STRING");
        gateways.forEach(gateway -> gateway.query("INSERT INTO totals VALUES ('a', 100, 'x')"));

        Http lookup = Http.to(otherThanOwnerOf("default.totals").url()).path("/admin/tables/default.totals/lookup");
        String keys = "{\"keys\": [{\"k\": \"a\"}, {\"k\": \"b\"}]}";
        assertThat(new JsonObject(lookup.parameter("user", engine.user())
                        .parameter("password", engine.password())
                        .post(keys)
                        .orFail()
                        .text()))
                .isEqualTo(new JsonObject("{\"rows\": [{\"k\": \"a\", \"n\": 202, \"note\": \"x\"}, null]}"));
        assertThat(lookup.as(Account.SELECTOR).post(keys).status()).isEqualTo(403);
        other.query("DROP TABLE totals");
        assertThat(gateways)
                .allMatch(gateway -> gateway.admin("default.totals").get().status() == 404);
    }

    @Test
    void whoeverOnlyReadsTheRegistryCannotPassForAGateway() {
        String[] member = engine.query("SELECT id, public_key FROM hapax.gateways FINAL WHERE NOT gone AND url = '%s'"
                        .formatted(gateways.get(1).url()))
                .split("\t", -1);
        Http forged = gateways.get(0).http().header(Peer.TOKEN, member[0] + " " + member[1]);

        for (Reply reply : List.of(
                forged.post("SELECT 1"),
                forged.header(PeerCodec.CALL, "1").post("{}"),
                forged.path("/admin/tables").get())) {
            assertThat(reply.status()).isEqualTo(503);
            assertThat(reply.text()).contains("is not that of a gateway");
        }
    }

    @Test
    void anOwnerThatStopsHandsOverInTheMiddleOfABodyAndGetsItsShareBack() throws IOException {
        List<Usage> tables = List.of(newGuardedTable("first"), newGuardedTable("second"));
        assertThat(tables.stream().map(table -> ownerOf(table.table()))).containsExactlyInAnyOrder(0, 1);
        Usage usage = tables.get(0);
        int leaving = ownerOf(usage.table());
        TestGateway heir = gateways.get(1 - leaving);
        usage.store(heir, range(0, 5));
        patiently()
                .until(() -> heir.lease(usage.table())
                        .getJsonArray("standbys")
                        .contains(heir.url().toString()));

        var body = new PipedOutputStream();
        var wire = new PipedInputStream(body, 1 << 20);
        Http insert =
                gateways.get(leaving).http().parameter("query", "INSERT INTO " + usage.table() + " FORMAT JSONEachRow");
        var reply = CompletableFuture.supplyAsync(
                () -> insert.send("POST", BodyPublishers.ofInputStream(() -> wire)), task -> new Thread(task).start());
        body.write((Usage.rows(range(0, 10)) + " ".repeat(100_000)).getBytes(UTF_8));
        patiently()
                .until(() -> wire.available() == 0
                        && !gateways.get(leaving)
                                .http()
                                .path("/metrics")
                                .get()
                                .text()
                                .contains("hapax_buffered_bytes 0.0"));
        var stopped = CompletableFuture.runAsync(gateways.get(leaving)::close, task -> new Thread(task).start());
        patiently()
                .until(() ->
                        heir.url().toString().equals(heir.lease(usage.table()).getString("owner")));
        body.write(Usage.rows(range(5, 15)).getBytes(UTF_8));
        body.close();

        assertThat(summary(reply.join()).getInteger("written")).isEqualTo(10);
        stopped.join();
        assertThat(usage.stored()).isEqualTo(range(0, 15));
        assertThat(heir.status(usage.table()).getJsonObject("activity").getInteger("rebuilds"))
                .isZero();

        gateways.set(leaving, launch(leaving));
        patiently()
                .untilAsserted(() -> assertThat(tables.stream().map(table -> ownerOf(table.table())))
                        .containsExactlyInAnyOrder(0, 1));
        assertThat(usage.store(gateways.get(leaving), range(0, 20))).isEqualTo(5);
    }

    @Test
    void anOwnerThatStopsFailsItsHealthCheckAndFinishesASlowUpsert() throws Exception {
        String table = engine.newDatabase() + ".totals";
        gateways.get(0).query("CREATE TABLE " + table + " (id String, n Int64, PRIMARY KEY (id) NOT ENFORCED)");
        int leaving = ownerOf(table);
        Http owner = gateways.get(leaving).http();
        var body = new PipedOutputStream();
        var wire = new PipedInputStream(body, 1 << 20);
        Http insert = owner.parameter("query", "INSERT INTO " + table + " FORMAT JSONEachRow");
        var reply = CompletableFuture.supplyAsync(
                () -> insert.send("POST", BodyPublishers.ofInputStream(() -> wire)), task -> new Thread(task).start());
        body.write(("{\"id\": \"a\", \"n\": 1}" + " ".repeat(100_000)).getBytes(UTF_8));
        patiently().until(() -> !owner.path("/metrics").get().text().contains("hapax_buffered_bytes 0.0"));

        var stopped = CompletableFuture.runAsync(gateways.get(leaving)::close, task -> new Thread(task).start());
        // Longer than a forced hand-over waits.
        patiently()
                .during(Duration.ofMillis(700))
                .until(() -> owner.path("/admin/health").get().status() == 503);
        body.write("{\"id\": \"b\", \"n\": 2}".getBytes(UTF_8));
        body.close();

        assertThat(summary(reply.join()).getInteger("written")).isEqualTo(2);
        stopped.join();
        gateways.set(leaving, launch(leaving));
        gateways.get(0).query("DROP TABLE " + table);
    }

    @Test
    void anOwnerThatIsCutOffFromClickHouseGivesWay() {
        Usage usage = newGuardedTable("cut");
        int owner = ownerOf(usage.table());
        TestGateway other = gateways.get(1 - owner);
        usage.store(other, range(0, 5));

        links.get(owner).refuseConnections();

        patiently().until(() -> usage.send(other, range(0, 10)).status() == 200);
        assertThat(other.lease(usage.table()).getString("owner"))
                .isEqualTo(other.url().toString());
        assertThat(usage.stored()).isEqualTo(range(0, 10));
        links.get(owner).heal();
        patiently()
                .until(() ->
                        gateways.get(owner).http().path("/admin/health").get().status() == 200);
    }

    @Test
    void aGatewayIsReachedUnderItsOwnCertificateByAnyNameAndAfterItsRenewal() throws Exception {
        Usage one = newGuardedTable("secure_1");
        List<Usage> tables = List.of(one, newGuardedTable("secure_2"), newGuardedTable("secure_3"));
        ServerOptions.Tls tls = Certificates.selfSigned(directory);

        try (var secure = launchThird(engine.url(), tls, null)) {
            Usage moved = patiently()
                    .until(
                            () -> tables.stream()
                                    .filter(table -> secure.url()
                                            .toString()
                                            .equals(gateways.get(0)
                                                    .lease(table.table())
                                                    .getString("owner")))
                                    .findAny(),
                            Optional::isPresent)
                    .orElseThrow();

            assertThat(secure.url().toString()).startsWith("https://127.0.0.1:");
            assertThat(moved.store(gateways.get(0), List.of(1, 1))).isEqualTo(1);

            ServerOptions.Tls renewed = Certificates.selfSigned(Files.createDirectory(directory.resolve("renewed")));
            assertThat(servedCertificate(secure)).isEqualTo(certificateIn(tls));
            Files.copy(renewed.certificate(), tls.certificate(), StandardCopyOption.REPLACE_EXISTING);
            Files.copy(renewed.key(), tls.key(), StandardCopyOption.REPLACE_EXISTING);
            var next = new AtomicInteger(2);
            patiently().until(() -> {
                assertThat(moved.store(gateways.get(0), List.of(next.getAndIncrement())))
                        .isEqualTo(1);
                return servedCertificate(secure).equals(certificateIn(renewed));
            });
            // So many at once need new connections.
            IntStream.range(100, 108)
                    .mapToObj(metric -> CompletableFuture.supplyAsync(
                            () -> moved.store(gateways.get(0), List.of(metric)), task -> new Thread(task).start()))
                    .toList()
                    .forEach(written -> assertThat(written.join()).isEqualTo(1));
            assertThat(gateways.get(0).lease(moved.table()).getString("owner"))
                    .isEqualTo(secure.url().toString());
        }
    }

    private static Certificate certificateIn(ServerOptions.Tls tls) throws Exception {
        try (InputStream pem = Files.newInputStream(tls.certificate())) {
            return CertificateFactory.getInstance("X.509").generateCertificate(pem);
        }
    }

    private static Certificate servedCertificate(TestGateway gateway) throws Exception {
        SSLContext anyServer = SSLContext.getInstance("TLS");
        anyServer.init(null, InsecureTrustManagerFactory.INSTANCE.getTrustManagers(), null);
        try (var socket = (SSLSocket) anyServer
                .getSocketFactory()
                .createSocket(gateway.url().getHost(), gateway.url().getPort())) {
            return socket.getSession().getPeerCertificates()[0];
        }
    }
}
