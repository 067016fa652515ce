package io.hapax.api;

import java.util.BitSet;
import java.util.List;
import java.util.stream.Stream;

/**
 * What became of some rows. The sets count rows from 0, and list only the first {@link #MAX_LISTED_ROWS}.
 *
 * @param duplicates rows whose key was known; they are dropped unless the guard only observes
 * @param differing duplicates whose values are not those of the stored row; counted only by an audit
 * @param removed rows that were neither stored nor taken for duplicates: their key's row was removed from the table, and
 *     a view may still count it. The sender must be told, and may send them again with {@code hapax_reload}.
 */
public record InsertResult(
        long received,
        long written,
        long duplicates,
        long differing,
        long removed,
        BitSet duplicateRows,
        BitSet removedRows,
        List<String> warnings) {
    public static final InsertResult NONE = of(0, 0, new BitSet(), new BitSet(), List.of());

    /** More rows than any one batch has. */
    public static final int MAX_LISTED_ROWS = 1 << 24;

    /** The result of one batch. */
    public static InsertResult of(
            long received, long written, BitSet duplicates, BitSet removed, List<String> warnings) {
        return new InsertResult(
                received, written, duplicates.cardinality(), 0, removed.cardinality(), duplicates, removed, warnings);
    }

    public InsertResult withDiffering(long count) {
        return new InsertResult(received, written, duplicates, count, removed, duplicateRows, removedRows, warnings);
    }

    public InsertResult withWarning(String warning) {
        return plus(of(0, 0, new BitSet(), new BitSet(), List.of(warning)));
    }

    /** The result for these rows followed by the other's. */
    public InsertResult plus(InsertResult other) {
        if (equals(NONE)) {
            return other;
        }
        return new InsertResult(
                received + other.received,
                written + other.written,
                duplicates + other.duplicates,
                differing + other.differing,
                removed + other.removed,
                append(duplicateRows, other.duplicateRows),
                append(removedRows, other.removedRows),
                Stream.concat(warnings.stream(), other.warnings.stream())
                        .distinct()
                        .toList());
    }

    private BitSet append(BitSet own, BitSet later) {
        if (later.isEmpty() || received >= MAX_LISTED_ROWS) {
            return own;
        }
        var all = (BitSet) own.clone();
        int offset = (int) received;
        for (int from = later.nextSetBit(0); from >= 0; ) {
            int to = later.nextClearBit(from);
            all.set(Math.min(offset + from, MAX_LISTED_ROWS), Math.min(offset + to, MAX_LISTED_ROWS));
            from = later.nextSetBit(to);
        }
        return all;
    }
}
