package io.hapax.dedup;

import io.hapax.api.AuditTrail;
import io.hapax.api.Doubt;
import io.hapax.api.GuardException;
import io.hapax.api.GuardFutures;
import io.hapax.api.GuardStatus;
import io.hapax.api.InsertResult;
import io.hapax.api.RefusedException;
import io.hapax.api.StaleSchemaException;
import io.hapax.api.UnavailableException;
import io.hapax.api.Verdicts;
import io.hapax.api.VerifyReport;
import io.hapax.parts.Mutation;
import io.hapax.protocol.Backoff;
import io.hapax.protocol.CheckpointStore;
import io.hapax.protocol.Serving;
import io.hapax.protocol.TableContext;
import io.hapax.protocol.TableState;
import io.hapax.protocol.TableWriter;
import io.hapax.rows.Batch;
import io.hapax.rows.Keys;
import io.hapax.rows.RowSets;
import io.hapax.sql.TableName;
import io.hapax.types.TableSchema;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.BitSet;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/** Stores each key of one table once. Thread-safe; a method that returns no future may block. */
public final class DedupWriter extends TableWriter<DedupState> {
    private static final Duration SYNC_POLL = Duration.ofMillis(20);

    /** Verifying and forgetting may have to wait for a read of the whole table. */
    private static final Duration READ_TIMEOUT = Duration.ofHours(6);

    private volatile Optional<AuditTrail> trail = Optional.empty();
    private volatile ErasedKeySource erasedKeys = (schema, sink) -> {};

    /** Reads the keys that have been erased from the table, encoded under the schema. */
    public interface ErasedKeySource {
        void read(TableSchema schema, CheckpointStore.KeySink sink) throws IOException;
    }

    /** @param directory for the dictionaries' files, which are only a cache */
    public DedupWriter(TableContext context, Path directory) {
        super(context, directory);
    }

    @Override
    protected DedupState open(TableState.Restored restored) throws IOException {
        return new DedupState(context, restored, this::servingAfter, erasedKeys);
    }

    /** To be called before {@link #start}. */
    public void loadErasedKeysFrom(ErasedKeySource source) {
        erasedKeys = source;
    }

    /** Reports duplicates to the trail from now on. */
    public void auditTo(AuditTrail destination) {
        trail = Optional.of(destination);
    }

    @Override
    protected AuditTrail.@Nullable Status auditStatus() {
        return trail.map(AuditTrail::status).orElse(null);
    }

    @Override
    public InsertResult submit(Batch batch, TableSchema scannedUnder, long arrival) throws GuardException {
        return submit(batch, scannedUnder, arrival, Long.MAX_VALUE);
    }

    /** Turns the rows away if another gateway may have written the table after the stamp {@code ownedSince}. */
    public InsertResult submit(Batch batch, TableSchema scannedUnder, long arrival, long ownedSince)
            throws GuardException {
        return counted(batch, () -> {
            var pending = new PendingBatch(
                    this, context, batch, scannedUnder, arrival, new PendingBatch.Purpose.Store(ownedSince));
            InsertResult result = options().observes()
                    ? new Observation(this, batch, scannedUnder).run(pending.duplicates)
                    : pending.run();
            return trail.isEmpty() || pending.duplicates.isEmpty()
                    ? result
                    : GuardFutures.get(
                            context.scheduler, trail.get().record(batch, pending.duplicates, scannedUnder, result));
        });
    }

    @Override
    public BitSet containsCached(Keys keys, TableSchema encodedUnder) throws GuardException {
        Serving<DedupState> serving = servingForReader();
        if (!serving.snapshot().definition().findsSameKeysAs(encodedUnder)) {
            throw new StaleSchemaException();
        }
        return contains(serving.state(), keys);
    }

    /** As of the last snapshot. It waits for no commit, and leaves out the keys of those in flight. */
    static BitSet contains(DedupState state, Keys keys) throws GuardException {
        SyncStatus status = state.sync.status();
        boolean forever = state.context.options.forever();
        var held = new BitSet();
        var unverified = new BitSet();
        BitSet unknown = state.keys.visit(keys, RowSets.all(keys), false, bucket -> (row, id) -> {
            if (bucket.erased.contains(id)) {
                held.set(row);
            } else if (bucket.stored.contains(id) && !bucket.pending.contains(id)) {
                (forever || !bucket.unverified.contains(id) || bucket.recent.contains(id) ? held : unverified).set(row);
            }
        });
        var presence = new Presence(state, status, keys);
        KeyLookups.Answer foreign = presence.begin(status.hasForeignRows() ? unknown : new BitSet());
        held.or(unverified);
        held.andNot(presence.missing(unverified, presence.begin(unverified)));
        held.or(foreign.await());
        return held;
    }

