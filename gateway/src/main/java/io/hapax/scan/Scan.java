package io.hapax.scan;

import io.hapax.rows.Batch;
import org.jspecify.annotations.Nullable;

/**
 * What one call of a scanner found.
 *
 * @param batch the whole rows before {@code consumedTo}, if there are any
 * @param consumedTo where the next call, or the conversion, begins
 * @param declined why ClickHouse must parse the rest, under {@link RowScanner#remainder()}; the scanner is then spent
 * @param full whether it stopped at the limit on heap, so that more rows may be at hand
 */
public record Scan(
        @Nullable Batch batch, int consumedTo, @Nullable FallbackReason declined, boolean full) {
    public Scan(@Nullable Batch batch, int consumedTo, @Nullable FallbackReason declined) {
        this(batch, consumedTo, declined, false);
    }

    /** Stops the scan unless the condition holds. The JIT would not inline this if it were a method of the exception. */
    static void require(boolean condition, FallbackReason otherwise) {
        if (!condition) {
            throw StopScan.declining(otherwise);
        }
    }
}
