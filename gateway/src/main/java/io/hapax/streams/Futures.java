package io.hapax.streams;

import io.vertx.core.Context;
import io.vertx.core.Future;
import io.vertx.core.Promise;
import io.vertx.core.Vertx;
import io.vertx.core.http.HttpClientResponse;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.net.SocketTimeoutException;
import java.time.Duration;
import java.util.Objects;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.LongSupplier;

/** Waits for an event loop, and reports its failures as those of a socket. */
public final class Futures {
    private Futures() {}

    public static <T> T await(Future<T> future, Duration timeout) throws IOException {
        if (future.succeeded()) {
            return future.result();
        }
        try {
            return future.toCompletionStage().toCompletableFuture().get(timeout.toNanos(), TimeUnit.NANOSECONDS);
        } catch (ExecutionException e) {
            throw failed(future.cause());
        } catch (TimeoutException e) {
            throw timedOut(timeout);
        } catch (InterruptedException e) {
            throw interrupted();
        }
    }

    public static IOException failed(Throwable cause) {
        return new IOException(cause.getMessage() == null ? cause.toString() : cause.getMessage(), cause);
    }

    public static IOException timedOut(Duration timeout) {
        return new SocketTimeoutException("The connection was silent for " + timeout.toMillis() + " ms");
    }

    public static IOException interrupted() {
        Thread.currentThread().interrupt();
        return new InterruptedIOException("Interrupted while waiting for the network");
    }

    /**
     * Completes once a response whose connection has closed has delivered all that it received, which may end with
     * ClickHouse's error. Vert.x reports the close first, and holds chunks both on the response's event loop and on the
     * connection's. Closing again makes a round trip through both; a trip that delivers nothing is the last.
     */
    public static Future<Void> drain(HttpClientResponse response, LongSupplier deliveredBytes) {
        Context context = Objects.requireNonNull(Vertx.currentContext());
        long before = deliveredBytes.getAsLong();
        Promise<Void> trip = Promise.promise();
        response.resume();
        context.runOnContext(resumed ->
                response.request().connection().close().onComplete(closed -> context.runOnContext(trip::complete)));
        return trip.future()
                .compose(back -> deliveredBytes.getAsLong() == before
                        ? Future.succeededFuture()
                        : drain(response, deliveredBytes));
    }
}
