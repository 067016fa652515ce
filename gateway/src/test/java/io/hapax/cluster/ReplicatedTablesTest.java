package io.hapax.cluster;

import static io.hapax.testing.GatewayCalls.patiently;
import static io.hapax.testing.Usage.range;
import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.replicas.TestCluster;
import io.hapax.server.Gateway;
import io.hapax.testing.Fault;
import io.hapax.testing.FaultyLink;
import io.hapax.testing.Http;
import io.hapax.testing.Message;
import io.hapax.testing.Reply;
import io.hapax.testing.StoredKeys;
import io.hapax.testing.Usage;
import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/**
 * Needs two or more real replicas, as {@code docs/replicated-tables.md} describes. A gateway reaches each through a faulty
 * link, and begins with the first. Cutting a link leaves replication running.
 */
class ReplicatedTablesTest {
    @RegisterExtension
    static final TestCluster CLUSTER = TestCluster.ofOneShard();

    private final List<URI> replicas = CLUSTER.shard(0);
    private final List<FaultyLink> links = replicas.stream().map(FaultyLink::to).toList();
    private final String database = TestCluster.newDatabaseName();
    private final String table = database + ".usage";
    private final List<Gateway> running = new ArrayList<>();

    @TempDir
    Path directory;

    private Gateway gateway;

    @BeforeEach
    void createTheTable() throws IOException {
        onAll("CREATE DATABASE " + database + " ENGINE = Atomic");
        create("usage", "id String, part UInt8, amount UInt64", "PARTITION BY part ORDER BY amount");
        gateway = start(0);
    }

    @AfterEach
    void cleanUp() {
        links.forEach(FaultyLink::heal);
        try {
            running.stream().findAny().ifPresent(any -> CLUSTER.release(any, table));
        } finally {
            running.forEach(Gateway::close);
            links.forEach(FaultyLink::close);
            onAll("DROP DATABASE IF EXISTS " + database + " SYNC");
        }
    }

    @Test
    void aKeyIsStoredOnceAcrossPartitionsMergesAndRestarts() throws IOException {
        guard("stored");
        assertThat(deliver(range(0, 30))).isEqualTo(30);
        assertThat(deliver(range(20, 40))).isEqualTo(10);
        on(0).query("OPTIMIZE TABLE " + table + " FINAL");

        stopTheGateway();
        gateway = start(1);

        assertThat(CLUSTER.deliver(gateway, table, Usage.row(1, 7) + Usage.row(40, 7)))
                .isEqualTo(1);
        assertExact(range(0, 41));
    }

    @Test
    void everyReplicaGetsTheStateAndKeepsItsDefinition() {
        guard("forever");
        deliver(range(0, 3));

        for (int replica = 0; replica < replicas.size(); replica++) {
            on(replica).query("SYSTEM SYNC REPLICA hapax.guards");
            on(replica).query("SYSTEM SYNC REPLICA hapax.dictionary");
            assertThat(on(replica).query("SHOW CREATE " + table)).doesNotContain("enable_block_number_column");
            assertThat(StoredKeys.read(
                                    on(replica)::query,
                                    "guard IN (SELECT id FROM hapax.guards WHERE database = '" + database + "')")
                            .stream()
                            .distinct())
                    .hasSize(3);
        }
    }

    @Test
    void gatewaysOnDifferentReplicasStoreRacingBatchesOnce() throws IOException {
        List<Gateway> both = List.of(gateway, start(1));
        guard("stored");

        IntStream.range(0, 8)
                .mapToObj(batch -> CompletableFuture.runAsync(
                        () -> CLUSTER.deliver(
                                both.get(batch % 2), table, Usage.rows(range(batch * 10, batch * 10 + 30))),
                        task -> new Thread(task).start()))
                .toList()
                .forEach(CompletableFuture::join);
        stopTheGateway();
        gateway = both.get(1);

        assertExact(range(0, 100));
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            value = {
                "ALTER TABLE %s DROP PARTITION 1                               | 4",
                "DELETE FROM %s WHERE amount < 2                               | 3",
                "ALTER TABLE %s DELETE WHERE amount < 5                        | 6",
                "TRUNCATE TABLE %s                                             | 10"
            })
    void aChangeOnAnotherReplicaCountsBeforeADuplicateIsDropped(String change, int missing) {
        guard("stored");
        deliver(range(0, 9));
        on(1).query("SYSTEM SYNC REPLICA " + table);

        on(1).query(change.formatted(table));

        assertThat(deliver(range(0, 10))).isEqualTo(missing);
        assertExact(range(0, 10));
    }

