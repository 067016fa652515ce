package io.hapax.cluster;

import io.hapax.api.DedupTable;
import io.hapax.api.Doubt;
import io.hapax.api.GuardException;
import io.hapax.api.GuardOptions;
import io.hapax.api.GuardStatus;
import io.hapax.api.InsertResult;
import io.hapax.api.MovedException;
import io.hapax.api.UnavailableException;
import io.hapax.api.Verdicts;
import io.hapax.api.VerifyReport;
import io.hapax.concurrent.Scheduler;
import io.hapax.rows.Batch;
import io.hapax.rows.Keys;
import io.hapax.sql.TableName;
import io.hapax.types.TableSchema;
import java.time.Duration;
import java.util.BitSet;
import java.util.Optional;
import java.util.function.Supplier;

/**
 * A shard's guard in whichever gateway owns it. A call that finds the shard moved is retried at the new owner, so a
 * request survives a hand-over even in the middle of its body.
 */
record RoutedGuard(Leases leases, Lease lease) implements DedupTable {
    private static final Duration RETRY_INTERVAL = Duration.ofMillis(50);

    private interface Call<T> {
        T on(DedupTable owner) throws GuardException;
    }

    private <T> T atOwner(Call<T> call) throws GuardException {
        Scheduler scheduler = leases.scheduler;
        long start = scheduler.nanos();
        while (true) {
            try {
                return call.on(owner(Leases.OWNER_TIMEOUT));
            } catch (MovedException moved) {
                if (lease.isClosed() || scheduler.hasPassed(Leases.OWNER_TIMEOUT, start)) {
                    throw moved;
                }
                scheduler.sleep(RETRY_INTERVAL);
            }
        }
    }

    /** For observed rows, which a retry would store a second time. A hand-over waits for the call instead. */
    private <T> T once(Call<T> call) throws GuardException {
        while (true) {
            DedupTable owner = owner(Leases.OWNER_TIMEOUT);
            Optional<Runnable> end = owner.equals(local()) ? lease.trackIfHeld() : Optional.of(() -> {});
            if (end.isPresent()) {
                try {
                    return call.on(owner);
                } finally {
                    end.get().run();
                }
            }
        }
    }

    private DedupTable owner(Duration timeout) throws UnavailableException {
        return leases.awaitOwner(lease, timeout)
                .map(gateway -> leases.membership.guardIn(gateway, lease.spec))
                .orElse(local());
    }

    private DedupTable local() {
        return lease.spec.local();
    }

    @Override
    public InsertResult submit(Batch batch, TableSchema scannedUnder, long arrival) throws GuardException {
        Call<InsertResult> submitting = owner -> owner.submit(batch, scannedUnder, arrival);
        return options().observes() ? once(submitting) : atOwner(submitting);
    }

    @Override
    public boolean isRemote() {
        return !lease.isHeld();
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
                : leases.otherHolderOf(lease.shard())
                        .map(holder -> holder.lease().status())
                        .orElseGet(() -> GuardStatus.of(GuardStatus.State.STARTING, null));
    }

    @Override
    public void refresh(Duration timeout) {
        Scheduler scheduler = leases.scheduler;
        long start = scheduler.nanos();
        Supplier<Duration> left = () -> timeout.minusNanos(scheduler.nanos() - start);
        try {
            owner(timeout).refresh(left.get());
            while (status().state() == GuardStatus.State.STARTING
                    && !lease.isClosed()
                    && !left.get().isNegative()) {
                scheduler.sleep(RETRY_INTERVAL);
                owner(left.get()).refresh(left.get());
            }
        } catch (UnavailableException unowned) {
            // The status reports this.
        }
    }

    @Override
    public TableSchema schema() throws GuardException {
        return atOwner(DedupTable::schema);
    }

    @Override
    public TableSchema schemaAfter(long arrival) throws GuardException {
        return atOwner(owner -> owner.schemaAfter(arrival));
    }

    @Override
    public TableSchema keySchema() throws GuardException {
        return atOwner(DedupTable::keySchema);
    }

    @Override
    public BitSet containsCached(Keys keys, TableSchema encodedUnder) throws GuardException {
        return atOwner(owner -> owner.containsCached(keys, encodedUnder));
    }

    @Override
    public BitSet containsFresh(Keys keys) throws GuardException {
        return atOwner(owner -> owner.containsFresh(keys));
    }

    @Override
    public Verdicts checkForOtherShard(Batch batch, TableSchema encodedUnder) throws GuardException {
        return atOwner(owner -> owner.checkForOtherShard(batch, encodedUnder));
    }

    @Override
    public int forget(Keys keys) throws GuardException {
        return atOwner(owner -> owner.forget(keys));
    }

    @Override
    public void markErased(Keys keys, TableSchema encodedUnder) throws GuardException {
        atOwner(owner -> {
            owner.markErased(keys, encodedUnder);
            return true;
        });
    }

    @Override
    public void reportCountedDuplicates(int shard, long rows) throws GuardException {
        atOwner(owner -> {
            owner.reportCountedDuplicates(shard, rows);
            return true;
        });
    }

    @Override
    public VerifyReport verify() throws GuardException {
        return atOwner(DedupTable::verify);
    }

    /** Not retried, because a repair may have been done in part. */
    @Override
    public boolean settleDoubt(String id, Optional<Doubt.Repair> repair) throws GuardException {
        return owner(Leases.OWNER_TIMEOUT).settleDoubt(id, repair);
    }
}
