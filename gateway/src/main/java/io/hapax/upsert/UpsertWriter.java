package io.hapax.upsert;

import io.hapax.api.Doubt;
import io.hapax.api.GuardException;
import io.hapax.api.GuardFutures;
import io.hapax.api.InsertResult;
import io.hapax.api.RefusedException;
import io.hapax.api.UnavailableException;
import io.hapax.api.Verdicts;
import io.hapax.api.VerifyReport;
import io.hapax.protocol.CommitQueue;
import io.hapax.protocol.Retries;
import io.hapax.protocol.Serving;
import io.hapax.protocol.TableContext;
import io.hapax.protocol.TableState;
import io.hapax.protocol.TableWriter;
import io.hapax.rows.Batch;
import io.hapax.rows.Keys;
import io.hapax.rows.RowSets;
import io.hapax.types.TableSchema;
import io.hapax.upsert.merge.Changes;
import io.hapax.upsert.merge.UpsertSchema;
import io.hapax.upsert.merge.Write;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Writes a primary-key table. Each bucket has one commit in flight at a time, which keeps its offsets in order and lets each
 * row see all earlier ones. A large batch is split by bucket into commits that overlap. Thread-safe.
 */
public final class UpsertWriter extends TableWriter<UpsertState> {

    /** How many commits may overlap. Each bucket belongs to the lane of its number modulo this. */
    static final int LANES = 4;

    /** Fewer rows than these are not worth a part of their own. */
    private static final int MIN_SPLIT_ROWS = 8192;

    private final UpsertSchema schema;
    private final UpsertBackend storage;
    private final RowCache rowCache;

    /** The last state's, whose offsets and ids the next state continues. */
    private @Nullable UpsertCache cache;

    UpsertWriter(TableContext context, UpsertSchema schema, UpsertBackend storage, RowCache rowCache, Path directory) {
        super(context, directory);
        this.schema = schema;
        this.storage = storage;
        this.rowCache = rowCache;
    }

    @Override
    protected UpsertState open(TableState.Restored restored) throws IOException {
        cache = new UpsertCache(schema, restored, rowCache.newSection(), cache);
        return new UpsertState(context, cache, storage, restored);
    }

    InsertResult submit(Batch batch, GuardFutures.Task<InsertResult> write) throws GuardException {
        return counted(batch, write);
    }

    /** Starts the snapshot that the write will wait for, so that it is taken while the rows are read and scanned. */
    void prepare(Write write) {
        if (!write.ignoresStoredRows()) {
            var unused = context.barrier.after(arrive());
        }
    }

    void count(InsertResult result) {
        context.counters.add(result);
    }

    /**
     * A merge cannot be undone, so it waits for a snapshot, which shows whether rows have been removed directly. Rows that
     * replace the stored ones need only know that the table is still there, which takes ClickHouse far less time.
     *
     * @param arrival the snapshot must have begun after this; 0 accepts the last one
     */
    InsertResult write(Changes changes, long arrival) throws GuardException {
        long stamp = (changes.write.ignoresStoredRows() && isStillThere()) ? 0 : arrival;
        int rows = changes.rows.count();
        int most = changes.mayBeSplit() ? Math.min(Math.min(schema.buckets, LANES), rows / MIN_SPLIT_ROWS) : 1;
        int pieces = Math.max(1, Integer.highestOneBit(most));
        var others = new ArrayList<CompletableFuture<BitSet>>();
        for (int piece = 1; piece < pieces; piece++) {
            int number = piece;
            others.add(GuardFutures.spawn(context.scheduler, () -> write(changes, number, pieces, stamp)));
        }
        BitSet written;
        try {
            written = write(changes, 0, pieces, stamp);
        } finally {
            others.forEach(context.scheduler::await);
        }
        for (CompletableFuture<BitSet> other : others) {
            written.or(GuardFutures.get(context.scheduler, other));
        }
        BitSet unchanged = RowSets.minus(RowSets.all(changes.rows), written);
        return InsertResult.of(rows, written.cardinality(), unchanged, new BitSet(), List.of());
    }

    private boolean isStillThere() {
        try {
            return storage.hasView();
        } catch (IOException unknown) {
            return false;
        }
    }

