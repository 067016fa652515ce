package io.hapax.kafka;

import static io.hapax.kafka.TestSource.BROKER;
import static io.hapax.kafka.TestSource.eventually;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.testing.Capability;
import io.hapax.testing.Needs;
import io.hapax.testing.Reply;
import io.hapax.testing.TestGateway;
import io.hapax.testing.Usage;
import io.vertx.core.json.JsonObject;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.admin.NewPartitions;
import org.apache.kafka.clients.admin.RecordsToDelete;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

class SourceTest {
    private final TestGateway gateway = TestGateway.shared();
    private final Usage usage = Usage.guardedBy(gateway);

    @Test
    void resendsAbortedTransactionsARebalanceAndARewindLeaveEachMetricOnce() {
        try (var source = TestSource.into(gateway, usage.table(), 4)) {
            source.send(0, 200);
            source.send(100, 300);
            sendAnAbortedAndACommittedTransaction(source);
            String group = source.start().getString("group");
            source.awaitDrained();

            try (var neighbour = BROKER.newConsumer(group)) {
                neighbour.subscribe(List.of(source.topic()));
                eventually(() -> {
                    neighbour.poll(Duration.ofMillis(100));
                    assertThat(neighbour.assignment()).hasSize(2);
                });
                source.send(400, 500);
                eventually(() -> {
                    neighbour.poll(Duration.ZERO);
                    assertThat(usage.stored()).hasSize(450);
                });
                Reply refused = source.rewind("start");
                assertThat(refused.status()).isEqualTo(409);
                assertThat(refused.text()).contains("while another consumer is in it");
            }
            JsonObject before = source.awaitDrained().getJsonObject("activity");
            assertThat(before.getLong("written")).isEqualTo(500);

            source.rewind("start").orFail();
            JsonObject after = source.awaitDrained().getJsonObject("activity");
            assertThat(after.getLong("duplicates") - before.getLong("duplicates"))
                    .isEqualTo(600);
            assertThat(usage.stored()).isEqualTo(Usage.range(0, 500));
            usage.assertViewEqualsTable();
            eventually(() -> assertThat(metrics()).contains("hapax_source_lag{source=\"" + source.topic() + "\"} 0.0"));
        }
        assertThat(metrics()).doesNotContain("hapax_source_lag{");
    }

    private static void sendAnAbortedAndACommittedTransaction(TestSource source) {
        try (var producer = BROKER.newProducer(Map.of("transactional.id", source.topic()))) {
            producer.initTransactions();
            producer.beginTransaction();
            TestBroker.send(producer, source.records(Usage.range(9000, 9020)));
            producer.abortTransaction();
            producer.beginTransaction();
            TestBroker.send(producer, source.records(Usage.range(300, 400)));
            producer.commitTransaction();
        }
    }

    private String metrics() {
        return gateway.http().path("/metrics").get().text();
    }

    @Test
    void aPausedSourceShowsItsLagAndIsRewoundToATimeButNeverForward() {
        try (var source = TestSource.into(gateway, usage.table(), 1)) {
            Instant first = Instant.now().minusSeconds(100);
            BROKER.send(Usage.range(0, 10).stream()
                    .map(metric -> new ProducerRecord<byte[], byte[]>(
                            source.topic(),
                            0,
                            first.plusSeconds(metric).toEpochMilli(),
                            null,
                            Usage.rows(List.of(metric)).getBytes(UTF_8)))
                    .toList());
            String group = source.start().getString("group");
            source.awaitDrained();
            source.admin("/pause").post("").orFail();
            source.send(10, 15);
            source.awaitStatus(status -> assertThat(status.getLong("lag")).isEqualTo(5));
            source.admin("/rewind")
                    .post("{\"to\": \"start\", \"dryRun\": true}")
                    .orFail();

            source.rewind(Instant.now().plusSeconds(3600).toString()).orFail();
            assertThat(source.committed(group)).isEqualTo(10);
            Reply moved = source.rewind(first.plusSeconds(7).toString()).orFail();
            assertThat(new JsonObject(moved.text()).getJsonArray("partitions").getJsonObject(0))
                    .isEqualTo(JsonObject.of("topic", source.topic(), "partition", 0, "from", 10, "to", 7));
            source.awaitStatus(status -> assertThat(status.getLong("lagSeconds"))
                    .isBetween(93L, Duration.between(first, Instant.now()).toSeconds() - 7));
            JsonObject changed = source.start(source.definition(JsonObject.of("client.id", "other")));
            assertThat(changed.getString("state")).isEqualTo("paused");
            assertThat(usage.stored()).hasSize(10);

            source.admin("/resume").post("").orFail();
            assertThat(source.awaitDrained().getJsonObject("activity").getLong("duplicates"))
                    .isEqualTo(3);
            assertThat(usage.stored()).isEqualTo(Usage.range(0, 15));
        }
    }

