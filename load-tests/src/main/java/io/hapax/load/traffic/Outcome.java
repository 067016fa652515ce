package io.hapax.load.traffic;

import java.time.Duration;

/**
 * A run in which every request succeeded.
 *
 * @param rows how many it sent
 * @param stored how many distinct rows have now been sent in all
 * @param written the sum of the gateway's own counts; 0 for anything else
 */
public record Outcome(long rows, long stored, long written, Duration elapsed) {
    public double rowsPerSecond() {
        return rows * 1e9 / elapsed.toNanos();
    }

    /** For a run that counts nothing but its rows. */
    public static Outcome of(long rows, Duration elapsed) {
        return new Outcome(rows, rows, 0, elapsed);
    }
}
