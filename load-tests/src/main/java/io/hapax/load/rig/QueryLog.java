package io.hapax.load.rig;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.net.httpserver.HttpExchange;
import io.hapax.load.rig.BlockingServer.Answer;
import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.util.Comparator;
import java.util.List;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentLinkedQueue;

/** Passes requests on to ClickHouse, and notes how long each took there. Thread-safe. */
public final class QueryLog implements AutoCloseable {
    private static final HttpClient HTTP =
            HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
    private static final Set<String> HOP_HEADERS =
            Set.of("connection", "content-length", "date", "expect", "host", "keep-alive", "transfer-encoding");

    /** The times are those of {@link System#nanoTime}. */
    public record Query(String sql, long began, long ended) {}

    private final Queue<Query> queries = new ConcurrentLinkedQueue<>();
    private final BlockingServer server;
    private final Endpoint endpoint;

    public QueryLog(Endpoint engine) throws IOException {
        this(engine, Duration.ZERO);
    }

    /** Delays each request by that much. */
    public QueryLog(Endpoint engine, Duration delay) throws IOException {
        server = new BlockingServer(0, (exchange, body) -> {
            String inUrl = BlockingServer.query(exchange);
            long began = System.nanoTime();
            Thread.sleep(delay.toMillis());
            var answer = forward(engine, exchange, body);
            queries.add(new Query(inUrl.isEmpty() ? new String(body, UTF_8) : inUrl, began, System.nanoTime()));
            return answer;
        });
        endpoint = engine.onPort(server.port());
    }

    public Endpoint endpoint() {
        return endpoint;
    }

    /** Those that began since then and have ended. */
    public List<Query> since(long nanos) {
        return queries.stream().filter(query -> query.began >= nanos).toList();
    }

    /** For how long at least one of them was running. */
    public static long busyNanos(List<Query> queries) {
        long busy = 0;
        long counted = Long.MIN_VALUE;
        for (Query query :
                queries.stream().sorted(Comparator.comparingLong(Query::began)).toList()) {
            busy += Math.max(0, query.ended - Math.max(counted, query.began));
            counted = Math.max(counted, query.ended);
        }
        return busy;
    }

    @Override
    public void close() {
        server.close();
    }

    private static Answer forward(Endpoint engine, HttpExchange exchange, byte[] body)
            throws IOException, InterruptedException {
        var request = HttpRequest.newBuilder(
                        URI.create(engine.url() + exchange.getRequestURI().toString()))
                .method(exchange.getRequestMethod(), HttpRequest.BodyPublishers.ofByteArray(body));
        exchange.getRequestHeaders().forEach((name, values) -> {
            if (isEndToEnd(name)) {
                values.forEach(value -> request.header(name, value));
            }
        });
        HttpResponse<byte[]> response = HTTP.send(request.build(), HttpResponse.BodyHandlers.ofByteArray());
        response.headers().map().forEach((name, values) -> {
            if (isEndToEnd(name)) {
                exchange.getResponseHeaders().put(name, values);
            }
        });
        return new Answer(response.statusCode(), response.body());
    }

    private static boolean isEndToEnd(String header) {
        return HOP_HEADERS.stream().noneMatch(header::equalsIgnoreCase);
    }
}
