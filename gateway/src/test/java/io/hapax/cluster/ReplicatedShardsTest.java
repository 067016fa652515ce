package io.hapax.cluster;

import static io.hapax.testing.Usage.range;
import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.replicas.TestCluster;
import io.hapax.server.Gateway;
import io.hapax.testing.Usage;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A Distributed table over two shards of real replicas, as {@code docs/replicated-tables.md} describes. */
@Tag("long")
class ReplicatedShardsTest {
    @RegisterExtension
    static final TestCluster CLUSTER = TestCluster.ofTwoShards();

    private final List<URI> home = CLUSTER.shard(0);
    private final List<URI> second = CLUSTER.shard(1);
    private final List<URI> all = CLUSTER.servers();
    private final String database = TestCluster.newDatabaseName();
    private final String table = database + ".usage";
    private final String local = database + ".local";
    private final List<Gateway> running = new ArrayList<>();

    @TempDir
    Path directory;

    @AfterEach
    void cleanUp() {
        try {
            running.stream().findAny().ifPresent(gateway -> CLUSTER.release(gateway, table));
        } finally {
            running.forEach(Gateway::close);
            CLUSTER.onAll(all, "DROP DATABASE IF EXISTS " + database + " SYNC");
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"cityHash64(id)", "rand()"})
    void aKeyIsStoredOnceAcrossShardsReplicasAndGateways(String shardingKey) throws IOException {
        CLUSTER.createLocalTables(database, "");
        CLUSTER.distribute(database, shardingKey);
        running.add(CLUSTER.gateway(directory, home, 0));
        running.add(CLUSTER.gateway(directory, home, 1));
        CLUSTER.guard(running.get(0), table, "stored");

        assertThat(deliver(running.get(0), range(0, 30))).isEqualTo(30);
        assertThat(deliver(running.get(1), range(20, 40))).isEqualTo(10);
        running.remove(0).close();
        assertThat(deliver(running.get(0), range(0, 50))).isEqualTo(10);

        // A replica that the gateway does not write through loses its shard's rows.
        CLUSTER.onAll(all, "SYSTEM SYNC REPLICA " + local);
        int onSecond = metricsOn(second.get(1)).size();
        CLUSTER.at(second.get(1)).query("TRUNCATE TABLE " + local);
        assertThat(deliver(running.get(0), range(0, 50))).isEqualTo(onSecond).isPositive();

        CLUSTER.onAll(all, "SYSTEM SYNC REPLICA " + local);
        for (int replica : List.of(0, 1)) {
            assertThat(Stream.of(home, second).flatMap(shard -> metricsOn(shard.get(replica)).stream()))
                    .containsExactlyInAnyOrderElementsOf(range(0, 50));
        }
    }

    private int deliver(Gateway through, List<Integer> metrics) {
        return CLUSTER.deliver(through, table, Usage.rows(metrics));
    }

    private List<Integer> metricsOn(URI replica) {
        return CLUSTER.at(replica)
                .query("SELECT amount FROM " + local)
                .lines()
                .map(Integer::valueOf)
                .toList();
    }
}
