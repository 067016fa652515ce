package io.hapax.load.benchmark;

import static io.hapax.load.report.Markdown.whole;
import static java.util.Objects.requireNonNull;

import io.hapax.load.peers.Peer;
import io.hapax.load.peers.PeerService;
import io.hapax.load.report.BarChart;
import io.hapax.load.rig.Cpu;
import io.hapax.load.rig.Endpoint;
import io.hapax.load.traffic.Billing;
import io.hapax.load.traffic.BillingTable;
import io.hapax.load.traffic.Load;
import io.hapax.load.traffic.Workload;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** Rows a second from client to table, with duplicates among them, through Hapax and through each of its peers. */
final class PeerSection {
    private static final String PLOT = "performance.svg";

    /** Times the usual number of batches, so that a run of new keys lasts long enough to pay for its checkpoints. */
    private static final int LENGTH = 4;

    /** @param storeNanos for each row, of the store's server alone */
    private record Contender(String title, Map<Traffic, Cost> costs, Map<Traffic, Double> storeNanos) {
        double rate(Traffic traffic) {
            return requireNonNull(costs.get(traffic)).rowsPerSecond();
        }
    }

    private final Bench bench;
    private final Endpoint engine;
    private final long storedKeys;

    PeerSection(Bench bench) {
        this.bench = bench;
        this.engine = bench.rig().engine();
        this.storedKeys = bench.scale().storedKeys();
    }

    void run() throws Exception {
        bench.text().table(Traffic.line("Rows a second", traffic -> traffic.title));
        measure("Plain insert, duplicates kept", engine, Cpu.NONE, Cpu.NONE, BillingTable.create(bench.rig()), 0, 1, 0);

        Contender hapax;
        try (var gateway = bench.startGateway(engine)) {
            var table = BillingTable.create(bench.rig());
            gateway.guard(table.name(), Billing.KEY);
            var fill = new Workload.Fresh(0, Workload.BATCH_ROWS, 0);
            Load.ofBatches(
                            gateway.endpoint(),
                            table.insertPath(),
                            fill,
                            Traffic.CLIENTS,
                            storedKeys / Workload.BATCH_ROWS)
                    .run();
            // The peers' tables start empty, so these rows must not take part in the merges that are measured.
            engine.query("OPTIMIZE TABLE " + table.name().quoted() + " FINAL");
            hapax = measure("Hapax", gateway.endpoint(), gateway.cpu(), Cpu.NONE, table, 0, 1, storedKeys);
        }

        var peers = new ArrayList<Contender>();
        for (Peer peer : Peer.values()) {
            if (peer.isInstalled()) {
                peers.add(measure(peer));
            }
        }
        report(hapax, peers);
    }

    /** The slow peers start empty and get fewer rows, which flatters them. */
    private Contender measure(Peer peer) throws Exception {
        boolean fast = peer == Peer.REDIS || peer == Peer.ROCKSDB;
        long keys = fast ? storedKeys : 0;
        var table = BillingTable.create(bench.rig());
        try (var service = new PeerService(peer, bench.rig().newDirectory("peer"), engine, table.name(), keys)) {
            return measure(
                    peer.title(),
                    service.endpoint(),
                    service.cpu(),
                    service.storeCpu(),
                    table,
                    keys,
                    fast ? 1 : 4,
                    keys);
        }
    }

    /**
     * @param firstRow the first that the table is to hold
     * @param known how many rows count as sent already
     */
    private Contender measure(
            String title,
            Endpoint target,
            Cpu service,
            Cpu store,
            BillingTable table,
            long firstRow,
            int divisor,
            long known)
            throws Exception {
        int warmUpBatches = Math.max(1, bench.scale().batches() / divisor);
        int batches = LENGTH * warmUpBatches;
        var contender = new Contender(title, new EnumMap<>(Traffic.class), new EnumMap<>(Traffic.class));
        // A first batch with duplicates would repeat its own rows, which the anti-join cannot drop.
        long stored = known;
        for (int duplicatePercent : new int[] {known == 0 ? 0 : 1, 50}) {
            var warmUp = new Workload.Fresh(stored, Workload.BATCH_ROWS, duplicatePercent);
            stored = Load.ofBatches(target, table.insertPath(), warmUp, Traffic.CLIENTS, warmUpBatches)
                    .run()
                    .stored();
        }
        for (Traffic traffic : Traffic.values()) {
            // The last run's checkpoint or compaction must not fall to this one.
            Thread.sleep(bench.scale().checkpoint().toMillis());
            Workload workload = traffic.after(stored);
            long storeBefore = store.nanos();
            Cost cost = Cost.of(
                    bench.rig().engineCpu(),
                    service,
                    Load.ofBatches(target, table.insertPath(), workload, Traffic.CLIENTS, batches)::run);
            contender.costs.put(traffic, cost);
            contender.storeNanos.put(traffic, (double) (store.nanos() - storeBefore) / (double) cost.rows());
            stored = workload.storedAfter(batches);
        }
        if (!target.equals(engine)) {
            table.checkHoldsOnce(firstRow, stored);
        }
        table.stopMerges();
        bench.add(Traffic.line(title, traffic -> whole(contender.rate(traffic))));
        return contender;
    }

    private void report(Contender hapax, List<Contender> peers) throws IOException {
        var chart = new BarChart("Rows a second, from client to table");
        for (Traffic traffic : Traffic.values()) {
            chart.add(
                    traffic.title,
                    Stream.concat(Stream.of(hapax), peers.stream())
                            .map(each -> new BarChart.Bar(each.title, each.rate(traffic)))
                            .toList());
            Contender best = peers.stream()
                    .max(Comparator.comparingDouble(each -> each.rate(traffic)))
                    .orElseThrow();
            bench.atLeast(traffic.title + ", against the fastest peer", 2, hapax.rate(traffic) / best.rate(traffic));
        }
        bench.page().attach(PLOT, chart.svg());
        for (Contender redis : peers) {
            for (Traffic replay : redis.title.equals(Peer.REDIS.title())
                    ? List.of(Traffic.IN_ORDER, Traffic.SHUFFLED)
                    : List.<Traffic>of()) {
                double ratio = requireNonNull(hapax.costs.get(replay)).serviceNanos()
                        / requireNonNull(redis.storeNanos.get(replay));
                bench.atMost(replay.title + ": the gateway's CPU, against a Redis server's", 1, ratio);
            }
        }
    }
}
