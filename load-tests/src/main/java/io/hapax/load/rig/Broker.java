package io.hapax.load.rig;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import kafka.Kafka;
import kafka.tools.StorageTool;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** A Kafka broker in a process of its own. */
public final class Broker implements AutoCloseable {
    private static final String CONFIGURATION = """
            node.id=1
            process.roles=broker,controller
            listeners=PLAINTEXT://%s,CONTROLLER://127.0.0.1:%d
            controller.quorum.voters=1@127.0.0.1:%2$d
            controller.listener.names=CONTROLLER
            group.initial.rebalance.delay.ms=0
            offsets.topic.num.partitions=1
            offsets.topic.replication.factor=1
            log.dirs=%s
            """;

    private final String address = "127.0.0.1:" + Endpoint.freePort();
    private final Child process;

    public Broker(Path directory) throws IOException, InterruptedException {
        Path log = directory.resolve("broker.log");
        Path properties = Files.writeString(
                directory.resolve("server.properties"),
                CONFIGURATION.formatted(address, Endpoint.freePort(), directory.resolve("data")));
        List<String> format =
                Child.java(List.of(), StorageTool.class, "format", "-t", "aGFwYXgtbG9hZC1icm9rZQ", "-c", properties);
        new Child(log, format, Map.of()).join();
        process = new Child(log, Child.java(List.of("-Xmx512m"), Kafka.class, properties), Map.of());
    }

    public String address() {
        return address;
    }

    /** Waits for the broker to have started. */
    public void createTopic(String name, int partitions) throws IOException, InterruptedException {
        try (var admin = Admin.create(Map.of("bootstrap.servers", address))) {
            admin.createTopics(List.of(new NewTopic(name, partitions, (short) 1)))
                    .all()
                    .get();
        } catch (ExecutionException failure) {
            throw new IOException(process.logTail(), failure);
        }
    }

    public KafkaProducer<byte[], byte[]> newProducer() {
        return new KafkaProducer<>(
                Map.of("bootstrap.servers", address, "batch.size", 256 << 10, "linger.ms", 20),
                new ByteArraySerializer(),
                new ByteArraySerializer());
    }

    @Override
    public void close() {
        process.kill();
    }
}
