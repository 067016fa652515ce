package io.hapax.cluster;

import io.hapax.guard.Audit;
import io.hapax.guard.Doubt;
import io.hapax.guard.Futures;
import io.hapax.guard.GuardException;
import io.hapax.guard.GuardOptions;
import io.hapax.guard.GuardStatus;
import io.hapax.guard.Guarded;
import io.hapax.guard.MovedException;
import io.hapax.guard.Receipt;
import io.hapax.guard.Scheduler;
import io.hapax.guard.UnavailableException;
import io.hapax.guard.Verdicts;
import io.hapax.rows.Batch;
import io.hapax.rows.Keys;
import io.hapax.sql.TableName;
import io.hapax.types.TableSchema;
import java.time.Duration;
import java.util.BitSet;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.BiConsumer;
import java.util.function.Supplier;

/**
 * A unit's guard in whichever gateway owns it. A call that finds the unit gone is made again at its next owner, so a request
 * outlasts a hand-over, even in the middle of its body.
 */
record RoutedGuard(Leases leases, Lease lease) implements Guarded {
    private static final Duration RETRY_INTERVAL = Duration.ofMillis(50);

    private interface Call<T> {
        T on(Guarded owner) throws GuardException;
    }

    private <T> T atOwner(Call<T> call) throws GuardException {
        Scheduler scheduler = leases.scheduler;
        long start = scheduler.nanos();
        while (true) {
            try {
                return call.on(owner(Leases.PATIENCE));
            } catch (MovedException moved) {
                if (lease.isClosed() || scheduler.hasPassed(Leases.PATIENCE, start)) {
                    throw moved;
                }
                scheduler.sleep(RETRY_INTERVAL);
            }
        }
    }

    private Guarded owner(Duration patience) throws UnavailableException {
        return leases.awaitOwner(lease, patience)
                .map(gateway -> leases.neighbours.guardIn(gateway, lease.terms))
                .orElse(local());
    }

    private Guarded local() {
        return lease.terms.local();
    }

    @Override
    public CompletableFuture<Receipt> submit(Batch batch, TableSchema scannedUnder, long arrival) {
        Scheduler scheduler = leases.scheduler;
        Call<Receipt> submitting = owner -> Futures.get(scheduler, owner.submit(batch, scannedUnder, arrival));
        if (options().mode() == GuardOptions.Mode.OBSERVE) {
            // Rows that a first attempt had stored would be stored again.
            return Futures.spawn(scheduler, () -> submitting.on(owner(Leases.PATIENCE)));
        }
        Supplier<CompletableFuture<Receipt>> anywhere = () -> Futures.spawn(scheduler, () -> atOwner(submitting));
        if (!lease.isHeld()) {
            return anywhere.get();
        }
        // The usual case takes no further thread.
        var answer = new CompletableFuture<Receipt>();
        // Not composed, which would wrap the failure.
        BiConsumer<Receipt, Throwable> pass = (receipt, failure) -> {
            if (failure == null) {
                answer.complete(receipt);
            } else {
                answer.completeExceptionally(failure);
            }
        };
        var unused = local().submit(batch, scannedUnder, arrival).whenComplete((receipt, failure) -> {
            if (failure instanceof MovedException) {
                var unusedToo = anywhere.get().whenComplete(pass);
            } else {
                pass.accept(receipt, failure);
            }
        });
        return answer;
    }

    @Override
    public TableName table() {
        return local().table();
    }

    @Override
    public GuardOptions options() {
        return local().options();
    }

    @Override
    public GuardStatus status() {
        return lease.isHeld()
                ? local().status()
                : leases.otherHolderOf(lease.unit())
                        .map(holder -> holder.stake().status())
                        .orElseGet(() -> GuardStatus.of(GuardStatus.State.STARTING, null));
    }

    @Override
    public void refresh(Duration patience) {
        Scheduler scheduler = leases.scheduler;
        long start = scheduler.nanos();
        Supplier<Duration> left = () -> patience.minusNanos(scheduler.nanos() - start);
        try {
            owner(patience).refresh(left.get());
            while (status().state() == GuardStatus.State.STARTING
                    && !lease.isClosed()
                    && !left.get().isNegative()) {
                scheduler.sleep(RETRY_INTERVAL);
                owner(left.get()).refresh(left.get());
            }
        } catch (UnavailableException unowned) {
            // The status says as much.
        }
    }

    @Override
    public TableSchema schema() throws GuardException {
        return atOwner(Guarded::schema);
    }

    @Override
    public TableSchema schemaAfter(long arrival) throws GuardException {
        return atOwner(owner -> owner.schemaAfter(arrival));
    }

    @Override
    public TableSchema keySchema() throws GuardException {
        return atOwner(Guarded::keySchema);
    }

    @Override
    public BitSet holds(Keys keys, TableSchema encodedUnder) throws GuardException {
        return atOwner(owner -> owner.holds(keys, encodedUnder));
    }

    @Override
    public BitSet knows(Keys keys) throws GuardException {
        return atOwner(owner -> owner.knows(keys));
    }

    @Override
    public Verdicts vouch(Batch batch, TableSchema encodedUnder) throws GuardException {
        return atOwner(owner -> owner.vouch(batch, encodedUnder));
    }

    @Override
    public int forget(Keys keys) throws GuardException {
        return atOwner(owner -> owner.forget(keys));
    }

    @Override
    public Audit verify() throws GuardException {
        return atOwner(Guarded::verify);
    }

    /** Not made again: a repair may have been done in part. */
    @Override
    public boolean settleDoubt(String id, Optional<Doubt.Repair> repair) throws GuardException {
        return owner(Leases.PATIENCE).settleDoubt(id, repair);
    }
}
