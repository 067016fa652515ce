package io.hapax.load.benchmark;

import static io.hapax.load.report.Markdown.whole;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import com.sun.net.httpserver.HttpServer;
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
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.producer.ProducerRecord;

/** The same rows through one gateway: over HTTP in large batches, and from a backlog in Kafka, one to a record. */
final class KafkaSection {
    private static final Duration PATIENCE = Duration.ofMinutes(5);
    private static final long POLL_MILLIS = 50;

    /** Only the last is reported. */
    private static final int ROUNDS = 4;

    private final Bench bench;
    private final Gateway gateway;
    private final int batches;

    private KafkaSection(Bench bench, Gateway gateway, int batches) {
        this.bench = bench;
        this.gateway = gateway;
        this.batches = batches;
    }

    static void run(Bench bench) throws Exception {
        HttpServer registry = TopicFormat.startRegistry();
        try (var broker = new Broker(bench.rig().newDirectory("kafka"));
                var gateway = bench.startGateway(bench.rig().engine())) {
            var section = new KafkaSection(bench, gateway, 4 * bench.scale().batches() / 3);
            bench.text().table("New rows", "Rows a second", "Gateway, ns/row");
            double http = section.report("HTTP, flat JSON", section.overHttp());
            var nanos = new EnumMap<TopicFormat, Double>(TopicFormat.class);
            for (TopicFormat format : TopicFormat.values()) {
                nanos.put(
                        format, section.report("Kafka, " + format.label, section.fromKafka(broker, registry, format)));
            }
            double flat = requireNonNull(nanos.remove(TopicFormat.FLAT_JSON));
            bench.atMost("A Kafka source's CPU, against HTTP", 1.3, flat / http);
            nanos.forEach((format, own) ->
                    bench.atMost("CPU for " + format.label + " from Kafka, against flat JSON", 1.5, own / flat));
            double bytesPerRow =
                    (double) Billing.json(Billing.range(0, Workload.BATCH_ROWS)).length / Workload.BATCH_ROWS;
            double megabytes = 1000 * bytesPerRow / flat;
            bench.target(
                    "JSON from Kafka, for each core of the gateway",
                    "≥ 130 MB/s",
                    whole(megabytes) + " MB/s",
                    megabytes >= 130);
        } finally {
            registry.stop(0);
        }
    }

    /** Returns the gateway's CPU for each row. */
    private double report(String label, Cost cost) {
        bench.add(label, whole(cost.rowsPerSecond()), whole(cost.serviceNanos()));
        return cost.serviceNanos();
    }

    private Cost overHttp() throws Exception {
        BillingTable table = guardedTable();
        long warm = send(table, 0, (ROUNDS - 1) * batches).stored();
        Cost cost = bench.cost(gateway, () -> send(table, warm, batches));
        checkAndRelease(table, Traffic.FEW_DUPLICATES.after(warm).storedAfter(batches));
        return cost;
    }

    private Outcome send(BillingTable table, long stored, int count) throws IOException {
        Workload workload = Traffic.FEW_DUPLICATES.after(stored);
        return Load.ofBatches(gateway.endpoint(), table.insertPath(), workload, Traffic.CLIENTS, count)
                .run();
    }

    private Cost fromKafka(Broker broker, HttpServer registry, TopicFormat format) throws Exception {
        String name = bench.rig().newName("usage");
        broker.createTopic(name, Traffic.CLIENTS);
        BillingTable table = guardedTable();
        JsonObject definition = JsonObject.of("table", table.name().toString(), "topics", List.of(name))
                .put("properties", JsonObject.of("bootstrap.servers", broker.address()));
        call("PUT", source(name), format.configure(definition, registry).encode());
        // The backlogs that warm up take the same way as the last, or the JVM would compile anew while that is timed.
        long stored = 0;
        var costs = new ArrayList<Cost>();
        while (costs.size() < ROUNDS) {
            call("POST", source(name) + "/pause", "");
            long expected = produce(broker, name, format, stored, batches);
            stored = expected;
            costs.add(bench.cost(gateway, () -> {
                long began = System.nanoTime();
                call("POST", source(name) + "/resume", "");
                await(name, table, expected, (costs.size() + 1L) * batches);
                return Outcome.of((long) batches * Workload.BATCH_ROWS, Duration.ofNanos(System.nanoTime() - began));
            }));
        }
        call("DELETE", source(name), "");
        checkAndRelease(table, stored);
        return costs.get(ROUNDS - 1);
    }

    /** Returns how many distinct rows have been sent in all. */
    private long produce(Broker broker, String name, TopicFormat format, long stored, int count) throws IOException {
        Workload workload = Traffic.FEW_DUPLICATES.after(stored);
        try (var producer = broker.newProducer()) {
            for (int batch = 0; batch < count; batch++) {
                for (long number : workload.batch(batch)) {
                    int partition = (int) (number % Traffic.CLIENTS);
                    // A record that is lost fails the wait for it.
                    var unused = producer.send(new ProducerRecord<>(name, partition, null, format.record(number)));
                }
            }
        }
        return workload.storedAfter(count);
    }

    /** Asks the gateway only once the table is full, since the CPU for its answers would count as the source's. */
    private void await(String name, BillingTable table, long rows, long batchesSent)
            throws IOException, InterruptedException {
        String done = "hapax_source_records_total{source=\"%s\"} %s\n"
                .formatted(name, (double) (batchesSent * Workload.BATCH_ROWS));
        long began = System.nanoTime();
        while (table.engine().count(table.name()) < rows
                || !call("GET", "/metrics", "").contains(done)) {
            if (System.nanoTime() - began > PATIENCE.toNanos()) {
                throw new IOException("The source does not finish: " + call("GET", source(name), ""));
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

    private static String source(String name) {
        return "/admin/sources/" + name;
    }

    private String call(String method, String path, String body) throws IOException, InterruptedException {
        return new String(gateway.endpoint().send(method, path, Map.of(), body.getBytes(UTF_8)), UTF_8);
    }
}