    @Test
    void aRowThatCameThroughAnotherReplicaIsLearnt() {
        guard("stored");
        deliver(range(0, 9));

        on(1).query("INSERT INTO " + table + " SETTINGS async_insert = 0 VALUES ('m-9', 0, 9)");
        patiently().until(() -> CLUSTER.admin(gateway, table).get().text().contains("\"keys\" : 10"));

        assertExact(range(0, 10));
    }

    @Test
    void anOwnerWhoseWritesAreAllAnsweredMovesOnAndBack() {
        cutOffTheFirstReplicaAfter(range(0, 9));

        assertThat(deliver(range(0, 9))).isZero();
        assertThat(deliver(range(5, 15))).isEqualTo(6);
        links.get(0).heal();
        links.stream().skip(1).forEach(FaultyLink::refuseConnections);

        assertExact(range(0, 15));
    }

    @Test
    void aReplicaThatLacksPartsTakesInsertsAndStoresNoKeyAgain() {
        // With its fetches stopped instead, a replica could not even finish the log entries of its own inserts.
        on(0).query("SYSTEM STOP REPLICATED SENDS " + table);
        cutOffTheFirstReplicaAfter(range(0, 9));

        assertThat(deliver(range(0, 12))).isEqualTo(3);
        assertThat(on(1).query("SELECT count() FROM " + table)).isEqualTo("3");
        on(0).query("SYSTEM START REPLICATED SENDS " + table);

        links.get(0).heal();
        assertExact(range(0, 12));
    }

    @Test
    void anUnansweredInsertHoldsItsKeysUntilItsReplicaIsBack() {
        guard("stored");
        FaultyLink first = links.get(0);
        FaultyLink.Trap late = first.once(
                this::isCommit, Fault.beforeForwarding(first::refuseConnections).then(Fault.hold()));

        awaitRefusal(range(0, 9), "Only the replica");
        assertThat(on(1).query("SELECT count() FROM " + table)).isEqualTo("0");
        first.heal();

        assertThat(deliver(range(0, 9))).isEqualTo(9);
        assertThat(late.release().text()).contains("SESSION_NOT_FOUND");
        assertExact(range(0, 9));
    }

    @Test
    void keysThatWaitAreStoredOnceTheirReplicaIsDropped() {
        guard("stored");
        deliver(range(0, 3));
        onAll("SYSTEM SYNC REPLICA " + table);
        on(1).query("SYSTEM STOP FETCHES " + table);
        FaultyLink first = links.get(0);
        first.once(
                this::isCommit, Fault.beforeReplying(first::refuseConnections).then(Fault.dropReply()));
        awaitRefusal(range(3, 6), "Only the replica");
        assertThat(on(0).query("SELECT count() FROM " + table)).isEqualTo("6");

        String name = on(0).query("SELECT getMacro('replica')");
        List<String> databases = List.of(database, "hapax");
        databases.forEach(each -> on(0).query("DETACH DATABASE " + each + " SYNC"));
        try {
            databases.forEach(each -> on(1).query("SYSTEM DROP REPLICA '%s' FROM DATABASE %s".formatted(name, each)));
            on(1).query("SYSTEM START FETCHES " + table);

            deliver(range(0, 9));

            assertThat(on(1).query("SELECT count(), uniqExact(id) FROM " + table))
                    .isEqualTo("9\t9");
        } finally {
            databases.forEach(each -> on(0).query("ATTACH DATABASE " + each));
            databases.forEach(each -> on(0).query("DROP DATABASE " + each + " SYNC"));
        }
    }

