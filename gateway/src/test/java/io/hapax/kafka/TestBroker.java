package io.hapax.kafka;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.OutputStream;
import java.io.PrintStream;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.util.ArrayList;
import java.util.Base64;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import kafka.server.KafkaConfig;
import kafka.server.KafkaRaftServer;
import kafka.tools.StorageTool;
import org.apache.commons.io.FileUtils;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.common.utils.Time;
import org.apache.kafka.common.utils.Utils;

/** A real Kafka broker with a plain listener and one for SASL over TLS. It runs in a child JVM, which ends with this one. */
final class TestBroker implements AutoCloseable {
    static final String USER = "gateway";
    static final String SCRAM_PASSWORD = "scram-7c1f";

    /** With all that JAAS gives a meaning to. */
    static final String PLAIN_PASSWORD = "plain \"9d\\e\"; x=y";

    static final String STORE_PASSWORD = "for-tests";
    private static TestBroker shared;

    final String address;
    final String secureAddress;
    final String certificate;
    final Admin admin;
    final Path directory;
    private final KafkaProducer<byte[], byte[]> producer;

    private final Process process;

    /**
     * @param further lines of configuration, which override the others; {@code {store}} is the path of the broker's keystore
     * @param jvmOptions for the broker
     */
    TestBroker(String further, String... jvmOptions) throws IOException, GeneralSecurityException {
        directory = Files.createTempDirectory("hapax-broker");
        String controller;
        try (var first = freePort();
                var second = freePort();
                var third = freePort()) {
            address = "127.0.0.1:" + first.getLocalPort();
            secureAddress = "127.0.0.1:" + second.getLocalPort();
            controller = "127.0.0.1:" + third.getLocalPort();
        }
        certificate = makeCertificate(directory.resolve("broker.p12"));
        Path configuration = Files.writeString(
                directory.resolve("server.properties"),
                configuration(directory, controller)
                        + further.replace(
                                "{store}", directory.resolve("broker.p12").toString()));
        var command = new ArrayList<>(List.of("java", "-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"));
        command.addAll(List.of(jvmOptions));
        command.addAll(List.of(
                "-cp", System.getProperty("java.class.path"), TestBroker.class.getName(), configuration.toString()));
        process = start(command.toArray(String[]::new));
        Runtime.getRuntime().addShutdownHook(new Thread(this::close));
        if (process.inputReader().readLine() == null) {
            throw new AssertionError("The broker did not start; see target/broker.log");
        }
        admin = Admin.create(Map.of("bootstrap.servers", address));
        producer = newProducer(Map.of());
    }

    static synchronized TestBroker shared() {
        if (shared == null) {
            try {
                shared = new TestBroker("");
            } catch (IOException | GeneralSecurityException failure) {
                throw new AssertionError(failure);
            }
        }
        return shared;
    }

    /** The child. Its input closes when the tests' JVM ends, however that ends. */
    public static void main(String[] arguments) throws IOException {
        try {
            String account = "SCRAM-SHA-512=[name=" + USER + ",password=" + SCRAM_PASSWORD + "]";
            StorageTool.execute(
                    new String[] {"format", "-t", "aGFwYXgtdGVzdC1icm9rZQ", "-c", arguments[0], "--add-scram", account},
                    new PrintStream(OutputStream.nullOutputStream()));
            new KafkaRaftServer(KafkaConfig.fromProps(Utils.loadProps(arguments[0]), false), Time.SYSTEM).startup();
            System.out.println("ready");
            System.in.transferTo(OutputStream.nullOutputStream());
        } catch (RuntimeException failure) {
            failure.printStackTrace(System.err);
        } finally {
            Runtime.getRuntime().halt(0);
        }
    }

    private String configuration(Path directory, String controller) {
        // Escaped once for JAAS, and once more for the properties file.
        String password =
                PLAIN_PASSWORD.replace("\\", "\\\\").replace("\"", "\\\"").replace("\\", "\\\\");
        return """
                process.roles=broker,controller
                node.id=1
                listeners=PLAINTEXT://%s,SASL_SSL://%s,CONTROLLER://%s
                controller.listener.names=CONTROLLER
                listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT
                controller.quorum.voters=1@%3$s
                log.dirs=%s
                log.cleaner.backoff.ms=500
                log.cleaner.dedupe.buffer.size=2097152
                offsets.topic.replication.factor=1
                offsets.topic.num.partitions=1
                transaction.state.log.replication.factor=1
                transaction.state.log.min.isr=1
                transaction.state.log.num.partitions=1
                group.initial.rebalance.delay.ms=0
                group.min.session.timeout.ms=1000
                ssl.keystore.type=PKCS12
                ssl.keystore.location=%s
                ssl.keystore.password=%s
                sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-512
                listener.name.sasl_ssl.plain.sasl.jaas.config=\
                org.apache.kafka.common.security.plain.PlainLoginModule required user_%s="%s";
                listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=\
                org.apache.kafka.common.security.scram.ScramLoginModule required;
                """.formatted(
                        address,
                        secureAddress,
                        controller,
                        directory.resolve("data"),
                        directory.resolve("broker.p12"),
                        STORE_PASSWORD,
                        USER,
                        password);
    }