    @Override
    public BitSet containsFresh(Keys keys) throws GuardException {
        notice();
        return contains(servingAfter(arrive()).state(), keys);
    }

    @Override
    public Verdicts checkForOtherShard(Batch batch, TableSchema encodedUnder) throws GuardException {
        return checkForOtherShard(batch, encodedUnder, 0);
    }

    /** The answer rests on a snapshot that began after the stamp {@code seenAfter}. */
    public Verdicts checkForOtherShard(Batch batch, TableSchema encodedUnder, long seenAfter) throws GuardException {
        if (status().state() != GuardStatus.State.UNAVAILABLE) {
            context.scheduler.await(context.barrier.after(seenAfter), TableContext.TIMEOUT);
        }
        if (context.barrier.hasPassed(seenAfter)
                && lastServed()
                        .filter(last -> isNewTo(last, batch.keys(), encodedUnder))
                        .isPresent()) {
            return Verdicts.NONE;
        }
        if (options().observes()) {
            return new Verdicts(contains(servingAfter(seenAfter).state(), batch.keys()), new BitSet());
        }
        servingAfter(seenAfter);
        var pending = new PendingBatch(this, context, batch, encodedUnder, arrive(), new PendingBatch.Purpose.Ask());
        InsertResult asked = pending.run();
        context.counters.add(InsertResult.of(
                asked.duplicates() + asked.removed(), 0, pending.duplicates, pending.removed, List.of()));
        return new Verdicts(pending.duplicates, pending.removed);
    }

    private boolean isNewTo(Serving<DedupState> last, Keys keys, TableSchema encodedUnder) {
        try {
            return last.snapshot().definition().findsSameKeysAs(encodedUnder)
                    && !last.state().sync.status().hasForeignRows()
                    && !last.state().closed.isDone()
                    && last.state()
                            .keys
                            .select(keys, RowSets.all(keys), (bucket, id) -> true)
                            .isEmpty();
        } catch (UnavailableException filesFailed) {
            return false;
        }
    }

    /** A stamp since which no other gateway had written the table at the last snapshot; 0 before the first. */
    public long ownedSince() {
        return lastServed().map(Serving::ownedSince).orElse(0L);
    }

    /** Asks for a snapshot, unless one has begun after the stamp. */
    public void noticeUnlessSeenAfter(long stamp) {
        if (!context.barrier.hasPassed(stamp)) {
            notice();
        }
    }

    /** Also waits for the reads that make the figures current. */
    @Override
    public void refresh(Duration timeout) {
        long began = context.scheduler.nanos();
        long stamp = arrive();
        super.refresh(timeout);
        while (!context.scheduler.hasPassed(timeout, began)
                && lastServed()
                        .filter(last -> !last.commits().isClosed() && !isCurrent(last.state(), stamp))
                        .isPresent()) {
            context.scheduler.sleep(SYNC_POLL);
        }
    }

    private static boolean isCurrent(DedupState state, long stamp) {
        return state.sync.isSyncedAfter(stamp) && !state.rescan.isPending();
    }

    /** Waits until no DELETE is under way, and every row that was in the table at the call has had its key read. */
    private Serving<DedupState> synced() throws GuardException {
        long began = context.scheduler.nanos();
        var backoff = new Backoff(SYNC_POLL, Duration.ofSeconds(1));
        long stamp = arrive();
        while (true) {
            notice();
            Serving<DedupState> serving = servingAfter(arrive());
            List<Mutation> removals = serving.snapshot().pendingRemovals();
            if (removals.isEmpty() && isCurrent(serving.state(), stamp)) {
                return serving;
            }
            if (context.scheduler.hasPassed(removals.isEmpty() ? READ_TIMEOUT : TableContext.TIMEOUT, began)) {
                throw new UnavailableException(
                        removals.isEmpty()
                                ? "Table " + table() + " is still being read"
                                : "The mutation " + removals.get(0).id() + " of " + table() + " has not ended");
            }
            context.scheduler.sleep(backoff.next());
        }
    }

