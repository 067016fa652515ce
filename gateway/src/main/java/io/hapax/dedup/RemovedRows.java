package io.hapax.dedup;

import io.hapax.api.GuardException;
import io.hapax.api.GuardFutures;
import io.hapax.concurrent.LogicalClock;
import io.hapax.parts.Definition;
import io.hapax.parts.PartFilter;
import io.hapax.parts.TableSnapshot;
import io.hapax.protocol.TableContext;
import io.hapax.rows.Batch;
import io.hapax.rows.Keys;
import io.hapax.rows.RowSets;
import io.hapax.types.TableSchema;
import java.io.IOException;
import java.time.Duration;
import java.util.BitSet;
import java.util.Optional;

/**
 * Decides the rows whose key is stored and has no row in the table. Thread-safe.
 *
 * <table>
 *   <caption>The first line that applies</caption>
 *   <tr><td>The table's TTL would delete the row now<td>A duplicate
 *   <tr><td>ClickHouse lost the earlier row<td>Stored again; the views are put in doubt
 *   <tr><td>No view counts the earlier row, or the sender asks for a reload<td>Stored again
 *   <tr><td>Otherwise only a person knows what is right<td>Neither; the sender is told
 * </table>
 */
final class RemovedRows {
    /** How long the status tells of a refusal. */
    private static final Duration SHOWN = Duration.ofHours(1);

    private final DedupState state;
    private final TableContext context;
    private long refusedRows;
    private long refusedNanos;

    /** Rows in neither set are to be decided again; the keys of those that may be stored have been forgotten. */
    record Verdict(BitSet expired, BitSet refused) {}

    RemovedRows(DedupState state) {
        this.state = state;
        this.context = state.context;
    }

    /** The rows' keys must be reserved and marked as absent. */
    Verdict decide(Batch batch, BitSet rows, TableSnapshot snapshot) throws GuardException {
        Keys keys = batch.keys();
        Definition table = snapshot.definition();
        BitSet expired = table.expires() ? expiredAmong(batch, rows, table) : new BitSet();
        BitSet others = RowSets.minus(rows, expired);

        BitSet lost = state.keys.select(keys, others, (bucket, id) -> bucket.lost.contains(id));
        reportLost(snapshot, state.keys.forgetAbsent(state.keys.idsOf(keys, lost)));
        others.andNot(lost);
        if (table.views().isEmpty() || batch.format().reloads()) {
            state.keys.forgetAbsent(state.keys.idsOf(keys, others));
            note(0);
            return new Verdict(expired, new BitSet());
        }
        if (!others.isEmpty() && state.emptied.checkSoon()) {
            state.servingAfter(LogicalClock.next());
        }
        BitSet refused = state.keys.select(keys, others, (bucket, id) -> bucket.absent.contains(id));
        if (!refused.isEmpty()) {
            note(refused.cardinality());
        }
        return new Verdict(expired, refused);
    }

    private BitSet expiredAmong(Batch batch, BitSet rows, Definition table) throws GuardException {
        try {
            return batch.keys()
                    .rowsIn(
                            context.store
                                    .table()
                                    .expired(table.schema(), batch, rows)
                                    .toSet(),
                            rows);
        } catch (IOException failure) {
            throw context.explain(failure);
        }
    }

    /** Makes those of the rows' keys new again that the whole table has no row for. They must be reserved. Returns how many. */
    long forgetMissing(Keys some, BitSet rows, TableSchema schema, GuardFutures.Task<?> beforeForgetting)
            throws IOException {
        BitSet missing = RowSets.minus(
                rows,
                state.lookups
                        .find(schema, some, rows, KeyLookups.Scope.ALL, PartFilter.ALL, false)
                        .await());
        beforeForgetting.run();
        Ids ids = state.keys.idsOf(some, missing);
        // A key whose row has expired is still verified.
        state.keys.unverify(ids);
        state.keys.markAbsent(ids);
        return state.keys.forgetAbsent(ids);
    }

    /**
     * For the keys of a commit whose outcome was unknown. A read may have come across their rows on a replica that then found
     * that Keeper never took them. Those are forgotten, as rows that ClickHouse has lost.
     */
    void forgetUnlanded(Keys some, BitSet rows, TableSnapshot now) throws IOException {
        BitSet seen = state.keys.select(some, rows, (bucket, id) -> bucket.stored.contains(id));
        Ids ids = state.keys.idsOf(some, seen);
        state.keys.reserve(ids);
        try {
            reportLost(now, forgetMissing(some, seen, now.definition().schema(), () -> true));
        } finally {
            state.keys.releaseReservations(ids);
        }
    }

    void reportLost(TableSnapshot snapshot, long rows) {
        state.doubts.aboutLostRows(
                snapshot, snapshot.definition().viewNames(), rows, "ClickHouse restarted, or a replica was lost");
    }

    /** Counts refused rows for the status. A reload passes 0, which clears the notice. */
    private synchronized void note(long refused) {
        refusedRows = refused == 0 ? 0 : refusedRows + refused;
        refusedNanos = context.scheduler.nanos();
    }

    synchronized Optional<String> attention() {
        return refusedRows == 0 || context.scheduler.hasPassed(SHOWN, refusedNanos)
                ? Optional.empty()
                : Optional.of(
                        ("%d rows were refused because their keys' rows had been removed, and a view may still count"
                                        + " them. Set \"remember\": \"forever\" to drop such rows as duplicates, or send them with"
                                        + " hapax_reload=1 to store them again")
                                .formatted(refusedRows));
    }
}
