package io.hapax.dedup;

import io.hapax.api.Doubt;
import io.hapax.api.GuardException;
import io.hapax.api.InsertResult;
import io.hapax.api.MovedException;
import io.hapax.api.StaleSchemaException;
import io.hapax.api.UnavailableException;
import io.hapax.concurrent.LogicalClock;
import io.hapax.dedup.Decision.Trust;
import io.hapax.dedup.KeyLookups.Scope;
import io.hapax.parts.Mutation;
import io.hapax.protocol.Backoff;
import io.hapax.protocol.Retries;
import io.hapax.protocol.Serving;
import io.hapax.protocol.TableContext;
import io.hapax.rows.Batch;
import io.hapax.rows.Keys;
import io.hapax.rows.RowSets;
import io.hapax.types.TableSchema;
import java.time.Duration;
import java.util.BitSet;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * One batch on its way to an answer, on one thread. Each round decides the rows that are left:
 *
 * <ul>
 *   <li>New keys are claimed and committed at once.
 *   <li>Verified keys are duplicates, once a snapshot from after the request's arrival shows no removal. That snapshot is
 *       taken beside the commit, and holds up only the answer.
 *   <li>The keys of recent commits are decided again after a snapshot, if that is likely to verify them.
 *   <li>Other unverified keys are looked up in the table, also beside the commit. {@link RemovedRows} decides those not found.
 *   <li>Keys that another request is working on wait for the next round. A round holds nothing while it waits for
 *       another request, so requests cannot deadlock.
 * </ul>
 */
final class PendingBatch {

    /** Longer than a commit may take, so that only keys which are stuck run into it. */
    private static final Duration DEFERRAL_TIMEOUT = Duration.ofMinutes(3);

    /** One for the keys that were recent at first, and one for those that were deferred. Then they are looked up. */
    private static final int MAX_SNAPSHOTS = 2;

    private final DedupWriter writer;
    private final TableContext context;
    private final Batch batch;
    private final Keys keys;
    private final TableSchema scannedUnder;
    private final long arrival;
    private final Purpose purpose;

    final BitSet duplicates = new BitSet();
    final BitSet removed = new BitSet();
    private final BitSet undecided;
    private final BitSet repeated = new BitSet();
    private final Backoff mutationBackoff = new Backoff(Duration.ofMillis(20), Duration.ofSeconds(1));
    private final long beganNanos;
    private @Nullable DedupState decidedIn;
    private long written;
    private int snapshotsAwaited;
    private final Retries retries = new Retries();

    /** What becomes of new keys. */
    sealed interface Purpose {
        /** They are stored, unless another gateway may have written the table after the stamp. */
        record Store(long ownedSince) implements Purpose {}

        /** They belong on another shard. */
        record Ask() implements Purpose {}
    }

    /** @param arrival a stamp; whatever was done to the table before it is taken into account */
    PendingBatch(
            DedupWriter writer,
            TableContext context,
            Batch batch,
            TableSchema scannedUnder,
            long arrival,
            Purpose purpose) {
        this.writer = writer;
        this.context = context;
        this.batch = batch;
        this.keys = batch.keys();
        this.scannedUnder = scannedUnder;
        this.arrival = arrival;
        this.purpose = purpose;
        this.undecided = RowSets.all(keys);
        this.beganNanos = context.scheduler.nanos();
    }

    InsertResult run() throws GuardException {
        Serving<DedupState> serving = writer.serving();
        while (!undecided.isEmpty()) {
            serving = writer.serving();
            admit(serving);
            round(serving);
        }
        settleRepeats();
        if (context.options.forever() && (written > 0 || !duplicates.isEmpty())) {
            // The rows may be gone before a successor could read their keys.
            writer.awaitCheckpoint();
            serving.state().requireOpen();
        }
        List<String> warnings =
                serving.state().doubts.all().stream().map(Doubt::describe).toList();
        return InsertResult.of(keys.count(), written, duplicates, removed, warnings);
    }

    private void admit(Serving<DedupState> serving) throws GuardException {
        DedupState state = serving.state();
        if (purpose instanceof Purpose.Store store && serving.ownedSince() > store.ownedSince) {
            throw new MovedException("Another gateway may have written " + context.table + " meanwhile");
        }
        if (context.options.forever()
                && decidedIn != null
                && !decidedIn.equals(state)
                && (written > 0 || !duplicates.isEmpty())) {
            // The new state never learns of the rows settled so far, if they have been removed since.
            throw new UnavailableException("The gateway had to reload the keys of " + context.table);
        }
        requireSameKeys(serving);
        decidedIn = state;
        if (state.adopted && !serving.snapshot().definition().views().isEmpty()) {
            // A successor tells the rows that a view may lack by their keys being absent from the last checkpoint.
            writer.awaitCheckpoint();
            state.adopted = false;
        }
    }

