package io.hapax.load.benchmark;

import static io.hapax.load.report.Markdown.whole;

import io.hapax.load.rig.Endpoint;
import io.hapax.load.rig.Gateway;
import io.hapax.load.traffic.Billing;
import io.hapax.load.traffic.BillingTable;
import io.hapax.load.traffic.Load;
import io.hapax.load.traffic.Workload;
import io.vertx.core.json.JsonObject;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import org.apache.commons.io.file.PathUtils;

/** What a table with a window keeps, as new keys go on coming at a steady pace. */
final class WindowSection {
    private static final int SAMPLES = 4;

    private WindowSection() {}

    static void run(Bench bench) throws IOException, InterruptedException {
        Endpoint engine = bench.rig().engine();
        BillingTable table = BillingTable.create(bench.rig());
        Path data = bench.rig().newDirectory("gateway");
        bench.text()
                .table(
                        "Keys sent, `\"remember\": \"6s\"`",
                        "Keys known",
                        "Index, MB",
                        "Files, MB",
                        "`hapax.dictionary`, MB");
        try (var gateway = new Gateway(data, engine)) {
            gateway.guard(table.name(), JsonObject.of("key", Billing.KEY, "remember", "6s"));
            long sent = 0;
            for (int sample = 0; sample < SAMPLES; sample++) {
                var workload = new Workload.Fresh(sent, Workload.BATCH_ROWS, 0);
                sent = Load.lasting(
                                gateway.endpoint(),
                                table.insertPath(),
                                workload,
                                1,
                                bench.scale().moments(12))
                        .paced(Duration.ofMillis(200))
                        .run()
                        .stored();
                JsonObject status = gateway.status(table.name());
                bench.text()
                        .add(
                                whole((double) sent),
                                whole(status.getDouble("keys")),
                                whole(status.getDouble("indexBytes") / 1e6),
                                whole((double) PathUtils.sizeOf(data) / 1e6),
                                whole(Double.parseDouble(engine.query("SELECT sum(length(key)) FROM hapax.dictionary"))
                                        / 1e6));
            }
            table.checkHoldsOnce(0, sent);
        }
    }
}
