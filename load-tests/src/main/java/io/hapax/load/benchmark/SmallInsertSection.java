package io.hapax.load.benchmark;

import static io.hapax.load.report.Markdown.millis;
import static io.hapax.load.report.Markdown.whole;

import io.hapax.load.rig.Endpoint;
import io.hapax.load.traffic.Billing;
import io.hapax.load.traffic.BillingTable;
import io.hapax.load.traffic.Load;
import io.hapax.load.traffic.Outcome;
import io.hapax.load.traffic.Workload;
import java.io.IOException;
import java.time.Duration;

/** Batches of ten new rows: from many clients at once, and from one that takes its time. */
final class SmallInsertSection {
    private static final int ROWS = 10;
    private static final int CLIENTS = 64;
    private static final int CONNECTING_CLIENTS = 32;
    private static final Duration PACE = Duration.ofMillis(20);

    private record Outcomes(Outcome crowd, Outcome connecting, Outcome lone) {}

    private SmallInsertSection() {}

    static void run(Bench bench) throws IOException, InterruptedException {
        Endpoint engine = bench.rig().engine();
        bench.text().table("10-row batches", "64 clients, rows/s", "32 that connect each time", "One client, median");
        Outcomes direct = measure(bench, "Direct", engine, BillingTable.create(bench.rig()), 1);
        try (var gateway = bench.startGateway(engine)) {
            var table = BillingTable.create(bench.rig());
            gateway.guard(table.name(), Billing.KEY);
            // Code that runs once a request needs many thousands of them before the JVM has compiled it.
            Outcomes hapax = measure(
                    bench, "Hapax", gateway.endpoint(), table, bench.scale().warmUpRequests());

            bench.atLeast(
                    "10-row batches from 64 clients, against direct",
                    10,
                    hapax.crowd.rowsPerSecond() / direct.crowd.rowsPerSecond());
            bench.atLeast(
                    "The same from 32 that connect each time",
                    3,
                    hapax.connecting.rowsPerSecond() / direct.connecting.rowsPerSecond());
            Duration added = hapax.lone.median().minus(direct.lone.median());
            bench.target(
                    "Added to a lone small insert",
                    "at most 1 ms",
                    millis(added),
                    added.compareTo(Duration.ofMillis(1)) <= 0);
        }
    }

    private static Outcomes measure(Bench bench, String title, Endpoint target, BillingTable table, int warmUpRequests)
            throws IOException, InterruptedException {
        String path = table.insertPath();
        Duration time = bench.scale().moments(4);
        Outcome warmUp =
                Load.ofBatches(target, path, fresh(0), CLIENTS, warmUpRequests).run();
        Outcome crowd = Load.lasting(target, path, fresh(warmUp.stored()), CLIENTS, time)
                .run();
        Outcome connecting = Load.lasting(target, path, fresh(crowd.stored()), CONNECTING_CLIENTS, time)
                .reconnecting()
                .run();
        bench.rig().engineCpu().nanosWhenIdle();
        Outcome lone = Load.lasting(target, path, fresh(connecting.stored()), 1, time)
                .paced(PACE)
                .run();
        table.checkHoldsOnce(0, lone.stored());
        table.stopMerges();
        bench.add(title, whole(crowd.rowsPerSecond()), whole(connecting.rowsPerSecond()), millis(lone.median()));
        return new Outcomes(crowd, connecting, lone);
    }

    private static Workload fresh(long stored) {
        return new Workload.Fresh(stored, ROWS, 0);
    }
}
