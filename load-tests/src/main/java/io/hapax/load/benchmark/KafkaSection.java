package io.hapax.load.benchmark;

import static io.hapax.load.report.Markdown.whole;
import static java.nio.charset.StandardCharsets.UTF_8;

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
    private static final Duration PATIENCE = Duration.ofMinutes(5);
    private static final long POLL_MILLIS = 50;

    private final Bench bench;
    private final Gateway gateway;
    private final int batches;
    private final int warmUpBatches;

    /** Of both the topic and the source. */
    private final String name;

    private KafkaSection(Bench bench, Gateway gateway, int batches) {
        this.bench = bench;
        this.gateway = gateway;

        this.batches = batches;
        this.warmUpBatches = batches;
        this.name = bench.rig().newName("usage");
    }

    static void run(Bench bench) throws Exception {
        try (var broker = new Broker(bench.rig().newDirectory("kafka"));
                var gateway = bench.startGateway(bench.rig().engine())) {
            var section = new KafkaSection(bench, gateway, bench.scale().batches() / 2);
            broker.createTopic(section.name, Traffic.CLIENTS);
            Cost http = section.overHttp();
            Cost kafka = section.fromKafka(broker);
            bench.text().table("New JSON rows", "Rows a second", "Gateway, ns/row");
            bench.add("HTTP", whole(http.rowsPerSecond()), whole(http.serviceNanos()));
            bench.add("Kafka source", whole(kafka.rowsPerSecond()), whole(kafka.serviceNanos()));
            bench.atMost("A Kafka source's CPU, against HTTP", 1.3, kafka.serviceNanos() / http.serviceNanos());
        }
    }

    private Cost overHttp() throws Exception {
        BillingTable table = guardedTable();
        long warm = send(table, 0, warmUpBatches).stored();
        Cost cost = bench.cost(gateway, () -> send(table, warm, batches));
        checkAndRelease(table, Traffic.FEW_DUPLICATES.after(warm).storedAfter(batches));
        return cost;
    }

    private Outcome send(BillingTable table, long stored, int count) throws IOException {
        Workload workload = Traffic.FEW_DUPLICATES.after(stored);
        return Load.ofBatches(gateway.endpoint(), table.insertPath(), workload, Traffic.CLIENTS, count)
                .run();
    }

    private Cost fromKafka(Broker broker) throws Exception {
        BillingTable table = guardedTable();
        long warm = produce(broker, 0, warmUpBatches);
        JsonObject definition = JsonObject.of("table", table.name().toString(), "topics", List.of(name))
                .put("properties", JsonObject.of("bootstrap.servers", broker.address()));
        call("PUT", source(), definition.encode());
        await(warmUpBatches);
        call("POST", source() + "/pause", "");
        long stored = produce(broker, warm, batches);

        Cost cost = bench.cost(gateway, () -> {
            long began = System.nanoTime();
            call("POST", source() + "/resume", "");
            await(warmUpBatches + batches);
            return Outcome.of((long) batches * Workload.BATCH_ROWS, Duration.ofNanos(System.nanoTime() - began));
        });
        call("DELETE", source(), "");
        checkAndRelease(table, stored);
        return cost;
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
     * Asks the metrics, since an admin call would cost ClickHouse a login.
     */
    private void await(long batchesSent) throws IOException, InterruptedException {
        String done = "hapax_source_records_total{source=\"%s\"} %s\n"
                .formatted(name, (double) (batchesSent * Workload.BATCH_ROWS));
        long began = System.nanoTime();
        while (!call("GET", "/metrics", "").contains(done)) {
            if (System.nanoTime() - began > PATIENCE.toNanos()) {
                throw new IOException("The source does not finish: " + call("GET", source(), ""));
            }
            Thread.sleep(POLL_MILLIS);
        }
    }

    private BillingTable guardedTable() throws IOException, InterruptedException {
        var table = BillingTable.create(bench.rig());

        gateway.guard(table.name(), Billing.KEY);
        return table;
    }

    private void checkAndRelease(BillingTable table, long stored) throws IOException, InterruptedException {
        table.checkHoldsOnce(0, stored);
        table.stopMerges();
        gateway.release(table.name());
    }

    private String source() {
        return "/admin/sources/" + name;
    }

    private String call(String method, String path, String body) throws IOException, InterruptedException {
        return new String(gateway.endpoint().send(method, path, Map.of(), body.getBytes(UTF_8)), UTF_8);
    }
}
