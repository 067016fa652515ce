import io.debezium.embedded.Connect;
import io.debezium.engine.DebeziumEngine;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.connect.json.JsonConverter;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.storage.SimpleHeaderConverter;

/**
 * Runs Debezium's PostgreSQL connector with Kafka Connect's converters: PORT BROKER TOPIC_WITH_SCHEMAS TOPIC_WITHOUT. Now
 * and then it sends the latest changes again, as a connector does after a crash. It prints a line for each change, and
 * ends after one that holds the text "the last".
 */
class Capture {
    private static final int RESENT = 60;

    private final Map<String, JsonConverter> converters = new HashMap<>();
    private final SimpleHeaderConverter headers = new SimpleHeaderConverter();
    private final List<SourceRecord> sent = new ArrayList<>();
    private final KafkaProducer<byte[], byte[]> producer;

    Capture(String broker, String withSchemas, String withoutSchemas) {
        producer = new KafkaProducer<>(
                Map.of(
                        "bootstrap.servers",
                        broker,
                        "metadata.max.age.ms",
                        500,
                        "max.in.flight.requests.per.connection",
                        1),
                new ByteArraySerializer(),
                new ByteArraySerializer());
        for (String topic : List.of(withSchemas, withoutSchemas)) {
            var converter = new JsonConverter();
            converter.configure(Map.of("schemas.enable", topic.equals(withSchemas)), false);
            converters.put(topic, converter);
        }
    }

    public static void main(String[] arguments) {
        var capture = new Capture(arguments[1], arguments[2], arguments[3]);
        var options = new Properties();
        options.put("name", "test");
        options.put("connector.class", "io.debezium.connector.postgresql.PostgresConnector");
        options.put("offset.storage", "org.apache.kafka.connect.storage.MemoryOffsetBackingStore");
        options.put("topic.prefix", "shop");
        options.put("plugin.name", "pgoutput");
        options.put("database.hostname", "127.0.0.1");
        options.put("database.port", arguments[0]);
        options.put("database.user", "postgres");
        options.put("database.dbname", "postgres");
        options.put("errors.max.retries", "0");
        DebeziumEngine.create(Connect.class)
                .using(options)
                .notifying(change -> capture.accept(change.value()))
                .using((DebeziumEngine.CompletionCallback) (success, message, error) -> {
                    new IllegalStateException(message, error).printStackTrace();
                    Runtime.getRuntime().halt(1);
                })
                .build()
                .run();
    }

    private void accept(SourceRecord change) {
        send(change);
        sent.add(change);
        if (sent.size() % 700 == 0) {
            sent.subList(sent.size() - RESENT, sent.size()).forEach(this::send);
        }
        String line = (change.value() + " " + change.headers()).replace('\n', ' ');
        System.out.println(line);
        if (line.contains("the last")) {
            producer.close();
            Runtime.getRuntime().halt(0);
        }
    }

    private void send(SourceRecord change) {
        converters.forEach((topic, json) -> {
            var record = new ProducerRecord<>(
                    topic,
                    json.fromConnectData(topic, change.keySchema(), change.key()),
                    json.fromConnectData(topic, change.valueSchema(), change.value()));
            for (var header : change.headers()) {
                record.headers()
                        .add(
                                header.key(),
                                headers.fromConnectHeader(topic, header.key(), header.schema(), header.value()));
            }
            producer.send(record);
        });
    }
}
