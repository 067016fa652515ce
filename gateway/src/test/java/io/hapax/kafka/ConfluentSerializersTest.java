package io.hapax.kafka;

import static io.hapax.kafka.TestSource.BROKER;
import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.clients.Client;
import io.hapax.kafka.decode.TestRegistry;
import io.hapax.testing.Capability;
import io.hapax.testing.GatewayProcess;
import io.hapax.testing.Needs;
import io.hapax.testing.TestEngine;
import io.vertx.core.json.JsonObject;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Confluent's own Python serializers, with the schema id before the payload and in a header. The registry is a stand-in. */
@Tag("long")
@Needs(Capability.EMBEDDED)
class ConfluentSerializersTest {
    @Test
    void theirRecordsArrive(@TempDir Path directory) throws Exception {
        try (var registry = new TestRegistry(true);
                var engine = TestEngine.own(directory.resolve("engine"));
                var gateway = new GatewayProcess(
                        engine,
                        engine.url(),
                        directory.resolve("data"),
                        "HAPAX_KAFKA_BROKERS=" + BROKER.address + "," + registry.address(),
                        "HAPAX_SECRET_REGISTRY=" + TestRegistry.LOGIN)) {
            gateway.query(
                    "CREATE TABLE events (id String, cost Decimal(12, 2), at DateTime64(6, 'UTC'), note Nullable(String))"
                            + " ENGINE = MergeTree ORDER BY id");
            gateway.guard("default.events", "id");
            for (String kind : List.of("avro", "json")) {
                var source = TestSource.into(gateway, "default.events", 1);
                Client.CONFLUENT.run(
                        engine,
                        List.of(BROKER.address, registry.url(), TestRegistry.LOGIN, source.topic(), kind, kind));
                source.start(source.definition(JsonObject.of(
                                "schema.registry.url",
                                registry.url(),
                                "basic.auth.user.info",
                                "env:HAPAX_SECRET_REGISTRY"))
                        .put("format", kind.equals("avro") ? "AvroConfluent" : "JSONConfluent")
                        .put("fields", JsonObject.of("id", "_key", "cost", "charge.cost")));
                source.awaitDrained();
                assertThat(source.deadLetters("reason")).isEmpty();
                assertThat(gateway.query("SELECT * FROM events WHERE id LIKE '" + kind + "%' ORDER BY id")
                                .lines())
                        .containsExactlyElementsOf(IntStream.range(0, 4)
                                .mapToObj(n -> kind + "-" + n + "\t-12.34\t2026-01-02 03:04:05.678901\t"
                                        + (n % 2 == 0 ? "\\N" : "größer"))
                                .toList());
            }
        }
    }
}
