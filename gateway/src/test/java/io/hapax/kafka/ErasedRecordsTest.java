package io.hapax.kafka;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.cleanup.Cleanups;
import io.hapax.testing.TestGateway;
import io.hapax.testing.Usage;
import io.vertx.core.json.JsonObject;
import java.util.stream.Stream;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

class ErasedRecordsTest {
    private final TestGateway gateway = TestGateway.shared();
    private final Usage usage = Usage.guardedBy(gateway);

    @Test
    void deadLettersWithTheKeyAreErasedAndARewindBringsNothingBack() {
        try (var source = TestSource.into(gateway, usage.table(), 1)) {
            source.send(0, 3);
            TestSource.BROKER.send(
                    Stream.of("{\"id\":\"m-7\",\"amount\":\"secret\"}", "{\"id\":\"m-70\",\"amount\":\"x\"}", "no JSON")
                            .map(value -> new ProducerRecord<byte[], byte[]>(source.topic(), value.getBytes(UTF_8)))
                            .toList());
            source.start();
            source.awaitDrained();

            JsonObject result = Cleanups.erase(gateway::admin, usage.table(), "m-1", "m-7");

            assertThat(result.getJsonObject("erased"))
                    .isEqualTo(JsonObject.of(usage.table(), 1, usage.table() + "_dead_letters", 1));
            assertThat(result.getJsonArray("remains").encode()).contains("1 dead letters");
            source.rewind("start").orFail();
            source.send(3, 4);
            source.awaitDrained();
            assertThat(usage.stored()).containsExactly(0, 2, 3);
            assertThat(source.deadLetters("offset")).containsExactly("4", "5");
        }
    }

    @Test
    @Tag("long")
    void aDeadLetterIsMatchedByTheFieldThatGivesItsKey() {
        try (var source = TestSource.into(gateway, usage.table(), 1)) {
            TestSource.BROKER.send(
                    source.topic(),
                    "{\"id\":\"m-1\",\"data\":{\"id\":\"m-2\"},\"amount\":\"x\"}",
                    "{\"id\":\"m-2\",\"data\":{\"id\":\"m-1\"},\"amount\":\"x\"}");
            source.start(source.definition().put("fields", JsonObject.of("id", "data.id")));
            source.awaitDrained();
            Cleanups.erase(gateway::admin, usage.table(), "m-1");
            assertThat(source.deadLetters("offset")).containsExactly("0");
        }
    }
}
