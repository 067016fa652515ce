package io.hapax.clickhouse;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import io.vertx.core.Future;
import io.vertx.core.Vertx;
import io.vertx.core.http.HttpClientAgent;
import io.vertx.core.http.HttpClientOptions;
import io.vertx.core.http.HttpClientRequest;
import io.vertx.core.http.HttpConnection;
import io.vertx.core.http.PoolOptions;
import io.vertx.core.http.RequestOptions;
import java.time.Duration;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** Connections for clients' requests, which event loops relay: Vert.x's pool, with the {@link KeepAlive} limit. Thread-safe. */
final class RelayPool {
    /** Above what the gateway's own limits admit, so that no request queues behind others. */
    private static final int MAX_CONNECTIONS = 16_384;

    /** Room for the progress headers of a long query. */
    private static final int MAX_HEADER_BYTES = 16 << 20;

    private final Cache<HttpConnection, Long> deadlines =
            Caffeine.newBuilder().weakKeys().build();
    private final HttpClientAgent http;

    RelayPool(Vertx vertx, HttpClientOptions options) {
        options.setTcpKeepAlive(true).setMaxHeaderSize(MAX_HEADER_BYTES).setMaxChunkSize(64 << 10);
        // Each request is told of its connection's failure; without a handler Vert.x would log it as well.
        http = vertx.httpClientBuilder()
                .with(options)
                .with(new PoolOptions().setHttp1MaxSize(MAX_CONNECTIONS))
                .withConnectHandler(connection -> expire(connection.exceptionHandler(failure -> {}), null))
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
            request.response()
                    .onSuccess(response -> expire(request.connection(), response.getHeader(KeepAlive.HEADER)));
            return Future.succeededFuture(request);
        });
    }

    private void expire(HttpConnection connection, @Nullable String keepAlive) {
        deadlines.put(connection, KeepAlive.deadlineNanos(keepAlive));
    }

    void close(Duration grace) {
        http.shutdown(grace.toMillis(), TimeUnit.MILLISECONDS);
    }
}
