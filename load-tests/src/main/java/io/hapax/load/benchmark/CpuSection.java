package io.hapax.load.benchmark;

import static io.hapax.load.report.Markdown.times;
import static io.hapax.load.report.Markdown.whole;
import static java.util.Objects.requireNonNull;

import io.hapax.load.peers.Peer;
import io.hapax.load.peers.PeerService;
import io.hapax.load.report.BarChart;
import io.hapax.load.report.Target.Verdict;
import io.hapax.load.rig.Service;
import io.hapax.load.rig.Sink;
import io.hapax.load.traffic.Billing;
import io.hapax.load.traffic.BillingTable;
import io.hapax.load.traffic.Load;
import io.hapax.load.traffic.Outcome;
import io.hapax.load.traffic.Workload;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;

/** CPU per row of everything outside ClickHouse, and the rate that it allows, against the sink. */
final class CpuSection {
    private static final String PLOT = "performance.svg";

    /** The gateway would otherwise be done before its first checkpoint. */
    private static final int GATEWAY_RUN_FACTOR = 4;

    private record Cost(double nanosPerRow, double rowsPerSecond) {}

    private record Contender(String title, Map<Traffic, Cost> costs) {
        Cost of(Traffic traffic) {
            return requireNonNull(costs.get(traffic));
        }
    }

    private final Bench bench;
    private final Scale scale;
    private final List<Contender> contenders = new ArrayList<>();
    private final List<String> absent = new ArrayList<>();

    CpuSection(Bench bench) {
        this.bench = bench;
        this.scale = bench.scale();
    }

    void run() throws IOException, InterruptedException {
        try (var sink = new Sink(bench.rig().engine())) {
            measureGateway(sink);
            for (Peer peer : Peer.values()) {
                if (!peer.isInstalled()) {
                    absent.add(peer.title());
                } else if (peer != Peer.ANTI_JOIN) {
                    measurePeer(sink, peer);
                }
            }
        }
        report();
    }

    private void measureGateway(Sink sink) throws IOException, InterruptedException {
        var table = BillingTable.create(bench.rig());
        sink.discard(table.name(), table.schema());
        try (var gateway = bench.startGateway(sink.endpoint())) {
            gateway.guard(table.name(), Billing.KEY);
            var fill = new Workload.Fresh(0, Workload.BATCH_ROWS, 0);
            var run = new Run(gateway, table, scale.checkpoint(), 0);
            var unused = run.send(fill, scale.storedKeys() / Workload.BATCH_ROWS);
            contenders.add(new Contender("Hapax", run.measure(GATEWAY_RUN_FACTOR * scale.sinkBatches())));
            Bench.checkEqual("What the sink received", sink.contents(table.name()), Billing.contents(0, run.stored));
        }
    }

    private void measurePeer(Sink sink, Peer peer) throws IOException, InterruptedException {
        var table = BillingTable.create(bench.rig());
        sink.discard(table.name(), table.schema());
        long keys = scale.storedKeys();
        try (var service =
                new PeerService(peer, bench.rig().newDirectory("peer"), sink.endpoint(), table.name(), keys)) {
            var run = new Run(service, table, Duration.ZERO, keys);
            contenders.add(new Contender(peer.title() + " " + service.version(), run.measure(scale.sinkBatches())));
            Bench.checkEqual("What the sink received", sink.contents(table.name()), Billing.contents(keys, run.stored));
        }
    }

    private static final class Run {
        private final Service service;
        private final BillingTable table;
        private final Duration writeBehind;
        private long stored;

        Run(Service service, BillingTable table, Duration writeBehind, long stored) {
            this.service = service;
            this.table = table;
            this.writeBehind = writeBehind;
            this.stored = stored;
        }

        Map<Traffic, Cost> measure(int batches) throws IOException, InterruptedException {
            for (Traffic warmUp : List.of(Traffic.SHUFFLED, Traffic.IN_ORDER, Traffic.HALF_DUPLICATES)) {
                var unused = send(warmUp.after(stored), Math.max(1, batches / 6));
            }
            Thread.sleep(writeBehind.toMillis());
            var costs = new EnumMap<Traffic, Cost>(Traffic.class);
            long before = service.cpu().nanosWhenIdle();
            for (Traffic traffic : Traffic.values()) {
                Workload workload = traffic.after(stored);
                Outcome outcome = send(workload, batches);
                if (workload instanceof Workload.Fresh) {
                    Thread.sleep(writeBehind.toMillis());
                }
                long after = service.cpu().nanosWhenIdle();
                var cost = new Cost((after - before) / (double) outcome.rows(), outcome.rowsPerSecond());
                Bench.progress(traffic.title + ": " + whole(cost.nanosPerRow) + " ns a row");
                costs.put(traffic, cost);
                before = after;
            }
            return costs;
        }

        Outcome send(Workload workload, long batches) throws IOException {
            Outcome outcome = Load.ofBatches(service.endpoint(), table.insertPath(), workload, Traffic.CLIENTS, batches)
                    .run();
            stored = outcome.stored();
            return outcome;
        }
    }

    private void report() throws IOException {
        String stored = whole((double) scale.storedKeys()) + " keys stored";
        var chart = new BarChart("CPU outside ClickHouse, in nanoseconds a row, with " + stored);
        for (Traffic traffic : Traffic.values()) {
            chart.add(
                    traffic.title,
                    contenders.stream()
                            .map(each -> new BarChart.Bar(each.title, each.of(traffic).nanosPerRow))
                            .toList());
        }
        bench.page().attach(PLOT, chart.svg());
        var text = bench.text();
        text.paragraph("![CPU per row of Hapax and its peers](" + PLOT + ")");
        text.table(Traffic.line("Nanoseconds a row, " + stored, traffic -> traffic.title));
        contenders.forEach(each -> text.add(Traffic.line(each.title, traffic -> whole(each.of(traffic).nanosPerRow))));
        text.table(Traffic.line("Rows a second, into the sink", traffic -> traffic.title));
        contenders.forEach(each ->
                text.add(Traffic.line(each.title, traffic -> whole(each.of(traffic).rowsPerSecond))));
        if (!absent.isEmpty()) {
            text.paragraph("Not installed on this machine: " + String.join(", ", absent) + ".");
        }
        judge(Traffic.FEW_DUPLICATES, "CPU per row, new keys", 4);
        judge(Traffic.IN_ORDER, "CPU per row, replay in order", 4);
        judge(Traffic.SHUFFLED, "CPU per row, replay shuffled", 2.5);
    }

    private void judge(Traffic traffic, String measure, double goal) {
        Contender best = contenders.stream()
                .skip(1)
                .min(Comparator.comparingDouble(each -> each.of(traffic).nanosPerRow))
                .orElseThrow();
        double ratio = best.of(traffic).nanosPerRow / contenders.get(0).of(traffic).nanosPerRow;
        bench.target(
                measure,
                goal + "x less than the best peer",
                times(ratio) + " less than " + best.title,
                Verdict.of(ratio >= goal));
    }
}
