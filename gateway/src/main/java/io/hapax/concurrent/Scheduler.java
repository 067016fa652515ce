package io.hapax.concurrent;

import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;

/** Threads, time and randomness. So that the simulation can control it, the protocol blocks only here and in calls to
 * ClickHouse, and never while holding a lock. */
public interface Scheduler {
    void spawn(Runnable task);

    /** Returns when the event has completed, in either way, or the limit has passed. */
    void await(CompletableFuture<?> event, Duration limit);

    /** A monotonic clock for timeouts. Correctness never depends on it. */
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

    /** Runs the action for all items in parallel, and waits for them. Failures are ignored. */
    default <T> void forEach(List<T> items, Consumer<? super T> action) {
        items.stream()
                .map(item -> CompletableFuture.runAsync(() -> action.accept(item), this::spawn))
                .toList()
                .forEach(this::await);
    }

    default boolean hasPassed(Duration time, long sinceNanos) {
        return nanos() - sinceNanos >= time.toNanos();
    }
}
