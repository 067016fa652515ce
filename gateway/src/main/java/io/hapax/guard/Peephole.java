package io.hapax.guard;

import io.hapax.rows.Keys;
import io.hapax.types.TableSchema;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * Shows a guard's live keys to SQL that may be running inside one of its commits, resends or repairs. A look waits for
 * those, so a reader cannot depend on one: it sees the last look and every commit confirmed since. It is shut out only
 * while the keeper reads the table, when the guard has no write in flight. Thread-safe.
 */
final class Peephole {
    /** How long a look that is due may wait for the commits in flight before a reader goes on without it. */
    private static final Duration LOOK_PATIENCE = Duration.ofSeconds(1);

    private final GuardContext guard;
    private final Keeper keeper;

    /** Each completes when its reader is done. The keeper lets them finish, or looks in close order would starve them. */
    private final List<CompletableFuture<Void>> readers = new ArrayList<>();

    /** Complete unless the keeper is changing the ledger. Both are guarded by {@code readers}. */
    private CompletableFuture<Void> uncovered = CompletableFuture.completedFuture(null);

    /** Null while the ledger cannot be believed. */
    private volatile @Nullable Sight sight;

    private record Sight(Ledger ledger, Definition definition) {}

    interface Reconciliation {
        Look run() throws IOException;
    }

    private interface Reading<T> {
        T from(Sight sight) throws GuardException;
    }

    Peephole(GuardContext guard, Keeper keeper) {
        this.guard = guard;
        this.keeper = keeper;
    }

    /** Lets the keeper bring the ledger up to date unseen, and shows it afterwards. */
    Look covering(Ledger ledger, Reconciliation reconciliation) throws IOException {
        CompletableFuture<Void> cover = cover();
        try {
            Look look = reconciliation.run();
            sight = new Sight(ledger, look.definition());
            return look;
        } finally {
            cover.complete(null);
        }
    }

    /** Hides the ledger until the next look. Keeper's thread only. */
    void shut() {
        cover().complete(null);
    }

    /** Returns when the readers that came earlier are done. Later ones wait for the result. */
    private CompletableFuture<Void> cover() {
        var cover = new CompletableFuture<Void>();
        CompletableFuture<Void> earlier;
        synchronized (readers) {
            uncovered = cover;
            earlier = CompletableFuture.allOf(readers.toArray(CompletableFuture[]::new));
        }
        guard.scheduler().await(earlier);
        sight = null;
        return cover;
    }

    /** The schema in which keys are to be encoded. It first gives a look that is due a moment to begin. */
    TableSchema schema() throws GuardException {
        refuseIfStandingBy();
        guard.scheduler().await(keeper.freshness.current(), LOOK_PATIENCE);
        return read(now -> now.definition.schema());
    }

    /** Which of the keys the table holds. Those of a commit in flight are not among them. */
    BitSet holds(Keys keys, TableSchema encodedUnder) throws GuardException {
        return read(now -> {
            if (!now.definition.findsSameKeysAs(encodedUnder)) {
                throw new StaleSchemaException();
            }
            return now.ledger.knows(keys);
        });
    }

    private <T> T read(Reading<T> reading) throws GuardException {
        Optional<T> answer = tryToRead(reading);
        if (answer.isPresent()) {
            return answer.get();
        }
        refuseIfStandingBy();
        CompletableFuture<Void> looked = keeper.freshness.lookedAfter(Stamps.next());
        guard.scheduler().await(looked, Keeper.PATIENCE);
        if (looked.isDone()) {
            Futures.get(guard.scheduler(), looked);
        }
        return tryToRead(reading).orElseThrow(this::busy);
    }

    private <T> Optional<T> tryToRead(Reading<T> reading) throws GuardException {
        var done = new CompletableFuture<Void>();
        CompletableFuture<Void> admitted;
        synchronized (readers) {
            readers.removeIf(CompletableFuture::isDone);
            readers.add(done);
            admitted = uncovered;
        }
        try {
            guard.scheduler().await(admitted, Keeper.PATIENCE);
            if (!admitted.isDone()) {
                throw busy();
            }
            Sight now = sight;
            return now == null || now.ledger.broken ? Optional.empty() : Optional.of(reading.from(now));
        } finally {
            done.complete(null);
        }
    }

    /** Asking for a look would take the table back, which only an insert may do. */
    private void refuseIfStandingBy() throws UnavailableException {
        if (keeper.isStandingBy()) {
            throw keeper.moved();
        }
    }

    private UnavailableException busy() {
        return new UnavailableException("The keys of " + guard.table() + " are being read; try again later");
    }
}
