package io.hapax.kafka;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.hapax.testing.GatewayCalls;
import io.hapax.testing.Http;
import io.hapax.testing.Reply;
import io.hapax.testing.Usage;
import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;

/** A source that is named after its one topic. Closing it deletes the source, and releases its tables. */
record TestSource(GatewayCalls gateway, String table, String topic, int partitions) implements AutoCloseable {
    static final TestBroker BROKER = TestBroker.shared();

    /** Makes the topic. The source is made by {@link #start}. */
    static TestSource into(GatewayCalls gateway, String table, int partitions) {
        return new TestSource(gateway, table, BROKER.newTopic(partitions), partitions);
    }

    TestSource through(GatewayCalls other) {
        return new TestSource(other, table, topic, partitions);
    }

    JsonObject definition() {
        var properties = JsonObject.of("bootstrap.servers", BROKER.address, "heartbeat.interval.ms", 300);
        return JsonObject.of("table", table, "topics", JsonArray.of(topic), "properties", properties);
    }

    JsonObject definition(JsonObject properties) {
        JsonObject definition = definition();
        definition.getJsonObject("properties").mergeIn(properties);
        return definition;
    }

    String path() {
        return "/admin/sources/" + topic;
    }

    Http admin(String suffix) {
        return gateway.http().path(path() + suffix);
    }

    JsonObject start() {
        return start(definition());
    }

    JsonObject start(JsonObject definition) {
        return new JsonObject(admin("").put(definition.encode()).orFail().text());
    }

    JsonObject status() {
        return new JsonObject(admin("").get().orFail().text());
    }

    Reply rewind(String to) {
        return admin("/rewind").post(JsonObject.of("to", to).encode());
    }

    /** A record for each metric of {@link Usage}, spread over the partitions. */
    List<ProducerRecord<byte[], byte[]>> records(List<Integer> metrics) {
        return metrics.stream()
                .map(metric -> new ProducerRecord<byte[], byte[]>(
                        topic,
                        metric % partitions,
                        null,
                        Usage.rows(List.of(metric)).getBytes(UTF_8)))
                .toList();
    }

    void send(int fromMetric, int toMetric) {
        BROKER.send(records(Usage.range(fromMetric, toMetric)));
    }

    /** Asked of the broker, and summed over the partitions. */
    long committed(String group) {
        return TestBroker.get(BROKER.admin.listConsumerGroupOffsets(group).partitionsToOffsetAndMetadata())
                .values()
                .stream()
                .mapToLong(offset -> offset.offset())
                .sum();
    }

    /** Waits until the group has committed all that has been sent, and returns the status. */
    JsonObject awaitDrained() {
        String group = status().getString("group");
        Map<TopicPartition, OffsetSpec> ends = IntStream.range(0, partitions)
                .boxed()
                .collect(Collectors.toMap(number -> new TopicPartition(topic, number), number -> OffsetSpec.latest()));
        eventually(() -> assertThat(committed(group))
                .as(() -> status().encode())
                .isEqualTo(TestBroker.get(BROKER.admin.listOffsets(ends).all()).values().stream()
                        .mapToLong(end -> end.offset())
                        .sum()));
        return status();
    }

    void awaitStatus(Consumer<JsonObject> assertion) {
        eventually(() -> assertion.accept(status()));
    }

    void awaitState(String state, String message) {
        awaitStatus(status -> {
            assertThat(status.getString("state")).as(status.encode()).isEqualTo(state);
            assertThat(status.getString("message", "")).contains(message);
        });
    }

    static void eventually(Runnable assertion) {
        await().pollInSameThread()
                .pollDelay(Duration.ZERO)
                .pollInterval(Duration.ofMillis(200))
                .atMost(GatewayCalls.PATIENCE)
                .untilAsserted(assertion::run);
    }

    /** One line for each dead letter, in the order of their offsets. */
    List<String> deadLetters(String columns) {
        return gateway.query("SELECT " + columns + " FROM " + table + "_dead_letters WHERE topic = '" + topic
                        + "' ORDER BY offset")
                .lines()
                .toList();
    }

    @Override
    public void close() {
        admin("").delete();
        gateway.admin(table).delete();
        gateway.admin(table + "_dead_letters").delete();
    }
}
