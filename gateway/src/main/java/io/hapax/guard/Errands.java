package io.hapax.guard;

import java.io.IOException;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;

/** The work that other threads have left for the keeper's next turn. Thread-safe. */
final class Errands {
    /** Work that needs the ledger to itself. Only a {@link RefusedException} from it leaves the turn going. */
    interface Chore<T> {
        T run(Ledger ledger, Look look, Session session) throws IOException;
    }

    private record Errand<T>(Chore<T> chore, CompletableFuture<T> result) {
        void run(Ledger ledger, Look look, Session session) throws IOException {
            try {
                result.complete(chore.run(ledger, look, session));
            } catch (RefusedException refusal) {
                result.completeExceptionally(refusal);
            } catch (IOException | RuntimeException | OutOfMemoryError | InternalError failure) {
                // It may have been done in part, so only its sender can decide to repeat it.
                result.completeExceptionally(new UnavailableException("The request broke off", failure));
                throw failure;
            }
        }
    }

    private final Alarm keeper;
    private final Queue<Errand<?>> queue = new ConcurrentLinkedQueue<>();

    Errands(Alarm keeper) {
        this.keeper = keeper;
    }

    <T> CompletableFuture<T> add(Chore<T> chore) {
        var errand = new Errand<>(chore, new CompletableFuture<T>());
        queue.add(errand);
        keeper.ring();
        return errand.result;
    }

    boolean isEmpty() {
        return queue.isEmpty();
    }

    void run(Ledger ledger, Look look, Session session) throws IOException {
        for (Errand<?> errand = queue.poll(); errand != null; errand = queue.poll()) {
            errand.run(ledger, look, session);
        }
    }

    void fail(GuardException error) {
        for (Errand<?> errand = queue.poll(); errand != null; errand = queue.poll()) {
            errand.result.completeExceptionally(error);
        }
    }
}
