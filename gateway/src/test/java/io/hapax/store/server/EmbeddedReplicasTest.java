package io.hapax.store.server;

import static io.hapax.testing.ManualsAccount.CREDENTIALS;
import static io.hapax.testing.Usage.range;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatCode;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.hapax.api.StoppedException;
import io.hapax.api.UnavailableException;
import io.hapax.clickhouse.ClickHouse;
import io.hapax.clickhouse.Request;
import io.hapax.concurrent.ThreadScheduler;
import io.hapax.parts.PartList;
import io.hapax.parts.TableSnapshot;
import io.hapax.replicas.TestZooKeeper;
import io.hapax.server.GatewayOptions;
import io.hapax.sql.TableName;
import io.hapax.store.table.Inspection;
import io.hapax.store.table.MutationEffects;
import io.hapax.store.table.ResendHazards;
import io.hapax.store.table.SnapshotQuery;
import io.hapax.testing.Capability;
import io.hapax.testing.FaultyLink;
import io.hapax.testing.ManualsAccount;
import io.hapax.testing.Needs;
import io.hapax.testing.Reply;
import io.hapax.testing.TestEngine;
import io.hapax.testing.TestGateway;
import io.hapax.testing.Usage;
import io.vertx.core.Vertx;
import io.vertx.core.json.JsonObject;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/**
 * What two embedded engines and a ZooKeeper can show of replicas, under the manual's grants. Their replicated tables can be
 * created and stay read-only for good, so no row is replicated here.
 */
@Needs(Capability.EMBEDDED)
class EmbeddedReplicasTest {
    private static final TableName REPLICATED = new TableName("billing", "replicated");
    private static final String COLUMNS = "(id String, part UInt8, amount UInt64)";
    private static final String STATE_ROOT = "/clickhouse/hapax/main/7";

    @TempDir
    static Path directory;

    private static TestZooKeeper keeper;
    private static TestEngine first;
    private static TestEngine second;
    private static Vertx vertx;

    private final List<ReplicaSet> sites = new ArrayList<>();

    @BeforeAll
    static void start() throws IOException, InterruptedException {
        keeper = new TestZooKeeper(directory.resolve("keeper"));
        first = engine("one", 9001);
        second = engine("two", 9002);
        first.query("CREATE DATABASE billing");
        first.query(replicatedTable(REPLICATED, "{replica}") + " SETTINGS replicated_deduplication_window = 50");
        vertx = Vertx.vertx();
    }

    /** Nothing listens on the native port. It only tells the engines apart, which have no UUIDs. */
    private static TestEngine engine(String name, int nativePort) throws IOException {
        String config = """
                <macros><cluster>main</cluster><shard>7</shard><replica>%s</replica></macros>
                <tcp_port>%d</tcp_port>""".formatted(name, nativePort);
        ManualsAccount.addTo(directory.resolve(name), List.of("billing"), "operations.md", "replicated-tables.md");
        return TestEngine.own(directory.resolve(name), ManualsAccount.STRICT + keeper.config(name) + config);
    }

    private static String replicatedTable(TableName table, String replica) {
        return "CREATE TABLE %1$s %2$s ENGINE = ReplicatedMergeTree('/tables/%1$s', '%3$s') PARTITION BY part ORDER BY id"
                .formatted(table, COLUMNS, replica);
    }

    @AfterEach
    void dropTheState() throws IOException {
        for (ReplicaSet site : sites) {
            site.close();
            site.shared.catalog().close();
        }
        List.of(first, second).forEach(engine -> engine.query("DROP DATABASE IF EXISTS hapax SYNC"));
    }

    @AfterAll
    static void stop() throws IOException {
        vertx.close().await();
        first.close();
        second.close();
        keeper.close();
    }

    /** With connections of its own, as a gateway has, since its monitor cuts those to a replica that turns read-only. */
    private ReplicaSet site(URI... replicas) {
        var http = new ClickHouse(vertx, replicas[0], CREDENTIALS);
        var site = new ReplicaSet(http, new Catalog(http, null), List.of(replicas), new ThreadScheduler());
        sites.add(site);
        return site;
    }

    private static TestGateway gateway(String data, URI... replicas) {
        var upstream = new GatewayOptions.Upstream(List.of(replicas), CREDENTIALS, null);
        return TestGateway.own(
                first, first.url(), directory.resolve(data), options -> GatewayOptions.local(options.data(), upstream));
    }

    private static List<String> stateTables(TestEngine engine, String condition) {
        return engine.query("SELECT name FROM system.tables WHERE database = 'hapax' AND " + condition)
                .lines()
                .toList();
    }

