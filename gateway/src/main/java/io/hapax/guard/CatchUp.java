package io.hapax.guard;

import io.hapax.dictionary.SlotSet;
import io.hapax.guard.Parts.Addition;
import io.hapax.guard.Parts.Growth;
import io.hapax.guard.Store.Table;
import io.hapax.guard.Store.Table.Census;
import io.hapax.guard.Store.Table.ExpiredBlock;
import java.io.IOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.ToLongFunction;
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
        void discovered(long slot, Block block);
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
        if (before == null
                || ledger.incomplete
                || !before.isOf(look.definition())
                || before.parts().replicated() != look.parts().replicated()) {
            return rebuild();
        }
        List<Addition> additions =
                look.parts().additionsSince(before.parts(), look.expiredBy()).orElse(null);
        if (additions == null) {
            // A slow look may show an expiry that its clock is too early for.
            boolean mayBeExpiry = look.parts()
                    .additionsSince(before.parts(), look.expiredBy() + SLOWEST_LOOK_SECONDS)
                    .isPresent();
            return mayBeExpiry && patient ? Result.OVERTAKEN : rebuild();
        }
        if (!unbroken) {
            ledger.lastCountedBlocks.clear();
        }
        before.parts()
                .bySeries()
                .forEach((series, parts) -> ledger.lastCountedBlocks.merge(series, parts.lastBlock(), Math::max));
        if (unbroken && isOwnWork(additions, before)) {
            // Own rows outnumber their keys where the guard only observes.
            ledger.cover(look, before.duplicateRows() + ledger.recentRows - ledger.recent.size());
            return Result.EXPLAINED;
        }
        var all = new Reading(ledger.newSet());
        for (Addition addition : additions) {
            Growth growth = addition.growth();
            Reading reading = readNewRows(growth, addition.newRows(), unbroken);
            if (reading.rows < growth.rows() && look.parts().hasTtl() && patient) {
                return Result.OVERTAKEN;
            }
            if (reading.strangers > 0
                    || (growth.exact() ? reading.rows != growth.rows() : reading.rows < growth.rows())) {
                return rebuild();
            }
            all.add(reading);
        }
        accept(all, additions, before);
        return Result.READ_NEW_ROWS;
    }

    /**
     * The count alone would miss own rows that were replaced by as many others. Dropped rows leave a block number
     * unused or, if they were the newest, an empty part. Where a TTL took some, the others add a block that no commit
     * accounts for. A replicated table need not keep such a part, so its new rows are always read.
     */
    private boolean isOwnWork(List<Addition> additions, Coverage before) throws IOException {
        boolean committed = ledger.recentRows > 0;
        if (committed && look.parts().replicated()) {
            return false;
        }
        if (!additions.stream().map(Addition::growth).allMatch(growth -> growth.exact() && growth.gapless())
                || additions.stream().mapToLong(added -> added.growth().rows()).sum() != ledger.recentRows) {
            return false;
        }
        long blocks = 0;
        for (Addition added : additions) {
            var expected = new Census(added.growth().rows(), added.newRows().blocks());
            if (added.growth().merged() && !table.count(added.newRows()).equals(expected)) {
                return false;
            }
            blocks += expected.blocks();
        }
        boolean mayHideExpiry = blocks > ledger.recentCommits && look.parts().hasTtl();
        return blocks >= ledger.recentCommits
                && (!mayHideExpiry || expiredSince(before).isEmpty())
                && !(committed && table.mayHaveLostBlocks(before.parts().lastBlock(), before.clock()));
    }

    private Map<Block, ExpiredBlock> expiredSince(Coverage before) throws IOException {
        Map<String, Parts> earlier = before.parts().bySeries();
        ToLongFunction<String> lastOf = series ->
                Optional.ofNullable(earlier.get(series)).map(Parts::lastBlock).orElse(RowRange.ANY_BLOCK);
        var expired = new HashMap<>(table.expiredBlocks(lastOf.applyAsLong("")));
        expired.keySet().removeIf(block -> block.number() <= lastOf.applyAsLong(block.series()));
        return expired;
    }

    /**
     * Also checks the old rows of every changed part where nothing else vouches for them: after a restart, and when rows
     * with old numbers may hide behind rows that expired. An attached part brings such rows, and so does a replica's
     * block that arrives after a later one.
     */
    private Reading readNewRows(Growth growth, RowRange newRows, boolean unbroken) throws IOException {
        if (unbroken && (growth.exact() || !look.parts().replicated())) {
            // A series that has only merged has no new block to ask for.
            List<RowRange> ranges = newRows.blocks() > 0 ? List.of(newRows) : List.of();
            Reading reading = read(ranges, newRows.afterBlock(), growth.rows());
            if (growth.exact() || reading.leavesNoGap(newRows, Set.of())) {
                return reading;
            }
        }
        var changedParts = new RowRange(newRows.series(), RowRange.ANY_BLOCK, newRows.lastBlock(), growth.unchanged());
        return read(List.of(changedParts), newRows.afterBlock(), growth.rows());
    }

    private void accept(Reading reading, List<Addition> additions, Coverage before) throws IOException {
        SlotSet missing = ledger.recent.copy();
        missing.removeAll(reading.keys);
        SlotSet olderToo = reading.keys.and(ledger.live);
        olderToo.removeAll(ledger.recent);
        if (!missing.isEmpty() && !forever && !haveExpired(missing.size(), reading, additions, before)) {
            ledger.live.removeAll(missing);
            forgotten = missing.size();
        }
        ledger.live.addAll(reading.keys);
        ledger.cover(look, before.duplicateRows() + reading.repeats() + olderToo.size());
    }

    /** Keeping a key in error loses its row, while forgetting one only lets an expired row in again. */
    private boolean haveExpired(long missingRows, Reading reading, List<Addition> additions, Coverage before)
            throws IOException {
        Map<Block, ExpiredBlock> expired = expiredSince(before);
        // A DELETE that empties a part leaves no more trace than a TTL does.
        expired.entrySet()
                .removeIf(block -> !block.getValue().wholly() && !reading.rowsByBlock.containsKey(block.getKey()));
        Map<String, Long> counted = ledger.lastCountedBlocks;
        long taken = expired.entrySet().stream()
                .filter(block -> block.getKey().number()
                        > counted.getOrDefault(block.getKey().series(), RowRange.ANY_BLOCK))
                .mapToLong(block -> block.getValue().rows() - reading.rowsByBlock.getOrDefault(block.getKey(), 0L))
                .sum();
        expired.keySet().forEach(block -> counted.merge(block.series(), block.number(), Math::max));
        return taken == missingRows
                && additions.stream().allMatch(added -> reading.leavesNoGap(added.newRows(), expired.keySet()));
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
        ledger.lastCountedBlocks.clear();
        return Result.REBUILT;
    }

    private Reading read(List<RowRange> ranges, long lastOldBlock, long expected) throws IOException {
        var reading = new Reading(ledger.newSet());
        for (RowRange range : ranges) {
            table.read(look.definition(), range, (keys, blocks, exists) -> {
                long[] slots = ledger.resolve(keys).slots();
                Block block = new Block(range.series(), RowRange.ANY_BLOCK);
                for (int row = 0; row < slots.length; row++) {
                    block = block.number() == blocks[row] ? block : new Block(range.series(), blocks[row]);
                    note(slots[row], block, exists[row], lastOldBlock, reading);
                }
                progress.advanced(reading.rows, expected);
            });
        }
        return reading;
    }

    private void note(long slot, Block block, boolean exists, long lastOldBlock, Reading reading) {
        boolean known = ledger.live.contains(slot);
        if (block.number() <= lastOldBlock) {
            reading.strangers += exists && !known ? 1 : 0;
            return;
        }
        reading.rows++;
        if (lastOldBlock != RowRange.ANY_BLOCK) {
            reading.rowsByBlock.merge(block, 1L, Long::sum);
        }
        if (exists) {
            reading.visibleRows++;
            reading.keys.add(slot);
            if (!known) {
                observer.discovered(slot, block);
            }
        }
    }

    /** What a read found. Only {@code strangers} counts old rows: those whose key should have been live. */
    private static final class Reading {
        final SlotSet keys;

        /** Left empty by a read of the whole table. */
        final Map<Block, Long> rowsByBlock = new HashMap<>();

        long rows;
        long visibleRows;
        long strangers;

        Reading(SlotSet keys) {
            this.keys = keys;
        }

        void add(Reading other) {
            keys.addAll(other.keys);
            rowsByBlock.putAll(other.rowsByBlock);
            rows += other.rows;
            visibleRows += other.visibleRows;
        }

        boolean leavesNoGap(RowRange newRows, Set<Block> expiredBlocks) {
            return LongStream.rangeClosed(newRows.afterBlock() + 1, newRows.lastBlock())
                    .mapToObj(number -> new Block(newRows.series(), number))
                    .allMatch(block -> rowsByBlock.containsKey(block) || expiredBlocks.contains(block));
        }

        long repeats() {
            return visibleRows - keys.size();
        }
    }
}
