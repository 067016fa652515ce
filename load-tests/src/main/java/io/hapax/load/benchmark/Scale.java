package io.hapax.load.benchmark;

import java.time.Duration;

/**
 * How much the benchmark does.
 *
 * @param storedKeys in each store before CPU is measured
 * @param sinkBatches of 10,000 rows, in each run against the sink
 * @param engineBatches likewise against ClickHouse
 * @param largestDictionary in keys
 * @param restartKeys in the table over which a gateway is restarted
 * @param warmUpRequests small ones, before a small insert is timed
 * @param moment the unit of everything that runs for a time
 * @param checkpoint long enough for the gateway to have stored its new keys
 */
record Scale(
        long storedKeys,
        int sinkBatches,
        int engineBatches,
        long largestDictionary,
        long restartKeys,
        int warmUpRequests,
        Duration moment,
        Duration checkpoint) {

    static final Scale SMOKE = new Scale(100_000, 5, 1, 1_000_000, 20_000, 200, Duration.ofMillis(100), Duration.ZERO);

    /** An emulated engine takes some thirty times as long over a row. */
    static Scale full(boolean emulated) {
        return new Scale(
                10_000_000,
                60,
                emulated ? 4 : 200,
                100_000_000,
                emulated ? 500_000 : 30_000_000,
                20_000,
                Duration.ofMillis(800),
                Duration.ofMillis(6200));
    }

    Duration moments(int count) {
        return moment.multipliedBy(count);
    }
}
