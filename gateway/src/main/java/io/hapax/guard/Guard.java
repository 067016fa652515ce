package io.hapax.guard;

import io.hapax.dictionary.SlotSet;
import io.hapax.dictionary.Slots;
import io.hapax.rows.Batch;
import io.hapax.rows.Keys;
import io.hapax.sql.TableName;
import io.hapax.types.TableSchema;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;

/** Stores each key of one table once. Thread-safe; a method that returns no future may block. */
public final class Guard implements Guarded, AutoCloseable {

    private final GuardContext guard;
    private final Policy policy;
    final Keeper keeper;
    private final AtomicBoolean started = new AtomicBoolean();
    private volatile boolean closed;
    private volatile Optional<AuditTrail> trail = Optional.empty();

    /** @param directory for the dictionary's files, which are only a cache */
    public Guard(TableName table, GuardOptions options, Store store, Scheduler scheduler, Path directory) {
        this(new GuardContext(table, options, store, scheduler, Safeguards.ALL, new Alarm()), directory);
    }

    Guard(GuardContext guard, Path directory) {
        this(guard, new Deduplication(guard), directory);
    }

    Guard(GuardContext guard, Policy policy, Path directory) {
        this.guard = guard;
        this.policy = policy;
        this.keeper = new Keeper(guard, policy, directory);
    }

    /**
     * Changes its role, which is the owner's until then. An owner that is told so again takes the table back from whoever
     * has shut it out.
     *
     * @return completes once a former owner has given the table up
     */
    public CompletableFuture<Void> assume(Role role) {
        return keeper.assume(role);
    }

    /** Tells an heir that the owner has stored another checkpoint. */
    public void follow() {
        keeper.standby.noticeCheckpoint();
    }

    /**
     * What the other gateways need to know of it.
     *
     * @param epoch of its last tenure
     * @param checkpoint the last that it stored
     * @param warm whether, as the heir, it holds the dictionary
     */
    public record Standing(long epoch, long checkpoint, boolean warm) {}

    /** Never blocks. */
    public Standing standing() {
        Term last = keeper.term;
        return new Standing(
                last == null ? 0 : last.owner().epoch(), keeper.checkpointer.savedSequence, keeper.standby.isWarm());
    }

    /** Begins to act on its role. Requests wait until an owner has taken the table over. */
    public void start() {
        if (started.compareAndSet(false, true)) {
            guard.scheduler().spawn(keeper::run);
        }
    }

    /** Reports duplicates to the trail from now on. */
    public void auditTo(AuditTrail destination) {
        trail = Optional.of(destination);
    }

    @Override
    public TableName table() {
        return guard.table();
    }

    @Override
    public GuardOptions options() {
        return guard.options();
    }

    /** The schema at the last look, which is newer than the last {@link #invalidate}. */
    @Override
    public TableSchema schema() throws GuardException {
        return termAfter(keeper.freshness.current()).look().definition().schema();
    }

    @Override
    public TableSchema schemaAfter(long arrival) throws GuardException {
        return termAfter(keeper.freshness.lookedAfter(arrival))
                .look()
                .definition()
                .schema();
    }

    /**
     * Stores the rows whose keys are new. The batch is hashed on the calling thread, and is not read once the answer is
     * given. A failure is always a {@link GuardException}.
     */
    @Override
    public CompletableFuture<Receipt> submit(Batch batch, TableSchema scannedUnder, long arrival) {
        return submit(batch, scannedUnder, arrival, Long.MAX_VALUE);
    }

    /** @param heldSince a stamp after which no other gateway may have written the table, or the rows are turned away */
    CompletableFuture<Receipt> submit(Batch batch, TableSchema scannedUnder, long arrival, long heldSince) {
        var submission =
                new Submission(batch, scannedUnder, arrival, guard.scheduler().nanos());
        submission.heldSince = heldSince;
        policy.receive(submission, keeper.term);
        keeper.tally.queuedBytes.add(batch.sizeBytes());
        keeper.committer.admit(submission);
        var result = new CompletableFuture<Receipt>();
        var dequeued =
                submission.answer.whenComplete((receipt, failure) -> keeper.tally.queuedBytes.add(-batch.sizeBytes()));
        Futures.after(dequeued, result, () -> acknowledge(submission, result));
        return unlessClosed(result);
    }

