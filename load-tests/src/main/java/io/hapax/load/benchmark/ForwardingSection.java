package io.hapax.load.benchmark;

import static io.hapax.load.report.Markdown.times;
import static io.hapax.load.report.Markdown.whole;
import static io.hapax.load.traffic.Workload.BATCH_ROWS;
import static java.util.Objects.requireNonNull;

import io.hapax.load.micro.Sample;
import io.hapax.load.report.Target.Verdict;
import io.hapax.load.rig.Endpoint;
import io.hapax.load.rig.Gateway;
import io.hapax.load.rig.Lease;
import io.hapax.load.rig.ShardSinks;
import io.hapax.load.traffic.Billing;
import io.hapax.load.traffic.BillingTable;
import io.hapax.sql.TableName;
import java.io.IOException;
import java.net.URI;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** CPU per row of three gateways together, into the sink, by the gateway that the rows are sent to. */
final class ForwardingSection {
    private static final double GOAL = 1.5;
    private static final int WARM_UP_ROWS = 100;
    private static final TableName PLAIN = new TableName("default", "plain");
    private static final TableName LOCAL = new TableName("default", "local");
    private static final TableName SHARDED = new TableName("default", "sharded");

    private static final String DIRECT = "Sent to the table's owner";
    private static final String FORWARDED = "Sent to another gateway";
    private static final String SCATTERED = "Distributed, sent to a gateway that owns no shard";

    private record Way(String title, Gateway entry, TableName table, Body body) {
        /** A replay repeats the last batch of new keys. */
        int send(boolean newKeys) throws IOException, InterruptedException {
            String path = Endpoint.pathOf("INSERT INTO " + table.quoted() + " FORMAT " + Billing.FORMAT);
            entry.endpoint().send("POST", path, Map.of(), newKeys ? body.renewed() : body.current());
            return newKeys ? BATCH_ROWS : 0;
        }
    }

    private final Bench bench;
    private final ShardSinks sinks;
    private final List<Gateway> gateways;

    private ForwardingSection(Bench bench, ShardSinks sinks, List<Gateway> gateways) {
        this.bench = bench;
        this.sinks = sinks;
        this.gateways = gateways;
    }

    static void run(Bench bench) throws Exception {
        try (var sinks = new ShardSinks(bench.rig().newDirectory("shards"));
                var first = bench.startGateway(sinks.endpoint());
                var second = bench.startGateway(sinks.endpoint());
                var third = bench.startGateway(sinks.endpoint())) {
            var section = new ForwardingSection(bench, sinks, List.of(first, second, third));
            section.run();
            // Stopping in turn, each would first hand its tables to the next.
            section.gateways.forEach(gateway -> gateway.process().kill());
        }
    }

    private void run() throws Exception {
        Sample.Table sample = Sample.BILLING.create(BillingTable.withRows(bench.rig(), BATCH_ROWS));
        byte[] rows = sample.body(Billing.FORMAT, BATCH_ROWS);
        sinks.create(PLAIN, sample.schema());
        sinks.create(LOCAL, sample.schema());
        sinks.distribute(SHARDED, LOCAL, Billing.KEY.get(0));
        gateways.get(0).guard(SHARDED, Billing.KEY);
        gateways.get(0).guard(PLAIN, Billing.KEY);

        // With one lease each, the plain table's owner has no shard.
        List<Gateway> owners = owners();
        Bench.checkEqual("The number of owners", owners.stream().distinct().count(), (long) gateways.size());
        sinks.holdSteady();
        List<Way> ways = List.of(
                new Way(DIRECT, owners.get(0), PLAIN, new Body(rows.clone())),
                new Way(FORWARDED, owners.get(1), PLAIN, new Body(rows.clone())),
                new Way(SCATTERED, owners.get(0), SHARDED, new Body(rows.clone())));
        warmUpRequests(ways, sample.body(Billing.FORMAT, WARM_UP_ROWS));
        Map<String, Double> fresh = nanosPerRow(ways, true, 50, 20);
        Map<String, Double> replayed = nanosPerRow(ways, false, 8, 15);
        Bench.checkEqual("Who owns the tables", owners(), owners);

        bench.text()
                .table(
                        "Nanoseconds a row, all gateways together",
                        "New keys",
                        "Against the owner",
                        "Replay",
                        "Against the owner");
        for (Way way : ways) {
            bench.text()
                    .add(
                            way.title,
                            whole(requireNonNull(fresh.get(way.title))),
                            times(ratio(fresh, way.title)),
                            whole(requireNonNull(replayed.get(way.title))),
                            times(ratio(replayed, way.title)));
        }
        judge("CPU of a forwarded row, new keys", fresh);
        judge("CPU of a forwarded row, replay", replayed);
    }

    /** What runs once for a request is compiled only after thousands, which large batches take minutes to reach. */
    private void warmUpRequests(List<Way> ways, byte[] rows) throws IOException, InterruptedException {
        var body = new Body(rows);
        for (int request = 0; request < bench.scale().warmUpRequests() / 2; request++) {
            for (Way way : ways) {
                new Way(way.title, way.entry, way.table, body).send(request % 2 == 0);
            }
        }
    }

    /** Of the plain table, and then of each shard. */
    private List<Gateway> owners() throws IOException, InterruptedException {
        Gateway asked = gateways.get(0);
        return Stream.concat(asked.leases(PLAIN).stream(), asked.leases(SHARDED).stream())
                .map(Lease::owner)
                .map(owner -> at(owner.orElseThrow()))
                .toList();
    }

    private Gateway at(URI url) {
        return gateways.stream()
                .filter(gateway -> gateway.endpoint().url().equals(url))
                .findFirst()
                .orElseThrow();
    }

    /** Warms up and then measures, each for so many moments, and checks how many rows the sinks got. */
    private Map<String, Double> nanosPerRow(List<Way> ways, boolean newKeys, int warmUp, int measured)
            throws Exception {
        var senders = new LinkedHashMap<String, Sender>();
        ways.forEach(way -> senders.put(way.title, () -> way.send(newKeys)));
        long rows = rowsInSinks();
        rows += new Turns(gateways, senders, Duration.ZERO)
                .playFor(bench.scale().moments(warmUp))
                .newRows();
        Turns turns = new Turns(gateways, senders, Duration.ZERO)
                .playFor(bench.scale().moments(measured));
        Map<String, Double> costs = turns.nanosPerRequest();
        Bench.checkEqual("The sinks' row count", rowsInSinks(), rows + turns.newRows());
        Bench.checkEqual("Whether a shard got no row", sinks.rows(LOCAL).contains(0L), false);
        Bench.progress("%,d rows in the sinks".formatted(rowsInSinks()));
        costs.replaceAll((title, nanos) -> nanos / BATCH_ROWS);
        return costs;
    }

    private long rowsInSinks() {
        return Stream.of(PLAIN, LOCAL)
                .flatMap(table -> sinks.rows(table).stream())
                .mapToLong(Long::longValue)
                .sum();
    }

    private static double ratio(Map<String, Double> costs, String way) {
        return requireNonNull(costs.get(way)) / requireNonNull(costs.get(DIRECT));
    }

    private void judge(String measure, Map<String, Double> costs) {
        double ratio = ratio(costs, FORWARDED);
        bench.target(
                measure,
                "at most " + GOAL + "x that of one sent to the owner",
                times(ratio),
                Verdict.of(ratio <= GOAL));
    }
}
