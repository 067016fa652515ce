package io.hapax.load.benchmark;

import static io.hapax.load.report.Markdown.millis;
import static io.hapax.load.report.Markdown.whole;

import io.hapax.load.rig.Endpoint;
import io.hapax.load.rig.Gateway;
import io.hapax.load.traffic.Billing;
import io.hapax.load.traffic.BillingTable;
import io.hapax.load.traffic.Load;
import io.hapax.load.traffic.Outcome;
import io.hapax.load.traffic.Workload;
import java.io.IOException;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;

/** Batches of ten new rows: from many clients at once, and from one that takes its time. */
final class SmallInsertSection {
    private static final int ROWS = 10;
    private static final int CLIENTS = 64;
    private static final int CONNECTING_CLIENTS = 32;
    private static final Duration PAUSE = Duration.ofMillis(20);

    private record Outcomes(Outcome crowd, Outcome connecting) {}

    private SmallInsertSection() {}

    static void run(Bench bench) throws IOException, InterruptedException {
        Endpoint engine = bench.rig().engine();
        bench.text().table("10-row batches", "64 clients, rows/s", "32 that connect each time", "One client, median");
        Outcomes direct = measure(bench, engine, BillingTable.create(bench.rig()), 1);
        try (var gateway = bench.startGateway(engine)) {
            var table = BillingTable.create(bench.rig());
            gateway.guard(table.name(), Billing.KEY);
            // Code that runs once a request needs many thousands of them before the JVM has compiled it.
            Outcomes hapax =
                    measure(bench, gateway.endpoint(), table, bench.scale().warmUpRequests());
            warmUpCommits(bench, gateway);
            List<Duration> lone = loneMedians(bench, gateway);
            report(bench, "Direct", direct, lone.get(0));
            report(bench, "Hapax", hapax, lone.get(1));

            bench.atLeast(
                    "10-row batches from 64 clients, against direct",
                    10,
                    hapax.crowd.rowsPerSecond() / direct.crowd.rowsPerSecond());
            bench.atLeast(
                    "The same from 32 that connect each time",
                    3,
                    hapax.connecting.rowsPerSecond() / direct.connecting.rowsPerSecond());
            Duration added = lone.get(1).minus(lone.get(0));
            bench.target(
                    "Added to a lone small insert",
                    "at most 1 ms",
                    millis(added),
                    added.compareTo(Duration.ofMillis(1)) <= 0);
        }
    }

    private static Outcomes measure(Bench bench, Endpoint target, BillingTable table, int warmUpRequests)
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
        table.checkHoldsOnce(0, connecting.stored());
        table.stopMerges();
        return new Outcomes(crowd, connecting);
    }

    /** A crowd shares few commits, so the code that runs once a commit is not yet compiled. */
    private static void warmUpCommits(Bench bench, Gateway gateway) throws IOException, InterruptedException {
        var table = BillingTable.create(bench.rig());
        gateway.guard(table.name(), Billing.KEY);
        Outcome sent = Load.ofBatches(
                        gateway.endpoint(),
                        table.insertPath(),
                        fresh(0),
                        1,
                        bench.scale().warmUpRequests())
                .run();
        table.checkHoldsOnce(0, sent.stored());
        gateway.release(table.name());
        bench.rig().engine().query("DROP DATABASE " + table.name().database() + " SYNC");
    }

    /** Direct, then through the gateway. They alternate request by request on equal tables, since the
     * machine's speed drifts by more than the gateway adds. */
    private static List<Duration> loneMedians(Bench bench, Gateway gateway) throws IOException, InterruptedException {
        List<Endpoint> targets = List.of(bench.rig().engine(), gateway.endpoint());
        List<BillingTable> tables = List.of(BillingTable.create(bench.rig()), BillingTable.create(bench.rig()));
        gateway.guard(tables.get(1).name(), Billing.KEY);
        int requests = 5 * bench.scale().batches();
        var nanos = new double[2][requests];
        for (int turn = 0; turn < 2 * requests; turn++) {
            int side = turn % 2;
            byte[] body = Billing.json(fresh(0).batch(turn / 2));
            Thread.sleep(PAUSE.toMillis());
            long began = System.nanoTime();
            targets.get(side).send("POST", tables.get(side).insertPath(), Map.of(), body);
            nanos[side][turn / 2] = (double) (System.nanoTime() - began);
        }
        tables.get(1).checkHoldsOnce(0, fresh(0).storedAfter(requests));
        return Arrays.stream(nanos)
                .map(side -> Duration.ofNanos((long) Bench.median(side)))
                .toList();
    }

    private static void report(Bench bench, String title, Outcomes many, Duration lone) {
        bench.add(title, whole(many.crowd.rowsPerSecond()), whole(many.connecting.rowsPerSecond()), millis(lone));
    }

    private static Workload fresh(long stored) {
        return new Workload.Fresh(stored, ROWS, 0);
    }
}
