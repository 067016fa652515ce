package io.hapax.guard;

import java.util.List;

/**
 * Some of a table's rows, by the block that they came in. Rows that arrive after the look which named the range
 * are never in it.
 *
 * @param afterBlock only rows of later blocks; {@link #ANY_BLOCK} for no such bound
 * @param lastBlock the highest block number at that look
 * @param skippedParts the names of parts that need not be read
 */
public record RowRange(long afterBlock, long lastBlock, List<String> skippedParts) {
    public static final long ANY_BLOCK = -1;

    static RowRange allOf(Parts parts) {
        return new RowRange(ANY_BLOCK, parts.lastBlock(), List.of());
    }

    /** How many block numbers a range between two looks spans. */
    long blocks() {
        return Math.max(0, lastBlock - afterBlock);
    }

    static RowRange between(Parts earlier, Parts later) {
        return new RowRange(earlier.lastBlock(), later.lastBlock(), List.of());
    }
}
