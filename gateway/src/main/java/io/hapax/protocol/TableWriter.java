package io.hapax.protocol;

import io.hapax.api.AuditTrail;
import io.hapax.api.DedupTable;
import io.hapax.api.GuardException;
import io.hapax.api.GuardFutures;
import io.hapax.api.GuardOptions;
import io.hapax.api.GuardStatus;
import io.hapax.api.InsertFailures;
import io.hapax.api.InsertResult;
import io.hapax.api.Role;
import io.hapax.api.UnavailableException;
import io.hapax.concurrent.LogicalClock;
import io.hapax.rows.Batch;
import io.hapax.sql.TableName;
import io.hapax.types.TableSchema;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/**
 * One gateway's writer of one table. A subclass decides what becomes of each row. This class gives it the right to write,
 * and a state that has caught up with the table. Thread-safe; a method that returns no future may block.
 */
public abstract class TableWriter<S extends TableState> implements DedupTable, AutoCloseable {
    /** A SQL function may be running inside a commit that the snapshot waits for, so it waits no longer than this. */
    private static final Duration READER_TIMEOUT = Duration.ofSeconds(1);

    protected final TableContext context;
    private final TableCoordinator<S> coordinator;
    private final AtomicBoolean started = new AtomicBoolean();

    /**
     * What the other gateways need to know of a writer.
     *
     * @param epoch under which it last wrote
     * @param checkpoint the last that it stored
     * @param warm whether, as the standby, it holds the keys
     * @param pinned whether, as the owner, it goes on without a replica that another gateway might have to wait for
     */
    public record Standing(long epoch, long checkpoint, boolean warm, boolean pinned) {}

    /** @param directory for the dictionaries' files, which are only a cache */
    @SuppressWarnings("this-escape") // The coordinator does not run before start().
    protected TableWriter(TableContext context, Path directory) {
        this.context = context;
        this.coordinator = new TableCoordinator<>(context, new Recovery<>(context, this::open, directory));
    }

    /** Makes the state of its kind of table. Called by the coordinator after each take-over. */
    protected abstract S open(TableState.Restored restored) throws IOException;

    /** Begins to act on its role. Requests wait until an owner has taken the table over. */
    public final void start() {
        if (started.compareAndSet(false, true)) {
            context.scheduler.spawn(coordinator::run);
        }
    }

    /**
     * Changes its role, which is owner at first. An owner that is made owner again takes the table back from a gateway
     * that has fenced it.
     *
     * @return completes once a former owner has given the table up
     */
    public final CompletableFuture<Void> assume(Role role) {
        return coordinator.assume(role);
    }

    /** Tells a standby that the owner has stored another checkpoint. */
    public final void follow() {
        coordinator.standby.noticeCheckpoint();
    }

    /** Asks for a snapshot soon, because the table seems to have changed. */
    public final void notice() {
        coordinator.noticeChange();
    }

    /** Tells it that {@code hapax.owners} has changed. */
    public final void noticeOwners() {
        coordinator.recovery.fence.noticeOwners();
    }

    /** Makes the next insert wait for a snapshot, because the table may have changed. */
    public final void invalidate() {
        context.barrier.invalidate();
    }

    /** Never blocks. */
    public final Standing standing() {
        return new Standing(
                lastServed().map(last -> last.epoch().number()).orElse(0L),
                coordinator.recovery.checkpointer.savedSequence(),
                coordinator.standby.isWarm(),
                !context.writes.late(any -> true).isEmpty()
                        || lastServed()
                                .flatMap(last -> last.snapshot().lacksPartsOf())
                                .isPresent());
    }

    /** It may be out of date, and its queue closed. Never blocks. */
    public final Optional<Serving<S>> lastServed() {
        return Optional.ofNullable(coordinator.recovery.serving);
    }

    /** Waits until the table is served, under a snapshot that is newer than its last known change. */
    public final Serving<S> serving() throws GuardException {
        return servingAfter(0);
    }

