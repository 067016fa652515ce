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

    private static final class Route {
        final String title;
        final Gateway entry;
        final TableName table;
        final double[] nanos = new double[ROUNDS];

        Route(String title, Gateway entry, TableName table) {
            this.title = title;
            this.entry = entry;
            this.table = table;
        }

        double median() {
            return Bench.median(nanos);
        }
    }

    private final Bench bench;
    private final TestShards shards;
    private final List<Gateway> gateways;
    private final byte[] rows;

    private ForwardingSection(Bench bench, TestShards shards, List<Gateway> gateways, byte[] rows) {
        this.bench = bench;
        this.shards = shards;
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
                new ForwardingSection(bench, shards, gateways, sample.body(Billing.FORMAT, BATCH_ROWS)).run();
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

        var direct = new Route("The table's owner", owner, PLAIN);
        var forwarded = new Route("Another gateway", shardOwner, PLAIN);
        var distributed = new Route("A Distributed table, by a shard's owner", shardOwner, SHARDED);
        List<Route> routes = List.of(direct, forwarded, distributed);
        // The routes take turns, so that none is measured on colder code or a smaller table than the others.
        for (int round = -WARM_UP_ROUNDS; round < ROUNDS; round++) {
            for (Route route : routes) {
                double nanos = nanosPerRow(route);
                if (round >= 0) {
                    route.nanos[round] = nanos;
                }
            }
        }

        bench.text().table("New JSON rows, sent to", "All gateways, ns/row");
        routes.forEach(route -> bench.add(route.title, whole(route.median())));
        bench.atMost("A forwarded row's CPU", 1.5, forwarded.median() / direct.median());
        bench.atMost("A Distributed row's CPU", 1.3, distributed.median() / direct.median());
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
        long before = count(route.table);
        Cost cost =
                Cost.of(all, all, () -> Cost.send(List.of(client), bench.scale().batches()));
        Bench.checkEqual("The rows added to " + route.table, count(route.table) - before, cost.rows());
        return cost.serviceNanos();
    }

    private long count(TableName table) {
        return Long.parseLong(
                shards.first().query("SELECT count() FROM " + table).strip());
    }
}
