package io.hapax.concurrent;

import java.time.Duration;
import java.util.concurrent.CompletableFuture;

/** Wakes one sleeping thread. A signal is kept until that thread next waits. */
public final class WakeUp {
    private volatile CompletableFuture<Void> signalled = new CompletableFuture<>();

    public void signal() {
        signalled.complete(null);
    }

    /** The caller must check for work after this returns, since earlier signals are then cleared. */
    public void await(Scheduler scheduler, Duration limit) {
        scheduler.await(signalled, limit);
        if (signalled.isDone()) {
            signalled = new CompletableFuture<>();
        }
    }
}
