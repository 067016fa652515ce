package io.hapax.dedup;

import io.hapax.api.Doubt;
import io.hapax.api.GuardException;
import io.hapax.api.GuardFutures;
import io.hapax.api.GuardStatus;
import io.hapax.parts.TableSnapshot;
import io.hapax.protocol.Backoff;
import io.hapax.protocol.Checkpoint;
import io.hapax.protocol.CommitQueue;
import io.hapax.protocol.Serving;
import io.hapax.protocol.Session;
import io.hapax.protocol.SyncedParts;
import io.hapax.protocol.TableContext;
import io.hapax.protocol.TableState;
import io.hapax.rows.Keys;
import io.hapax.sql.TableName;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.roaringbitmap.RoaringBitmap;

/**
 * All that a gateway knows of a guarded table while it owns it: the keys, and the work that keeps them and the views
 * true to the table. The package-private members are for any thread.
 */
public final class DedupState implements TableState {

    final TableContext context;
    final KeySet keys;
    final KeyLookups lookups;
    final RowCounts counts;
    final RecentKeys recentKeys;
    final EmptiedTable emptied;
    final Doubts doubts;
    final ViewRetries viewRetries;
    final RemovedRows removedRows;
    final Failover failover;
    final Rescan rescan;
    final TableSync sync;

    /** Failed commits whose rows have yet to be looked for. */
    final AtomicInteger failedCommits = new AtomicInteger();

    /** Counts the snapshots by which rows may have left parts that had not been read. */
    final AtomicLong unsyncedLosses = new AtomicLong();

    /** Fails once the state has been given up. */
    final CompletableFuture<Void> closed = new CompletableFuture<>();

    /** Whether no checkpoint has the keys that the table held when it was first read. */
    volatile boolean adopted;

    private final Server server;
    private final DedupWriter.ErasedKeySource erasedKeys;
    private boolean knowsErasedKeys;

    /** Lets background work wait until the table is served, under a snapshot that began after a stamp. */
    interface Server {
        Serving<DedupState> servingAfter(long stamp) throws GuardException;
    }

    DedupState(TableContext context, Restored restored, Server server, DedupWriter.ErasedKeySource erasedKeys)
            throws IOException {
        Optional<SyncedParts> saved = restored.checkpoint().map(Checkpoint::synced);
        this.context = context;
        this.server = server;
        this.erasedKeys = erasedKeys;
        this.keys = new KeySet(
                restored.dictionaries(),
                restored.checkpoint().map(Checkpoint::segments).orElse(List.of()));
        this.lookups = new KeyLookups(context);
        this.counts = new RowCounts(saved.map(SyncedParts::duplicateRows).orElse(0L));
        this.recentKeys = new RecentKeys(context, counts);
        this.emptied = new EmptiedTable(this);
        this.doubts = new Doubts(context, keys, restored.doubts());
        this.viewRetries = new ViewRetries(this);
        this.removedRows = new RemovedRows(this);
        this.failover = new Failover(this);
        this.rescan = new Rescan(this, saved.map(SyncedParts::needsScan).orElse(false));
        this.sync = new TableSync(this, restored);
    }

    @Override
    public int parallelCommits() {
        return Session.FOR_COMMITS;
    }

    @Override
    public LateCommits lateCommits() {
        return LateCommits.TOLERATED;
    }

    @Override
    public TableSnapshot recover(Session session, Progress progress) throws IOException {
        TableSnapshot now = sync.recover(session, progress);
        if (!knowsErasedKeys) {
            erasedKeys.read(now.definition().schema(), keys::markErased);
            knowsErasedKeys = true;
        }
        return failover.seen(now);
    }

    @Override
    public TableSnapshot follow(Session session, CommitQueue commits, Reason reason) throws IOException {
        return failover.seen(sync.follow(session, commits, reason));
    }

    @Override
    public boolean isDue() {
        return sync.isDue();
    }

    @Override
    public long revision() {
        return keys.revision();
    }

    @Override
    public Checkpoint capture(boolean last) {
        return sync.capture(last);
    }

    @Override
    public GuardStatus.Contents contents() {
        long absent = keys.count(bucket -> RoaringBitmap.or(
                context.options.forever() ? new RoaringBitmap() : bucket.absent,
                RoaringBitmap.and(bucket.erased, bucket.stored)));
        return new GuardStatus.Contents(
                keys.count(bucket -> bucket.stored) - absent,
                keys.indexBytes(),
                counts.duplicateRows(),
                viewRetries.size(),
                doubts.all(),
                Stream.of(sync.attention().stream(), removedRows.attention().stream(), failover.attention().stream())
                        .flatMap(warnings -> warnings)
                        .toList());
    }

    @Override
    public void close(GuardException error) {
        closed.completeExceptionally(error);
        keys.close();
    }

    /** Waits until this state serves the table, under a snapshot that began after the stamp. */
    Serving<DedupState> servingAfter(long stamp) throws GuardException {
        requireOpen();
        Serving<DedupState> serving = server.servingAfter(stamp);
        requireOpen();
        return serving;
    }

    void requireOpen() throws GuardException {
        if (closed.isDone()) {
            GuardFutures.get(context.scheduler, closed);
        }
    }

    /** Repeats a step until it succeeds, or the state is given up. */
    <T> T retrying(GuardFutures.Task<T> step, Consumer<GuardException> onFailure) throws GuardException {
        var backoff = new Backoff(Duration.ofMillis(200), Duration.ofSeconds(5));
        while (true) {
            try {
                return step.run();
            } catch (IOException failure) {
                requireOpen();
                onFailure.accept(context.explain(failure));
                context.scheduler.await(closed, backoff.next());
            }
        }
    }

    /** Puts the views in doubt over the rows with these keys, however long that takes. */
    List<Doubt> doubt(List<TableName> views, Doubt.Kind kind, Keys rows, String reason) throws GuardException {
        var raised = new ArrayList<Doubt>();
        for (TableName name : views) {
            raised.addAll(retrying(
                    () -> {
                        Serving<DedupState> serving = servingAfter(0);
                        return serving.commits()
                                .inSession(session -> doubts.aboutKeys(
                                        session, serving.snapshot(), List.of(name), kind, rows, reason));
                    },
                    failure -> {}));
        }
        return raised;
    }
}