    @Override
    public int forget(Keys keys) throws GuardException {
        if (keys.count() == 0) {
            serving().state().sync.reread();
        }
        Serving<DedupState> serving = synced();
        DedupState state = serving.state();
        Decision decision = state.keys.decide(keys, RowSets.all(keys), Decision.Trust.NONE, false);
        long forgotten;
        try {
            forgotten = state.removedRows.forgetMissing(
                    keys, decision.unverified, serving.snapshot().definition().schema(), () -> {
                        state.failover.requireAllRowsSeen(serving.snapshot());
                        if (!decision.deferred.isEmpty()
                                || !servingAfter(arrive()).commits().equals(serving.commits())) {
                            throw new UnavailableException("Some of the keys are being inserted; try again");
                        }
                        return true;
                    });
        } catch (IOException failure) {
            throw context.explain(failure);
        } finally {
            state.keys.releaseReservations(decision.reservedIds);
        }
        awaitCheckpoint();
        state.requireOpen();
        return (int) forgotten;
    }

    @Override
    public void markErased(Keys keys, TableSchema encodedUnder) throws GuardException {
        Serving<DedupState> serving = servingAfter(arrive());
        if (!serving.snapshot().definition().findsSameKeysAs(encodedUnder)) {
            throw new StaleSchemaException();
        }
        // That snapshot was fenced, so any later owner finds the keys in hapax.erased.
        KeySet known = serving.state().keys;
        known.markErased(keys);
        long began = context.scheduler.nanos();
        while (!known.select(keys, RowSets.all(keys), (bucket, id) -> bucket.pending.contains(id))
                .isEmpty()) {
            if (context.scheduler.hasPassed(TableContext.TIMEOUT, began)) {
                throw new UnavailableException("Some of the keys are being inserted; try again");
            }
            context.scheduler.sleep(SYNC_POLL);
        }
        serving.state().requireOpen();
    }

    @Override
    public void reportCountedDuplicates(int shard, long rows) throws GuardException {
        Serving<DedupState> serving = serving();
        List<TableName> views = serving.snapshot().definition().viewNames();
        if (!views.isEmpty()) {
            serving.state()
                    .doubts
                    .aboutMissingRows(
                            serving.snapshot(),
                            views,
                            Doubt.Kind.MAY_HOLD_DUPLICATES,
                            rows,
                            "Duplicates that it may have counted were removed from the table");
            awaitCheckpoint();
            serving.state().requireOpen();
        }
    }

    @Override
    public VerifyReport verify() throws GuardException {
        DedupState state = synced().state();
        try {
            return Verification.of(state, state.sync.lastSynced());
        } catch (IOException failure) {
            throw failure instanceof GuardException definite
                    ? definite
                    : new UnavailableException("Cannot read " + table(), failure);
        }
    }

    @Override
    public boolean settleDoubt(String id, Optional<Doubt.Repair> repair) throws GuardException {
        Serving<DedupState> serving = serving();
        boolean found = repair.isPresent()
                ? repair(serving, id, repair.get())
                : serving.commits()
                        .exclusively(session -> serving.state()
                                .doubts
                                .remove(session, doubt -> doubt.id().equals(id)));
        awaitCheckpoint();
        return found;
    }

    private boolean repair(Serving<DedupState> serving, String id, Doubt.Repair how) throws GuardException {
        DedupState state = serving.state();
        List<Doubt> doubts = state.doubts.beginRepair(id, how);
        Optional<Doubt> named =
                doubts.stream().filter(doubt -> doubt.id().equals(id)).findAny();
        if (named.isEmpty()) {
            return false;
        }
        var started = new AtomicBoolean();
        try {
            awaitCheckpoint();
            return state.servingAfter(0).commits().exclusively(session -> {
                if (how == Doubt.Repair.REBUILD && state.viewRetries.size() + state.failedCommits.get() > 0) {
                    throw RefusedException.badArguments(
                            409, "A commit is still waiting for a view, and would be counted twice");
                }
                context.store.views().repair(session, named.get(), how, () -> started.set(true));
                return state.doubts.remove(
                        session,
                        doubt -> doubt.id().equals(id)
                                || (how == Doubt.Repair.REBUILD
                                        && doubt.view().equals(named.get().view())));
            });
        } finally {
            state.doubts.abandonRepair(doubts, !started.get());
        }
    }
}
