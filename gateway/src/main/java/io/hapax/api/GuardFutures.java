package io.hapax.api;

import io.hapax.concurrent.Scheduler;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.function.Consumer;
import org.apache.commons.lang3.exception.ExceptionUtils;
import org.jspecify.annotations.Nullable;

/** Keeps a {@link GuardException} bare on its way through futures. */
public final class GuardFutures {
    private GuardFutures() {}

    /** Work that blocks. */
    public interface Task<T> {
        T run() throws IOException;
    }

    /** Runs the task on a thread of its own. A failure is always a {@link GuardException}. */
    public static <T> CompletableFuture<T> spawn(Scheduler scheduler, Task<T> task) {
        var result = new CompletableFuture<T>();
        Runnable work = () -> {
            try {
                result.complete(task.run());
            } catch (GuardException error) {
                result.completeExceptionally(error);
            } catch (IOException | RuntimeException | OutOfMemoryError | InternalError failure) {
                result.completeExceptionally(new UnavailableException("The request broke off", failure));
            }
        };
        try {
            scheduler.spawn(work);
        } catch (OutOfMemoryError threadLimit) {
            result.completeExceptionally(
                    new UnavailableException("The gateway cannot start another thread", threadLimit));
        }
        return result;
    }

    /** One of several pieces of work that are alike. */
    public interface Piece {
        void run(int number) throws IOException;
    }

    /** Runs the pieces side by side, so that their round trips overlap. Returns, or throws, only when all have ended. */
    public static void together(Scheduler scheduler, int count, Piece piece) throws IOException {
        var ends = new ArrayList<CompletableFuture<Optional<Throwable>>>();
        for (int i = 0; i < count; i++) {
            int number = i;
            var end = new CompletableFuture<Optional<Throwable>>();
            ends.add(end);
            scheduler.spawn(() -> {
                try {
                    piece.run(number);
                    end.complete(Optional.empty());
                } catch (IOException | RuntimeException | OutOfMemoryError | InternalError failure) {
                    end.complete(Optional.of(failure));
                }
            });
        }
        ends.forEach(scheduler::await);
        for (var end : ends) {
            if (end.join().isPresent()) {
                ExceptionUtils.rethrow(end.join().get());
            }
        }
    }

    /** Does the same to each item, side by side, and returns when all have ended, well or not. */
    public static <T> void forEach(Scheduler scheduler, List<T> items, Consumer<T> action) {
        items.stream()
                .map(item -> CompletableFuture.runAsync(() -> action.accept(item), scheduler::spawn))
                .toList()
                .forEach(scheduler::await);
    }

    public static <T> T get(Scheduler scheduler, CompletableFuture<T> future) throws GuardException {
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

    public static void finish(CompletableFuture<Void> future, @Nullable Throwable failure) {
        if (failure == null) {
            future.complete(null);
        } else {
            future.completeExceptionally(failure);
        }
    }
}
