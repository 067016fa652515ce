package io.hapax.load.benchmark;

import static io.hapax.load.report.Markdown.whole;
import static io.hapax.load.traffic.Workload.BATCH_ROWS;

import io.hapax.load.micro.Sample;
import io.hapax.load.rig.Cpu;
import io.hapax.load.rig.Endpoint;
import io.hapax.load.rig.Gateway;
import io.hapax.load.traffic.Billing;
import io.hapax.load.traffic.BillingTable;
import io.hapax.replicas.LocalReplicas;
import io.hapax.sql.TableName;
import java.util.List;
import java.util.Map;

/** The gateway's CPU for a new row, in a plain table and in one on three replicas. */
final class ReplicaSection {
    private static final int WARM_UP_ROUNDS = 1;
    private static final int ROUNDS = 3;

    private record Target(String title, TableName table, String quorum) {}

    private static final List<Target> TARGETS = List.of(
            new Target("A plain table", new TableName("default", "plain"), "0"),
            new Target("Three replicas", new TableName("default", "replicated"), "0"),
            new Target("Three replicas, with a quorum", new TableName("default", "quorum"), "auto"));

    private ReplicaSection() {}

    static void run(Bench bench) throws Exception {
        Sample.Table sample = Sample.BILLING.create(BillingTable.withRows(bench.rig(), BATCH_ROWS), "sample");
        try (LocalReplicas servers = LocalReplicas.ofOneShard(3)
                .orElseThrow(() -> new IllegalStateException("This machine's chDB cannot run as a replica"))) {
            List<Endpoint> replicas = servers.urls(0).stream()
                    .map(url -> new Endpoint(url, servers.account()))
                    .toList();
            for (Endpoint replica : replicas) {
                for (Target target : TARGETS) {
                    String engine = target.equals(TARGETS.get(0))
                            ? "MergeTree"
                            : "ReplicatedMergeTree('/tables/" + target.table + "', '{replica}')";
                    replica.query("CREATE TABLE %s (%s) ENGINE = %s ORDER BY customer"
                            .formatted(target.table, sample.columns(), engine));
                }
            }
            try (var gateway = new Gateway(bench.rig().newDirectory("gateway"), replicas, Map.of())) {
                measure(bench, gateway, new Body(sample.body(Billing.FORMAT, BATCH_ROWS)));
            }
        }
    }

    private static void measure(Bench bench, Gateway gateway, Body body) throws Exception {
        for (Target target : TARGETS) {
            gateway.guard(target.table, Billing.KEY);
        }
        int requests = bench.scale().batches() * 2 / 3;
        double[] nanos = Bench.mediansInTurns(TARGETS, WARM_UP_ROUNDS, ROUNDS, target -> {
            String path = Endpoint.insertPath(target.table, Billing.FORMAT) + "&insert_quorum=" + target.quorum;
            Sender client = () -> {
                gateway.endpoint().send("POST", path, Map.of(), body.renewed());
                return BATCH_ROWS;
            };
            return Cost.of(Cpu.NONE, gateway.cpu(), () -> Cost.send(List.of(client), requests))
                    .serviceNanos();
        });

        bench.text().table("New JSON rows, into", "Gateway, ns/row");
        double worst = 0;
        for (int i = 0; i < TARGETS.size(); i++) {
            Bench.checkEqual(
                    "The keys of " + TARGETS.get(i).table,
                    gateway.status(TARGETS.get(i).table).getLong("keys"),
                    (long) (WARM_UP_ROUNDS + ROUNDS) * requests * BATCH_ROWS);
            bench.add(TARGETS.get(i).title, whole(nanos[i]));
            worst = i == 0 ? 0 : Math.max(worst, nanos[i]);
        }
        bench.atMost("A replicated row's CPU", 1.3, worst / nanos[0]);
    }
}