    private void acknowledge(Submission submission, CompletableFuture<Receipt> result) {
        Receipt receipt = submission.answer.join();
        CompletableFuture<Receipt> audited = trail.map(audit ->
                        audit.record(submission.batch, submission.duplicates, submission.scannedUnder, receipt))
                .orElse(submission.answer);
        keeper.tally.add(receipt);
        Runnable answer = () -> result.complete(audited.join());
        if (guard.options().forever()) {
            // The rows may be gone before a successor could read their keys.
            Futures.after(
                    audited,
                    result,
                    () -> Futures.after(unlessClosed(keeper.checkpointer.nextSaved()), result, answer));
        } else {
            Futures.after(audited, result, answer);
        }
    }

    /** Asks for a look soon, because the table seems to have changed. */
    public void notice() {
        keeper.notice();
    }

    /** Makes the next insert wait for a look, because the table may have changed. */
    public void invalidate() {
        keeper.freshness.invalidate();
    }

    @Override
    public void refresh(Duration patience) {
        if (!keeper.isStandingBy()) {
            guard.scheduler().await(unlessClosed(keeper.freshness.lookedAfter(arrive())), patience);
        }
    }

    @Override
    public GuardStatus status() {
        Keeper.Condition condition = keeper.condition;
        return new GuardStatus(
                condition.state(),
                condition.message(),
                condition.progress(),
                keeper.contents,
                keeper.tally.snapshot(),
                trail.map(AuditTrail::status).orElse(null));
    }

    @Override
    public BitSet knows(Keys keys) throws GuardException {
        return perform((ledger, look, session) -> ledger.knows(keys));
    }

    @Override
    public TableSchema keySchema() throws GuardException {
        return keeper.peephole.schema();
    }

    @Override
    public BitSet holds(Keys keys, TableSchema encodedUnder) throws GuardException {
        return keeper.peephole.holds(keys, encodedUnder);
    }

    @Override
    public BitSet vouch(Keys keys, TableSchema encodedUnder) throws GuardException {
        return vouch(keys, encodedUnder, 0);
    }

    /** @param seenAfter a stamp; the answer rests on a look that began after it */
    BitSet vouch(Keys keys, TableSchema encodedUnder, long seenAfter) throws GuardException {
        if (keeper.condition.state() != GuardStatus.State.UNAVAILABLE) {
            guard.scheduler().await(unlessClosed(keeper.freshness.lookedAfter(seenAfter)));
        }
        boolean seen = keeper.freshness.lookedAt() > seenAfter;
        Term last = keeper.term;
        if (seen && last != null && last.look().definition().findsSameKeysAs(encodedUnder) && isNewTo(last, keys)) {
            return new BitSet();
        }
        // Not a look since the request arrived: a commit of these keys may have gone wrong after that.
        Futures.get(guard.scheduler(), unlessClosed(keeper.freshness.calmAfter(arrive())));
        if (keeper.contents.unfinishedCommits() > 0) {
            throw new UnavailableException("A commit into " + guard.table() + " is still waiting for a view");
        }
        BitSet held = holds(keys, encodedUnder);
        if (guard.options().forever() && !held.isEmpty()) {
            // As for a submission: rows that came around the gateway may be gone before a successor could read them.
            awaitCheckpoint();
        }
        int dropped = guard.options().observes() ? 0 : held.cardinality();
        keeper.tally.add(new Receipt(dropped, 0, dropped, List.of()));
        return held;
    }

    private static boolean isNewTo(Term term, Keys keys) {
        try {
            return !term.ledger().hasMetAny(keys);
        } catch (UnavailableException closedOrBroken) {
            return false;
        }
    }

