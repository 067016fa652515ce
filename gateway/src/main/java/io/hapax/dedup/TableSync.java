package io.hapax.dedup;

import static java.util.Objects.requireNonNull;

import io.hapax.api.GuardException;
import io.hapax.api.GuardFutures;
import io.hapax.api.StoppedException;
import io.hapax.concurrent.LogicalClock;
import io.hapax.parts.Definition;
import io.hapax.parts.DropDetector;
import io.hapax.parts.Mutation;
import io.hapax.parts.PartChanges;
import io.hapax.parts.PartFilter;
import io.hapax.parts.PartList;
import io.hapax.parts.PartTracker;
import io.hapax.parts.TableSnapshot;
import io.hapax.protocol.Checkpoint;
import io.hapax.protocol.CommitQueue;
import io.hapax.protocol.OutdatedKeysException;
import io.hapax.protocol.Session;
import io.hapax.protocol.SyncedParts;
import io.hapax.protocol.TableContext;
import io.hapax.protocol.TableState;
import io.hapax.protocol.TableState.Reason;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.roaringbitmap.RoaringBitmap;

/**
 * Keeps a {@link KeySet} true to its table while commits go on.
 *
 * <ul>
 *   <li>Every snapshot is compared with the one before. A removal makes all keys unverified, and starts a {@link Rescan}.
 *   <li>About once a second, a sync accounts for the new rows. It holds new commits back for a moment. If exactly the rows
 *       of the commits that have ended have come, their keys are verified unread. Otherwise the new parts are read.
 * </ul>
 *
 * For the coordinator's thread, but for the methods from {@link #attention} on.
 */
final class TableSync {
    /** How long a sync holds new commits back. */
    private static final Duration HOLD = Duration.ofMillis(200);

    /** The poll asks for a sync every second while parts change. After its last, this timer syncs what is left. */
    private static final Duration SYNC_INTERVAL = Duration.ofMillis(1400);

    /** With the second until the poll, this leaves time to learn of direct rows within two. */
    private static final Duration MAX_POSTPONEMENT = Duration.ofMillis(400);

    private final DedupState state;
    private final TableContext context;
    private final KeySet keys;
    private final RowCounts counts;
    private final Rescan rescan;

    private volatile @Nullable SyncStatus status;

    private volatile boolean rereadWanted;

    private volatile @Nullable Sync finished;

    /** Null once the first recovery has ended. */
    private @Nullable Takeover takeover;

    private final PartTracker parts;
    private final DropDetector drops;
    private Set<String> knownMutations = Set.of();
    private String tableUuid;
    private String keyTypes;
    private @Nullable Postponement postponed;
    private @Nullable Sync reading;
    private Runnable abandonRead = () -> {};
    private CompletableFuture<KeyReader> read = new CompletableFuture<>();

    /** Whether rows that did not come through the gateway may have arrived since the last sync began. */
    private boolean foreign;

    private long epoch;
    private long viewsCompleteAt;
    private long syncedNanos;
    private long followedNanos;

    /**
     * The accounting for the parts that were new in one snapshot.
     *
     * @param stamp when the snapshot began
     * @param settled whether every commit before it had ended, and had its keys stored
     * @param exact as {@link PartTracker#isExact}
     */
    private record Sync(
            long stamp, TableSnapshot snapshot, PartFilter parts, boolean settled, boolean exact, boolean foreign) {}

    private record Postponement(long sinceNanos, CompletableFuture<Void> commitEnded) {}

    TableSync(DedupState state, TableState.Restored restored) {
        Optional<SyncedParts> saved = restored.checkpoint().map(Checkpoint::synced);
        this.state = state;
        this.context = state.context;
        this.keys = state.keys;
        this.counts = state.counts;
        this.rescan = state.rescan;
        this.takeover = saved.isPresent() ? new Takeover(state, saved.get()) : null;
        this.parts = saved.map(SyncedParts::tracker).orElseGet(PartTracker::new);
        this.drops = new DropDetector(context.store.table()::blockCounters);
        this.tableUuid = saved.map(SyncedParts::tableUuid).orElse("");
        this.keyTypes = saved.map(SyncedParts::keyTypes).orElse("");
        this.viewsCompleteAt = saved.map(Takeover::viewsCompleteAt).orElse(0L);
        if (context.options.remember().window().isEmpty() && !keys.horizon().equals(PartFilter.ALL)) {
            // It had a window, so keys of older parts have been forgotten.
            keys.setHorizon(PartFilter.ALL);
            parts.distrust(PartFilter.ALL);
        }
        if (restored.keysLost()) {
            parts.distrust(keys.horizon());
        }
    }

