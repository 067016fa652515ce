package io.hapax.load.benchmark;

import static io.hapax.load.report.Markdown.decimal;
import static io.hapax.load.report.Markdown.whole;

import io.hapax.load.micro.Sample;
import io.hapax.load.rig.Gateway;
import io.hapax.load.rig.Rig;
import io.hapax.load.traffic.Billing;
import io.hapax.load.traffic.BillingTable;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** What a new row costs the gateway as its table grows to 100 million keys, under a small heap. */
final class GrowthSection {
    private static final int BATCH_ROWS = 100_000;
    private static final String HEAP = "512m";

    private GrowthSection() {}

    static void run(Bench bench) throws Exception {
        Rig rig = bench.rig();
        Sample.Table table = Sample.NARROW.create(BillingTable.withRows(rig, BATCH_ROWS), "growing");
        TablePair.Client client = TablePair.posting("Native", table.body("Native", BATCH_ROWS), BATCH_ROWS);
        try (var gateway =
                new Gateway(rig.newDirectory("gateway"), rig.engine(), Map.of("HAPAX_JAVA_OPTS", "-Xmx" + HEAP))) {
            gateway.guard(table.name(), Billing.KEY);
            var clients = List.of(
                    client.open(gateway.endpoint(), table.name()), client.open(gateway.endpoint(), table.name()));
            int batches = (int) (bench.scale().largestDictionary() / BATCH_ROWS);
            var costs = new ArrayList<Cost>();
            long keys = Cost.send(clients, Math.max(1, batches / 50)).rows();
            double bytesPerKey = 0;
            bench.text().table("On the way to", "Rows a second", "Gateway, ns/row", "Index bytes a key");
            for (int tenths : List.of(1, 5, 10)) {
                int requests = Math.max(1, batches * tenths / 10 - (int) (keys / BATCH_ROWS));
                Cost cost = bench.cost(gateway, () -> Cost.send(clients, requests));
                costs.add(cost);
                keys += cost.rows();
                bytesPerKey = (double) gateway.indexBytes(table.name()) / (double) keys;
                bench.add(
                        whole((double) keys) + " keys",
                        whole(cost.rowsPerSecond()),
                        whole(cost.serviceNanos()),
                        decimal(bytesPerKey));
            }
            Bench.checkEqual("The row count", rig.engine().count(table.name()), keys);
            bench.atMost(
                    "The gateway's CPU at 100 million keys, against 10 million",
                    1.5,
                    costs.get(2).serviceNanos() / costs.get(0).serviceNanos());
            bench.target(
                    "Index bytes a key, under a 512 MB heap", "at most 12", decimal(bytesPerKey), bytesPerKey <= 12);
        }
    }
}
