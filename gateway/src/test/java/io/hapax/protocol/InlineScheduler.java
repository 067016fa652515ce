package io.hapax.protocol;

import io.hapax.concurrent.Scheduler;
import java.time.Duration;
import java.util.Random;
import java.util.concurrent.CompletableFuture;

/** Runs each task at once, and lets time pass only when someone waits. */
final class InlineScheduler implements Scheduler {
    private final Random random = new Random(1);
    private long nanos;

    @Override
    public void spawn(Runnable task) {
        task.run();
    }

    @Override
    public void await(CompletableFuture<?> event, Duration limit) {
        nanos += event.isDone() ? 0 : limit.toNanos();
    }

    @Override
    public long nanos() {
        return nanos;
    }

    @Override
    public long random() {
        return random.nextLong();
    }
}
