package io.hapax.clickhouse;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import io.vertx.core.Future;
import io.vertx.core.Vertx;
import io.vertx.core.http.HttpClientAgent;
import io.vertx.core.http.HttpClientOptions;
import io.vertx.core.http.HttpClientRequest;
import io.vertx.core.http.HttpClientResponse;
import io.vertx.core.http.HttpConnection;
import io.vertx.core.http.PoolOptions;
import io.vertx.core.http.RequestOptions;
import java.net.URI;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Vert.x's connection pool, with an earlier idle limit. Vert.x reuses a connection up to the last millisecond of the
 * server's {@code Keep-Alive}, which the server starts counting sooner. The server may then close the connection under
 * a request, whose outcome is unknown. Thread-safe.
 */
final class ConnectionPool {
    /** Above what the gateway's own limits admit, so that a commit never queues behind clients' queries. */
    private static final int MAX_CONNECTIONS = 16_384;

    /** Room for the progress headers of a long query. */
    private static final int MAX_HEADER_BYTES = 16 << 20;

    /** Also leaves a request most of ClickHouse's 30 s to produce its first bytes. */
    private static final long MAX_IDLE_NANOS = TimeUnit.SECONDS.toNanos(5);

    private static final Pattern TIMEOUT = Pattern.compile("timeout=(\\d{1,9})");

    record Running(URI server, Duration timeout) {}

    /** The gateway's own statements that are running. */
    final Map<Future<HttpClientRequest>, Running> running = new ConcurrentHashMap<>();

    private final Cache<HttpConnection, Long> deadlines =
            Caffeine.newBuilder().weakKeys().build();
    private final HttpClientAgent http;

    ConnectionPool(Vertx vertx, HttpClientOptions options) {
        options.setConnectTimeout(5_000)
                .setTcpKeepAlive(true)
                .setMaxHeaderSize(MAX_HEADER_BYTES)
                .setMaxChunkSize(64 << 10);
        // Each request is told of its connection's failure; without a handler Vert.x would log it as well.
        http = vertx.httpClientBuilder()
                .with(options)
                .with(new PoolOptions().setHttp1MaxSize(MAX_CONNECTIONS))
                .withConnectHandler(connection -> expire(connection.exceptionHandler(failure -> {}), MAX_IDLE_NANOS))
                .build();
    }

    Future<HttpClientRequest> open(RequestOptions options) {
        return http.request(options).compose(request -> {
            request.exceptionHandler(failure -> {});
            Long deadline = deadlines.getIfPresent(request.connection());
            if (deadline != null && System.nanoTime() - deadline > 0) {
                request.connection().close();
                return open(options);
            }
            request.response().onSuccess(response -> expire(request.connection(), idleNanos(response)));
            return Future.succeededFuture(request);
        });
    }

    /** Half the server's time, counted from the reply's headers. The server starts counting only after them. */
    private static long idleNanos(HttpClientResponse response) {
        Matcher timeout = TIMEOUT.matcher(String.valueOf(response.getHeader("Keep-Alive")));
        return timeout.find() ? TimeUnit.SECONDS.toNanos(Long.parseLong(timeout.group(1))) / 2 : MAX_IDLE_NANOS;
    }

    private void expire(HttpConnection connection, long idleNanos) {
        deadlines.put(connection, System.nanoTime() + Math.min(idleNanos, MAX_IDLE_NANOS));
    }

    void close(Duration grace) {
        http.shutdown(grace.toMillis(), TimeUnit.MILLISECONDS);
    }
}
