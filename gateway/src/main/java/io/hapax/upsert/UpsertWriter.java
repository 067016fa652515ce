package io.hapax.upsert;

import io.hapax.api.Doubt;
import io.hapax.api.GuardException;
import io.hapax.api.InsertResult;
import io.hapax.api.RefusedException;
import io.hapax.api.UnavailableException;
import io.hapax.api.Verdicts;
import io.hapax.api.VerifyReport;
import io.hapax.protocol.Serving;
import io.hapax.protocol.TableContext;
import io.hapax.protocol.TableState;
import io.hapax.protocol.TableWriter;
import io.hapax.rows.Batch;
import io.hapax.rows.Keys;
import io.hapax.types.TableSchema;
import io.hapax.upsert.merge.Changes;
import io.hapax.upsert.merge.UpsertSchema;
import io.hapax.upsert.merge.Write;
import java.io.IOException;
import java.nio.file.Path;
import java.util.BitSet;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * Folds rows into a primary-key table. One commit is in flight at a time, which keeps the offsets in order and lets each row
 * see all before it. Thread-safe.
 */
public final class UpsertWriter extends TableWriter<UpsertState> {
    /** How often rows are sent again, after nothing but the connection or session failed, before the sender is told. */
    private static final int MAX_RETRIES = 2;

    private final UpsertSchema rules;
    private final UpsertBackend storage;
    private final RowCache cache;

    /** Of the last state. Offsets and ids go on from it. */
    private @Nullable UpsertCache mirror;

    UpsertWriter(TableContext context, UpsertSchema rules, UpsertBackend storage, RowCache cache, Path directory) {
        super(context, directory);
        this.rules = rules;
        this.storage = storage;
        this.cache = cache;
    }

    @Override
    protected UpsertState open(TableState.Restored restored) throws IOException {
        mirror = new UpsertCache(rules, restored, cache.newSection(), mirror);
        return new UpsertState(context, mirror, storage, restored);
    }

    /** @param batch must be {@link Changes} */
    @Override
    public CompletableFuture<InsertResult> submit(Batch batch, TableSchema scannedUnder, long arrival) {
        return spawn(batch, () -> write(new PendingUpsert((Changes) batch), arrival));
    }

    private InsertResult write(PendingUpsert upsert, long arrival) throws GuardException {
        Write.Operation operation = upsert.changes.write.operation();
        // A merge cannot be undone, so its snapshot comes first. A lookup is content with the last second's.
        long stamp = operation == Write.Operation.LOOKUP || operation == Write.Operation.INSERT_IF_ABSENT ? 0 : arrival;
        Object group = this;
        for (int retries = 0; !upsert.undecided.isEmpty(); ) {
            Serving<UpsertState> serving = servingAfter(stamp);
            upsert.failure = Optional.empty();
            serving.commits()
                    .write(
                            upsert,
                            group,
                            upsert.sizeBytes(),
                            (all, session) -> serving.state().commit(all, session, serving.commits()));
            if (upsert.refusal != null) {
                throw upsert.refusal;
            }
            PendingUpsert.Failure failure = upsert.failure.orElse(null);
            if (failure != null && !isSettled(upsert, failure, serving)) {
                if (failure.error() instanceof RefusedException refusal
                        && failure.shared()
                        && refusal.mayBeCausedByRows()) {
                    group = upsert;
                } else if (failure.error() instanceof RefusedException || retries++ >= MAX_RETRIES) {
                    throw failure.error();
                }
            }
        }
        return new InsertResult(upsert.changes.keys().count(), upsert.written, upsert.unchanged, List.of());
    }

    /** Returns whether all the rows have landed after all. */
    private boolean isSettled(PendingUpsert upsert, PendingUpsert.Failure failure, Serving<UpsertState> before)
            throws GuardException {
        if (failure.draft().isPresent()) {
            if (!serving().state().equals(before.state())) {
                throw new UnavailableException(
                        "The gateway had to reload " + table() + ", and cannot tell which rows landed",
                        failure.error());
            }
            failure.draft().get().settle(upsert, false);
        }
        return upsert.undecided.isEmpty();
    }

    /** Returns once every commit so far has been accounted for, in a checkpoint too. */
    void checkpointAll() throws GuardException {
        invalidate();
        serving();
        awaitCheckpoint();
    }

    private RefusedException onlyForGuardedTables() {
        return RefusedException.badArguments(
                400, "Table " + table() + " is a primary-key table, and this is for guarded tables");
    }

    @Override
    public BitSet holds(Keys keys, TableSchema encodedUnder) throws GuardException {
        throw onlyForGuardedTables();
    }

    @Override
    public BitSet knows(Keys keys) throws GuardException {
        throw onlyForGuardedTables();
    }

    @Override
    public Verdicts vouch(Batch batch, TableSchema encodedUnder) throws GuardException {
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
}