    TableSnapshot recover(Session session, TableState.Progress progress) throws IOException {
        if (reading != null) {
            parts.distrust(reading.parts);
            abandonRead.run();
            reading = null;
        }
        long stamp = LogicalClock.next();
        TableSnapshot now = context.store.table().snapshot(session);
        requireSameKeyTypes(now.definition());
        boolean restarted = now.clock().restartedSince(parts.clock());
        if (tableUuid.isEmpty()) {
            adopt(now);
        } else {
            catchUp(now, restarted);
        }
        var reader = new KeyReader(context, keys, now, progress);
        boolean whole = parts.hasUnsynced()
                && !new SyncStatus(now, parts.unsynced(), false, epoch)
                        .reachesFurther(parts.unsynced(), keys.horizon());
        if (takeover != null) {
            takeover.beforeReading(now, restarted, reader);
        }
        if (parts.hasUnsynced()) {
            reader.learn(parts.unsynced(), rescan.isPending());
            if (status != null || takeover != null) {
                context.counters.catchUps.increment();
            }
        }
        if (takeover != null) {
            takeover.afterReading(session, now, parts.unsynced());
            takeover = null;
        }
        if (keys.count(bucket -> RoaringBitmap.andNot(bucket.lost, bucket.absent)) > 0 && !rescan.isPending()) {
            rescan.request();
        }
        keys.clearRecent();
        finish(begin(stamp, now, counts.totals(), true, false), reader);
        if (whole && !reader.metMixedPart) {
            counts.recounted(reader.duplicateRows());
        }
        state.emptied.forgetKeysIfEmptied(now);
        epoch++;
        return publish(now);
    }

    /** With a window, parts that were written before it are never read. */
    private void adopt(TableSnapshot now) {
        keys.setHorizon(context.options
                .remember()
                .window()
                .map(window -> now.parts().writtenSince(now.clock().time() - window.toSeconds()))
                .orElse(PartFilter.ALL));
        parts.startOver(now, keys.horizon());
        tableUuid = now.definition().uuid();
        keyTypes = now.definition().keyTypes();
        viewsCompleteAt = now.clock().time();
        state.adopted = true;
        context.counters.rebuilds.increment();
    }

    private void catchUp(TableSnapshot now, boolean restarted) throws IOException {
        // Keys that an earlier removal has left unverified may have been deleted on purpose, so they do not count as
        // lost.
        Function<Bucket, RoaringBitmap> present = rescan.isPending()
                ? bucket -> RoaringBitmap.or(RoaringBitmap.andNot(bucket.stored, bucket.unverified), bucket.recent)
                : bucket -> RoaringBitmap.andNot(bucket.stored, bucket.absent);
        Ids before = restarted && !context.options.forever() ? keys.collect(present) : new Ids();
        advance(now, true).ifPresent(changes -> {
            // No gateway took snapshots meanwhile, so new rows may have made up for lost ones, and a patch may have
            // come and gone.
            if ((restarted || takeover != null)
                    && (changes.isAmbiguous() || !changes.rewritten().isEmpty())) {
                parts.distrust(changes.rewritten());
                noteRemoval();
            }
            before.forEach((bucket, ids) -> bucket.lost.or(RoaringBitmap.and(ids, bucket.unverified)));
        });
    }

    private void requireSameKeyTypes(Definition table) throws IOException {
        if (keyTypes.isEmpty() || table.encodesKeysAs(keyTypes)) {
            return;
        }
        if (context.options.forever()) {
            throw new StoppedException(
                    ("The key's type changed from (%s) to (%s), so the keys remembered forever can no"
                                    + " longer be matched. Change it back, or release the guard and set it again")
                            .formatted(keyTypes, table.keyTypes()));
        }
        throw new OutdatedKeysException();
    }

    TableSnapshot follow(Session session, CommitQueue commits, Reason reason) throws IOException {
        collectBackgroundWork();
        boolean syncing = reading == null && (reason != Reason.REQUEST || isSyncDue());
        if (syncing && parts.parts().replicated()) {
            drops.beforeSnapshot();
        }
        boolean drained = syncing && commits.hold(HOLD);
        try {
            long stamp = LogicalClock.next();
            RowCounts.Totals own = counts.totals();
            // A commit stores its keys before it counts its rows, so these include the keys of all those rows.
            boolean verifying = state.recentKeys.areWanted();
            Ids recent = syncing || verifying ? keys.collect(bucket -> bucket.recent) : new Ids();
            CompletableFuture<Void> commitEnded = keys.nextRelease();
            TableSnapshot now = context.store.table().snapshot(session);
            if (!now.definition().encodesKeysAs(keyTypes)) {
                commits.abort(false);
                return now;
            }

            if (!EmptiedTable.looksEmpty(now)) {
                commits.release();
            }
            compare(now, own, (syncing || verifying) && (counts.hasNewRows(own) || recent.size() > 0));
            if (verifying && state.recentKeys.areInTable(parts, own)) {
                keys.verify(recent);
            }
            // The statement may have attached rows, unless a count shows otherwise.
            foreign |= reason == Reason.STATEMENT;
            // A replica need not list the empty part that shows a drop.
            boolean counted = syncing
                    && counts.explain(parts, own)
                    && (!now.parts().replicated() || (now.lacksPartsOf().isEmpty() && drops.isGapless(now.parts())));
            if (syncing && (counted || drained || !postpone(own, commitEnded))) {
                sync(stamp, now, own, drained, Optional.of(recent).filter(any -> counted));
            }
            if (drained) {
                state.emptied.forgetKeysIfEmptied(now);
            }
            return publish(now);
        } catch (IOException | RuntimeException failure) {
            // The parts may have moved on without the counts.
            counts.distrust();
            throw failure;
        } finally {
            commits.release();
        }
    }

