package io.hapax.load.benchmark;

import io.hapax.load.micro.Sample;
import io.hapax.load.traffic.Billing;
import io.hapax.load.traffic.BillingTable;
import java.util.List;

/** New rows in large batches, in each common format, through the gateway and straight into ClickHouse. */
final class FormatSection {
    private static final int BATCH_ROWS = 100_000;

    /** @param engineCpu the most that ClickHouse may spend, against a plain insert; 0 for no goal */
    private record Goal(String format, double speed, double engineCpu) {}

    private static final List<Goal> GOALS = List.of(
            new Goal("JSONEachRow", 1.0, 0.7),
            new Goal("CSV", 0.9, 0.8),
            new Goal("TSV", 0.9, 0.8),
            new Goal("RowBinary", 0.7, 0),
            new Goal("Native", 0.6, 0),
            new Goal("Parquet", 0.35, 0));

    private FormatSection() {}

    static void run(Bench bench) throws Exception {
        try (var gateway = bench.startGateway(bench.rig().engine())) {
            var source = BillingTable.withRows(bench.rig(), BATCH_ROWS);
            // The JVM compiles for several seconds, on the same cores, and the first format would pay for that.
            var warmUp = new TablePair(bench, gateway, Sample.BILLING, source, 0);
            warmUp.sendToGuarded(
                    Billing.FORMAT, BATCH_ROWS / 10, 4 * bench.scale().batches());
            for (Goal goal : GOALS) {
                warmUp.sendToGuarded(goal.format, BATCH_ROWS, 1 + bench.scale().batches() / 15);
            }
            warmUp.drop();
            TablePair.beginTable(bench, "New rows");
            for (Goal goal : GOALS) {
                // In tables that grew from format to format, a large merge would fall to one of them by chance.
                var tables = new TablePair(
                        bench, gateway, Sample.BILLING, source, bench.scale().storedKeys());
                var result = tables.compare(
                        goal.format,
                        goal.format,
                        BATCH_ROWS,
                        Math.max(2, bench.scale().batches() / 3));
                tables.drop();
                bench.atLeast("New " + goal.format + " rows, against a plain insert", goal.speed, result.speed());
                if (goal.engineCpu > 0) {
                    bench.atMost("ClickHouse's CPU for " + goal.format, goal.engineCpu, result.engineCpu());
                }
            }
        }
    }
}