    /** The same, under a snapshot that began after that logical time. */
    public final Serving<S> servingAfter(long time) throws GuardException {
        long began = context.scheduler.nanos();
        for (long least = time;
                !context.scheduler.hasPassed(TableContext.TIMEOUT, began);
                least = LogicalClock.next()) {
            if (!await(context.barrier.after(least), TableContext.TIMEOUT)) {
                break;
            }
            Optional<Serving<S>> open =
                    lastServed().filter(last -> !last.commits().isClosed());
            if (open.isPresent()) {
                return open.get();
            }
        }
        GuardStatus.Progress progress = coordinator.state.status().progress();
        throw new UnavailableException(
                progress == null
                        ? "The gateway is still waiting for ClickHouse to answer about " + table()
                        : "The keys of %s are being read (%d of %d)"
                                .formatted(table(), progress.rowsRead(), progress.rowsExpected()));
    }

    /** For SQL that may be running inside one of this table's commits. It does not wait for those to end. */
    protected final Serving<S> servingForReader() throws GuardException {
        // Asking for a snapshot would take the table back, which only an insert may do.
        if (coordinator.isStandingBy()) {
            throw coordinator.moved();
        }
        context.scheduler.await(context.barrier.after(0), READER_TIMEOUT);
        Optional<Serving<S>> last = lastServed().filter(any -> !coordinator.recovery.isIncomplete());
        return last.isPresent() ? last.get() : serving();
    }

    /** Returns once a checkpoint that was captured after this call is stored. */
    public final void awaitCheckpoint() throws GuardException {
        if (!await(coordinator.recovery.checkpointer.nextSaved(), Duration.ofHours(1))) {
            throw new UnavailableException("The checkpoint of " + table() + " is still being stored");
        }
    }

    /** Returns false if the time runs out. It throws if the coordinator has ended, since nobody would answer. */
    private boolean await(CompletableFuture<Void> event, Duration limit) throws GuardException {
        if (!event.isDone() && coordinator.ended.isDone()) {
            throw coordinator.closed();
        }
        context.scheduler.await(event, limit);
        if (event.isDone()) {
            GuardFutures.get(context.scheduler, event);
        }
        return event.isDone();
    }

    /** Runs a batch's work, and counts it. */
    protected final InsertResult counted(Batch batch, GuardFutures.Task<InsertResult> work) throws GuardException {
        context.counters.queuedBytes.add(batch.sizeBytes());
        try {
            InsertResult result = GuardFutures.run(work);
            context.counters.add(result);
            return result;
        } finally {
            context.counters.queuedBytes.add(-batch.sizeBytes());
        }
    }

    /** Null without an audit. */
    protected AuditTrail.@Nullable Status auditStatus() {
        return null;
    }

    @Override
    public final TableName table() {
        return context.table;
    }

    @Override
    public final GuardOptions options() {
        return context.options;
    }

    @Override
    public final TableSchema schema() throws GuardException {
        return serving().snapshot().definition().schema();
    }

    @Override
    public final TableSchema schemaAfter(long arrival) throws GuardException {
        return servingAfter(arrival).snapshot().definition().schema();
    }

    @Override
    public final TableSchema keySchema() throws GuardException {
        return servingForReader().snapshot().definition().schema();
    }

    @Override
    public void refresh(Duration timeout) {
        if (!coordinator.isStandingBy()) {
            notice();
            context.scheduler.await(context.barrier.after(arrive()), timeout);
        }
    }

    @Override
    public final GuardStatus status() {
        CoordinatorState.Status status = coordinator.state.status();
        return new GuardStatus(
                status.state(),
                status.message(),
                status.progress(),
                lastServed().map(last -> last.state().contents()).orElse(GuardStatus.Contents.NONE),
                context.counters.snapshot(),
                context.counters.failures.recent(),
                auditStatus());
    }

    /** For the front end, which alone sees every way in which an insert can fail. */
    public final InsertFailures failures() {
        return context.counters.failures;
    }

    /** Lets the commits in flight end, saves a checkpoint and gives the table up. */
    @Override
    public final void close() {
        coordinator.close();
        start();
        context.scheduler.await(coordinator.ended);
        coordinator.failWaiters(coordinator.closed());
    }
}