    private void requireSameKeys(Serving<DedupState> serving) throws StaleSchemaException {
        if (!serving.snapshot().definition().findsSameKeysAs(scannedUnder)) {
            throw new StaleSchemaException();
        }
    }

    private void round(Serving<DedupState> serving) throws GuardException {
        DedupState state = serving.state();
        boolean checked = context.barrier.hasPassed(arrival);
        SyncStatus status = state.sync.status();
        CompletableFuture<Void> released = state.keys.nextRelease();
        List<Mutation> removals =
                context.options.forever() ? List.of() : status.snapshot().pendingRemovals();
        Trust trust = context.options.forever() ? Trust.ALL : removals.isEmpty() ? trustIn(state) : Trust.NONE;
        Decision decision = state.keys.decide(
                keys, undecided, trust, state.recentKeys.landedAfter(arrival), purpose instanceof Purpose.Store);

        var deleting = new BitSet();
        boolean hasHits = !decision.verified.isEmpty() || !decision.unverified.isEmpty();
        boolean expectsHits = hasHits || !decision.deferred.isEmpty();
        long snapshotAfter = decision.recent.isEmpty() ? 0 : state.recentKeys.want();
        // Begun only as the commit leaves, one snapshot serves all the requests that share the commit.
        Runnable beginSnapshot = () -> {
            // The keys of a commit that has ended meanwhile are verified beside this one.
            boolean othersEnded = trust == Trust.VERIFIED_SOON && !decision.deferred.isEmpty() && released.isDone();
            long stamp = Math.max(othersEnded ? state.recentKeys.want() : snapshotAfter, expectsHits ? arrival : 0);
            if (stamp > 0) {
                var unused = context.barrier.after(stamp);
            }
        };
        try {
            var presence = new Presence(state, status, keys);
            // A lookup can leave out the rows of an unfinished DELETE, but cannot foresee an UPDATE of the key.
            boolean onlyDeletes = removals.stream().allMatch(mutation -> mutation.effect() == Mutation.Effect.DELETES);
            KeyLookups.Answer recent = presence.begin(onlyDeletes ? decision.unverified : new BitSet());

            store(serving, status, decision, beginSnapshot);

            if (hasHits && (checked || isStillValid(serving, status))) {
                settle(decision.verified, duplicates);
                if (removals.isEmpty()) {
                    settleUnverified(serving, decision.unverified, presence.missing(decision.unverified, recent));
                } else {
                    deleting = onlyDeletes
                            ? settleUnlessDeleting(serving, decision.unverified, presence, recent)
                            : decision.unverified;
                }
            }
            // The first row of a key stays undecided until it is settled, so its repeats need no round of their own.
            settle(decision.repeated, repeated);
        } finally {
            state.keys.releaseReservations(decision.reservedIds);
        }
        if (!decision.recent.isEmpty()) {
            snapshotsAwaited++;
            writer.servingAfter(snapshotAfter);
        }
        if (!deleting.isEmpty()) {
            awaitMutation(removals.get(0));
        } else if (!decision.deferred.isEmpty()) {
            awaitOthers(state, decision.deferred, released);
        }
    }

    private Trust trustIn(DedupState state) {
        return snapshotsAwaited < MAX_SNAPSHOTS && state.recentKeys.areVerifiable()
                ? Trust.VERIFIED_SOON
                : Trust.VERIFIED;
    }

    /** Waits for a snapshot from after the request's arrival, and tells whether the decision holds under it. */
    private boolean isStillValid(Serving<DedupState> serving, SyncStatus status) throws GuardException {
        Serving<DedupState> now = writer.servingAfter(arrival);
        requireSameKeys(now);
        return now.state().equals(serving.state()) && now.state().sync.status().epoch() == status.epoch();
    }

    private void store(Serving<DedupState> serving, SyncStatus status, Decision decision, Runnable onLeaving)
            throws GuardException {
        DedupState state = serving.state();
        BitSet rows = (BitSet) decision.claimed.clone();
        if (status.hasForeignRows() && !rows.isEmpty()) {
            rows.andNot(learnForeignKeys(state, status, decision));
        }
        if (purpose instanceof Purpose.Ask || rows.isEmpty()) {
            undecided.andNot(rows);
            onLeaving.run();
            return;
        }
        Optional<Claim.Result> result = new Committer(serving, scannedUnder)
                .commit(new Claim(batch, rows, decision.claimedIds, onLeaving), retries.alone());
        if (result.isPresent()) {
            written += result.get().landed().cardinality();
            undecided.andNot(result.get().landed());
            if (undecided.intersects(rows)) {
                prepareRetry(result.get());
            }
        }
    }

