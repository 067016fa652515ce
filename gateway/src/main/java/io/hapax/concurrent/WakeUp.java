package io.hapax.concurrent;

import java.time.Duration;
import java.util.concurrent.CompletableFuture;

/** Wakes one sleeping thread. A ring is kept until that thread next waits. */
public final class WakeUp {
    private volatile CompletableFuture<Void> rung = new CompletableFuture<>();

    public void ring() {
        rung.complete(null);
    }

    /** The caller must check for work after this returns, since rings up to then are forgotten. */
    public void await(Scheduler scheduler, Duration limit) {
        scheduler.await(rung, limit);
        if (rung.isDone()) {
            rung = new CompletableFuture<>();
        }
    }
}
