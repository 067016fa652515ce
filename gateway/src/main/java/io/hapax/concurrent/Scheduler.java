package io.hapax.concurrent;

import java.time.Duration;
import java.util.concurrent.CompletableFuture;

/** Threads, time and chance. The protocol waits nowhere but here and in its calls of ClickHouse, and never under a lock. */
public interface Scheduler {
    void spawn(Runnable task);

    /** Returns when the event has completed, in either way, or the limit has passed. */
    void await(CompletableFuture<?> event, Duration limit);

    /** A clock for pacing. No promise depends on it. */
    long nanos();

    long random();

    default void sleep(Duration time) {
        await(new CompletableFuture<>(), time);
    }

    default void await(CompletableFuture<?> event) {
        while (!event.isDone()) {
            await(event, Duration.ofDays(1));
        }
    }

    default boolean hasPassed(Duration time, long sinceNanos) {
        return nanos() - sinceNanos >= time.toNanos();
    }
}
