package io.hapax.concurrent;

import java.security.SecureRandom;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/** Real threads and the real clock. */
public final class ThreadScheduler implements Scheduler {
    private final SecureRandom random = new SecureRandom();
    private final Executor threads = Executors.newCachedThreadPool(task -> {
        var thread = new Thread(task, "hapax-guard");
        thread.setDaemon(true);
        return thread;
    });

    @Override
    public void spawn(Runnable task) {
        threads.execute(task);
    }

    @Override
    public void await(CompletableFuture<?> event, Duration limit) {
        try {
            event.get(limit.toNanos(), TimeUnit.NANOSECONDS);
        } catch (ExecutionException | TimeoutException over) {
            // The caller inspects the future.
        } catch (InterruptedException interrupted) {
            Thread.currentThread().interrupt();
            throw new IllegalStateException("Interrupted while waiting for a guard", interrupted);
        }
    }

    @Override
    public long nanos() {
        return System.nanoTime();
    }

    @Override
    public long random() {
        return random.nextLong();
    }
}