    /**
     * Puts the sync off until the next commit ends, if the rows that the count cannot explain may be those of the commits in
     * flight. Reading the keys instead would slow the commits down, and so make the next count fail too.
     */
    private boolean postpone(RowCounts.Totals own, CompletableFuture<Void> commitEnded) {
        long since = postponed == null ? context.scheduler.nanos() : postponed.sinceNanos;
        if (foreign
                || rescan.isWaiting()
                || !counts.mayExplainLater(parts, own)
                || context.scheduler.hasPassed(MAX_POSTPONEMENT, since)) {
            return false;
        }
        postponed = new Postponement(since, commitEnded);
        var unused = commitEnded.thenRun(context.coordinator::signal);
        return true;
    }

    private void collectBackgroundWork() throws GuardException {
        if (reading != null && read.isDone()) {
            // A read that failed makes the coordinator give up on following, and a recovery repeats it.
            KeyReader reader = GuardFutures.get(context.scheduler, read);
            context.counters.catchUps.increment();
            finish(reading, reader);
            reading = null;
        }
        rescan.takeLeftovers().ifPresent(parts::distrust);
        if (rereadWanted && reading == null) {
            parts.distrust(keys.horizon());
            noteRemoval();
            rereadWanted = false;
        }
    }

    /** @param own what commits had stored before the snapshot began */
    private void compare(TableSnapshot now, RowCounts.Totals own, boolean counting) throws IOException {
        Optional<PartChanges> changes = advance(now, counting);
        if (changes.filter(PartChanges::isAmbiguous).isPresent() && counts.areMissing(parts, own)) {
            noteRemoval();
        }
        foreign |= changes.map(PartChanges::haveKeysChanged).orElse(true) || counts.areExceeded(parts);
    }

    /** Takes the snapshot in. Empty if it is of another table than the last. */
    private Optional<PartChanges> advance(TableSnapshot now, boolean counting) throws IOException {
        PartFilter unsynced = unsynced();
        PartList before = parts.parts();
        Optional<PartChanges> changes = Optional.empty();
        if (tableUuid.equals(now.definition().uuid())
                && before.replicated() == now.parts().replicated()) {
            changes = Optional.of(parts.advance(now, context.store.table()::inactiveSince, counting));
        } else {
            parts.startOver(now, PartFilter.ALL);
            tableUuid = now.definition().uuid();
        }
        if (changes.map(PartChanges::hasRemoval).orElse(true)) {
            noteRemoval();
        }
        // A replica lists no trace of a partition that came and was dropped between two snapshots.
        if (changes.map(some -> some.hasLossIn(unsynced)).orElse(true)
                || before.partitionDrops() != now.parts().partitionDrops()) {
            state.unsyncedLosses.incrementAndGet();
        }
        if (!before.equals(now.parts())) {
            keys.changed();
        }
        Set<String> mutations = now.mutations().stream()
                .filter(mutation -> mutation.effect().removesKeys())
                .map(Mutation::id)
                .collect(Collectors.toSet());
        epoch += knownMutations.containsAll(mutations) ? 0 : 1;
        knownMutations = mutations;
        return changes;
    }

    private void noteRemoval() {
        keys.unverifyAll();
        counts.distrust();
        rescan.request();
        state.emptied.noteRemoval();
        epoch++;
    }

