package io.hapax.load.benchmark;

import java.time.Duration;

/**
 * How much the benchmark does.
 *
 * @param storedKeys in each store before it is measured
 * @param batches of 10,000 rows, in a typical run
 * @param largestDictionary in keys
 * @param restartKeys in the table over which a gateway is restarted
 * @param warmUpRequests small ones, before a small insert is timed
 * @param moment the unit of everything that runs for a time
 * @param checkpoint long enough for the gateway to have stored its new keys
 */
record Scale(
        long storedKeys,
        int batches,
        long largestDictionary,
        long restartKeys,
        int warmUpRequests,
        Duration moment,
        Duration checkpoint) {
    static final Scale SMOKE = new Scale(100_000, 8, 1_000_000, 20_000, 200, Duration.ofMillis(100), Duration.ZERO);
    static final Scale FULL = new Scale(
            10_000_000, 150, 100_000_000, 30_000_000, 20_000, Duration.ofMillis(800), Duration.ofMillis(6200));

    Duration moments(int count) {
        return moment.multipliedBy(count);
    }
}
