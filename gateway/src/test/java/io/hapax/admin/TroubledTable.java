package io.hapax.admin;

import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.testing.GatewayCalls;
import io.vertx.core.json.JsonObject;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.util.List;

/** A table, not yet guarded, that can be given a view in doubt and a source whose broker never answers. */
final class TroubledTable implements AutoCloseable {
    final String name;
    private final GatewayCalls gateway;
    private final ServerSocket silentBroker = new ServerSocket(0, 50, InetAddress.getLoopbackAddress());
    private int poisoned;

    TroubledTable(GatewayCalls gateway) throws IOException {
        this.gateway = gateway;
        this.name = gateway.engine().newDatabase() + ".troubled";
        gateway.query("CREATE TABLE " + name + " (id String) ENGINE = MergeTree ORDER BY id");
        // A target with partitions may take some of a block, so nobody knows which rows it lacks.
        gateway.query("CREATE TABLE " + name + "_ids (id String, CONSTRAINT sound CHECK id NOT LIKE 'poison%')"
                + " ENGINE = MergeTree PARTITION BY length(id) ORDER BY id");
        gateway.query("CREATE MATERIALIZED VIEW " + name + "_view TO " + name + "_ids AS SELECT id FROM " + name);
    }

    /** Stores a row that the view refuses, and returns the id of the table's first doubt. */
    String raiseDoubt() {
        assertThat(gateway.insert(name, "JSONEachRow", "{\"id\": \"poison-" + ++poisoned + "\"}")
                        .text())
                .contains("doubt");
        return gateway.status(name).getJsonArray("doubts").getJsonObject(0).getString("id");
    }

    void mendView() {
        gateway.query("ALTER TABLE " + name + "_ids DROP CONSTRAINT sound");
    }

    String sourceWithoutBroker() {
        JsonObject properties = JsonObject.of("bootstrap.servers", "127.0.0.1:" + silentBroker.getLocalPort());
        return JsonObject.of("table", name, "topics", List.of("usage"), "properties", properties)
                .encode();
    }

    @Override
    public void close() throws IOException {
        gateway.admin(name).delete();
        silentBroker.close();
    }
}
