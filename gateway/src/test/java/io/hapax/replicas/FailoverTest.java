package io.hapax.replicas;

import static io.hapax.testing.GatewayCalls.patiently;
import static io.hapax.testing.GatewayCalls.summary;
import static io.hapax.testing.Usage.range;
import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.server.Gateway;
import io.hapax.server.GatewayOptions;
import io.hapax.testing.Reply;
import io.hapax.testing.Signal;
import io.vertx.core.json.JsonObject;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** The replica in use is stopped or killed, at a chosen point of a commit. Unless a test says so, it stays down. */
@Tag("long")
@Timeout(value = 2, unit = TimeUnit.MINUTES)
class FailoverTest {
    private static final Duration TIMEOUT = Duration.ofSeconds(5);

    /** Keeps each insert running for long enough to stop its replica before anything is in Keeper. */
    private static final String SLOW = ", pause UInt8 MATERIALIZED sleep(1)";

    private static ThreeReplicas replicas;

    @TempDir
    Path directory;

    private Gateway gateway;
    private String table;
    private boolean quorum;
    private int down;

    @BeforeAll
    static void startReplicas() throws IOException, InterruptedException {
        replicas = new ThreeReplicas(TIMEOUT);
    }

    @AfterAll
    static void stopReplicas() {
        Optional.ofNullable(replicas).ifPresent(ThreeReplicas::close);
    }

    @BeforeEach
    void startGateway() throws IOException {
        startGateway(Duration.ofHours(1));
    }

    /** @param commitTimeout after which a quorum commit expires */
    private void startGateway(Duration commitTimeout) throws IOException {
        GatewayOptions local = GatewayOptions.local(
                Files.createTempDirectory(directory, "gateway"),
                new GatewayOptions.Upstream(replicas.urls, replicas.servers.account(), null));
        gateway = new Gateway(new GatewayOptions(
                local.host(), 0, null, null, local.data(), local.upstream(), commitTimeout, local.sources()));
        patiently()
                .until(() ->
                        replicas.at(gateway.url()).path("/admin/health").get().status() == 200);
    }

    @AfterEach
    void cleanUp() throws IOException {
        try {
            replicas.servers.bringBack(down);
            replicas.sync("hapax.guards");
            patiently()
                    .until(() -> replicas.admin(gateway.url(), table).delete().status() < 500);
        } finally {
            gateway.close();
        }
    }

    private void guard(boolean withQuorum, String newTable) {
        quorum = withQuorum;
        table = newTable;
        replicas.guard(gateway.url(), table);
        deliver(range(0, 9));
        replicas.sync(table);
        replicas.sync("hapax.owners");
        down = replicas.writtenThrough(table, 0);
    }

    private Reply send(List<Integer> metrics) {
        return replicas.send(gateway.url(), table, quorum, metrics);
    }

    private int deliver(List<Integer> metrics) {
        return summary(patiently().until(() -> send(metrics), reply -> reply.status() == 200))
                .getInteger("written");
    }

    /** Returns once the commit of these metrics is running, and the query gives 1 on its replica. */
    private void startCommit(List<Integer> metrics, String reached) {
        new Thread(() -> send(metrics)).start();
        patiently()
                .pollInterval(Duration.ofMillis(20))
                .until(() -> replicas.on(down).query(reached).equals("1"));
    }

    private void startSlowCommit(List<Integer> metrics) {
        startCommit(
                metrics,
                "SELECT count() FROM system.processes WHERE query_id LIKE 'hapax-%' AND elapsed > 0.2 AND query LIKE 'INSERT%usage%'");
    }

    private void onOthers(String sql) {
        IntStream.range(0, 3)
                .filter(other -> other != down)
                .forEach(other -> replicas.on(other).query(sql));
    }

    private void strike(Signal signal) throws IOException {
        replicas.servers.signal(down, signal);
    }

    private void awaitRefusal(List<Integer> metrics, String reason) {
        Reply reply = patiently()
                .until(
                        () -> send(metrics),
                        any -> any.status() == 200 || any.text().contains(reason));
        assertThat(reply.status()).isEqualTo(503);
    }

    private String nameOfDown() {
        return "'replica-" + down + "'";
    }

    private JsonObject status() {
        return new JsonObject(
                replicas.admin(gateway.url(), table).get().orFail().text());
    }

    private void awaitOneActiveEpoch() {
        String sql = "SELECT count() FROM hapax.owners FINAL WHERE NOT retired AND database || '.' || table = '" + table
                + "'";
        patiently().until(() -> replicas.on((down + 1) % 3).query(sql).equals("1"));
    }

