package io.hapax.api;

import java.util.BitSet;
import java.util.List;
import java.util.stream.Stream;

/**
 * What became of some rows.
 *
 * @param duplicates rows whose key was known; they are dropped unless the guard only observes
 * @param differing duplicates whose values are not those of the stored row; counted only by an audit
 * @param removed rows that were neither stored nor taken for duplicates: their key's row was removed from the table, and
 *     a view may still count it. The sender must be told, and may send them again with {@link Shape#RELOAD}.
 * @param removedRows which rows those are, counted from 0; only the first {@link #MAX_LISTED_ROWS}
 */
public record InsertResult(
        long received,
        long written,
        long duplicates,
        long differing,
        long removed,
        BitSet removedRows,
        List<String> warnings) {
    public static final InsertResult NONE = new InsertResult(0, 0, 0, List.of());

    /** More rows than any one batch has. */
    public static final int MAX_LISTED_ROWS = 1 << 24;

    public InsertResult(long received, long written, long duplicates, List<String> warnings) {
        this(received, written, duplicates, 0, 0, new BitSet(), warnings);
    }

    public InsertResult withDiffering(long count) {
        return new InsertResult(received, written, duplicates, count, removed, removedRows, warnings);
    }

    /** The result for these rows followed by the other's. */
    public InsertResult plus(InsertResult other) {
        BitSet rows = other.removed == 0 || received >= MAX_LISTED_ROWS ? removedRows : (BitSet) removedRows.clone();
        other.removedRows.stream()
                .takeWhile(row -> received + row < MAX_LISTED_ROWS)
                .forEach(row -> rows.set((int) received + row));
        return new InsertResult(
                received + other.received,
                written + other.written,
                duplicates + other.duplicates,
                differing + other.differing,
                removed + other.removed,
                rows,
                Stream.concat(warnings.stream(), other.warnings.stream())
                        .distinct()
                        .toList());
    }
}
