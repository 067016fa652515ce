package io.hapax.scan;

import io.hapax.rows.InsertFormat;

/**
 * Finds the rows of one request body and the key of each. It splits rows where ClickHouse would and gives the keys
 * that ClickHouse would store, or else declines. For one thread at a time.
 */
public interface RowScanner {
    /**
     * Scans {@code bytes[from, to)}, which begins with what the last call left unconsumed. The time is linear in that
     * range, so a caller that at least doubles the unconsumed part between calls spends linear time in all.
     *
     * <p>A row is consumed once what follows it is known, and a Native block only whole. At the end of the input
     * everything is consumed or declined, unless the scan is full. The batch points into {@code bytes}.
     *
     * @param maxHeapBytes the scan is {@link Scan#full} once {@link Keys#heapBytes} reaches this. A Native block that
     *     would pass it is left whole, even if it is the first.
     */
    Scan scan(byte[] bytes, int from, int to, boolean endOfInput, int maxHeapBytes);

    /** For input that is known to be small. */
    default Scan scan(byte[] bytes, int from, int to, boolean endOfInput) {
        return scan(bytes, from, to, endOfInput, Integer.MAX_VALUE);
    }

    /**
     * The format under which ClickHouse reads the unconsumed bytes as it would have in place. The sender's own settings
     * are still to be added.
     */
    InsertFormat remainder();
}
