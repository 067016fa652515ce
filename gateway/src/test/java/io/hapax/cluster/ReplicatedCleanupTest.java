package io.hapax.cluster;

import static io.hapax.testing.GatewayCalls.patiently;
import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.cleanup.Cleanups;
import io.hapax.replicas.TestCluster;
import io.hapax.server.Gateway;
import io.hapax.testing.Http;
import io.vertx.core.json.JsonObject;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.io.TempDir;

/** Deduplicating and erasing on two shards of two replicas, through two gateways. */
@Tag("long")
class ReplicatedCleanupTest {
    @RegisterExtension
    static final TestCluster CLUSTER = TestCluster.ofTwoShards();

    private final List<URI> home = CLUSTER.shard(0);
    private final List<URI> second = CLUSTER.shard(1);
    private final List<URI> all = CLUSTER.servers();
    private final String database = TestCluster.newDatabaseName();
    private final String local = database + ".local";
    private final List<Gateway> running = new ArrayList<>();
    private String table = local;

    @TempDir
    Path directory;

    @BeforeEach
    void start() throws IOException {
        CLUSTER.createLocalTables(database, "SETTINGS max_bytes_to_merge_at_max_space_in_pool = 1");
        running.add(CLUSTER.gateway(directory, home, 0));
        running.add(CLUSTER.gateway(directory, home, 1));
    }

    @AfterEach
    void cleanUp() {
        try {
            CLUSTER.release(running.get(running.size() - 1), table);
        } finally {
            running.forEach(Gateway::close);
            CLUSTER.onAll(all, "DROP DATABASE IF EXISTS " + database + " SYNC");
        }
    }

    private Function<String, Http> admin(int gateway) {
        return path -> CLUSTER.admin(running.get(gateway), path);
    }

    private void insert(URI server, String values) {
        CLUSTER.at(server).query("INSERT INTO " + local + " VALUES " + values);
    }

    private List<String> amountsOnEachServer() {
        return all.stream()
                .map(url -> CLUSTER.at(url).query("SELECT groupArraySorted(99)(amount) FROM " + local))
                .toList();
    }

    @Test
    void everyReplicaLosesTheSameRowsAndTheNextOwnerKnowsTheErasedKeys() {
        insert(home.get(0), "('a', 1, 5), ('b', 1, 2), ('b', 1, 2), ('c', 0, 3)");
        insert(home.get(1), "('a', 1, 1), ('c', 1, 4)");
        CLUSTER.guard(running.get(0), table, "stored");

        assertThat(Cleanups.deduplicate(admin(0), table).getInteger("removedRows"))
                .isEqualTo(3);
        assertThat(Cleanups.awaitEnd(admin(1), table).getInteger("removedRows")).isEqualTo(3);
        assertThat(amountsOnEachServer()).startsWith("[2,3,5]", "[2,3,5]");

        assertThat(Cleanups.erase(admin(1), table, "b").getJsonObject("erased"))
                .isEqualTo(JsonObject.of(table, 1, table + "_removed", 1));
        assertThat(amountsOnEachServer()).startsWith("[3,5]", "[3,5]");
        boolean firstOwns = admin(0).apply(table)
                .get()
                .text()
                .contains("\"owner\" : \"" + running.get(0).url());
        running.remove(firstOwns ? 0 : 1).close();
        assertThat(CLUSTER.deliver(running.get(0), table, "{\"id\":\"a\"}{\"id\":\"b\"}{\"id\":\"c\"}{\"id\":\"d\"}"))
                .isEqualTo(1);
    }

    @Test
    void copiesOnOtherShardsAreRemovedThoughTheirPartsHaveTheSameNames() {
        table = CLUSTER.distribute(database, "cityHash64(id)");
        insert(home.get(0), "('a', 0, 1), ('b', 0, 2), ('c', 0, 3)");
        insert(second.get(1), "('a', 0, 11), ('d', 0, 14), ('d', 0, 14), ('b', 0, 15)");
        CLUSTER.onAll(all, "SYSTEM SYNC REPLICA " + local);
        CLUSTER.guard(running.get(0), table, "stored");

        Cleanups.deduplicate(admin(1), table);
        assertThat(amountsOnEachServer()).containsExactly("[1,2,3]", "[1,2,3]", "[14]", "[14]");
        Cleanups.erase(admin(0), table, "a", "d");

        assertThat(CLUSTER.deliver(running.get(0), table, "{\"id\":\"a\"}{\"id\":\"b\"}{\"id\":\"c\"}{\"id\":\"d\"}"))
                .isZero();
        assertThat(amountsOnEachServer()).containsExactly("[2,3]", "[2,3]", "[]", "[]");
    }

    @Test
    void aReplicatedDatabaseIsCleanedOnlyWhileItsMutationsStayOnOneShard() {
        String create = "CREATE DATABASE %s ENGINE = Replicated('/clickhouse/databases/%1$s', '{shard}', '{replica}')"
                .formatted(database);
        CLUSTER.onAll(all, "DROP DATABASE " + database + " SYNC");
        CLUSTER.onAll(home, create);
        CLUSTER.at(home.get(0))
                .query("CREATE TABLE " + local
                        + " (id String, part UInt8, amount UInt64) ENGINE = ReplicatedMergeTree ORDER BY amount");
        insert(home.get(0), "('a', 0, 1), ('a', 0, 1)");
        CLUSTER.guard(running.get(0), table, "stored");

        assertThat(Cleanups.deduplicate(admin(0), table).getInteger("removedRows"))
                .isEqualTo(1);
        assertThat(CLUSTER.at(home.get(1)).query("SELECT count() FROM " + local))
                .isEqualTo("1");

        CLUSTER.onAll(second, create);
        patiently()
                .until(() ->
                        admin(0).apply(table + "/deduplicate").post("").text().contains("its Replicated database"));
    }
}
