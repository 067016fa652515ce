package io.hapax.load.benchmark;

import io.hapax.load.micro.Sample;
import io.hapax.load.report.Markdown;
import io.hapax.load.rig.Gateway;
import io.hapax.load.traffic.Billing;
import io.hapax.load.traffic.BillingTable;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;

/** New rows in large batches, in each common format, through the gateway and straight into ClickHouse. */
final class FormatSection {
    private static final int BATCH_ROWS = 100_000;

    /** A shared machine changes its speed from one second to the next. */
    private static final int TRIALS = 3;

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
                TablePair.Result result = medianTrial(bench, gateway, source, goal.format);
                result.report(bench, goal.format);
                bench.atLeast("New " + goal.format + " rows, against a plain insert", goal.speed, result.speed());
                if (goal.engineCpu > 0) {
                    bench.atMost("ClickHouse's CPU for " + goal.format, goal.engineCpu, result.engineCpu());
                }
            }
        }
    }

    /** Each trial has new tables. In tables that kept growing, a large merge would fall to one of them by chance. */
    private static TablePair.Result medianTrial(Bench bench, Gateway gateway, BillingTable source, String format)
            throws Exception {
        var results = new ArrayList<TablePair.Result>();
        while (results.size() < TRIALS) {
            var tables = new TablePair(
                    bench, gateway, Sample.BILLING, source, bench.scale().storedKeys());
            TablePair.Client client = TablePair.posting(format, tables.body(format, BATCH_ROWS), BATCH_ROWS);
            TablePair.Result result =
                    tables.measure(client, Math.max(2, bench.scale().batches() / 3));
            tables.drop();
            Bench.progress(format + ", one trial: " + Markdown.times(result.speed()));
            results.add(result);
        }
        results.sort(Comparator.comparingDouble(TablePair.Result::speed));
        return results.get(TRIALS / 2);
    }
}