    /** Writes the rows of one of so many sets of buckets, and returns those that changed the table. */
    private BitSet write(Changes changes, int piece, int pieces, long stamp) throws GuardException {
        var upsert = new PendingUpsert(changes, bucket -> bucket % pieces == piece);
        int lanes = IntStream.range(0, LANES)
                .filter(lane -> lane % pieces == piece)
                .map(lane -> 1 << lane)
                .sum();
        var retries = new Retries();
        while (!upsert.undecided.isEmpty()) {
            Serving<UpsertState> serving = servingAfter(stamp);
            CommitQueue commits = serving.commits();
            upsert.failure = Optional.empty();
            upsert.refusal = null;
            upsert.needsIds = false;
            commits.write(
                    upsert,
                    retries.alone() ? upsert : lanes,
                    lanes,
                    upsert.sizeBytes(),
                    (group, session) -> serving.state().commit(group, session, commits));
            PendingUpsert.Failure failure = upsert.failure.orElse(null);
            if (failure == null && upsert.refusal != null) {
                throw upsert.refusal;
            }
            if (failure != null && !hasLanded(upsert, failure, serving.state())) {
                retries.allowAfter(failure.error(), failure.shared());
            }
            if (failure == null && upsert.needsIds) {
                reserveIds(serving.state());
            }
        }
        var written = new BitSet();
        upsert.written.stream().forEach(place -> written.set(upsert.rows[place]));
        return written;
    }

    private void reserveIds(UpsertState state) throws GuardException {
        UpsertCache known = state.cache;
        long[] wanted = known.reservation.request(known.idsAssigned());
        known.revision.incrementAndGet();
        awaitCheckpoint();
        // The checkpoint may be a later state's. This one then takes no more commits.
        if (serving().state().equals(state)) {
            known.reservation.confirm(wanted);
        }
    }

    /** Waits for the recovery, settles the rows that it found in the table, and returns whether those are all. */
    private boolean hasLanded(PendingUpsert upsert, PendingUpsert.Failure failure, UpsertState before)
            throws GuardException {
        if (failure.batch().isPresent() && !serving().state().equals(before)) {
            throw new UnavailableException(
                    "The gateway had to reload " + table() + ", and cannot tell which rows landed", failure.error());
        }
        failure.batch().ifPresent(batch -> upsert.settle(row -> batch.hasLanded(upsert, row)));
        return upsert.undecided.isEmpty();
    }

    /** Returns once a checkpoint covers every commit so far. */
    Serving<UpsertState> checkpointAll() throws GuardException {
        invalidate();
        serving();
        awaitCheckpoint();
        return serving();
    }

    private RefusedException onlyForGuardedTables() {
        return RefusedException.badArguments(
                400, "Table " + table() + " is a primary-key table, and this is for guarded tables");
    }

    @Override
    public BitSet containsCached(Keys keys, TableSchema encodedUnder) throws GuardException {
        throw onlyForGuardedTables();
    }

    @Override
    public BitSet containsFresh(Keys keys) throws GuardException {
        throw onlyForGuardedTables();
    }

    @Override
    public Verdicts checkForOtherShard(Batch batch, TableSchema encodedUnder) throws GuardException {
        throw onlyForGuardedTables();
    }

    @Override
    public void markErased(Keys keys, TableSchema encodedUnder) throws GuardException {
        throw onlyForGuardedTables();
    }

    @Override
    public void reportCountedDuplicates(int shard, long rows) throws GuardException {
        throw onlyForGuardedTables();
    }

    @Override
    public int forget(Keys keys) throws GuardException {
        throw onlyForGuardedTables();
    }

    @Override
    public VerifyReport verify() throws GuardException {
        throw onlyForGuardedTables();
    }

    @Override
    public boolean settleDoubt(String id, Optional<Doubt.Repair> repair) {
        return false;
    }

    /** Rows come through an {@link UpsertSink}, which knows what to do with them. */
    @Override
    public InsertResult submit(Batch batch, TableSchema scannedUnder, long arrival) throws GuardException {
        throw onlyForGuardedTables();
    }
}
