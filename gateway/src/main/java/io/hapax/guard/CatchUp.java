package io.hapax.guard;

import io.hapax.dictionary.SlotSet;
import io.hapax.guard.Parts.Growth;
import io.hapax.guard.Store.Table;
import io.hapax.guard.Store.Table.Census;
import java.io.IOException;
import java.util.Optional;

/**
 * Makes a ledger's live keys agree with the table, reading as little as it can: nothing if the gateway's own commits
 * explain the parts, the new rows if the old ones are all there, and otherwise everything. No commit may be in flight.
 * The ledger changes only when a read is complete, so a failed catch-up can be repeated.
 */
final class CatchUp {
    enum Result {
        EXPLAINED,
        READ_NEW_ROWS,
        REBUILT,
        /** The table changed under the read. Look again. */
        OVERTAKEN
    }

    interface Observer {
        /** A row whose key was not live. */
        void discovered(long slot, long block);
    }

    interface Progress {
        void advanced(long rowsRead, long rowsExpected) throws IOException;
    }

    private final Table table;
    private final boolean forever;
    private final Ledger ledger;
    private final Look look;
    private final Progress progress;
    private final Observer observer;
    private long forgotten;

    CatchUp(GuardContext guard, Ledger ledger, Look look, Progress progress, Observer observer) {
        this.progress = progress;
        this.table = guard.store().table();
        this.forever = guard.options().forever();
        this.ledger = ledger;
        this.look = look;
        this.observer = observer;
    }

    /** The number of keys that turned out to have no row. */
    long forgotten() {
        return forgotten;
    }

    /**
     * Catches up with the look.
     *
     * @param unbroken whether the server has provably run since the ledger's last look, so that no block number has
     *     been used twice
     */
    Result run(boolean unbroken) throws IOException {
        Coverage before = ledger.coverage;
        if (before == null || ledger.incomplete || !before.isOf(look.definition())) {
            return rebuild();
        }
        Optional<Growth> growth =
                look.parts().growthSince(before.parts(), look.clock().time());
        if (growth.isEmpty()) {
            return rebuild();
        }
        var newRows = RowRange.between(before.parts(), look.parts());
        if (unbroken && isOwnWork(growth.get(), newRows)) {
            // Own rows outnumber their keys where the guard only observes.
            ledger.cover(look, before.duplicateRows() + ledger.recentRows - ledger.recent.size());
            return Result.EXPLAINED;
        }
        // After a restart only an equal hash vouches for a part, so the old rows of every other part are checked too.
        RowRange range = unbroken
                ? newRows
                : new RowRange(
                        RowRange.ANY_BLOCK, newRows.lastBlock(), growth.get().unchanged());
        return readNewRows(before, growth.get(), range) ? Result.READ_NEW_ROWS : rebuild();
    }

    /** The count alone would miss own rows that were replaced by as many others; those leave a block number unused. */
    private boolean isOwnWork(Growth growth, RowRange newRows) throws IOException {
        if (!growth.exact() || !growth.gapless() || growth.rows() != ledger.recentRows) {
            return false;
        }
        return !growth.merged()
                || table.count(newRows).equals(new Census(growth.rows(), newRows.lastBlock() - newRows.afterBlock()));
    }

    private boolean readNewRows(Coverage before, Growth growth, RowRange range) throws IOException {
        long lastOldBlock = before.parts().lastBlock();
        Reading reading = read(range, lastOldBlock, growth.rows());
        if (reading.strangers > 0 || (growth.exact() ? reading.rows != growth.rows() : reading.rows < growth.rows())) {
            return false;
        }
        SlotSet missing = ledger.recent.copy();
        missing.removeAll(reading.keys);
        SlotSet olderToo = reading.keys.and(ledger.live);
        olderToo.removeAll(ledger.recent);
        if (!missing.isEmpty() && !forever && table.expiredRows(lastOldBlock) < missing.size()) {
            ledger.live.removeAll(missing);
            forgotten = missing.size();
        }
        ledger.live.addAll(reading.keys);
        ledger.cover(look, before.duplicateRows() + reading.repeats() + olderToo.size());
        return true;
    }

    private Result rebuild() throws IOException {
        Coverage before = ledger.coverage;
        if (forever
                && before != null
                && !before.keyTypes().equals(look.definition().keyTypes())) {
            throw new StoppedException(
                    ("The key's type changed from (%s) to (%s), so the keys remembered forever can no"
                                    + " longer be matched. Change it back, or release the guard and set it again")
                            .formatted(before.keyTypes(), look.definition().keyTypes()));
        }
        long expected = look.parts().rows();
        Reading reading = read(RowRange.allOf(look.parts()), RowRange.ANY_BLOCK, expected);
        if (!look.isMatchedBy(reading.rows)) {
            return Result.OVERTAKEN;
        }
        if (!forever) {
            forgotten = ledger.live.size() - ledger.live.and(reading.keys).size();
            ledger.live.clear();
        }
        ledger.live.addAll(reading.keys);
        ledger.cover(look, reading.repeats());
        ledger.revision.incrementAndGet();
        return Result.REBUILT;
    }

    private Reading read(RowRange range, long lastOldBlock, long expected) throws IOException {
        var reading = new Reading(ledger.newSet());
        table.read(look.definition(), range, (keys, blocks, exists) -> {
            long[] slots = ledger.resolve(keys).slots();
            for (int row = 0; row < slots.length; row++) {
                boolean known = ledger.live.contains(slots[row]);
                if (blocks[row] <= lastOldBlock) {
                    reading.strangers += exists[row] && !known ? 1 : 0;
                    continue;
                }
                reading.rows++;
                if (exists[row]) {
                    reading.visibleRows++;
                    reading.keys.add(slots[row]);
                    if (!known) {
                        observer.discovered(slots[row], blocks[row]);
                    }
                }
            }
            progress.advanced(reading.rows, expected);
        });
        return reading;
    }

    /** What a read found. Only {@code strangers} counts old rows: those whose key should have been live. */
    private static final class Reading {
        final SlotSet keys;
        long rows;
        long visibleRows;
        long strangers;

        Reading(SlotSet keys) {
            this.keys = keys;
        }

        long repeats() {
            return visibleRows - keys.size();
        }
    }
}