    /** @param counted the keys of the commits since the last sync, if just their rows have come */
    private void sync(long stamp, TableSnapshot now, RowCounts.Totals own, boolean drained, Optional<Ids> counted) {
        boolean mustRead = counted.isEmpty() && parts.hasUnsynced();
        Sync sync = begin(stamp, now, own, drained, counted.isPresent());
        var reader = new KeyReader(context, keys, now, (rows, expected) -> state.requireOpen());
        counted.ifPresentOrElse(keys::verify, keys::clearRecent);
        if (!mustRead) {
            finish(sync, reader);
            return;
        }
        boolean awaitingScan = rescan.isPending();
        reading = sync;
        abandonRead = reader::abandon;
        read = GuardFutures.spawn(context.scheduler, () -> {
            reader.learn(sync.parts, awaitingScan);
            return reader;
        });
        var unused = read.whenComplete((result, failure) -> context.coordinator.signal());
    }

    /** From here on, new parts belong to the next sync. */
    private Sync begin(long stamp, TableSnapshot now, RowCounts.Totals own, boolean drained, boolean counted) {
        postponed = null;
        var sync = new Sync(
                stamp, now, parts.unsynced(), drained && state.failedCommits.get() == 0, parts.isExact(), foreign);
        if (parts.hasUnsynced()) {
            keys.changed();
        }
        if (sync.settled && state.viewRetries.size() == 0) {
            viewsCompleteAt = now.clock().time();
        }
        keys.widenHorizon(sync.parts);
        counts.synced(parts, own, drained || counted);
        parts.markSynced();
        drops.synced(now.parts());
        foreign = false;
        syncedNanos = context.scheduler.nanos();
        return sync;
    }

    private void finish(Sync sync, KeyReader reader) {
        long duplicatesBefore = counts.duplicateRows();
        counts.learnt(reader.learnt.size(), sync.settled && !reader.metMixedPart && !rescan.isPending(), sync.exact);
        if (finished != null && finished.snapshot.lacksPartsOf().isPresent()) {
            // The rows that a returning replica brings have known keys, and are no duplicates.
            counts.recounted(duplicatesBefore);
        }
        if (reader.metMixedPart) {
            counts.distrust();
        }
        if (!reader.isOutdated()) {
            rescan.startIfDue(sync.snapshot);
        }
        if (reading != null) {
            keys.changed();
        }
        finished = sync;
    }

    private PartFilter unsynced() {
        return reading == null ? parts.unsynced() : parts.unsynced().or(reading.parts);
    }

    private TableSnapshot publish(TableSnapshot now) throws IOException {
        keys.rotate(context.options.remember().window(), now.clock().time(), unsynced());
        keys.expectNewIdsIn(now.parts().later());
        status = new SyncStatus(now, unsynced(), foreign || (reading != null && reading.foreign), epoch);
        state.recentKeys.update(parts);
        followedNanos = context.scheduler.nanos();
        return now;
    }

    private boolean isSyncDue() {
        boolean work = foreign || counts.hasUnsynced() || parts.hasUnsynced() || rescan.isWaiting();
        if (postponed != null) {
            return postponed.commitEnded.isDone()
                    || context.scheduler.hasPassed(MAX_POSTPONEMENT, postponed.sinceNanos);
        }
        return rereadWanted || (work && context.scheduler.hasPassed(SYNC_INTERVAL, syncedNanos));
    }

    boolean isDue() {
        boolean rotating = !keys.isEmpty()
                && context.options
                        .remember()
                        .window()
                        .filter(window -> context.scheduler.hasPassed(window.dividedBy(20), followedNanos))
                        .isPresent();
        return rotating || (reading == null ? isSyncDue() : read.isDone());
    }

    Checkpoint capture(boolean last) {
        // These may only become false meanwhile, so they are read before the bitmaps.
        boolean needsScan = rescan.isNeeded();
        boolean viewsBehind = state.failedCommits.get() > 0 || state.viewRetries.size() > 0;
        List<Checkpoint.Segment> segments = keys.capture();
        var synced = new SyncedParts(
                tableUuid,
                keyTypes,
                parts.parts(),
                parts.clock(),
                reading == null && !parts.hasUnsynced() ? null : unsynced(),
                needsScan,
                counts.duplicateRows(),
                viewsCompleteAt,
                viewsBehind,
                last,
                List.of());
        return new Checkpoint(0, segments, synced, state.doubts.all());
    }

    /** What needs an operator's attention in the table's definition. */
    List<String> attention() {
        SyncStatus known = status;
        return known == null ? List.of() : known.definition().attention();
    }

    SyncStatus status() {
        return requireNonNull(status, "The table has not been read");
    }

    /** Whether all rows that were in the table at the stamp have had their keys read or counted. */
    boolean isSyncedAfter(long stamp) {
        return requireNonNull(finished).stamp > stamp && !rereadWanted;
    }

    /** The last snapshot whose parts have all had their keys read or counted. */
    TableSnapshot lastSynced() {
        return requireNonNull(finished).snapshot;
    }

    /** Has the whole table read again. */
    void reread() {
        rereadWanted = true;
        context.coordinator.signal();
    }
}
