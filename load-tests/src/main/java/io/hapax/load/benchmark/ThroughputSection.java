package io.hapax.load.benchmark;

import static io.hapax.load.report.Markdown.times;
import static io.hapax.load.report.Markdown.whole;
import static java.util.Objects.requireNonNull;

import io.hapax.load.peers.Peer;
import io.hapax.load.peers.PeerService;
import io.hapax.load.report.Target.Verdict;
import io.hapax.load.rig.Endpoint;
import io.hapax.load.traffic.Billing;
import io.hapax.load.traffic.BillingTable;
import io.hapax.load.traffic.Load;
import io.hapax.load.traffic.Outcome;
import io.hapax.load.traffic.Workload;
import java.io.IOException;
import java.util.EnumMap;
import java.util.Map;

/** Rows a second from client to table, in large batches, with every process on the same cores. */
final class ThroughputSection {
    private record Rates(Map<Traffic, Double> rowsPerSecond) {
        double of(Traffic traffic) {
            return requireNonNull(rowsPerSecond.get(traffic));
        }
    }

    private final Bench bench;
    private final Endpoint engine;
    private final int batches;

    ThroughputSection(Bench bench) {
        this.bench = bench;
        this.engine = bench.rig().engine();
        this.batches = bench.concurrentBatches();
    }

    void run() throws IOException, InterruptedException {
        bench.text().table(Traffic.line("Rows a second, into " + bench.engineLabel(), traffic -> traffic.title));
        warmUpEngine();
        Rates plain = measure("Plain insert, duplicates kept", engine, BillingTable.create(bench.rig()));
        Rates hapax;
        var guarded = BillingTable.create(bench.rig());
        try (var gateway = bench.startGateway(engine)) {
            gateway.guard(guarded.name(), Billing.KEY);
            hapax = measure("Hapax", gateway.endpoint(), guarded);
        }
        var peers = new EnumMap<Peer, Double>(Peer.class);
        for (Peer peer : Peer.values()) {
            if (peer.isInstalled()) {
                var table = BillingTable.create(bench.rig());
                try (var service = new PeerService(peer, bench.rig().newDirectory("peer"), engine, table.name(), 0)) {
                    peers.put(
                            peer,
                            measure(peer.title(), service.endpoint(), table).of(Traffic.FEW_DUPLICATES));
                }
            }
        }
        judgeNewKeys(hapax.of(Traffic.FEW_DUPLICATES), plain.of(Traffic.FEW_DUPLICATES), peers);
        double replay = Math.min(
                hapax.of(Traffic.IN_ORDER) / plain.of(Traffic.IN_ORDER),
                hapax.of(Traffic.SHUFFLED) / plain.of(Traffic.SHUFFLED));
        bench.target(
                "End to end, replay",
                "3x a plain insert",
                times(replay) + " (" + bench.engineLabel() + ")",
                Verdict.of(replay >= 3));
    }

    /** Whoever came first would otherwise pay for the engine's start, and an emulator's for translating its code. */
    private void warmUpEngine() throws IOException, InterruptedException {
        var table = BillingTable.create(bench.rig());
        var workload = new Workload.Fresh(0, Workload.BATCH_ROWS, 0);
        Load.ofBatches(engine, pathOf(table), workload, Traffic.CLIENTS, batches)
                .run();
        table.stopMerges();
    }

    private static String pathOf(BillingTable table) {
        return table.insertPath() + "&async_insert=0";
    }

    private Rates measure(String title, Endpoint target, BillingTable table) throws IOException, InterruptedException {
        String path = pathOf(table);
        Outcome last = Load.ofBatches(target, path, new Workload.Fresh(0, Workload.BATCH_ROWS, 0), 1, 1 + batches / 8)
                .run();
        long sent = last.rows();
        var rates = new Rates(new EnumMap<>(Traffic.class));
        for (Traffic traffic : Traffic.values()) {
            Workload workload = traffic.after(last.stored());
            // Replays run for a time: what keeps a plain insert busy for seconds is too short to time for the others.
            Load load = workload instanceof Workload.Replay
                    ? Load.lasting(
                            target,
                            path,
                            workload,
                            Traffic.CLIENTS,
                            bench.scale().moments(2))
                    : Load.ofBatches(target, path, workload, Traffic.CLIENTS, batches);
            last = load.run();
            sent += last.rows();
            rates.rowsPerSecond.put(traffic, last.rowsPerSecond());
        }
        if (target.equals(engine)) {
            table.checkHoldsAll(sent, last.stored());
        } else {
            table.checkHoldsOnce(last.stored());
        }
        table.stopMerges();
        Bench.progress(title + ": " + whole(rates.of(Traffic.FEW_DUPLICATES)) + " new rows a second");
        bench.text().add(Traffic.line(title, traffic -> whole(rates.of(traffic))));
        return rates;
    }

    private void judgeNewKeys(double hapax, double plain, Map<Peer, Double> peers) {
        Double postgres = peers.get(Peer.POSTGRESQL);
        if (postgres != null) {
            judge("PostgreSQL", hapax / postgres, 2);
        }
        judge(
                "the best peer",
                hapax / peers.values().stream().max(Double::compare).orElseThrow(),
                1);
        judge("a plain insert", hapax / plain, 0.7);
    }

    private void judge(String rival, double ratio, double goal) {
        bench.target(
                "End to end, new keys, against " + rival,
                "at least " + goal + "x",
                times(ratio),
                Verdict.of(ratio >= goal).unless(bench.rig().emulated()));
    }
}
