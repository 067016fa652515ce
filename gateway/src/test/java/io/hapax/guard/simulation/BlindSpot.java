package io.hapax.guard.simulation;

import io.hapax.guard.Block;
import io.hapax.guard.Part;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;

/**
 * Recognises the one change that no list of parts can show. Between two looks, the newest blocks of a series vanish whole,
 * which leaves no gap in its numbers. They were the gateway's, and exactly as many rows have arrived in another way: before
 * them, or in a replicated table at any time in another partition. A run that gets there ends early, and is counted.
 */
final class BlindSpot {
    /** A look that was overtaken is not the one that the next is compared with. */
    private static final int LOOKS_KEPT = 8;

    static final class Entered extends RuntimeException {}

    private record Interval(Set<StoredRow> seen, Map<String, Long> lastBlocks, Set<Row> stored) {
        /** Whether new blocks of these sizes leave no number unused, and have as many rows as the gateway stored. */
        boolean isMatchedBy(Map<Block, Long> blocks, long numbersUsed) {
            return blocks.size() == numbersUsed
                    && blocks.values().stream().mapToLong(Long::longValue).sum() == stored.size();
        }
    }

    private final Deque<Interval> intervals = new ArrayDeque<>();

    void stored(List<Row> rows) {
        intervals.forEach(interval -> interval.stored.addAll(rows));
    }

    /** To be called at each look. */
    boolean hidesChangeFrom(PartList shown, ModelTable table, long now) {
        var lastBlocks = new HashMap<String, Long>();
        shown.listed()
                .all()
                .forEach(part -> lastBlocks.merge(
                        shown.seriesOf(part.partition()), Math.max(part.maxBlock(), part.version()), Math::max));
        boolean hides = !lastBlocks.equals(table.lastBlocks)
                && intervals.stream().anyMatch(interval -> hides(interval, shown, lastBlocks, now));
        intervals.add(new Interval(shown.visibleRows().collect(Collectors.toSet()), lastBlocks, new HashSet<>()));
        if (intervals.size() > LOOKS_KEPT) {
            intervals.remove();
        }
        return hides;
    }

    private static boolean hides(Interval interval, PartList shown, Map<String, Long> lastBlocks, long now) {
        if (interval.stored.isEmpty()) {
            return false;
        }
        var rows = new HashSet<Row>();
        var blocks = new HashMap<Block, Long>();
        for (ModelPart part : shown.parts) {
            part.visibleRows().filter(row -> !interval.seen.contains(row)).forEach(row -> {
                rows.add(row.row());
                blocks.merge(new Block(shown.seriesOf(part.partition()), row.block()), 1L, Long::sum);
            });
        }
        long numbersUsed = lastBlocks.entrySet().stream()
                .mapToLong(series ->
                        series.getValue() - interval.lastBlocks.getOrDefault(series.getKey(), shown.blockBeforeFirst()))
                .sum();
        if (interval.isMatchedBy(blocks, numbersUsed) && !rows.equals(interval.stored)) {
            return true;
        }
        // The rows that arrived in another way may have expired since, and pass for the gateway's own that did.
        for (Part part : shown.outdated) {
            String series = shown.seriesOf(part.partition());
            if (part.minBlock() > interval.lastBlocks.getOrDefault(series, shown.blockBeforeFirst())
                    && part.firstExpiry() != 0
                    && part.firstExpiry() <= now) {
                blocks.merge(new Block(series, part.minBlock()), part.rows(), Math::max);
            }
        }
        return interval.isMatchedBy(blocks, numbersUsed)
                && interval.stored.stream().anyMatch(row -> !rows.contains(row) && !row.isExpiredAt(now));
    }
}
