package io.hapax.cluster;

import static io.hapax.testing.GatewayCalls.patiently;
import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.replicas.TestCluster;
import io.hapax.server.Gateway;
import io.hapax.testing.FaultyLink;
import io.hapax.testing.Http;
import io.hapax.testing.Reply;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.io.TempDir;

/** Primary-key tables on real replicas. A gateway reaches each through a link that can be cut. */
@Tag("long")
class ReplicatedPrimaryKeyTablesTest {
    private static final String TOTALS = """
            (k STRING, id BIGINT, n BIGINT, e STRING, PRIMARY KEY (k) NOT ENFORCED) WITH ('table.merge-engine' = 'aggregation',
            'fields.n.agg' = 'sum', 'event-id.field' = 'e', 'auto-increment.fields' = 'id', 'table.delete.behavior' = 'allow'%s)""";

    @RegisterExtension
    static final TestCluster CLUSTER = TestCluster.ofOneShard();

    private final List<URI> replicas = CLUSTER.shard(0);
    private final List<FaultyLink> links = replicas.stream().map(FaultyLink::to).toList();
    private final String database = TestCluster.newDatabaseName();
    private final String table = database + ".t";
    private final String storage = "hapax.`" + table + "$storage`";

    @TempDir
    Path directory;

    private Gateway gateway;

    @BeforeEach
    void start() throws IOException {
        CLUSTER.onAll(replicas, "CREATE DATABASE " + database + " ENGINE = Atomic");
        gateway = CLUSTER.gateway(directory, links.stream().map(FaultyLink::url).toList(), 0);
    }

    private void restart(List<FaultyLink> known, int first) throws IOException {
        gateway.close();
        gateway = CLUSTER.gateway(directory, known.stream().map(FaultyLink::url).toList(), first);
    }

    @AfterEach
    void cleanUp() {
        links.forEach(FaultyLink::heal);
        try {
            query("DROP TABLE IF EXISTS " + table);
            replicas.forEach(url ->
                    assertThat(CLUSTER.at(url).query("EXISTS TABLE " + storage)).isEqualTo("0"));
        } finally {
            gateway.close();
            links.forEach(FaultyLink::close);
            CLUSTER.onAll(replicas, "DROP DATABASE IF EXISTS " + database + " SYNC");
        }
    }

    private Reply send(String sql) {
        return CLUSTER.at(gateway.url()).post(sql);
    }

    private void query(String sql) {
        patiently().until(() -> send(sql), reply -> reply.status() != 503).orFail();
    }

    private void assertEveryReplicaHas(String rows, String offsets) {
        for (URI url : replicas) {
            Http replica = CLUSTER.at(url);
            patiently().untilAsserted(() -> {
                assertThat(replica.post("SELECT * EXCEPT e FROM " + table + " ORDER BY k FORMAT Values")
                                .text())
                        .isEqualTo(rows);
                assertThat(replica.post("SELECT groupArraySorted(99)(_log_offset) FROM " + database + ".`t$changelog`")
                                .text()
                                .strip())
                        .isEqualTo(offsets);
            });
        }
    }

    @Test
    void rowsOffsetsEventsAndIdsOutliveTheWayToAReplica() throws IOException {
        assertThat(send("CREATE TABLE " + table + TOTALS.formatted(", 'table.replication.factor' = '9'"))
                        .text())
                .contains("only " + replicas.size() + " replicas");
        query("CREATE TABLE " + table + TOTALS.formatted(""));
        query("INSERT INTO " + table + " VALUES ('a', 1, 'e1'), ('b', 2, 'e2')");
        query("DELETE FROM " + table + " WHERE k = 'b'");

        gateway.close();
        links.get(0).refuseConnections();
        restart(links, 1);
        query("INSERT INTO " + table + " VALUES ('a', 1, 'e1'), ('c', 3, 'e3'), ('a', 10, 'e4')");
        query("UPDATE " + table + " SET n = n + 100 WHERE k = 'c'");
        query("ALTER TABLE " + table + " ADD COLUMN note STRING");
        assertThat(send("DROP TABLE " + table).text()).contains("takes every replica");

        links.get(0).heal();
        restart(links, 0);
        assertEveryReplicaHas("('a',1,11,NULL),('c',3,103,NULL)", "[0,1,2,3,4,5,6,7]");
    }

    @Test
    void aTableOfOneServerIsMovedOntoTheReplicas() throws IOException {
        restart(links.subList(0, 1), 0);
        query("CREATE TABLE " + table + TOTALS.formatted(""));
        query("INSERT INTO " + table + " VALUES ('a', 1, 'e1'), ('b', 2, 'e2')");
        restart(links, 0);
        query("INSERT INTO " + table + " VALUES ('b', 5, 'e3')");
        assertThat(CLUSTER.at(replicas.get(1)).query("EXISTS TABLE " + table)).isEqualTo("0");

        query("ALTER TABLE " + table + " SET ('table.replication.factor' = '2')");

        query("INSERT INTO " + table + " VALUES ('a', 1, 'e1'), ('c', 3, 'e4')");
        assertEveryReplicaHas("('a',1,1),('b',2,7),('c',3,3)", "[0,1,2,3,4]");
    }

    @Test
    void aReplicatedDatabaseHoldsOneToo() {
        CLUSTER.onAll(replicas, "DROP DATABASE " + database + " SYNC");
        CLUSTER.onAll(
                replicas,
                "CREATE DATABASE %1$s ENGINE = Replicated('/clickhouse/databases/%1$s', '{shard}', '{replica}')"
                        .formatted(database));

        query("CREATE TABLE " + table + TOTALS.formatted(""));
        query("INSERT INTO " + table + " VALUES ('a', 1, 'e1')");
        query("ALTER TABLE " + table + " ADD COLUMN note STRING");

        assertEveryReplicaHas("('a',1,1,NULL)", "[0]");
    }
}
