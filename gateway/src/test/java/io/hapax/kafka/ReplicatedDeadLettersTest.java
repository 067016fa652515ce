package io.hapax.kafka;

import static io.hapax.kafka.TestSource.BROKER;
import static io.hapax.kafka.TestSource.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.replicas.TestCluster;
import io.hapax.server.Gateway;
import io.hapax.testing.Http;
import io.vertx.core.json.JsonObject;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.io.TempDir;

@Tag("long")
class ReplicatedDeadLettersTest {
    @RegisterExtension
    static final TestCluster CLUSTER = TestCluster.ofOneShard();

    @Test
    void theDeadLettersOfAReplicatedTableReachEveryReplica(@TempDir Path directory) throws IOException {
        List<URI> replicas = CLUSTER.shard(0);
        String database = TestCluster.newDatabaseName();
        String table = database + ".usage";
        CLUSTER.onAll(replicas, "CREATE DATABASE " + database);
        CLUSTER.onAll(
                replicas,
                "CREATE TABLE %1$s (id String) ENGINE = ReplicatedMergeTree('/tables/%1$s', '{replica}') ORDER BY id"
                        .formatted(table));
        String topic = BROKER.newTopic(1);
        BROKER.send(topic, "{\"id\":\"a\"}", "no JSON");
        try (Gateway gateway = CLUSTER.gateway(directory, replicas, 0)) {
            CLUSTER.guard(gateway, table, "stored");
            Http source = CLUSTER.at(gateway.url()).path("/admin/sources/" + topic);
            source.put(JsonObject.of(
                                    "table",
                                    table,
                                    "topics",
                                    List.of(topic),
                                    "properties",
                                    Map.of("bootstrap.servers", BROKER.address))
                            .encode())
                    .orFail();
            eventually(() -> assertThat(replicas)
                    .extracting(url -> CLUSTER.at(url).query("SELECT value FROM " + table + "_dead_letters"))
                    .containsOnly("no JSON"));
            source.delete().orFail();
            CLUSTER.release(gateway, table);
            CLUSTER.release(gateway, table + "_dead_letters");
        } finally {
            CLUSTER.onAll(replicas, "DROP DATABASE " + database + " SYNC");
        }
    }
}
