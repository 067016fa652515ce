package io.hapax.load.benchmark;

import static java.nio.charset.StandardCharsets.US_ASCII;

import com.sun.net.httpserver.HttpServer;
import io.hapax.load.traffic.Billing;
import io.vertx.core.json.JsonObject;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.math.BigDecimal;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.time.ZoneOffset;
import java.util.List;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.generic.GenericRecordBuilder;
import org.apache.avro.io.EncoderFactory;

/** The ways in which the benchmark writes a billing row as a Kafka record, each with the source that reads it. */
enum TopicFormat {
    FLAT_JSON("flat JSON"),
    NESTED_JSON("nested JSON"),
    AVRO("Avro");

    private static final List<String> DATA =
            List.of("customer", "used_at", "meter", "region", "resource", "quantity", "unit_price", "amount");

    private static final Schema SCHEMA = new Schema.Parser().parse("""
            {"type": "record", "name": "Usage", "fields": [
              {"name": "metric_id", "type": "string"}, {"name": "customer", "type": "string"},
              {"name": "used_at", "type": {"type": "long", "logicalType": "timestamp-millis"}},
              {"name": "meter", "type": "string"}, {"name": "region", "type": "string"}, {"name": "resource", "type": "string"},
              {"name": "quantity", "type": {"type": "bytes", "logicalType": "decimal", "precision": 18, "scale": 3}},
              {"name": "unit_price", "type": {"type": "bytes", "logicalType": "decimal", "precision": 18, "scale": 4}},
              {"name": "amount", "type": {"type": "bytes", "logicalType": "decimal", "precision": 18, "scale": 4}}]}""");

    final String label;

    TopicFormat(String label) {
        this.label = label;
    }

    /** A registry that has the one schema. */
    static HttpServer startRegistry() throws IOException {
        HttpServer registry = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
        registry.createContext("/schemas/ids/1", exchange -> {
            exchange.sendResponseHeaders(200, 0);
            exchange.getResponseBody()
                    .write(JsonObject.of("schema", SCHEMA.toString()).toBuffer().getBytes());
            exchange.close();
        });
        registry.start();
        return registry;
    }

    /** Adds to a source's definition what this format needs. */
    JsonObject configure(JsonObject definition, HttpServer registry) {
        if (this == NESTED_JSON) {
            var fields = JsonObject.of("metric_id", "id");
            DATA.forEach(column -> fields.put(column, "data." + column));
            definition.put("fields", fields);
        } else if (this == AVRO) {
            definition
                    .put("format", "AvroConfluent")
                    .getJsonObject("properties")
                    .put(
                            "schema.registry.url",
                            "http://127.0.0.1:" + registry.getAddress().getPort());
        }
        return definition;
    }

    byte[] record(long number) throws IOException {
        return switch (this) {
            case FLAT_JSON -> Billing.json(new long[] {number});
            case NESTED_JSON -> cloudEvent(number);
            case AVRO -> avro(number);
        };
    }

    private static byte[] cloudEvent(long number) {
        String flat = new String(Billing.json(new long[] {number}), US_ASCII);
        return ("{\"specversion\":\"1.0\",\"type\":\"usage\",\"source\":\"/meters\",\"id\":\"" + Billing.key(number)
                        + "\",\"data\":{"
                        + flat.substring(flat.indexOf(',') + 1).strip() + "}")
                .getBytes(US_ASCII);
    }

    private static byte[] avro(long number) throws IOException {
        Billing.Usage usage = Billing.usage(number);
        var datum = new GenericRecordBuilder(SCHEMA)
                .set("metric_id", Billing.key(number))
                .set("customer", usage.customer())
                .set("used_at", usage.usedAt().toInstant(ZoneOffset.UTC).toEpochMilli())
                .set("meter", usage.meter())
                .set("region", usage.region())
                .set("resource", usage.resource())
                .set("quantity", unscaled(usage.quantity(), 3))
                .set("unit_price", unscaled(usage.unitPrice(), 4))
                .set("amount", unscaled(usage.amount(), 4))
                .build();
        var bytes = new ByteArrayOutputStream();
        bytes.writeBytes(new byte[] {0, 0, 0, 0, 1});
        new GenericDatumWriter<>(SCHEMA).write(datum, EncoderFactory.get().directBinaryEncoder(bytes, null));
        return bytes.toByteArray();
    }

    private static ByteBuffer unscaled(BigDecimal value, int scale) {
        return ByteBuffer.wrap(value.setScale(scale).unscaledValue().toByteArray());
    }
}
