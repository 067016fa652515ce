package io.hapax.dedup;

import io.hapax.api.GuardFutures;
import io.hapax.api.UnavailableException;
import io.hapax.concurrent.LogicalClock;
import io.hapax.parts.PartFilter;
import io.hapax.parts.TableSnapshot;
import io.hapax.protocol.TableContext;
import io.hapax.protocol.TableState;
import java.io.IOException;
import java.util.Optional;
import org.roaringbitmap.RoaringBitmap;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * After a removal, reads the table's keys in the background, newest parts first. The keys that it finds are verified again,
 * and the others are absent. Until then requests look their duplicates up. Thread-safe.
 */
final class Rescan {
    private static final Logger LOG = LoggerFactory.getLogger(Rescan.class);

    private final DedupState state;
    private final TableContext context;
    private final KeySet keys;
    private long requested;
    private long served;

    /** The last request that was scanned for while a replica was down, which verifies keys and finds none absent. */
    private long servedInPart;

    private boolean running;
    private long notBeforeNanos;
    private Optional<PartFilter> leftovers = Optional.empty();

    Rescan(DedupState state, boolean needed) {
        this.state = state;
        this.context = state.context;
        this.keys = state.keys;
        this.requested = needed ? 1 : 0;
        this.notBeforeNanos = context.scheduler.nanos();
    }

    synchronized void request() {
        requested++;
    }

    synchronized boolean isNeeded() {
        return served != requested;
    }

    /** A table that remembers forever puts its scan off until that is changed. */
    boolean isPending() {
        return isNeeded() && !context.options.forever();
    }

    /** Whether it has work for the next sync. */
    synchronized boolean isWaiting() {
        return leftovers.isPresent() || (isPending() && !running);
    }

    /** The parts that were merged while they were being scanned, so that some of their keys are still unverified. */
    synchronized Optional<PartFilter> takeLeftovers() {
        Optional<PartFilter> taken = leftovers;
        leftovers = Optional.empty();
        return taken;
    }

    /** The keys of all the snapshot's parts must be stored, and no removal may have been noted since. */
    synchronized void startIfDue(TableSnapshot snapshot) {
        // A DELETE that is under way would only make it start again.
        if (running
                || !isPending()
                || (servedInPart == requested
                        && state.failover.awaitedReplica(snapshot).isPresent())
                || context.scheduler.nanos() - notBeforeNanos < 0
                || !snapshot.pendingRemovals().isEmpty()) {
            return;
        }
        long removals = keys.removals();
        TableState.Progress unlessOutdated = (rows, expected) -> {
            state.requireOpen();
            if (keys.removals() != removals) {
                throw new UnavailableException("more rows have been removed");
            }
        };
        var newest = new KeyReader(context, keys, snapshot, unlessOutdated);
        var all = new KeyReader(context, keys, snapshot, unlessOutdated);
        long request = requested;
        long began = context.scheduler.nanos();
        running = true;
        context.counters.rebuilds.increment();
        var unused = GuardFutures.spawn(context.scheduler, () -> scan(request, snapshot, newest, all))
                .whenComplete((mixed, failure) -> {
                    if (failure != null) {
                        LOG.debug("The scan of {} broke off: {}", context.table, failure.getMessage());
                    }
                    end(failure == null ? request : served, failure == null && mixed, snapshot, began);
                });
    }

    /** Returns whether keys stay unverified though their rows were found. */
    private boolean scan(long request, TableSnapshot snapshot, KeyReader newest, KeyReader all) throws IOException {
        keys.forEachBucket(bucket -> {
            bucket.unscanned.clear();
            bucket.unscanned.or(RoaringBitmap.andNot(bucket.unverified, bucket.pending));
        });
        var status = new SyncStatus(snapshot, snapshot.parts().later(), false, 0);
        if (status.reachesFurther(status.newest(), keys.horizon())) {
            newest.scan(status.newest());
        }
        all.scan(keys.horizon());
        // A restart of ClickHouse, or a removal, during the read shows only in a later snapshot.
        TableSnapshot after = state.servingAfter(LogicalClock.next()).snapshot();
        Optional<String> awaited = state.failover.awaitedReplica(snapshot).or(after::lacksPartsOf);
        if (awaited.isPresent() || (after.parts().replicated() && after.clock().restartedSince(snapshot.clock()))) {
            keys.forEachBucket(bucket -> bucket.unscanned.clear());
            synchronized (this) {
                servedInPart = request;
            }
            throw new UnavailableException("another replica may have more rows");
        }
        boolean expires = snapshot.definition().expires();
        long[] lost = {0};
        keys.forEachBucket(bucket -> {
            if (!all.isOutdated()) {
                bucket.absent.or(RoaringBitmap.and(bucket.unscanned, bucket.unverified));
                // Where rows expire, only a row's own values tell whether it was lost.
                RoaringBitmap gone = expires ? new RoaringBitmap() : RoaringBitmap.and(bucket.lost, bucket.absent);
                lost[0] += RoaringBitmap.andNotCardinality(gone, bucket.erased);
                bucket.forget(gone);
            }
            bucket.unscanned.clear();
        });
        state.removedRows.reportLost(snapshot, lost[0]);
        if (all.isOutdated()) {
            throw new UnavailableException("more rows have been removed");
        }
        state.counts.recounted(all.duplicateRows());
        return all.metMixedPart;
    }

    /** A scan that broke off is not repeated for as long as it ran, so that it takes at most half of the time. */
    private synchronized void end(long request, boolean mixed, TableSnapshot snapshot, long began) {
        long now = context.scheduler.nanos();
        notBeforeNanos = request == served ? now + (now - began) : now;
        served = request;
        running = false;
        if (mixed) {
            leftovers = Optional.of(snapshot.parts().later());
        }
        keys.changed();
    }
}
