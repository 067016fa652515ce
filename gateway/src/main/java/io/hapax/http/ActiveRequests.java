package io.hapax.http;

import io.hapax.api.UnavailableException;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;

/** Counts the client requests in progress, so that a stopping gateway can wait for them. Thread-safe. */
final class ActiveRequests {
    private final CompletableFuture<Void> ended = new CompletableFuture<>();
    private int running;
    private boolean stopping;

    /** Returns false if it has refused the request. */
    synchronized boolean admit(Exchange exchange) {
        if (stopping) {
            exchange.request.response().putHeader("Connection", "close");
            exchange.fail(new UnavailableException("The gateway is stopping"));
            return false;
        }
        running++;
        exchange.<AutoCloseable>hold(this::end);
        return true;
    }

    private synchronized void end() {
        if (--running == 0 && stopping) {
            ended.complete(null);
        }
    }

    /** Refuses new requests, and returns when those in progress have ended or the time is up. */
    void finish(Duration timeout) {
        synchronized (this) {
            stopping = true;
            if (running == 0) {
                return;
            }
        }
        ended.completeOnTimeout(null, timeout.toNanos(), TimeUnit.NANOSECONDS).join();
    }
}