    private void assertExactOnceItIsBack(int metrics) throws IOException {
        replicas.servers.bringBack(down);
        deliver(range(0, metrics));
        awaitOneActiveEpoch();
        patiently()
                .until(() -> replicas.on(down)
                        .query("SELECT count() FROM system.processes WHERE query LIKE 'INSERT%usage%'")
                        .equals("0"));
        assertThat(deliver(range(0, metrics))).isZero();
        replicas.assertExact(table, metrics);
    }

    @ParameterizedTest
    @EnumSource(names = {"STOP", "KILL"})
    void withAQuorumTheCommitInFlightIsCompletedElsewhereWithItsView(Signal signal) throws IOException {
        String created = replicas.createTable(SLOW, "");
        replicas.addView(created);
        guard(true, created);
        startSlowCommit(range(9, 18));

        strike(signal);

        deliver(range(0, 27));
        assertExactOnceItIsBack(27);
        assertThat(replicas.isViewExact(table)).isTrue();
        assertThat(status().getJsonArray("doubts")).isEmpty();
    }

    @ParameterizedTest
    @EnumSource(names = {"STOP", "KILL"})
    void withAQuorumAPartThatOnlyTheDeadReplicaHasIsStoredAgain(Signal signal) throws IOException {
        guard(true, replicas.createTable("", ""));
        onOthers("SYSTEM STOP FETCHES " + table);
        startCommit(range(9, 18), "SELECT count() > 9 FROM " + table);

        strike(signal);
        onOthers("SYSTEM START FETCHES " + table);

        deliver(range(0, 27));
        assertExactOnceItIsBack(27);
    }

    /** Nothing stops the first copy but its time limit: it is not sent again, and the keys go out under another token. */
    @Test
    void aReplicaThatWakesAfterItsCommitHasExpiredStoresNothing() throws IOException {
        gateway.close();
        startGateway(Duration.ofSeconds(10));
        guard(true, replicas.createTable(SLOW, "SETTINGS replicated_deduplication_window = 5"));
        startSlowCommit(range(9, 18));

        strike(Signal.STOP);

        awaitRefusal(range(9, 18), nameOfDown());
        assertThat(deliver(range(9, 18))).isEqualTo(9);
        assertExactOnceItIsBack(18);
    }

    @ParameterizedTest
    @EnumSource(names = {"STOP", "KILL"})
    void withoutAQuorumOnlyTheKeysInFlightWait(Signal signal) throws IOException {
        guard(false, replicas.createTable(SLOW, ""));
        startSlowCommit(range(9, 18));

        strike(signal);

        assertThat(deliver(range(18, 27))).isEqualTo(9);
        assertThat(deliver(range(0, 9))).isZero();
        awaitRefusal(range(9, 10), nameOfDown());
        assertThat(status().encode()).contains("go on without the replica " + nameOfDown());
        assertExactOnceItIsBack(27);
    }

    @Test
    void keysThatOnlyTheDeadReplicaHasAreNotStoredAgainByThisGatewayOrTheNext() throws IOException {
        guard(false, replicas.createTable("", ""));
        onOthers("SYSTEM STOP FETCHES " + table);
        deliver(range(9, 18));

        strike(Signal.KILL);
        onOthers("SYSTEM START FETCHES " + table);

        assertThat(deliver(range(18, 27))).isEqualTo(9);
        awaitRefusal(range(9, 10), nameOfDown());
        gateway.close();
        startGateway();
        assertThat(deliver(range(18, 30))).isEqualTo(3);
        awaitRefusal(range(9, 10), nameOfDown());
        assertExactOnceItIsBack(30);
        assertThat(status().getLong("storedDuplicates")).isZero();
    }

    @Test
    void ifTheGatewayGoesWithACommitInFlightTheTableWaitsAndSaysWhy() throws IOException {
        guard(false, replicas.createTable(SLOW, ""));
        startSlowCommit(range(9, 18));
        strike(Signal.STOP);
        deliver(range(18, 27));

        gateway.close();
        startGateway();

        awaitRefusal(range(27, 30), "last written through the replica " + nameOfDown());
        assertExactOnceItIsBack(30);
    }

