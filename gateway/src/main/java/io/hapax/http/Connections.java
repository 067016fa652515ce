package io.hapax.http;

import io.hapax.clickhouse.ErrorCode;
import io.vertx.core.Vertx;
import io.vertx.core.http.HttpConnection;
import io.vertx.core.http.HttpServerRequest;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;

/**
 * Limits the number of client connections, and closes idle ones. A connection that waits for a long query is not idle.
 * Thread-safe.
 */
final class Connections implements AutoCloseable {
    private static final long BUSY = Long.MAX_VALUE;

    /** How long a connection over the limit gets to send its request, which is then refused. */
    private static final Duration SURPLUS_TIMEOUT = Duration.ofSeconds(2);

    private final Vertx vertx;
    private final ServerOptions options;
    private final long sweeper;
    private final long origin = System.nanoTime();
    private final AtomicInteger admitted = new AtomicInteger();
    private final Map<HttpConnection, State> open = new ConcurrentHashMap<>();

    private record State(boolean surplus, AtomicLong deadline) {}

    Connections(Vertx vertx, ServerOptions options) {
        this.vertx = vertx;
        this.options = options;
        this.sweeper = vertx.setPeriodic(
                1000,
                timer -> open.forEach((connection, state) -> {
                    if (state.deadline().get() < after(Duration.ZERO)) {
                        connection.close();
                    }
                }));
    }

    int count() {
        return open.size();
    }

    void opened(HttpConnection connection) {
        boolean surplus = admitted.getAndUpdate(count -> Math.min(count + 1, options.maxConnections()))
                == options.maxConnections();
        open.put(
                connection,
                new State(surplus, new AtomicLong(after(surplus ? SURPLUS_TIMEOUT : options.clientTimeout()))));
        connection.exceptionHandler(seenByTheRequest -> {});
        connection.closeHandler(nothing -> {
            open.remove(connection);
            admitted.addAndGet(surplus ? 0 : -1);
        });
    }

    /** Returns false if it has refused the request. */
    boolean admit(HttpServerRequest request) {
        State state = open.get(request.connection());
        if (state == null || state.surplus()) {
            request.response().putHeader("Connection", "close");
            new Exchange(request, SURPLUS_TIMEOUT)
                    .fail(ErrorCode.TOO_MANY_SIMULTANEOUS_QUERIES.because(
                            "the limit of " + options.maxConnections() + " connections is reached; try again later"));
            return false;
        }
        state.deadline().set(BUSY);
        // Clients are told half the time, so that they never reuse a connection as it is being closed.
        request.response()
                .putHeader(
                        "Keep-Alive",
                        "timeout=" + Math.max(1, options.clientTimeout().toSeconds() / 2))
                .endHandler(nothing -> state.deadline().set(after(options.clientTimeout())));
        return true;
    }

    private long after(Duration delay) {
        return System.nanoTime() - origin + delay.toNanos();
    }

    @Override
    public void close() {
        vertx.cancelTimer(sweeper);
    }
}
