package io.hapax.cluster;

import static io.hapax.testing.Usage.range;
import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.replicas.TestCluster;
import io.hapax.server.Gateway;
import io.hapax.testing.Usage;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.io.TempDir;

/** Tables in a database of the {@code Replicated} engine, where DDL runs on every replica and answers with status rows. */
class ReplicatedDatabaseTest {
    @RegisterExtension
    static final TestCluster CLUSTER = TestCluster.ofOneShard();

    private final List<URI> replicas = CLUSTER.shard(0);
    private final String database = TestCluster.newDatabaseName();
    private final String table = database + ".usage";
    private Gateway gateway;

    @BeforeEach
    void createTheDatabase(@TempDir Path directory) throws IOException {
        CLUSTER.onAll(
                replicas,
                "CREATE DATABASE %1$s ENGINE = Replicated('/clickhouse/databases/%1$s', '{shard}', '{replica}')"
                        .formatted(database));
        gateway = CLUSTER.gateway(directory, replicas, 0);
    }

    @AfterEach
    void cleanUp() {
        try {
            CLUSTER.release(gateway, table);
        } finally {
            gateway.close();
            CLUSTER.onAll(replicas, "DROP DATABASE IF EXISTS " + database + " SYNC");
        }
    }

    private void create(String engine) {
        CLUSTER.at(gateway.url())
                .query("CREATE TABLE %s (id String, part UInt8, amount UInt64) ENGINE = %s ORDER BY id"
                        .formatted(table, engine));
    }

    private int deliver(List<Integer> metrics) {
        return CLUSTER.deliver(gateway, table, Usage.rows(metrics));
    }

    @Test
    void aKeyIsStoredOnceAndAgainAfterATruncateOnAnotherReplica() {
        create("ReplicatedMergeTree");
        CLUSTER.guard(gateway, table, "stored");
        assertThat(deliver(range(0, 9))).isEqualTo(9);
        assertThat(deliver(range(0, 12))).isEqualTo(3);

        assertThat(CLUSTER.at(replicas.get(1)).query("TRUNCATE TABLE " + table).lines())
                .hasSameSizeAs(replicas);

        assertThat(deliver(range(0, 5))).isEqualTo(5);
        CLUSTER.onAll(replicas, "SYSTEM SYNC REPLICA " + table);
        assertThat(replicas)
                .extracting(url -> CLUSTER.at(url).query("SELECT count(), uniqExact(id) FROM " + table))
                .containsOnly("5\t5");
    }

    @Test
    void aVersionColumnIsToldFromTheReplicasPathAndName() {
        create("ReplicatedReplacingMergeTree(amount)");
        assertThat(CLUSTER.admin(gateway, table).put("{\"key\": [\"id\"]}").text())
                .contains("has a version column");

        CLUSTER.at(gateway.url()).query("DROP TABLE " + table + " SYNC");
        create("ReplicatedReplacingMergeTree");
        CLUSTER.guard(gateway, table, "stored");
    }

    @Test
    void aPrimaryKeyTableIsRefusedByAGatewayThatKnowsOneReplica(@TempDir Path directory) throws IOException {
        gateway.close();
        gateway = CLUSTER.gateway(directory, replicas.subList(0, 1), 0);
        assertThat(CLUSTER.at(gateway.url())
                        .post("CREATE TABLE " + table + " (k INT, PRIMARY KEY (k) NOT ENFORCED)")
                        .text())
                .contains("would be empty on the other replicas");
        assertThat(CLUSTER.at(replicas.get(0)).query("SHOW TABLES FROM " + database))
                .isEmpty();
    }
}
