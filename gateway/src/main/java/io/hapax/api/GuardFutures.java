package io.hapax.api;

import io.hapax.concurrent.Scheduler;
import java.io.IOException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.Executor;
import java.util.stream.IntStream;
import org.apache.commons.lang3.exception.ExceptionUtils;
import org.jspecify.annotations.Nullable;

/** Runs blocking work on other threads, and passes its {@link GuardException} back unwrapped. */
public final class GuardFutures {
    private GuardFutures() {}

    /** Work that blocks. */
    public interface Task<T> {
        T run() throws IOException;
    }

    /** One of several numbered tasks. */
    public interface IndexedTask {
        void run(int index) throws IOException;
    }

    /** Runs the task on this thread, and turns any failure into a {@link GuardException}. */
    public static <T> T run(Task<T> task) throws GuardException {
        try {
            return task.run();
        } catch (IOException | RuntimeException | OutOfMemoryError | InternalError failure) {
            throw GuardException.from("The request broke off", failure);
        }
    }

    /** Runs the task on a thread of its own. A failure is always a {@link GuardException}. */
    public static <T> CompletableFuture<T> spawn(Scheduler scheduler, Task<T> task) {
        return start(scheduler::spawn, task);
    }

    /** The same, wherever the executor runs it. */
    public static <T> CompletableFuture<T> start(Executor executor, Task<T> task) {
        var result = new CompletableFuture<T>();
        try {
            executor.execute(() -> {
                try {
                    result.complete(run(task));
                } catch (GuardException failure) {
                    result.completeExceptionally(failure);
                }
            });
        } catch (OutOfMemoryError threadLimit) {
            result.completeExceptionally(
                    new UnavailableException("The gateway cannot start another thread", threadLimit));
        }
        return result;
    }

    /** Runs the tasks in parallel. It returns, or throws the first one's failure, only when all have ended. */
    public static void runAll(Scheduler scheduler, int count, IndexedTask task) throws IOException {
        var failures = new ConcurrentSkipListMap<Integer, Throwable>();
        scheduler.forEach(IntStream.range(0, count).boxed().toList(), index -> {
            try {
                task.run(index);
            } catch (IOException | RuntimeException | Error failure) {
                failures.put(index, failure);
            }
        });
        if (!failures.isEmpty()) {
            ExceptionUtils.rethrow(failures.firstEntry().getValue());
        }
    }

    public static <T> T get(Scheduler scheduler, CompletableFuture<T> future) throws GuardException {
        scheduler.await(future);
        return join(future);
    }

    /** For code that the simulation does not run, which may wait without the scheduler. */
    public static <T> T join(CompletableFuture<T> future) throws GuardException {
        try {
            return future.join();
        } catch (CompletionException wrapper) {
            if (wrapper.getCause() instanceof GuardException error) {
                throw error;
            }
            throw wrapper;
        }
    }

    public static void complete(CompletableFuture<Void> future, @Nullable Throwable failure) {
        if (failure == null) {
            future.complete(null);
        } else {
            future.completeExceptionally(failure);
        }
    }
}
