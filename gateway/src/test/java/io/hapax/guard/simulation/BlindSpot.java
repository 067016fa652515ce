package io.hapax.guard.simulation;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;

/**
 * Recognises the one change that no list of parts can show. Between two looks, the gateway's newest blocks vanish whole,
 * which leaves no gap in the block numbers, and exactly as many rows have arrived before them in another way. A run that
 * gets there ends early, and is counted.
 */
final class BlindSpot {
    /** A look that was overtaken is not the one that the next is compared with. */
    private static final int LOOKS_KEPT = 8;

    static final class Entered extends RuntimeException {}

    private record Interval(long sinceTick, long afterBlock, Set<Row> stored) {}

    private final Deque<Interval> intervals = new ArrayDeque<>();

    void stored(List<Row> rows) {
        intervals.forEach(interval -> interval.stored.addAll(rows));
    }

    /** To be called at each look. */
    boolean hidesChangeFrom(ModelTable table, long tick) {
        long lastBlock = table.listed().all().stream()
                .mapToLong(part -> Math.max(part.maxBlock(), part.version()))
                .max()
                .orElse(0);
        boolean hides = intervals.stream().anyMatch(interval -> hides(interval, table, lastBlock));
        intervals.add(new Interval(tick, lastBlock, new HashSet<>()));
        if (intervals.size() > LOOKS_KEPT) {
            intervals.remove();
        }
        return hides;
    }

    private static boolean hides(Interval interval, ModelTable table, long lastBlock) {
        if (interval.stored.isEmpty() || lastBlock == table.lastBlock()) {
            return false;
        }
        List<StoredRow> fresh = table.visibleRows()
                .filter(row -> row.arrived() > interval.sinceTick)
                .toList();
        return fresh.size() == interval.stored.size()
                && !fresh.stream()
                        .map(StoredRow::row)
                        .collect(Collectors.toSet())
                        .equals(interval.stored)
                && fresh.stream().map(StoredRow::block).distinct().count() == lastBlock - interval.afterBlock;
    }
}
