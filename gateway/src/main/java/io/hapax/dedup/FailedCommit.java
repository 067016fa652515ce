package io.hapax.dedup;

import static java.util.stream.Collectors.joining;

import io.hapax.api.Doubt;
import io.hapax.api.GuardException;
import io.hapax.api.GuardFutures;
import io.hapax.api.RefusedException;
import io.hapax.api.UnavailableException;
import io.hapax.concurrent.LogicalClock;
import io.hapax.dedup.KeyLookups.Scope;
import io.hapax.protocol.Commit;
import io.hapax.protocol.TableContext;
import io.hapax.rows.Keys;
import io.hapax.rows.RowSets;
import java.io.IOException;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Optional;

/**
 * Settles a commit that was refused, or whose outcome is unknown. An error never proves that nothing landed, so it looks the
 * keys up, and then repairs the views. The keys stay pending until then, however long ClickHouse is away. It runs on a
 * thread of its own, and other commits go on.
 */
final class FailedCommit {
    private final DedupState state;
    private final TableContext context;
    private final Sent sent;
    private final List<Member> members = new ArrayList<>();
    private final Keys keys;
    private final GuardException error;
    private final long failedAt = LogicalClock.next();

    /**
     * A commit, and what was known when it left.
     *
     * @param losses as {@link DedupState#unsyncedLosses}
     * @param removals as {@link KeySet#removals}
     */
    record Sent(Commit commit, SyncStatus status, long losses, long removals) {
        boolean hasViews() {
            return !status.definition().views().isEmpty() && !commit.format().ignoresViewErrors();
        }

        /** The replica that it was sent to; empty unless the table is replicated. */
        String replica() {
            return status.snapshot().clock().replica();
        }
    }

    /** A claim, whose rows are those of {@link #keys} from that index on. */
    private record Member(Claim claim, int first) {
        int end() {
            return first + claim.rows().cardinality();
        }
    }

    /** Copies what it needs, since senders reuse their buffers once they are answered. */
    FailedCommit(DedupState state, Sent sent, List<Claim> claims, GuardException error) {
        this.state = state;
        this.context = state.context;
        this.sent = sent.hasViews() || !sent.replica().isEmpty()
                ? new Sent(sent.commit.detached(), sent.status, sent.losses, sent.removals)
                : sent;
        this.error = error;
        int first = 0;
        for (Claim claim : claims) {
            members.add(new Member(claim, first));
            first += claim.rows().cardinality();
        }
        this.keys = Keys.concat(claims.stream()
                .map(claim -> claim.batch().keys().only(claim.rows()))
                .toList());
    }

    void start() {
        state.failedCommits.incrementAndGet();
        var unused = GuardFutures.spawn(context.scheduler, this::settle).whenComplete((done, failure) -> {
            if (failure != null) {
                failSenders(context.explain(failure));
                // Its keys would stay pending for ever.
                state.keys.giveUp(failure);
            }
            state.failedCommits.decrementAndGet();
            state.keys.changed();
        });
    }

    private boolean settle() throws GuardException {
        Failover.Fate fate = retrying(this::findFate);
        BitSet landed = fate.landed();
        ViewRepairPlan plan = sent.hasViews() && !fate.completed()
                ? retrying(() -> ViewRepairPlan.of(state, sent, keys, landed, error))
                : ViewRepairPlan.NONE;
        if (plan.resent()) {
            landed.or(retrying(this::findFate).landed());
        }
        if (!(error instanceof RefusedException)
                && sent.status.snapshot().parts().replicated()) {
            BitSet missing = RowSets.minus(RowSets.all(keys), landed);
            retrying(() -> {
                state.removedRows.forgetUnlanded(
                        keys, missing, state.servingAfter(0).snapshot());
                return true;
            });
        }
        Ids landedIds = state.keys.idsOf(keys, landed);
        state.counts.storedKeys.addAndGet(state.keys.store(landedIds, false));
        List<Doubt> doubts = plan.record(state, keys.only(landed));
        for (Member member : members) {
            var own = new BitSet();
            own.set(member.first, member.end());
            own.and(landed);
            settle(member, own, plan, doubts);
        }
        return true;
    }

    private Failover.Fate findFate() throws IOException {
        // After an unknown outcome, this waits for the fence.
        state.servingAfter(failedAt);
        return sent.replica().isEmpty()
                ? new Failover.Fate(find(), false)
                : state.failover.fateOf(sent, keys, this::find, this::failSenders);
    }

    private BitSet find() throws GuardException {
        return state.lookups
                .find(
                        sent.status.definition().schema(),
                        keys,
                        RowSets.all(keys),
                        Scope.UNSYNCED,
                        sent.status.unsynced(),
                        false)
                .await();
    }

    /** @param landed the member's rows among {@link #keys} that are in the table */
    private void settle(Member member, BitSet landed, ViewRepairPlan plan, List<Doubt> doubts) throws GuardException {
        Claim claim = member.claim;
        boolean shared = members.size() > 1;
        Optional<GuardException> refusal = Optional.empty();
        if (!landed.isEmpty() && !plan.toFill().isEmpty()) {
            Ids ids = state.keys.idsOf(keys, landed);
            claim.ids().removeAll(ids);
            refusal = state.viewRetries.fill(plan.toFill(), keys.only(landed), ids, sent.status.unsynced());
        } else if (!landed.isEmpty() && !doubts.isEmpty()) {
            // ClickHouse's message may quote another sender's row.
            GuardException cause =
                    shared ? new UnavailableException("A view failed on a commit that held these rows") : error;
            refusal = Optional.of(ViewRetries.withNote(
                    cause, doubts.stream().map(Doubt::describe).collect(joining(". "))));
        }
        state.keys.releaseClaims(claim.ids());
        int[] rows = claim.rows().stream().toArray();
        var rowsLanded = new BitSet();
        landed.stream().forEach(index -> rowsLanded.set(rows[index - member.first]));
        refusal.ifPresentOrElse(
                claim.result()::completeExceptionally,
                () -> claim.result().complete(new Claim.Result(rowsLanded, Optional.of(error), shared)));
    }

    /** Repeats a step until it succeeds or the state is given up. The senders do not wait for a second try. */
    private <T> T retrying(GuardFutures.Task<T> step) throws GuardException {
        return state.retrying(step, this::failSenders);
    }

    private void failSenders(GuardException reason) {
        members.forEach(member -> member.claim.result().completeExceptionally(reason));
    }
}