    /** A stamp since which no other gateway had written the table at the last look; 0 before the first. */
    long heldSince() {
        Term last = keeper.term;
        return last == null ? 0 : last.ledger().since;
    }

    /** Asks for a look, unless one has begun after the stamp. */
    void noticeUnlessLookedAfter(long stamp) {
        if (keeper.freshness.lookedAt() <= stamp) {
            notice();
        }
    }

    @Override
    public int forget(Keys keys) throws GuardException {
        BitSet known = knows(keys);
        var unused = perform((ledger, look, session) -> {
            SlotSet unwanted = ledger.newSet();
            Arrays.stream(ledger.dictionary.find(keys))
                    .filter(slot -> slot != Slots.NONE)
                    .forEach(unwanted::add);
            keeper.peephole.shut();
            ledger.live.removeAll(unwanted);
            ledger.incomplete = true;
            return unwanted;
        });
        awaitCheckpoint();
        known.andNot(knows(keys));
        return known.cardinality();
    }

    @Override
    public Audit verify() throws GuardException {
        Audit.Baseline baseline =
                perform((ledger, look, session) -> new Audit.Baseline(ledger, ledger.live.copy(), look));
        try {
            return Audit.of(guard.store().table(), baseline);
        } catch (GuardException definite) {
            throw definite;
        } catch (IOException failure) {
            throw new UnavailableException("Cannot read " + guard.table(), failure);
        }
    }

    @Override
    public boolean settleDoubt(String id, Optional<Doubt.Repair> repair) throws GuardException {
        // A repair may be cut short, so the doubt must outlive this gateway.
        awaitCheckpoint();
        boolean found = perform((ledger, look, session) -> {
            Optional<Doubt> doubt =
                    ledger.doubts.stream().filter(any -> any.id().equals(id)).findFirst();
            if (doubt.isPresent() && repair.isPresent()) {
                repair(ledger, session, doubt.get(), repair.get());
            }
            ledger.doubts.removeIf(any -> any.id().equals(id));
            ledger.revision.incrementAndGet();
            return doubt.isPresent();
        });
        awaitCheckpoint();
        return found;
    }

    private void repair(Ledger ledger, Session session, Doubt doubt, Doubt.Repair how) throws IOException {
        if (how == Doubt.Repair.REBUILD && !keeper.views.unfinished().isEmpty()) {
            throw new RefusedException(
                    RefusedException.BAD_ARGUMENTS,
                    409,
                    "A commit is still waiting for a view, and would be counted twice");
        }
        guard.writes().run(session, () -> guard.store().table().repair(session, doubt, how));
        if (how == Doubt.Repair.REBUILD) {
            ledger.doubts.removeIf(other -> other.view().equals(doubt.view()));
        }
    }

    /** Lets the commits in flight end, saves a checkpoint and gives the table up. */
    @Override
    public void close() {
        closed = true;
        CompletableFuture<Void> ended = keeper.close();
        start();
        guard.scheduler().await(ended);
    }

    static UnavailableException closed(TableName table) {
        return new MovedException("The guard of " + table + " is being stopped or replaced");
    }

    void awaitCheckpoint() throws GuardException {
        Futures.get(guard.scheduler(), unlessClosed(keeper.checkpointer.nextSaved()));
    }

    <T> T perform(Errands.Chore<T> chore) throws GuardException {
        return Futures.get(guard.scheduler(), unlessClosed(keeper.errands.add(chore)));
    }

    private Term termAfter(CompletableFuture<Void> looked) throws GuardException {
        Futures.get(guard.scheduler(), unlessClosed(looked));
        return Objects.requireNonNull(keeper.term);
    }

    /** Whoever began to wait after the keeper's last round is dismissed here. */
    private <T> CompletableFuture<T> unlessClosed(CompletableFuture<T> waiting) {
        if (closed) {
            var unused = keeper.close().thenRun(() -> keeper.dismiss(Long.MAX_VALUE, closed(guard.table())));
        }
        return waiting;
    }
}
