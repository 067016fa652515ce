package io.hapax.clickhouse;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import io.vertx.core.http.HttpClientResponse;
import io.vertx.core.http.HttpConnection;
import java.util.concurrent.TimeUnit;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Tells which pooled connections are too old to use. Vert.x would use one up to the last millisecond of the server's {@code
 * Keep-Alive}, counted from when it was returned to the pool. The server counts from earlier, so it may close the connection
 * under a request, whose outcome is then unknown. Thread-safe.
 */
final class IdleConnections {
    /** Also leaves a request most of ClickHouse's 30 s to produce its first bytes. */
    private static final long MAX_IDLE_NANOS = TimeUnit.SECONDS.toNanos(5);

    private static final Pattern TIMEOUT = Pattern.compile("timeout=(\\d{1,9})");

    private final Cache<HttpConnection, Long> deadlines =
            Caffeine.newBuilder().weakKeys().build();

    void connected(HttpConnection connection) {
        deadlines.put(connection, System.nanoTime() + MAX_IDLE_NANOS);
    }

    /** Counts from the head of the answer, since the server starts counting only after it, and allows half its time. */
    void answered(HttpClientResponse response) {
        Matcher timeout = TIMEOUT.matcher(String.valueOf(response.getHeader("Keep-Alive")));
        long idle = timeout.find() ? TimeUnit.SECONDS.toNanos(Long.parseLong(timeout.group(1))) / 2 : MAX_IDLE_NANOS;
        deadlines.put(response.request().connection(), System.nanoTime() + Math.min(idle, MAX_IDLE_NANOS));
    }

    boolean isStale(HttpConnection connection) {
        Long deadline = deadlines.getIfPresent(connection);
        return deadline != null && System.nanoTime() - deadline > 0;
    }
}
