package io.hapax.kafka.decode;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.util.Base64;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.io.EncoderFactory;

/** A stand-in for Confluent's schema registry: the documented calls that serializers and deserializers make, behind a login. */
public final class TestRegistry implements AutoCloseable {
    public static final String LOGIN = "reader:registry-9f2";

    private final HttpServer server;
    private final List<JsonObject> schemas = new CopyOnWriteArrayList<>();
    private final AtomicInteger reads = new AtomicInteger();
    private final boolean needsLogin;
    private volatile boolean down;

    public TestRegistry(boolean needsLogin) throws IOException {
        this.needsLogin = needsLogin;
        server = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
        server.createContext("/", this::answer);
        server.start();
    }

    public String address() {
        return "127.0.0.1:" + server.getAddress().getPort();
    }

    public String url() {
        return "http://" + address();
    }

    public int reads() {
        return reads.get();
    }

    public void setDown(boolean down) {
        this.down = down;
    }

    /** Returns the id. The schema refers to the first version of each of the subjects. */
    public int register(String subject, String schema, String... references) {
        var listed = new JsonArray();
        for (String reference : references) {
            listed.add(JsonObject.of("name", reference, "subject", reference, "version", 1));
        }
        return register(subject, JsonObject.of("schema", schema, "references", listed))
                .getInteger("id");
    }

    private synchronized JsonObject register(String subject, JsonObject schema) {
        long version = 1
                + schemas.stream()
                        .filter(other -> other.getString("subject").equals(subject))
                        .count();
        int id = schemas.size() + 1;
        schemas.add(schema.put("id", id)
                .put("guid", guidOf(id).toString())
                .put("subject", subject)
                .put("version", version));
        return schema;
    }

    private static UUID guidOf(int id) {
        return new UUID(0x4000, Long.MIN_VALUE + id);
    }

    public static byte[] guidHeader(int id) {
        return ByteBuffer.allocate(17)
                .put((byte) 1)
                .putLong(guidOf(id).getMostSignificantBits())
                .putLong(guidOf(id).getLeastSignificantBits())
                .array();
    }

    public static byte[] framed(int id, byte[] payload) {
        return ByteBuffer.allocate(5 + payload.length)
                .put((byte) 0)
                .putInt(id)
                .put(payload)
                .array();
    }

    /** The datum in Avro's binary encoding, as Avro's own writer gives it. */
    public static byte[] avro(Schema schema, Object datum) throws IOException {
        var bytes = new ByteArrayOutputStream();
        new GenericDatumWriter<>(schema).write(datum, EncoderFactory.get().directBinaryEncoder(bytes, null));
        return bytes.toByteArray();
    }

    private void answer(HttpExchange exchange) throws IOException {
        String path = exchange.getRequestURI().getPath();
        String login = "Basic " + Base64.getEncoder().encodeToString(LOGIN.getBytes(UTF_8));
        if (down) {
            send(exchange, 500, JsonObject.of("error_code", 50001, "message", "Error in the backend data store"));
        } else if (needsLogin && !login.equals(exchange.getRequestHeaders().getFirst("Authorization"))) {
            send(exchange, 401, JsonObject.of("error_code", 401, "message", "Unauthorized"));
        } else if (exchange.getRequestMethod().equals("POST") && path.matches("/subjects/[^/]+/versions")) {
            var schema = new JsonObject(new String(exchange.getRequestBody().readAllBytes(), UTF_8));
            send(exchange, 200, register(path.split("/", -1)[2], schema));
        } else {
            reads.incrementAndGet();
            Optional<JsonObject> found = schemas.stream()
                    .filter(schema -> List.of(
                                    "/schemas/ids/" + schema.getValue("id"),
                                    "/schemas/guids/" + schema.getValue("guid"),
                                    "/subjects/" + schema.getValue("subject") + "/versions/"
                                            + schema.getValue("version"))
                            .contains(path))
                    .findAny();
            int missing = path.startsWith("/schemas/") ? 40403 : 404;
            send(
                    exchange,
                    found.isPresent() ? 200 : 404,
                    found.orElse(JsonObject.of("error_code", missing, "message", "Not found")));
        }
    }

    private static void send(HttpExchange exchange, int status, JsonObject reply) throws IOException {
        byte[] body = reply.encode().getBytes(UTF_8);
        exchange.getResponseHeaders().add("Content-Type", "application/vnd.schemaregistry.v1+json");
        exchange.sendResponseHeaders(status, body.length);
        exchange.getResponseBody().write(body);
        exchange.close();
    }

    @Override
    public void close() {
        server.stop(0);
    }
}