    @Test
    void listedServersBecomeReplicasOfOneDatabase() throws IOException {
        ReplicaSet unaware = site(first.url());
        unaware.connect();
        ReplicaSet site = site(first.url(), second.url());

        assertThatThrownBy(site::connect)
                .isInstanceOf(UnavailableException.class)
                .hasMessageContainingAll(
                        first.url() + ": the replica is read-only", second.url() + ": the replica is read-only");

        assertThat(stateTables(second, "engine NOT LIKE 'Replicated%'")).containsExactly("migrations");
        List<String> tables = stateTables(first, "name != 'migrations'");
        assertThat(tables)
                .contains("owners", "dictionary")
                .allSatisfy(table -> assertThat(keeper.nodes()
                                .getNode(STATE_ROOT + "/" + table + "/replicas")
                                .getChildren())
                        .containsExactlyInAnyOrder("one", "two"));
        assertThat(first.query("SHOW CREATE hapax.owners FORMAT TSVRaw"))
                .contains(
                        "ReplicatedReplacingMergeTree('" + STATE_ROOT + "/owners', '{replica}', retired)",
                        "fsync_after_insert = 1");

        assertThat(Replica.read(unaware.shared, REPLICATED))
                .contains(new Replica("one", STATE_ROOT, Optional.of("/tables/billing.replicated"), true));
        assertThat(Replica.read(unaware.shared.at(second.url()), REPLICATED))
                .contains(new Replica("two", STATE_ROOT, Optional.empty(), true));
        var misnamed = new TableName("billing", "misnamed");
        first.query(replicatedTable(misnamed, "other"));
        assertThatThrownBy(() -> Replica.read(unaware.shared, misnamed)).hasMessageContaining("macro {replica}");
        assertThatThrownBy(() -> unaware.requireUnreplicated(unaware.shared))
                .hasMessageContaining("has just become replicated");
    }

    @Test
    void noDatabaseIsFoundedWhileAReplicaIsDown() {
        try (FaultyLink link = FaultyLink.to(second.url())) {
            link.refuseConnections();

            assertThatThrownBy(site(first.url(), link.url())::connect)
                    .hasMessageContaining("only while every replica answers");
        }
        assertThat(stateTables(first, "1")).isEmpty();
    }

    @Test
    void aDatabaseInUseIsNeverReplacedAndCanBeMoved() throws IOException {
        var usage = new Usage(first, "billing");
        first.query("CREATE TABLE %s %s ENGINE = MergeTree ORDER BY id".formatted(usage.table(), COLUMNS));
        try (TestGateway gateway = gateway("before", first.url())) {
            Reply refusal = gateway.admin(REPLICATED.toString()).put("{\"key\": [\"id\"]}");
            assertThat(refusal.status()).isEqualTo(503);
            assertThat(refusal.text()).contains(REPLICATED + " is read-only");

            gateway.guardWith(usage.table(), new JsonObject("{\"key\": [\"id\"], \"remember\": \"forever\"}"));
            assertThat(usage.store(gateway, range(0, 3))).isEqualTo(3);
        }

        // The server that comes first has nothing to lose.
        assertThatThrownBy(site(second.url(), first.url())::connect)
                .isInstanceOf(StoppedException.class)
                .hasMessageContaining("the one at " + first.url() + " is not and is in use");
        assertThat(stateTables(second, "1")).isEmpty();

        // The manual's steps, into a database that is not replicated, since only that can be written here.
        List<String> manual = Files.readAllLines(Path.of("../docs/replicated-tables.md"));
        first.query("TRUNCATE TABLE " + usage.table());
        manual.stream().filter(line -> line.startsWith("RENAME ")).forEach(first::query);
        site(first.url()).connect();
        manual.stream().filter(line -> line.startsWith("INSERT ")).forEach(first::query);
        try (TestGateway gateway = gateway("after", first.url())) {
            usage.store(gateway, range(0, 5));
        }
        assertThat(usage.stored()).containsExactly(3, 4);
    }

    @Test
    void aSyncIsUnderstoodAndFailsWithTheReason() {
        assertThatThrownBy(() -> site(first.url()).shared.synchronize(REPLICATED))
                .isInstanceOf(UnavailableException.class)
                .hasMessageContainingAll("cannot catch up with the others on " + REPLICATED, "TABLE_IS_READ_ONLY");
    }

    @Test
    void aReplicatedTablesSnapshotAndWindowAreRead() throws IOException {
        ServerConnection server = site(first.url()).shared;
        Inspection inspection = Inspection.of(server.catalog(), REPLICATED, List.of("id"));
        SnapshotQuery seen = SnapshotQuery.parse(
                server.http().text(Request.of(SnapshotQuery.sql(REPLICATED, inspection.names(), true))),
                MutationEffects.of(inspection.schema()));
        var before =
                new TableSnapshot(inspection.definition(List.of()), PartList.NONE, List.of(), Map.of(), seen.clock());
        var hazards = new ResendHazards(server, before);

        assertThat(seen.digests()).isEqualTo(inspection.digests());
        assertThat(hazards.windowOf(inspection.table())).isEqualTo(50);
        assertThat(hazards.partsSince(inspection.table())).isZero();
        assertThat(hazards.find(inspection)).contains("the replica cannot catch up on " + REPLICATED);
    }

    @Nested
    class BehindALoadBalancer {
        @ParameterizedTest
        @EnumSource
        void twoServersAreRefused(Balancer.Affinity affinity) throws IOException {
            try (var balancer = new Balancer(List.of(first.url(), second.url()), affinity)) {
                assertThatThrownBy(() -> gateway("balanced", balancer.url()).close())
                        .hasMessageContaining("More than one server answers at " + balancer.url());
            }
            assertThat(stateTables(first, "1")).isEmpty();
        }

        @Test
        void oneServerPasses() throws IOException {
            try (var proxy = new Balancer(List.of(first.url()), Balancer.Affinity.REQUEST)) {
                assertThatCode(() -> ProxyCheck.requireOneServer(
                                site(proxy.url()).shared.http()))
                        .doesNotThrowAnyException();
            }
        }
    }
}
