package io.hapax.load.benchmark;

import static io.hapax.load.report.Markdown.times;
import static io.hapax.load.report.Markdown.whole;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.load.report.Target.Verdict;
import io.hapax.load.rig.Broker;
import io.hapax.load.rig.Endpoint;
import io.hapax.load.rig.Gateway;
import io.hapax.load.rig.Sink;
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
import java.util.Optional;
import org.apache.kafka.clients.producer.ProducerRecord;

/** The same rows through one gateway: over HTTP in large batches, and from a backlog in Kafka, one to a record. */
final class KafkaSection {
    private static final Duration PATIENCE = Duration.ofMinutes(5);
    private static final long POLL_MILLIS = 50;

    private record Rate(double rowsPerSecond, double cpuNanosPerRow) {}

    private record Rates(Rate http, Rate kafka) {}

    private final Bench bench;
    private final Gateway gateway;
    private final Optional<Sink> sink;
    private final int batches;
    private final int warmUpBatches;

    /** Of both the topic and the source. */
    private final String name;

    private KafkaSection(Bench bench, Gateway gateway, Optional<Sink> sink, int batches, int warmUpBatches) {
        this.bench = bench;
        this.gateway = gateway;
        this.sink = sink;
        this.batches = batches;
        this.warmUpBatches = warmUpBatches;
        this.name = bench.rig().newName("usage");
    }

    static void run(Bench bench) throws IOException, InterruptedException {
        Endpoint engine = bench.rig().engine();
        try (var broker = new Broker(bench.rig().newDirectory("kafka"))) {
            Rates stored;
            try (var gateway = bench.startGateway(engine)) {
                // Every client and every partition gets several batches, however slow the engine.
                int batches = bench.concurrentBatches();
                stored = new KafkaSection(bench, gateway, Optional.empty(), batches, 1 + batches / 8).compare(broker);
            }
            try (var sink = new Sink(engine);
                    var gateway = bench.startGateway(sink.endpoint())) {
                int batches = bench.scale().sinkBatches();
                report(
                        bench,
                        stored,
                        new KafkaSection(bench, gateway, Optional.of(sink), batches, batches).compare(broker));
            }
        }
    }

    private Rates compare(Broker broker) throws IOException, InterruptedException {
        broker.createTopic(name, Traffic.CLIENTS);
        return new Rates(overHttp(), fromKafka(broker));
    }

    private Rate overHttp() throws IOException, InterruptedException {
        BillingTable table = guardedTable();
        Outcome warm = send(table, 0, warmUpBatches);
        long cpu = gateway.cpu().nanosWhenIdle();
        Outcome outcome = send(table, warm.stored(), batches);
        double spent = (double) gateway.cpu().nanos() - cpu;
        checkAndRelease(table, outcome.stored());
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
        JsonObject definition = JsonObject.of("table", table.name().toString(), "topics", List.of(name))
                .put("properties", JsonObject.of("bootstrap.servers", broker.address()));
        call("PUT", source(), definition.encode());
        await(table, warm, warmUpBatches);
        call("POST", source() + "/pause", "");
        long stored = produce(broker, warm, batches);

        long cpu = gateway.cpu().nanosWhenIdle();
        long began = System.nanoTime();
        call("POST", source() + "/resume", "");
        await(table, stored, warmUpBatches + batches);
        long elapsed = System.nanoTime() - began;
        double spent = (double) gateway.cpu().nanos() - cpu;
        call("DELETE", source(), "");
        checkAndRelease(table, stored);
        double rows = (double) batches * Workload.BATCH_ROWS;
        return new Rate(rows * 1e9 / elapsed, spent / rows);
    }

    /** Returns how many distinct rows have been sent in all. */
    private long produce(Broker broker, long stored, int count) {
        Workload workload = Traffic.FEW_DUPLICATES.after(stored);
        try (var producer = broker.newProducer()) {
            for (int batch = 0; batch < count; batch++) {
                for (long number : workload.batch(batch)) {
                    int partition = (int) (number % Traffic.CLIENTS);
                    // A record that is lost fails the wait for it.
                    var unused = producer.send(
                            new ProducerRecord<>(name, partition, null, Billing.json(new long[] {number})));
                }
            }
        }
        return workload.storedAfter(count);
    }

    /**
     * Asks the metrics, since an admin call would cost ClickHouse a login. That costs the gateway CPU too, so a sink is
     * asked first.
     */
    private void await(BillingTable table, long stored, long batchesSent) throws IOException, InterruptedException {
        String done = "hapax_source_records_total{source=\"%s\"} %s\n"
                .formatted(name, (double) (batchesSent * Workload.BATCH_ROWS));
        long began = System.nanoTime();
        while ((sink.isPresent() && sink.get().contents(table.name()).rows() < stored)
                || !call("GET", "/metrics", "").contains(done)) {
            if (System.nanoTime() - began > PATIENCE.toNanos()) {
                throw new IOException("The source does not finish: " + call("GET", source(), ""));
            }
            Thread.sleep(POLL_MILLIS);
        }
    }

    private BillingTable guardedTable() throws IOException, InterruptedException {
        var table = BillingTable.create(bench.rig());
        if (sink.isPresent()) {
            sink.get().discard(table.name(), table.schema());
        }
        gateway.guard(table.name(), Billing.KEY);
        return table;
    }

    private void checkAndRelease(BillingTable table, long stored) throws IOException, InterruptedException {
        if (sink.isPresent()) {
            Bench.checkEqual("What the sink received", sink.get().contents(table.name()), Billing.contents(0, stored));
        } else {
            table.checkHoldsOnce(stored);
            table.stopMerges();
        }
        gateway.release(table.name());
    }

    private String source() {
        return "/admin/sources/" + name;
    }

    private String call(String method, String path, String body) throws IOException, InterruptedException {
        return new String(gateway.endpoint().send(method, path, Map.of(), body.getBytes(UTF_8)), UTF_8);
    }

    private static void report(Bench bench, Rates stored, Rates discarded) {
        bench.text().table("", "Rows a second, into " + bench.engineLabel(), "Gateway CPU into the sink, ns a row");
        bench.text().add("HTTP", whole(stored.http.rowsPerSecond), whole(discarded.http.cpuNanosPerRow));
        bench.text().add("Kafka source", whole(stored.kafka.rowsPerSecond), whole(discarded.kafka.cpuNanosPerRow));
        double ratio = stored.kafka.rowsPerSecond / stored.http.rowsPerSecond;
        bench.target(
                "Kafka source, against HTTP",
                "at least 0.8x",
                times(ratio),
                Verdict.of(ratio >= 0.8).unless(bench.rig().emulated()));
    }
}
