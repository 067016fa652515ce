package io.hapax.guard;

import io.hapax.dictionary.SlotSet;
import io.hapax.guard.Parts.Growth;
import io.hapax.guard.Store.Table;
import io.hapax.guard.Store.Table.Census;
import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.stream.LongStream;

/**
 * Makes a ledger's live keys agree with the table, reading as little as it can: nothing if the gateway's own commits
 * explain the parts, the new rows if the old ones are all there, and otherwise everything. No commit may be in flight.
 * The ledger changes only when a read is complete, so a failed catch-up can be repeated.
 */
final class CatchUp {
    private static final long SLOWEST_LOOK_SECONDS = 60;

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
     * @param patient whether rows that a TTL may have taken under the read are worth another look
     */
    Result run(boolean unbroken, boolean patient) throws IOException {
        Coverage before = ledger.coverage;
        if (before == null || ledger.incomplete || !before.isOf(look.definition())) {
            return rebuild();
        }
        Growth growth =
                look.parts().growthSince(before.parts(), look.expiredBy()).orElse(null);
        if (growth == null) {
            // A slow look may show an expiry that its clock is too early for.
            boolean mayBeExpiry = look.parts()
                    .growthSince(before.parts(), look.expiredBy() + SLOWEST_LOOK_SECONDS)
                    .isPresent();
            return mayBeExpiry && patient ? Result.OVERTAKEN : rebuild();
        }
        var newRows = RowRange.between(before.parts(), look.parts());
        ledger.lastCountedBlock = Math.max(unbroken ? ledger.lastCountedBlock : 0, newRows.afterBlock());
        if (unbroken && isOwnWork(growth, newRows)) {
            // Own rows outnumber their keys where the guard only observes.
            ledger.cover(look, before.duplicateRows() + ledger.recentRows - ledger.recent.size());
            return Result.EXPLAINED;
        }
        Reading reading = readNewRows(growth, newRows, unbroken);
        if (reading.rows < growth.rows() && look.parts().hasTtl() && patient) {
            return Result.OVERTAKEN;
        }
        if (reading.strangers > 0 || (growth.exact() ? reading.rows != growth.rows() : reading.rows < growth.rows())) {
            return rebuild();
        }
        accept(reading, newRows, before);
        return Result.READ_NEW_ROWS;
    }

    /**
     * The count alone would miss own rows that were replaced by as many others. Dropped rows leave a block number
     * unused, and where a TTL took them, the others add a block that no commit accounts for.
     */
    private boolean isOwnWork(Growth growth, RowRange newRows) throws IOException {
        if (!growth.exact() || !growth.gapless() || growth.rows() != ledger.recentRows) {
            return false;
        }
        if (growth.merged() && !table.count(newRows).equals(new Census(growth.rows(), newRows.blocks()))) {
            return false;
        }
        return newRows.blocks() == ledger.recentCommits
                || (newRows.blocks() > ledger.recentCommits
                        && (!look.parts().hasTtl()
                                || table.expiredBlocks(newRows.afterBlock()).isEmpty()));
    }

    /**
     * Also checks the old rows of every changed part where nothing else vouches for them: after a restart, and when an
     * attached part, whose rows keep their old numbers, may hide behind rows that expired.
     */
    private Reading readNewRows(Growth growth, RowRange newRows, boolean unbroken) throws IOException {
        if (unbroken) {
            Reading reading = read(newRows, newRows.afterBlock(), growth.rows());
            if (growth.exact() || reading.leavesNoGap(newRows, Set.of())) {
                return reading;
            }
        }
        var changedParts = new RowRange(RowRange.ANY_BLOCK, newRows.lastBlock(), growth.unchanged());
        return read(changedParts, newRows.afterBlock(), growth.rows());
    }

    private void accept(Reading reading, RowRange newRows, Coverage before) throws IOException {
        SlotSet missing = ledger.recent.copy();
        missing.removeAll(reading.keys);
        SlotSet olderToo = reading.keys.and(ledger.live);
        olderToo.removeAll(ledger.recent);
        if (!missing.isEmpty() && !forever && !haveExpired(missing.size(), reading, newRows)) {
            ledger.live.removeAll(missing);
            forgotten = missing.size();
        }
        ledger.live.addAll(reading.keys);
        ledger.cover(look, before.duplicateRows() + reading.repeats() + olderToo.size());
    }

    /** Keeping a key in error loses its row, while forgetting one only lets an expired row in again. */
    private boolean haveExpired(long missingRows, Reading reading, RowRange newRows) throws IOException {
        var expired = new HashMap<>(table.expiredBlocks(newRows.afterBlock()));
        // A DELETE that empties a part leaves no more trace than a TTL does.
        expired.entrySet()
                .removeIf(block -> !block.getValue().wholly() && !reading.rowsByBlock.containsKey(block.getKey()));
        long taken = expired.entrySet().stream()
                .filter(block -> block.getKey() > ledger.lastCountedBlock)
                .mapToLong(block -> block.getValue().rows() - reading.rowsByBlock.getOrDefault(block.getKey(), 0L))
                .sum();
        ledger.lastCountedBlock = expired.keySet().stream().reduce(ledger.lastCountedBlock, Math::max);
        return taken == missingRows && reading.leavesNoGap(newRows, expired.keySet());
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
        ledger.rebuiltSinceSave = true;
        ledger.lastCountedBlock = 0;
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
                if (lastOldBlock != RowRange.ANY_BLOCK) {
                    reading.rowsByBlock.merge(blocks[row], 1L, Long::sum);
                }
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

        /** Left empty by a read of the whole table. */
        final Map<Long, Long> rowsByBlock = new HashMap<>();

        long rows;
        long visibleRows;
        long strangers;

        Reading(SlotSet keys) {
            this.keys = keys;
        }

        boolean leavesNoGap(RowRange newRows, Set<Long> expiredBlocks) {
            return LongStream.rangeClosed(newRows.afterBlock() + 1, newRows.lastBlock())
                    .allMatch(block -> rowsByBlock.containsKey(block) || expiredBlocks.contains(block));
        }

        long repeats() {
            return visibleRows - keys.size();
        }
    }
}