    @Test
    void rowsCountAsStoredOnlyOnceTheyHaveTheirQuorum() {
        guard("stored");
        IntStream.range(1, replicas.size()).forEach(other -> on(other).query("SYSTEM STOP FETCHES " + table));

        Reply late = CLUSTER.at(gateway.url())
                .parameter("insert_quorum", 2)
                .parameter("insert_quorum_timeout", 500)
                .post("INSERT INTO " + table + " FORMAT JSONEachRow " + Usage.rows(range(0, 9)));

        assertThat(late.status()).isEqualTo(503);
        awaitRefusal(range(0, 9), "has not reached its insert_quorum");
        onAll("SYSTEM START FETCHES " + table);
        deliver(range(0, 9));
        assertExact(range(0, 9));
    }

    /** Such a commit is both held back until it has started, and sent in blocks. */
    @Test
    void aQuorumInsertTakesManyTimesOfDay() {
        onAll("ALTER TABLE " + table + " ADD COLUMN IF NOT EXISTS times Array(Time)");
        guard("stored");
        String times = String.join(",", Collections.nCopies(200, "'12:34:56'"));
        String rows = IntStream.range(0, 2000)
                .mapToObj(id -> id + "\t[" + times + "]\n")
                .collect(Collectors.joining());

        CLUSTER.at(gateway.url())
                .parameter("insert_quorum", 2)
                .parameter("query", "INSERT INTO " + table + " (id, times) FORMAT TSV")
                .post(rows)
                .orFail();

        assertThat(on(0).query("SELECT sum(length(times)) FROM " + table)).isEqualTo("400000");
    }

    /** ClickHouse's own fail points drop Keeper's answer to the commit, and then keep the replica from asking again. */
    @Test
    void anInsertThatLosesKeepersAnswerDoublesNothing() {
        List<String> points = List.of(
                "replicated_merge_tree_commit_zk_fail_after_op",
                "replicated_merge_tree_commit_zk_fail_when_recovering_from_hw_fault");
        guard("stored");
        links.get(0)
                .once(
                        this::isCommit,
                        Fault.beforeForwarding(
                                () -> points.forEach(point -> on(0).query("SYSTEM ENABLE FAILPOINT " + point))));

        String unknownOutcomes = "SELECT sum(value) FROM system.errors WHERE name = 'UNKNOWN_STATUS_OF_INSERT'";
        String before = on(0).query(unknownOutcomes);

        try {
            Reply reply = CLUSTER.at(gateway.url())
                    .parameter("insert_keeper_max_retries", 0)
                    .post("INSERT INTO " + table + " FORMAT JSONEachRow " + Usage.rows(range(0, 9)));
            assertThat(reply.status()).isIn(200, 503);
        } finally {
            points.forEach(point -> on(0).query("SYSTEM DISABLE FAILPOINT " + point));
        }

        assertThat(on(0).query(unknownOutcomes)).isNotEqualTo(before);
        deliver(range(0, 9));
        assertExact(range(0, 9));
    }

    @Test
    void aLostReplyDoublesNothing() {
        guard("stored");
        FaultyLink.Trap lost = links.get(0).once(this::isCommit, Fault.dropReply());

        deliver(range(0, 9));

        assertThat(lost.isSprung()).isTrue();
        assertExact(range(0, 9));
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            value = {
                "ALTER TABLE %s DROP PARTITION 7 | 1",
                "TRUNCATE TABLE %s               | 1",
                "OPTIMIZE TABLE %s FINAL         | 0"
            })
    void aViewIsInDoubtIfAnUnansweredCommitsPartitionCameAndWent(String statement, int doubts) {
        create("amounts", "amount UInt64", "ORDER BY amount");
        onAll("CREATE MATERIALIZED VIEW %1$s.view TO %1$s.amounts AS SELECT amount FROM %1$s.usage"
                .formatted(database));
        guard("stored");
        FaultyLink.Trap lost = links.get(0)
                .once(
                        this::isCommit,
                        Fault.beforeReplying(() -> on(0).query(statement.formatted(table)))
                                .then(Fault.dropReply()));

        CLUSTER.deliver(gateway, table, Usage.row(1, 7));

        assertThat(lost.isSprung()).isTrue();
        assertThat(on(0).query("SELECT count() FROM " + table)).isEqualTo("1");
        assertThat(doubts()).hasSize(doubts);
    }

