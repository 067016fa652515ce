package io.hapax.kafka;

import static io.hapax.kafka.TestSource.BROKER;
import static io.hapax.kafka.TestSource.eventually;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.testing.GatewayProcess;
import io.hapax.testing.TestEngine;
import io.hapax.testing.TestGateway;
import io.hapax.testing.Usage;
import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** What a broker, a group or a producer can do to a source. */
class BrokerFaultsTest {
    private static final TestGateway GATEWAY = TestGateway.shared();

    @Test
    void recordsOfARevokedPartitionNeverOverwriteThoseOfItsNextConsumer() {
        String table = GATEWAY.engine().newDatabase() + ".latest";
        GATEWAY.query("CREATE TABLE " + table + " (k INT, v STRING, PRIMARY KEY (k) NOT ENFORCED)");
        try (var source = TestSource.into(GATEWAY, table, 1)) {
            String group = source.start().getString("group");
            // The source now repeats its batch, since it cannot write the dead letter.
            String comment = "ALTER TABLE " + table + "_dead_letters MODIFY COMMENT ";
            GATEWAY.engine().query(comment + "'not for Hapax'");
            BROKER.send(source.topic(), "{\"k\":1,\"v\":\"old\"}", "{\"k\":\"bad\"}");
            source.awaitState("retrying", "another purpose");

            try (var next = BROKER.newConsumer(group)) {
                next.subscribe(List.of(source.topic()));
                eventually(() -> {
                    next.poll(Duration.ofMillis(100));
                    assertThat(next.assignment()).hasSize(1);
                });
                GATEWAY.query("INSERT INTO " + table + " VALUES (1, 'new')");
                next.commitSync(Map.of(new TopicPartition(source.topic(), 0), new OffsetAndMetadata(2)));
                GATEWAY.engine().query("DROP TABLE " + table + "_dead_letters");
                source.awaitState("running", "");
            }
            assertThat(GATEWAY.query("SELECT v FROM " + table)).isEqualTo("new");
            GATEWAY.query("DROP TABLE " + table);
        }
    }

    @Test
    @Tag("long")
    void recordsThatDecompressToMoreThanTheHeapAreStored(@TempDir Path directory) {
        try (var engine = TestEngine.own(directory.resolve("engine"));
                var gateway = new GatewayProcess(engine, engine.url(), directory.resolve("data"), "-Xmx200m")) {
            var usage = Usage.guardedBy(gateway);
            var source = TestSource.into(gateway, usage.table(), 1);
            try (var producer = BROKER.newProducer(
                    Map.of("compression.type", "zstd", "batch.size", 900_000, "max.request.size", 20 << 20))) {
                for (int record = 0; record < 600; record++) {
                    String row = "{\"id\":\"m-" + record % 3 + "\",\"amount\":" + record % 3 + ",\"ignored\":\""
                            + "x".repeat(record == 300 ? 17 << 20 : 500_000) + "\"}";
                    TestBroker.send(producer, List.of(new ProducerRecord<>(source.topic(), row.getBytes(UTF_8))));
                }
            }
            source.start();
            source.awaitDrained();
            assertThat(usage.stored()).containsExactly(0, 1, 2);
            assertThat(source.deadLetters("offset, reason LIKE '%16 MiB%'")).containsExactly("300\t1");
        }
    }

    @Test
    @Tag("long")
    void aMissingTopicAndFailingCommitsAreShownAndHoldUpNoRecords() {
        var usage = Usage.guardedBy(GATEWAY);
        try (var source = TestSource.into(GATEWAY, usage.table(), 1)) {
            String late = source.topic() + "-late";
            source.send(0, 5);
            source.start(source.definition(JsonObject.of("metadata.max.age.ms", 300))
                    .put("topics", JsonArray.of(source.topic(), late)));
            source.awaitDrained();
            source.awaitState("retrying", "Cannot find the topic " + late);
            BROKER.createTopic(late, 1);
            source.awaitState("running", "");
            BROKER.send(late, Usage.rows(List.of(5)));
            eventually(() -> assertThat(usage.stored()).isEqualTo(Usage.range(0, 6)));

            BROKER.configure("__consumer_offsets", "max.message.bytes", "1");
            try {
                var next = new AtomicInteger(6);
                source.awaitStatus(status -> {
                    source.send(next.get(), next.incrementAndGet());
                    assertThat(status.getString("message", "")).startsWith("Cannot commit offsets");
                });
            } finally {
                BROKER.configure("__consumer_offsets", "max.message.bytes", null);
            }
            source.awaitState("running", "");
        }
    }

    @Test
    @Tag("long")
    void theRecordsOfACorruptBatchBecomeDeadLettersAndTheirNeighboursAreStored() throws IOException {
        var usage = Usage.guardedBy(GATEWAY);
        try (var source = TestSource.into(GATEWAY, usage.table(), 1)) {
            for (int metric = 0; metric < 3; metric++) {
                source.send(metric, metric + 1);
            }
            Path segment = BROKER.firstSegment(source.topic());
            try (var file = new RandomAccessFile(segment.toFile(), "rw")) {
                file.seek(Files.readString(segment, ISO_8859_1).indexOf("m-1"));
                file.write('n');
            }
            source.start();
            source.awaitDrained();
            assertThat(usage.stored()).containsExactly(0, 2);
            assertThat(source.deadLetters("offset, reason LIKE '%corrupt%'")).containsExactly("1\t1");
        }
    }
}
