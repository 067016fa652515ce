package io.hapax.guard;

import java.util.List;

/**
 * Some of a table's rows, by the block that they came in. Rows that arrive after the look which named the range
 * are never in it, unless their number was drawn before.
 *
 * @param series as in {@link Block}
 * @param afterBlock only rows of later blocks; {@link #ANY_BLOCK} for no such bound
 * @param lastBlock the highest block number at that look
 * @param skippedParts the names of parts that need not be read
 */
public record RowRange(String series, long afterBlock, long lastBlock, List<String> skippedParts) {
    /** Below the -1 that stands for the last block of a replicated table's empty partition. */
    public static final long ANY_BLOCK = -2;

    static List<RowRange> allOf(Parts parts) {
        return parts.bySeries().entrySet().stream()
                .map(series -> new RowRange(
                        series.getKey(), ANY_BLOCK, series.getValue().lastBlock(), List.of()))
                .toList();
    }

    /** How many block numbers a range between two looks spans. */
    long blocks() {
        return Math.max(0, lastBlock - afterBlock);
    }
}
