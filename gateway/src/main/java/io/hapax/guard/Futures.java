package io.hapax.guard;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import org.jspecify.annotations.Nullable;

/** Keeps a {@link GuardException} bare on its way through futures. */
final class Futures {
    private Futures() {}

    static <T> T get(Scheduler scheduler, CompletableFuture<T> future) throws GuardException {
        scheduler.await(future);
        try {
            return future.join();
        } catch (CompletionException wrapper) {
            if (wrapper.getCause() instanceof GuardException error) {
                throw error;
            }
            throw wrapper;
        }
    }

    static void finish(CompletableFuture<Void> future, @Nullable Throwable failure) {
        if (failure == null) {
            future.complete(null);
        } else {
            future.completeExceptionally(failure);
        }
    }

    /** Runs the step when the gate opens, or fails the result as the gate failed. */
    static void after(CompletableFuture<?> gate, CompletableFuture<?> result, Runnable step) {
        var unused = gate.thenRun(step).exceptionally(wrapper -> {
            result.completeExceptionally(wrapper.getCause());
            return null;
        });
    }
}
