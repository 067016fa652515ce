package io.hapax.load.benchmark;

import static io.hapax.load.report.Markdown.whole;
import static io.hapax.load.traffic.Workload.BATCH_ROWS;

import io.hapax.clickhouse.Credentials;
import io.hapax.load.micro.Sample;
import io.hapax.load.rig.Cpu;
import io.hapax.load.rig.Endpoint;
import io.hapax.load.rig.Gateway;
import io.hapax.load.traffic.Billing;
import io.hapax.load.traffic.BillingTable;
import io.hapax.sql.TableName;
import io.hapax.testing.TestShards;
import java.io.IOException;
import java.net.URI;
import java.util.List;

/** The CPU of three gateways together for a new row, by the gateway and the kind of table that it is sent to. */
final class ForwardingSection {
    private static final TableName PLAIN = new TableName("default", "plain");
    private static final TableName SHARDED = new TableName("default", "sharded");
    private static final int WARM_UP_ROUNDS = 3;
    private static final int ROUNDS = 5;

    private record Route(String title, Gateway entry, TableName table) {}

    private final Bench bench;
    private final Endpoint engine;
    private final List<Gateway> gateways;
    private final byte[] rows;

    private ForwardingSection(Bench bench, Endpoint engine, List<Gateway> gateways, byte[] rows) {
        this.bench = bench;
        this.engine = engine;
        this.gateways = gateways;
        this.rows = rows;
    }

    static void run(Bench bench) throws Exception {
        Sample.Table sample = Sample.BILLING.create(BillingTable.withRows(bench.rig(), BATCH_ROWS), "sample");
        try (var shards = new TestShards(bench.rig().newDirectory("shards"))) {
            shards.onBoth("CREATE TABLE local (%s) ENGINE = MergeTree ORDER BY customer".formatted(sample.columns()));
            shards.first().query("CREATE TABLE %s AS local".formatted(PLAIN));
            shards.first()
                    .query("CREATE TABLE %s AS local ENGINE = Distributed(both, default, local, cityHash64(metric_id))"
                            .formatted(SHARDED));
            var engine = new Endpoint(
                    shards.first().url(),
                    new Credentials(shards.first().user(), shards.first().password()));
            try (var first = bench.startGateway(engine);
                    var second = bench.startGateway(engine);
                    var third = bench.startGateway(engine)) {
                var gateways = List.of(first, second, third);
                new ForwardingSection(bench, engine, gateways, sample.body(Billing.FORMAT, BATCH_ROWS)).run();
                // Stopping in turn, each would first hand its tables to the next.
                gateways.forEach(gateway -> gateway.process().kill());
            }
        }
    }

    private void run() throws Exception {
        gateways.get(0).guard(SHARDED, Billing.KEY);
        gateways.get(0).guard(PLAIN, Billing.KEY);
        // With one lease each, the plain table's owner has no shard.
        Gateway owner = ownerOf(PLAIN);
        Gateway shardOwner = ownerOf(SHARDED);

        List<Route> routes = List.of(
                new Route("The table's owner", owner, PLAIN),
                new Route("Another gateway", shardOwner, PLAIN),
                new Route("A Distributed table, by a shard's owner", shardOwner, SHARDED));
        double[] nanos = Bench.mediansInTurns(routes, WARM_UP_ROUNDS, ROUNDS, this::nanosPerRow);

        bench.text().table("New JSON rows, sent to", "All gateways, ns/row");
        for (int i = 0; i < routes.size(); i++) {
            bench.add(routes.get(i).title, whole(nanos[i]));
        }
        bench.atMost("A forwarded row's CPU", 1.5, nanos[1] / nanos[0]);
        bench.atMost("A Distributed row's CPU", 1.3, nanos[2] / nanos[0]);
    }

    private Gateway ownerOf(TableName table) throws IOException, InterruptedException {
        URI url = gateways.get(0).leases(table).get(0).owner().orElseThrow();
        return gateways.stream()
                .filter(gateway -> gateway.endpoint().url().equals(url))
                .findFirst()
                .orElseThrow();
    }

    private double nanosPerRow(Route route) throws Exception {
        Sender client = TablePair.posting(Billing.FORMAT, rows, BATCH_ROWS).open(route.entry.endpoint(), route.table);
        var all = new Cpu(
                gateways.stream().map(gateway -> gateway.process().pid()).toList());
        long before = engine.count(route.table);
        Cost cost =
                Cost.of(all, all, () -> Cost.send(List.of(client), bench.scale().batches()));
        Bench.checkEqual("The rows added to " + route.table, engine.count(route.table) - before, cost.rows());
        return cost.serviceNanos();
    }
}