    @Test
    void aViewThatFailedIsCompletedOnEveryReplica() {
        create("amounts", "amount UInt64", "ORDER BY amount");
        onAll("CREATE TABLE " + database + ".poisoned (amount UInt64) ENGINE = Memory");
        onAll("""
                CREATE MATERIALIZED VIEW %1$s.view TO %1$s.amounts
                AS SELECT amount FROM %1$s.usage WHERE NOT throwIf(amount IN %1$s.poisoned)""".formatted(database));
        onAll("INSERT INTO " + database + ".poisoned SELECT 4");
        guard("stored");

        awaitRefusal(range(0, 9), database + ".view");
        onAll("TRUNCATE TABLE " + database + ".poisoned");

        assertExact(range(0, 9));
        assertHoldsOnEveryReplica(database + ".amounts", range(0, 9));
        assertThat(doubts()).isEmpty();
    }

    private JsonArray doubts() {
        return new JsonObject(CLUSTER.admin(gateway, table).get().orFail().text()).getJsonArray("doubts");
    }

    /** Keys that are remembered forever are acknowledged after their checkpoint, so that no write is left on its way. */
    private void cutOffTheFirstReplicaAfter(List<Integer> metrics) {
        guard("forever");
        deliver(metrics);
        links.get(0).refuseConnections();
    }

    private void create(String name, String columns, String layout) {
        onAll(
                "CREATE TABLE %1$s.%2$s (%3$s) ENGINE = ReplicatedMergeTree('/clickhouse/tables/%1$s/%2$s', '{replica}') %4$s"
                        .formatted(database, name, columns, layout));
    }

    private Gateway start(int replica) throws IOException {
        running.add(
                CLUSTER.gateway(directory, links.stream().map(FaultyLink::url).toList(), replica));
        return running.get(running.size() - 1);
    }

    private void stopTheGateway() {
        running.remove(gateway);
        gateway.close();
    }

    private void guard(String remember) {
        CLUSTER.guard(gateway, table, remember);
    }

    private boolean isCommit(Message request) {
        return request.line().contains("session_check") && request.line().contains("INSERT INTO `" + database + "`");
    }

    private int deliver(List<Integer> metrics) {
        return CLUSTER.deliver(gateway, table, Usage.rows(metrics));
    }

    private void awaitRefusal(List<Integer> metrics, String reason) {
        Reply reply = patiently()
                .until(
                        () -> CLUSTER.send(gateway, table, Usage.rows(metrics)),
                        any -> any.status() == 200 || any.text().contains(reason));
        assertThat(reply.status()).isGreaterThanOrEqualTo(500);
    }

    /** A replay is served and adds nothing, and every replica holds these metrics once each. */
    private void assertExact(List<Integer> metrics) {
        assertThat(deliver(metrics)).isZero();
        assertHoldsOnEveryReplica(table, metrics);
        // Admin calls follow to another replica a moment after the inserts.
        Reply verified = patiently()
                .until(() -> CLUSTER.admin(gateway, table + "/verify").post(""), any -> any.status() == 200);
        assertThat(new JsonObject(verified.text()).getBoolean("ok")).isTrue();
    }

    private void assertHoldsOnEveryReplica(String name, List<Integer> metrics) {
        onAll("SYSTEM SYNC REPLICA " + name);
        assertThat(replicas)
                .extracting(url -> CLUSTER.at(url).query("SELECT amount FROM " + name + " ORDER BY amount"))
                .containsOnly(metrics.stream().map(String::valueOf).collect(joining("\n")));
    }

    private Http on(int replica) {
        return CLUSTER.at(replicas.get(replica));
    }

    private void onAll(String sql) {
        CLUSTER.onAll(replicas, sql);
    }
}