    private static String makeCertificate(Path store) throws IOException, GeneralSecurityException {
        start(
                        "keytool",
                        "-genkeypair",
                        "-alias",
                        "broker",
                        "-keyalg",
                        "EC",
                        "-dname",
                        "CN=broker",
                        "-ext",
                        "san=ip:127.0.0.1",
                        "-keystore",
                        store.toString(),
                        "-storepass",
                        STORE_PASSWORD)
                .onExit()
                .join();
        byte[] encoded = KeyStore.getInstance(store.toFile(), STORE_PASSWORD.toCharArray())
                .getCertificate("broker")
                .getEncoded();
        return "-----BEGIN CERTIFICATE-----\n" + Base64.getMimeEncoder().encodeToString(encoded)
                + "\n-----END CERTIFICATE-----\n";
    }

    private static Process start(String... command) throws IOException {
        command[0] = Path.of(System.getProperty("java.home"), "bin", command[0]).toString();
        return new ProcessBuilder(command)
                .redirectError(Path.of("target", "broker.log").toFile())
                .start();
    }

    private static ServerSocket freePort() throws IOException {
        return new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
    }

    String newTopic(int partitions) {
        return createTopic("topic-" + UUID.randomUUID().toString().substring(0, 8), partitions);
    }

    String createTopic(String name, int partitions) {
        get(admin.createTopics(List.of(new NewTopic(name, partitions, (short) 1)))
                .all());
        return name;
    }

    /** Sets a topic's option, or resets it for a null value. */
    void configure(String topic, String name, String value) {
        var change = new AlterConfigOp(
                new ConfigEntry(name, value), value == null ? AlterConfigOp.OpType.DELETE : AlterConfigOp.OpType.SET);
        get(admin.incrementalAlterConfigs(Map.of(new ConfigResource(ConfigResource.Type.TOPIC, topic), List.of(change)))
                .all());
    }

    Path firstSegment(String topic) {
        return directory.resolve("data").resolve(topic + "-0").resolve("0".repeat(20) + ".log");
    }

    KafkaProducer<byte[], byte[]> newProducer(Map<String, Object> further) {
        var properties = new HashMap<>(further);
        properties.put("bootstrap.servers", address);
        // A new topic may refuse the first batch and take the second, and then never takes the first (KAFKA-15591).
        properties.put("max.in.flight.requests.per.connection", 1);
        return new KafkaProducer<>(properties, new ByteArraySerializer(), new ByteArraySerializer());
    }

    /** A member of the group that commits nothing by itself. Its id sorts first, so it gets a topic's first partition. */
    KafkaConsumer<byte[], byte[]> newConsumer(String group) {
        return new KafkaConsumer<>(
                Map.of("bootstrap.servers", address, "group.id", group, "client.id", "a", "enable.auto.commit", false),
                new ByteArrayDeserializer(),
                new ByteArrayDeserializer());
    }

    /** Sends each text as one record of the first partition. */
    void send(String topic, String... values) {
        sendBytes(
                topic,
                List.of(values).stream().map(value -> value.getBytes(UTF_8)).toList());
    }

    void sendBytes(String topic, List<byte[]> values) {
        send(values.stream()
                .map(value -> new ProducerRecord<byte[], byte[]>(topic, 0, null, value))
                .toList());
    }

    void send(List<ProducerRecord<byte[], byte[]>> records) {
        send(producer, records);
    }

    static void send(KafkaProducer<byte[], byte[]> producer, List<ProducerRecord<byte[], byte[]>> records) {
        records.stream().map(producer::send).toList().forEach(TestBroker::get);
    }

    static <T> T get(Future<T> answer) {
        try {
            return answer.get();
        } catch (ExecutionException | InterruptedException failure) {
            throw new UncheckedIOException(new IOException(failure));
        }
    }

    @Override
    public void close() {
        process.destroyForcibly().onExit().join();
        FileUtils.deleteQuietly(directory.toFile());
    }
}