    /** Returns the claimed rows whose key has come directly, in parts that have yet to be read. They are decided again. */
    private BitSet learnForeignKeys(DedupState state, SyncStatus status, Decision decision) throws GuardException {
        try {
            BitSet found = state.lookups
                    .find(
                            status.definition().schema(),
                            keys,
                            decision.claimed,
                            Scope.UNSYNCED,
                            status.unsynced(),
                            false)
                    .await();
            var ids = new Ids();
            state.keys.visit(keys, found, true, bucket -> (row, id) -> {
                var unused = bucket.isFirstSeen(id);
                ids.in(bucket).add(id);
            });
            state.counts.storedKeys.addAndGet(state.keys.store(ids, false));
            if (purpose instanceof Purpose.Store) {
                decision.claimedIds.removeAll(ids);
                state.keys.releaseClaims(ids);
            }
            return found;
        } catch (GuardException | RuntimeException failure) {
            state.keys.releaseClaims(decision.claimedIds);
            throw failure;
        }
    }

    /** Returns if the rows that did not land are worth sending again. */
    private void prepareRetry(Claim.Result result) throws GuardException {
        GuardException error = result.error().orElseThrow();
        if (!writer.schema().equals(scannedUnder)) {
            // The rows may be right for the table as it now is.
            throw new StaleSchemaException();
        }
        retries.allowAfter(error, result.shared());
    }

    private void settleUnverified(Serving<DedupState> serving, BitSet unverified, BitSet missing)
            throws GuardException {
        BitSet found = RowSets.minus(unverified, missing);
        settle(found, duplicates);
        if (missing.isEmpty()) {
            return;
        }
        // The lookup ran outside the sessions, so only a later snapshot shows that ClickHouse had not restarted.
        DedupState state = serving.state();
        Serving<DedupState> now = writer.servingAfter(LogicalClock.next());
        if (now.commits().equals(serving.commits())) {
            // A key that is still verified has lost its row to the TTL.
            settle(
                    state.keys.select(
                            keys,
                            missing,
                            (bucket, id) -> bucket.stored.contains(id) && !bucket.unverified.contains(id)),
                    duplicates);
            state.failover.requireAllRowsSeen(serving.snapshot());
            state.keys.markAbsent(state.keys.idsOf(keys, missing));
            BitSet absent = state.keys.select(keys, missing, (bucket, id) -> bucket.absent.contains(id));
            RemovedRows.Verdict verdict = state.removedRows.decide(batch, absent, now.snapshot());
            settle(verdict.expired(), duplicates);
            settle(verdict.refused(), removed);
        }
    }

    /** Settles the rows whose key the unfinished DELETEs leave as it is, and returns the others. */
    private BitSet settleUnlessDeleting(
            Serving<DedupState> serving, BitSet unverified, Presence presence, KeyLookups.Answer recent)
            throws GuardException {
        BitSet deleting;
        try {
            deleting = presence.missing(unverified, recent);
        } catch (UnavailableException unavailable) {
            // ClickHouse cannot apply a DELETE on the fly if it has a subquery, or keeps failing.
            return unverified;
        }
        var meanwhile = new Presence(serving.state(), presence.status(), keys, false);
        BitSet gone = meanwhile.missing(deleting, meanwhile.begin(deleting));
        deleting.andNot(gone);
        BitSet decided = RowSets.minus(unverified, deleting);
        settleUnverified(serving, decided, gone);
        return deleting;
    }

    private void awaitMutation(Mutation mutation) throws GuardException {
        if (context.scheduler.hasPassed(TableContext.TIMEOUT, beganNanos)) {
            throw new UnavailableException(
                    "The mutation %s of %s has not ended, so the gateway cannot tell which of these rows are duplicates"
                            .formatted(mutation.id(), context.table));
        }
        context.scheduler.sleep(mutationBackoff.next());
        writer.servingAfter(LogicalClock.next());
    }

    private void awaitOthers(DedupState state, BitSet deferred, CompletableFuture<Void> released)
            throws GuardException {
        state.failover.requireNoneWaiting(keys, deferred);
        state.viewRetries.completeFor(keys, deferred);
        if (context.scheduler.hasPassed(DEFERRAL_TIMEOUT, beganNanos)) {
            throw new UnavailableException(
                    "An earlier insert with some of these keys into " + context.table + " has not ended");
        }
        context.scheduler.await(released, Duration.ofSeconds(1));
    }

    private void settle(BitSet rows, BitSet verdict) {
        verdict.or(rows);
        undecided.andNot(rows);
    }

    private void settleRepeats() {
        if (!removed.isEmpty()) {
            removed.or(keys.rowsIn(keys.only(removed).toSet(), repeated));
        }
        repeated.andNot(removed);
        // Where new keys are not stored, a repeat of one is no duplicate.
        duplicates.or(
                purpose instanceof Purpose.Ask && !repeated.isEmpty()
                        ? keys.rowsIn(keys.only(duplicates).toSet(), repeated)
                        : repeated);
    }
}