    @Test
    void recordsThatKafkaDeletedUnreadStopTheSourceUntilItIsRewound() {
        try (var source = TestSource.into(gateway, usage.table(), 1)) {
            source.send(0, 5);
            deleteBefore(source, 2);
            String group = source.start().getString("group");
            source.awaitDrained();
            source.admin("/pause").post("").orFail();
            source.send(5, 10);
            deleteBefore(source, 8);
            source.admin("/resume").post("").orFail();
            source.awaitState("stopped", source.topic() + "-0=5");

            // The same source some hours on, when the broker has forgotten its group.
            source.admin("/pause").post("").orFail();
            TestBroker.get(BROKER.admin.deleteConsumerGroups(List.of(group)).all());
            gateway.query("INSERT INTO hapax.sources SELECT name, revision + 1, JSONMergePatch(spec,"
                    + " '{\"since\":0,\"revision\":' || toString(revision + 1) || '}') FROM hapax.sources FINAL"
                    + " WHERE name = '" + source.topic() + "'");
            source.admin("/resume").post("").orFail();
            source.awaitState("stopped", "the records before 8 are deleted");
            assertThat(usage.stored()).containsExactly(2, 3, 4);

            source.rewind("start").orFail();
            source.awaitDrained();
            assertThat(usage.stored()).containsExactly(2, 3, 4, 8, 9);
        }
    }

    @Test
    void aSourceThatStartsAtTheLatestOffsetReadsLaterTopicsAndPartitionsFromTheirStart() {
        try (var source = TestSource.into(gateway, usage.table(), 1)) {
            source.send(0, 5);
            var properties = JsonObject.of(
                    "metadata.max.age.ms",
                    300,
                    "group.instance.id",
                    "one",
                    "bootstrap.servers",
                    "PLAINTEXT://" + BROKER.address);
            JsonObject definition = source.definition(properties)
                    .put("topicPattern", source.topic() + "(-\\d)?")
                    .put("start", "latest");
            definition.remove("topics");
            source.start(definition);
            source.send(5, 7);
            TestBroker.get(BROKER.admin
                    .createPartitions(Map.of(source.topic(), NewPartitions.increaseTo(2)))
                    .all());
            try (var producer = BROKER.newProducer(Map.of())) {
                TestBroker.send(
                        producer,
                        List.of(new ProducerRecord<>(
                                source.topic(), 1, null, Usage.rows(List.of(7)).getBytes(UTF_8))));
            }
            BROKER.send(BROKER.createTopic(source.topic() + "-other", 1), Usage.rows(List.of(99)));
            BROKER.send(BROKER.createTopic(source.topic() + "-1", 1), Usage.rows(List.of(8)));
            eventually(() -> assertThat(usage.stored()).isEqualTo(Usage.range(5, 9)));

            source.rewind("start").orFail();
            eventually(() -> assertThat(usage.stored()).isEqualTo(Usage.range(0, 9)));
        }
    }

    @Test
    @Tag("long")
    void aGapStopsOnlyItsPartitionAndAcceptingItReplaysNothing() {
        try (var source = TestSource.into(gateway, usage.table(), 2)) {
            JsonObject definition = source.definition(JsonObject.of("group.protocol", "consumer"));
            definition.getJsonObject("properties").remove("heartbeat.interval.ms");
            source.send(0, 4);
            source.start(definition);
            source.awaitDrained();
            source.admin("/pause").post("").orFail();
            source.send(4, 8);
            deleteBefore(source, 3);
            source.admin("/resume").post("").orFail();
            source.awaitState("stopped", source.topic() + "-0=2");
            eventually(() -> assertThat(usage.stored()).containsExactly(0, 1, 2, 3, 5, 7));

            source.rewind("available").orFail();
            assertThat(source.awaitDrained().getJsonObject("activity").getLong("duplicates"))
                    .isZero();
            assertThat(usage.stored()).containsExactly(0, 1, 2, 3, 5, 6, 7);
        }
    }

    private static void deleteBefore(TestSource source, long offset) {
        TestBroker.get(BROKER.admin
                .deleteRecords(Map.of(new TopicPartition(source.topic(), 0), RecordsToDelete.beforeOffset(offset)))
                .all());
    }

    @Test
    @Needs(Capability.HTTP_HANDLER)
    void aReleasedGuardAndAFailingViewHoldTheSourceUpAndRejectNothing() {
        try (var source = TestSource.into(gateway, usage.table(), 1)) {
            String group = source.start().getString("group");
            source.awaitState("running", "");
            gateway.release(usage.table());
            source.send(0, 10);
            source.awaitState("stopped", "is not guarded");
            assertThat(usage.stored()).isEmpty();

            // The view's error has the code of a value that cannot be parsed.
            String view = usage.database() + ".numbers";
            gateway.query("CREATE MATERIALIZED VIEW " + view + " ENGINE = MergeTree ORDER BY n"
                    + " AS SELECT toUInt64(id) AS n FROM " + usage.table());
            gateway.guard(usage.table(), "id");
            source.awaitState("retrying", "keeps failing");
            assertThat(source.committed(group)).isZero();

            gateway.query("DROP VIEW " + view);
            source.awaitDrained();
            assertThat(usage.stored()).isEqualTo(Usage.range(0, 10));
            assertThat(source.deadLetters("offset")).isEmpty();
            usage.assertViewEqualsTable();
        }
    }
}
