package io.hapax.load.benchmark;

import static io.hapax.load.report.Markdown.times;
import static io.hapax.load.report.Markdown.whole;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.load.report.Target.Verdict;
import io.hapax.load.rig.Broker;
import io.hapax.load.rig.Gateway;
import io.hapax.load.traffic.Billing;
import io.hapax.load.traffic.BillingTable;
import io.hapax.load.traffic.Load;
import io.hapax.load.traffic.Outcome;
import io.hapax.load.traffic.Workload;
import io.vertx.core.json.JsonObject;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.producer.ProducerRecord;

/** The same rows through one gateway: over HTTP in large batches, and from a backlog in Kafka, one to a record. */
final class KafkaSection {
    private static final String TOPIC = "usage";
    private static final String SOURCE = "/admin/sources/usage";
    private static final Duration PATIENCE = Duration.ofMinutes(5);
    private static final long POLL_MILLIS = 50;

    private record Rate(double rowsPerSecond, double cpuNanosPerRow) {}

    private final Bench bench;
    private final Gateway gateway;
    private final int batches;
    private final int warmUpBatches;

    private KafkaSection(Bench bench, Gateway gateway) {
        this.bench = bench;
        this.gateway = gateway;
        // Every client and every partition gets several batches, however slow the engine.
        this.batches = bench.scale().engineBatches() * (bench.rig().emulated() ? Traffic.CLIENTS : 1);
        this.warmUpBatches = 1 + batches / 8;
    }

    static void run(Bench bench) throws IOException, InterruptedException {
        try (var gateway = bench.startGateway(bench.rig().engine());
                var broker = new Broker(bench.rig().newDirectory("kafka"))) {
            broker.createTopic(TOPIC, Traffic.CLIENTS);
            var section = new KafkaSection(bench, gateway);
            section.report(section.overHttp(), section.fromKafka(broker));
        }
    }

    private Rate overHttp() throws IOException, InterruptedException {
        BillingTable table = guardedTable();
        Outcome warm = send(table, 0, warmUpBatches);
        long cpu = gateway.cpu().nanosWhenIdle();
        Outcome outcome = send(table, warm.stored(), batches);
        double spent = (double) gateway.cpu().nanos() - cpu;
        table.checkHoldsOnce(outcome.stored());
        table.stopMerges();
        return new Rate(outcome.rowsPerSecond(), spent / outcome.rows());
    }

    private Outcome send(BillingTable table, long stored, int count) throws IOException {
        Workload workload = Traffic.FEW_DUPLICATES.after(stored);
        return Load.ofBatches(gateway.endpoint(), table.insertPath(), workload, Traffic.CLIENTS, count)
                .run();
    }

    private Rate fromKafka(Broker broker) throws IOException, InterruptedException {
        BillingTable table = guardedTable();
        long warm = produce(broker, 0, warmUpBatches);
        JsonObject definition = JsonObject.of("table", table.name().toString(), "topics", List.of(TOPIC))
                .put("properties", JsonObject.of("bootstrap.servers", broker.address()));
        call("PUT", SOURCE, definition.encode());
        awaitBatches(warmUpBatches);
        call("POST", SOURCE + "/pause", "");
        long stored = produce(broker, warm, batches);

        long cpu = gateway.cpu().nanosWhenIdle();
        long began = System.nanoTime();
        call("POST", SOURCE + "/resume", "");
        awaitBatches(warmUpBatches + batches);
        long elapsed = System.nanoTime() - began;
        double spent = (double) gateway.cpu().nanos() - cpu;
        table.checkHoldsOnce(stored);
        double rows = (double) batches * Workload.BATCH_ROWS;
        return new Rate(rows * 1e9 / elapsed, spent / rows);
    }

    /** Returns how many distinct rows have been sent in all. */
    private static long produce(Broker broker, long stored, int count) {
        Workload workload = Traffic.FEW_DUPLICATES.after(stored);
        try (var producer = broker.newProducer()) {
            for (int batch = 0; batch < count; batch++) {
                for (long number : workload.batch(batch)) {
                    int partition = (int) (number % Traffic.CLIENTS);
                    // A record that is lost fails the wait for it.
                    var unused = producer.send(
                            new ProducerRecord<>(TOPIC, partition, null, Billing.json(new long[] {number})));
                }
            }
        }
        return workload.storedAfter(count);
    }

    /** Asks the metrics, since an admin call would cost ClickHouse a login. */
    private void awaitBatches(long count) throws IOException, InterruptedException {
        String done = "hapax_source_records_total{source=\"usage\"} " + (double) (count * Workload.BATCH_ROWS) + "\n";
        long began = System.nanoTime();
        while (!call("GET", "/metrics", "").contains(done)) {
            if (System.nanoTime() - began > PATIENCE.toNanos()) {
                throw new IOException("The source does not finish: " + call("GET", SOURCE, ""));
            }
            Thread.sleep(POLL_MILLIS);
        }
    }

    private BillingTable guardedTable() throws IOException, InterruptedException {
        var table = BillingTable.create(bench.rig());
        gateway.guard(table.name(), Billing.KEY);
        return table;
    }

    private String call(String method, String path, String body) throws IOException, InterruptedException {
        return new String(gateway.endpoint().send(method, path, Map.of(), body.getBytes(UTF_8)), UTF_8);
    }

    private void report(Rate http, Rate kafka) {
        bench.text().table("Into " + bench.engineLabel(), "Rows a second", "Gateway CPU, ns a row");
        bench.text().add("HTTP", whole(http.rowsPerSecond), whole(http.cpuNanosPerRow));
        bench.text().add("Kafka source", whole(kafka.rowsPerSecond), whole(kafka.cpuNanosPerRow));
        double ratio = kafka.rowsPerSecond / http.rowsPerSecond;
        bench.target(
                "Kafka source, against HTTP",
                "at least 0.8x",
                times(ratio),
                Verdict.of(ratio >= 0.8).unless(bench.rig().emulated()));
    }
}
