package io.hapax.streams;

import io.vertx.core.Future;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.net.SocketTimeoutException;
import java.time.Duration;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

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

    static IOException failed(Throwable cause) {
        return new IOException(cause.getMessage() == null ? cause.toString() : cause.getMessage(), cause);
    }

    static IOException timedOut(Duration timeout) {
        return new SocketTimeoutException("The connection was silent for " + timeout.toMillis() + " ms");
    }

    public static IOException interrupted() {
        Thread.currentThread().interrupt();
        return new InterruptedIOException("Interrupted while waiting for the network");
    }
}
