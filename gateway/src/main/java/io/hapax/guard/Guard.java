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
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;

/** Stores each key of one table once. Thread-safe; a method that returns no future may block. */
public final class Guard implements Receiver, AutoCloseable {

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

    /** Begins to take the table over. Until that is done, requests wait. */
    public void start() {
        if (started.compareAndSet(false, true)) {
            guard.scheduler().spawn(keeper::run);
        }
    }

    /** Reports duplicates to the trail from now on, and closes it with itself. */
    public void auditTo(AuditTrail destination) {
        trail = Optional.of(destination);
    }

    public Optional<AuditTrail.Status> auditStatus() {
        return trail.map(AuditTrail::status);
    }

    @Override
    public TableName table() {
        return guard.table();
    }

    public GuardOptions options() {
        return guard.options();
    }

    @Override
    public long arrive() {
        return keeper.freshness.stamp();
    }

    /** The schema at the last look, which is newer than the last {@link #invalidate}. */
    @Override
    public TableSchema schema() throws GuardException {
        return termAfter(keeper.freshness.current()).look().definition().schema();
    }

    @Override
    public boolean takesRowsAsKeys() {
        return false;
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
        var submission =
                new Submission(batch, scannedUnder, arrival, guard.scheduler().nanos());
        policy.receive(submission, keeper.term);
        keeper.tally.queuedBytes.add(batch.sizeBytes());
        keeper.committer.admit(submission);
        var result = new CompletableFuture<Receipt>();
        var unused =
                submission.answer.whenComplete((receipt, failure) -> keeper.tally.queuedBytes.add(-batch.sizeBytes()));
        Futures.after(submission.answer, result, () -> acknowledge(submission, result));
        return unlessClosed(result);
    }

    private void acknowledge(Submission submission, CompletableFuture<Receipt> result) {
        Receipt receipt = submission.answer.join();
        if (trail.isPresent() && !submission.duplicates.isEmpty()) {
            trail.get().add(submission.batch, submission.duplicates, submission.scannedUnder);
        }
        keeper.tally.add(receipt);
        if (guard.options().forever()) {
            // The rows may be gone before a successor could read their keys.
            Futures.after(unlessClosed(keeper.checkpointer.nextSaved()), result, () -> result.complete(receipt));
        } else {
            result.complete(receipt);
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

    /** Waits, for at most that long, for a look that makes the status current. It takes no table back from another gateway. */
    public void refresh(Duration patience) {
        if (keeper.condition.state() != GuardStatus.State.STANDING_BY) {
            guard.scheduler().await(unlessClosed(keeper.freshness.lookedAfter(arrive())), patience);
        }
    }

    public GuardStatus status() {
        Keeper.Condition condition = keeper.condition;
        return new GuardStatus(
                condition.state(), condition.message(), condition.progress(), keeper.contents, keeper.tally.snapshot());
    }

    /** Which of the keys would be dropped as duplicates now. */
    public BitSet knows(Keys keys) throws GuardException {
        return perform((ledger, look, session) -> ledger.knows(keys));
    }

    /** For readers that must not wait for the commits in flight. Not for a primary-key table. */
    public Peephole peephole() {
        return keeper.peephole;
    }

    /** Forgets those of the keys that no row has, which takes a read of the whole table. Returns how many. */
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

    public Audit verify() throws IOException {
        return Audit.of(
                guard.store().table(),
                perform((ledger, look, session) -> new Audit.Baseline(ledger, ledger.live.copy(), look)));
    }

    /** Ends a doubt, after a repair if one is given. Returns false if there is no such doubt. */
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
        guard.store().table().repair(session, doubt, how);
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
        trail.ifPresent(AuditTrail::close);
    }

    static UnavailableException closed(TableName table) {
        return new UnavailableException("The guard of " + table + " is being stopped or replaced");
    }

    void awaitCheckpoint() throws GuardException {
        Futures.get(guard.scheduler(), unlessClosed(keeper.checkpointer.nextSaved()));
    }

    <T> T perform(Keeper.Chore<T> chore) throws GuardException {
        return Futures.get(guard.scheduler(), unlessClosed(keeper.perform(chore)));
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
