package io.hapax.load.benchmark;

import static io.hapax.load.report.Markdown.millis;
import static io.hapax.load.report.Markdown.times;
import static io.hapax.load.report.Markdown.whole;

import io.hapax.load.report.Target.Verdict;
import io.hapax.load.rig.Endpoint;
import io.hapax.load.rig.Sink;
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
    private static final Duration SINK_PACE = Duration.ofMillis(5);
    private static final String SYNCHRONOUS = "&async_insert=0";
    private static final String ASYNCHRONOUS = "&async_insert=1&wait_for_async_insert=1";

    private record Outcomes(Outcome crowd, Outcome lone) {}

    private final Bench bench;
    private final Endpoint engine;

    SmallInsertSection(Bench bench) {
        this.bench = bench;
        this.engine = bench.rig().engine();
    }

    void run() throws IOException, InterruptedException {
        bench.text()
                .table(
                        "",
                        "64 clients: rows a second",
                        "Median",
                        "99th percentile",
                        "One client: median",
                        "99th percentile");
        String label = bench.engineLabel();
        Outcomes direct = intoEngine("Direct, into " + label, engine, BillingTable.create(bench.rig()), SYNCHRONOUS);
        Outcomes queued =
                intoEngine("Direct, with `async_insert`", engine, BillingTable.create(bench.rig()), ASYNCHRONOUS);
        Outcomes hapax;
        try (var gateway = bench.startGateway(engine)) {
            var table = BillingTable.create(bench.rig());
            gateway.guard(table.name(), Billing.KEY);
            hapax = intoEngine("Hapax, into " + label, gateway.endpoint(), table, SYNCHRONOUS);
            gateway.release(table.name());
        }
        double gain = hapax.crowd.rowsPerSecond() / direct.crowd.rowsPerSecond();
        bench.target(
                "64 clients, 10-row batches",
                "5x direct inserts",
                "%s, and %s `async_insert` (%s)"
                        .formatted(
                                times(gain), times(hapax.crowd.rowsPerSecond() / queued.crowd.rowsPerSecond()), label),
                Verdict.of(gain >= 5));
        Duration added = addedInFrontOfSink();
        bench.target(
                "A lone small insert",
                "at most 1 ms added at the median",
                millis(added) + " (into the sink)",
                Verdict.of(added.compareTo(Duration.ofMillis(1)) <= 0));
    }

    private Outcomes intoEngine(String title, Endpoint target, BillingTable table, String settings)
            throws IOException, InterruptedException {
        Duration pace = Duration.ofMillis(bench.rig().emulated() ? 200 : 20);
        Outcomes outcomes = measure(title, target, table.insertPath() + settings, pace, 0);
        table.checkHoldsOnce(outcomes.lone.stored());
        table.stopMerges();
        return outcomes;
    }

    private Duration addedInFrontOfSink() throws IOException, InterruptedException {
        try (var sink = new Sink(engine);
                var gateway = bench.startGateway(sink.endpoint())) {
            var plain = BillingTable.create(bench.rig());
            var guarded = BillingTable.create(bench.rig());
            sink.discard(plain.name(), plain.schema());
            sink.discard(guarded.name(), guarded.schema());
            gateway.guard(guarded.name(), Billing.KEY);
            Duration direct = intoSink("Direct, into the sink", sink, sink.endpoint(), plain, 0);
            Outcome cold = lone(gateway.endpoint(), guarded.insertPath(), SINK_PACE, 0);
            Duration warm = intoSink("Hapax, into the sink", sink, gateway.endpoint(), guarded, cold.stored());
            bench.text()
                    .paragraph("Before its warm-up, over its first %s requests, the gateway's median was %s."
                            .formatted(whole((double) cold.rows() / ROWS), millis(cold.median())));
            return warm.minus(direct);
        }
    }

    /** Code that runs once a request needs many thousands of them before the JVM has compiled it. */
    private Duration intoSink(String title, Sink sink, Endpoint target, BillingTable table, long stored)
            throws IOException {
        Outcome warmUp = Load.ofBatches(
                        target,
                        table.insertPath(),
                        fresh(stored),
                        2,
                        bench.scale().warmUpRequests())
                .run();
        Outcome lone = measure(title, target, table.insertPath(), SINK_PACE, warmUp.stored()).lone;
        Bench.checkEqual("What the sink received", sink.contents(table.name()), Billing.contents(0, lone.stored()));
        return lone.median();
    }

    private Outcome lone(Endpoint target, String path, Duration pace, long stored) throws IOException {
        return Load.lasting(target, path, fresh(stored), 1, bench.scale().moments(3))
                .paced(pace)
                .run();
    }

    private Outcomes measure(String title, Endpoint target, String path, Duration pace, long stored)
            throws IOException {
        Outcome crowd = Load.lasting(
                        target, path, fresh(stored), CLIENTS, bench.scale().moments(4))
                .run();
        Outcome lone = lone(target, path, pace, crowd.stored());
        Bench.progress(title + ": " + whole(crowd.rowsPerSecond()) + " rows a second");
        bench.text()
                .add(
                        title,
                        whole(crowd.rowsPerSecond()),
                        millis(crowd.median()),
                        millis(crowd.p99()),
                        millis(lone.median()),
                        millis(lone.p99()));
        return new Outcomes(crowd, lone);
    }

    private static Workload fresh(long stored) {
        return new Workload.Fresh(stored, ROWS, 0);
    }
}