    @Test
    void anIdThatWasSeenOnlyOnTheDeadReplicaGoesToNoOtherKey() throws IOException {
        table = replicas.createTable("", "").replace("usage", "users");
        String storage = "hapax.`" + table + "$storage`";
        replicas.at(gateway.url())
                .query("CREATE TABLE %s (name STRING, id BIGINT, PRIMARY KEY (name) NOT ENFORCED)".formatted(table)
                        + " WITH ('auto-increment.fields' = 'id')");
        addUser("first").orFail();
        replicas.sync("hapax.owners");
        down = replicas.writtenThrough(table, 0);
        onOthers("SYSTEM STOP FETCHES " + storage);
        new Thread(() -> addUser("lost")).start();
        String seen = patiently().until(() -> idOf("lost", down), id -> !id.isEmpty());

        strike(Signal.KILL);
        gateway.close();
        onOthers("SYSTEM START FETCHES " + storage);
        int other = (down + 1) % 3;
        String queued = "SELECT count() FROM system.replication_queue WHERE table = '" + table + "$storage'";
        patiently().until(() -> replicas.on(other).query(queued).equals("0"));
        replicas.servers.bringBack(down);
        startGateway();
        patiently().until(() -> addUser("next").status() == 200);
        replicas.sync(storage);

        assertThat(idOf("lost", other)).as("Its quorum has failed").isEmpty();
        assertThat(Long.parseLong(idOf("next", other))).isGreaterThan(Long.parseLong(seen));
        replicas.at(gateway.url()).query("DROP TABLE " + table);
    }

    private Reply addUser(String name) {
        return replicas.at(gateway.url()).post("INSERT INTO %s (name) VALUES ('%s')".formatted(table, name));
    }

    private String idOf(String name, int replica) {
        return replicas.on(replica).query("SELECT id FROM %s WHERE name = '%s'".formatted(table, name));
    }

    @Test
    void theDoctorSeesThatTheSessionIsShort() {
        guard(false, replicas.createTable("", ""));

        assertThat(replicas.admin(gateway.url(), table + "/doctor")
                        .post("{\"key\": [\"id\"]}")
                        .orFail()
                        .text())
                .contains("within seconds");
    }

    @Test
    void aReplicaThatIsBackStopsNoInsertWhileItsPartsAreUnfetched() throws IOException {
        guard(false, replicas.createTable("", ""));
        replicas.on(down).query("SYSTEM STOP REPLICATED SENDS " + table);
        deliver(range(9, 18));
        strike(Signal.STOP);
        deliver(range(0, 9));
        deliver(range(18, 27));
        replicas.servers.bringBack(down);

        assertThat(deliver(range(9, 30)))
                .as("Only the replica that is back has some of the keys")
                .isEqualTo(3);

        replicas.on(down).query("SYSTEM START REPLICATED SENDS " + table);
        assertExactOnceItIsBack(30);
    }

    @Test
    void aRollingRestartFailsNoClientThatRetries() throws IOException {
        guard(false, replicas.createTable("", ""));
        var restarted = new AtomicBoolean();
        CompletableFuture<Integer> client = CompletableFuture.supplyAsync(
                () -> {
                    int sent = 9;
                    for (; !restarted.get(); sent += 6) {
                        deliver(range(sent - 3, sent + 6));
                    }
                    return sent;
                },
                task -> new Thread(task).start());

        try {
            for (int step = 0; step < 3; step++) {
                down = replicas.writtenThrough(table, down);
                replicas.servers.shutDown(down);
                patiently().ignoreExceptions().until(() -> writesElsewhere());
                replicas.servers.bringBack(down);
                replicas.sync(table);
            }
        } finally {
            restarted.set(true);
        }

        assertExactOnceItIsBack(client.join());
    }

    private boolean writesElsewhere() {
        return replicas.writtenThrough(table, (down + 1) % 3) != down;
    }

    @Test
    void aTableOfAReplicatedDatabaseFailsOverToo() throws IOException {
        String database = TestCluster.newDatabaseName();
        replicas.onAll("CREATE DATABASE %1$s ENGINE = Replicated('/clickhouse/databases/%1$s', '{shard}', '{replica}')"
                .formatted(database));
        replicas.on(0)
                .query(
                        "CREATE TABLE %s.usage (id String, part UInt8, amount UInt64 %s) ENGINE = ReplicatedMergeTree ORDER BY id"
                                .formatted(database, SLOW));
        guard(true, database + ".usage");
        startSlowCommit(range(9, 18));

        strike(Signal.STOP);

        deliver(range(0, 27));
        assertExactOnceItIsBack(27);
    }
}
