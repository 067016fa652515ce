package io.hapax.load.rig;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import com.sun.net.httpserver.HttpExchange;
import io.hapax.clickhouse.Credentials;
import io.hapax.clickhouse.Request;
import io.hapax.load.rig.BlockingServer.Answer;
import io.hapax.sql.TableName;
import io.hapax.testing.TestEngine;
import io.hapax.testing.TestShards;
import io.hapax.types.TableSchema;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Collectors;

/**
 * Two shards, each behind a {@link Sink}. When a gateway asks for the shards' ports it is told those of the sinks, and when
 * it asks where rows belong it is answered at once, with half of the keys for each. Thread-safe.
 */
public final class ShardSinks implements AutoCloseable {
    private static final String OWN_PORT = "getServerPort('http_port')";

    private record Remembered(Answer answer, Map<String, List<String>> headers) {}

    private final TestShards shards;
    private final List<BlockingServer> relays = new ArrayList<>();
    private final List<Sink> sinks = new ArrayList<>();
    private final Map<String, Remembered> answers = new ConcurrentHashMap<>();
    private volatile boolean steady;

    public ShardSinks(Path directory) throws IOException {
        shards = new TestShards(directory);
        for (TestEngine shard : List.of(shards.first(), shards.second())) {
            var engine = new Endpoint(shard.url(), new Credentials(shard.user(), shard.password()));
            var relay = new BlockingServer(0, (exchange, body) -> handle(engine, exchange, body));
            relays.add(relay);
            sinks.add(new Sink(engine.onPort(relay.port())));
        }
    }

    /** The first shard, for the gateways. */
    public Endpoint endpoint() {
        return sinks.get(0).endpoint();
    }

    /** Creates a table on both shards, whose rows are tallied and dropped. */
    public void create(TableName table, TableSchema schema) {
        String columns = schema.columns().stream()
                .map(column -> column.name() + " " + column.type())
                .collect(Collectors.joining(", "));
        shards.onBoth("CREATE TABLE %s (%s) ENGINE = MergeTree ORDER BY ()".formatted(table, columns));
        sinks.forEach(sink -> sink.discard(table, schema));
    }

    /** Creates a Distributed table that is sharded by a String column. Its values must be shorter than 128 bytes. */
    public void distribute(TableName table, TableName local, String column) {
        shards.first()
                .query("CREATE TABLE %s AS %s ENGINE = Distributed(both, %s, %s, cityHash64(%s))"
                        .formatted(table, local, local.database(), local.table(), column));
    }

    /**
     * From now on each statement but an owner's writes reaches an engine once, so that polls and access checks cost as
     * little as inserts. The gateways then notice no change to a table, a guard or a checkpoint.
     */
    public void holdSteady() {
        steady = true;
    }

    /** For each shard. */
    public List<Long> rows(TableName table) {
        return sinks.stream().map(sink -> sink.contents(table).rows()).toList();
    }

    private Answer handle(Endpoint engine, HttpExchange exchange, byte[] body)
            throws IOException, InterruptedException {
        String text = new String(body, ISO_8859_1);
        if (BlockingServer.query(exchange).contains("FROM " + Request.KEYS)) {
            return slots(text.substring(
                    text.indexOf(Sink.BLANK_LINE) + Sink.BLANK_LINE.length(), text.lastIndexOf("\r\n--")));
        }
        if (steady && !exchange.getRequestURI().toString().contains("session_check")) {
            return repeat(engine, exchange, body, engine.url() + BlockingServer.query(exchange) + text);
        }
        String sinkPort =
                "if(%s = %d, %d, %d)".formatted(OWN_PORT, shards.first().url().getPort(), portOfSink(0), portOfSink(1));
        return Sink.forward(engine, exchange, text.replace(OWN_PORT, sinkPort).getBytes(ISO_8859_1));
    }

    private Answer repeat(Endpoint engine, HttpExchange exchange, byte[] body, String question)
            throws IOException, InterruptedException {
        Remembered known = answers.get(question);
        if (known == null) {
            known = new Remembered(Sink.forward(engine, exchange, body), Map.copyOf(exchange.getResponseHeaders()));
            answers.put(question, known);
        }
        exchange.getResponseHeaders().putAll(known.headers);
        return known.answer;
    }

    private int portOfSink(int shard) {
        return sinks.get(shard).endpoint().url().getPort();
    }

    /** Slot 0 is the first shard's and slot 1 the second's. */
    private static Answer slots(String keys) {
        var slots = ByteBuffer.allocate(keys.length() * Integer.BYTES).order(ByteOrder.LITTLE_ENDIAN);
        for (int at = 0; at < keys.length(); at += 1 + keys.charAt(at)) {
            slots.putInt(keys.substring(at, at + 1 + keys.charAt(at)).hashCode() & 1);
        }
        return new Answer(200, Arrays.copyOf(slots.array(), slots.position()));
    }

    @Override
    public void close() {
        sinks.forEach(Sink::close);
        relays.forEach(BlockingServer::close);
        shards.close();
    }
}
