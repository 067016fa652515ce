package io.hapax.dedup;

import io.hapax.api.GuardException;
import io.hapax.api.GuardFutures;
import io.hapax.api.UnavailableException;
import io.hapax.concurrent.LogicalClock;
import io.hapax.protocol.Commit;
import io.hapax.protocol.CommitQueue;
import io.hapax.protocol.Outcome;
import io.hapax.protocol.Serving;
import io.hapax.protocol.Session;
import io.hapax.protocol.TableContext;
import io.hapax.rows.InsertFormat;
import io.hapax.types.Column;
import io.hapax.types.TableSchema;
import java.util.BitSet;
import java.util.List;
import java.util.Optional;

/** Writes a group of claims as one INSERT, and stores their keys if it succeeds. */
record Committer(Serving<DedupState> serving, TableSchema scannedUnder) implements CommitQueue.Writer<Claim> {

    /** Claims of equal groups can share an INSERT. */
    private record Group(InsertFormat format, TableSchema scannedUnder) {}

    /**
     * Blocks until the claim has been committed, or has failed and its rows have been looked up. Empty if it was never sent.
     *
     * @param alone whether it must not share its commit
     */
    Optional<Claim.Result> commit(Claim claim, boolean alone) throws GuardException {
        boolean sent = false;
        try {
            serving.state().failover.requireHeadroom();
            Object group = alone ? new Object() : new Group(claim.batch().format(), scannedUnder);
            sent = serving.commits().write(claim, group, claim.sizeBytes(), this);
        } finally {
            if (!sent) {
                serving.state().keys.releaseClaims(claim.ids());
            }
        }
        return sent
                ? Optional.of(GuardFutures.get(serving.state().context.scheduler, claim.result()))
                : Optional.empty();
    }

    @Override
    public void write(List<Claim> group, Session session) {
        DedupState state = serving.state();
        TableContext context = state.context;
        group.forEach(claim -> claim.onLeaving().run());
        ClaimedRows rows = ClaimedRows.of(group);
        int rowCount = rows.count();
        Optional<TableSchema> asserted = Optional.of(scannedUnder).filter(any -> !context.options.observes());
        boolean times = Column.mayHoldTimes(scannedUnder.columns());
        var commit = new Commit(context.newToken(), group.get(0).batch().format(), asserted, times, rowCount, rows);
        var sent =
                new FailedCommit.Sent(commit, state.sync.status(), state.unsyncedLosses.get(), state.keys.removals());
        state.counts.sentRows.addAndGet(rowCount);
        state.failover.committing();
        long sentAt = LogicalClock.next();
        Outcome outcome = context.insert(session, commit);

        if (outcome instanceof Outcome.Stored) {
            List<Ids> ids = group.stream().map(Claim::ids).toList();
            ids.forEach(landed -> state.counts.storedKeys.addAndGet(state.keys.store(landed, true)));
            state.counts.storedRows.addAndGet(rowCount);
            state.recentKeys.add(sentAt, ids);
            for (Claim claim : group) {
                state.keys.releaseClaims(claim.ids());
                claim.result().complete(new Claim.Result(claim.rows(), Optional.empty(), false));
            }
            return;
        }
        state.counts.sentRows.addAndGet(-rowCount);
        if (!(outcome instanceof Outcome.Refused)) {
            serving.commits().abort(true);
        }
        Optional<GuardException> error = outcome.failure();
        if (error.isPresent() && !context.options.observes()) {
            new FailedCommit(state, sent, group, error.get()).start();
            return;
        }
        for (Claim claim : group) {
            state.keys.releaseClaims(claim.ids());
            if (error.isPresent()) {
                // Which of its duplicates landed cannot be told. A read will find the new keys that did.
                claim.result().completeExceptionally(error.get());
            } else {
                var lost = new UnavailableException("ClickHouse keeps losing the gateway's sessions");
                claim.result().complete(new Claim.Result(new BitSet(), Optional.of(lost), false));
            }
        }
    }
}
