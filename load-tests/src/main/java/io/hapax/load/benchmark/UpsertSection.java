package io.hapax.load.benchmark;

import static io.hapax.load.report.Markdown.times;
import static io.hapax.load.report.Markdown.whole;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;

import io.hapax.load.peers.PostgresTable;
import io.hapax.load.peers.PostgresTable.Order;
import io.hapax.load.report.Markdown;
import io.hapax.load.report.Target.Verdict;
import io.hapax.load.rig.Cpu;
import io.hapax.load.rig.Endpoint;
import io.vertx.core.json.JsonObject;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.IdentityHashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.UUID;

/** Upserts, of which half repeat an earlier key, under each merge engine and in PostgreSQL; and a lookup of a cached row. */
final class UpsertSection {
    private static final int BATCH_ROWS = 10_000;

    private static final String COLUMNS = "id String, shop Int64, amount Int64, version Int64, note String";
    private static final String LAST_ROW = "Last row";

    private record Cost(double cpuNanosPerRow, double rowsPerSecond) {}

    private interface Sender {
        void send(List<Order> batch) throws Exception;
    }

    private final Bench bench;

    /** The first half warms up, and the second is measured. */
    private final List<List<Order>> batches = new ArrayList<>();

    private final IdentityHashMap<List<Order>, byte[]> bodies = new IdentityHashMap<>();
    private int keys;

    UpsertSection(Bench bench) {
        this.bench = bench;
        var random = new Random(1);
        for (int batch = 0; batch < 2 * Math.min(bench.scale().engineBatches(), 50); batch++) {
            var numbers = new LinkedHashSet<Integer>();
            // PostgreSQL refuses a key twice in one statement.
            for (int known = keys; numbers.size() < BATCH_ROWS; ) {
                numbers.add(known > 0 && numbers.size() % 2 == 0 ? random.nextInt(known) : keys++);
            }
            long version = batch;
            List<Order> orders = numbers.stream()
                    .map(number -> new Order(
                            id(number), number % 1000, random.nextInt(10_000), version, "note " + random.nextInt()))
                    .toList();
            batches.add(orders);
            bodies.put(
                    orders,
                    orders.stream()
                            .map(order -> JsonObject.mapFrom(order).encode())
                            .collect(joining("\n"))
                            .getBytes(UTF_8));
        }
    }

    private static String id(int number) {
        return new UUID(number * 0x9E37_79B9_7F4A_7C15L, number).toString();
    }

    void run() throws Exception {
        var engines = new LinkedHashMap<String, String>();
        engines.put("`first_row`", "'table.merge-engine' = 'first_row'");
        engines.put(
                "`versioned`",
                "'table.merge-engine' = 'versioned', 'table.merge-engine.versioned.ver-column' = 'version'");
        engines.put(
                "`aggregation`",
                "'table.merge-engine' = 'aggregation', 'fields.amount.agg' = 'sum', 'fields.version.agg' = 'max'");
        engines.put(LAST_ROW, "");
        var costs = new LinkedHashMap<String, Cost>();
        Endpoint engine = bench.rig().engine();
        String database = bench.rig().newName("upserts");
        engine.query("CREATE DATABASE " + database);
        double lookupMillis = 0;
        try (var gateway = bench.startGateway(engine)) {
            for (var options : engines.entrySet()) {
                String table = database + "." + bench.rig().newName("orders");
                gateway.endpoint()
                        .query("CREATE TABLE %s (%s, PRIMARY KEY (id) NOT ENFORCED) WITH (%s)"
                                .formatted(table, COLUMNS, options.getValue()));
                costs.put(
                        options.getKey(),
                        measure(gateway.cpu(), bench.scale().checkpoint(), inserter(gateway.endpoint(), table)));
                Bench.checkEqual(
                        "The number of rows", engine.query("SELECT count() FROM " + table), String.valueOf(keys));
                lookupMillis = options.getKey().equals(LAST_ROW) ? medianLookupMillis(gateway.endpoint(), table) : 0;
                gateway.endpoint().query("DROP TABLE " + table);
            }
        }
        engine.query("CREATE TABLE %s.plain (%s) ENGINE = MergeTree ORDER BY id".formatted(database, COLUMNS));
        Cost plain = measure(new Cpu(List.of()), Duration.ZERO, inserter(engine, database + ".plain"));
        try (var postgres = new PostgresTable(
                bench.rig().newDirectory("postgres"), engine.account().password())) {
            report(costs, plain, measure(postgres.cpu(), Duration.ZERO, postgres::upsert), lookupMillis);
        }
    }

    private Sender inserter(Endpoint target, String table) {
        String path = Endpoint.pathOf("INSERT INTO " + table + " SETTINGS async_insert = 0 FORMAT JSONEachRow");
        return batch -> target.send("POST", path, Map.of(), requireNonNull(bodies.get(batch)));
    }

    /** @param aftermath how long work that the rows cause may go on after the last answer */
    private Cost measure(Cpu cpu, Duration aftermath, Sender sender) throws Exception {
        int half = batches.size() / 2;
        for (List<Order> batch : batches.subList(0, half)) {
            sender.send(batch);
        }
        long cpuBefore = cpu.nanosWhenIdle();
        long began = System.nanoTime();
        for (List<Order> batch : batches.subList(half, batches.size())) {
            sender.send(batch);
        }
        double rows = (double) half * BATCH_ROWS;
        double rowsPerSecond = rows * 1e9 / (double) (System.nanoTime() - began);
        Thread.sleep(aftermath.toMillis());
        return new Cost((double) (cpu.nanosWhenIdle() - cpuBefore) / rows, rowsPerSecond);
    }

    private double medianLookupMillis(Endpoint gateway, String table) throws IOException, InterruptedException {
        int lookups = Math.min(300 * bench.scale().engineBatches(), 2000);
        var nanos = new long[lookups];
        for (int lookup = -lookups; lookup < lookups; lookup++) {
            String id = id(Math.abs(lookup));
            byte[] body = ("{\"keys\":[{\"id\":\"" + id + "\"}]}").getBytes(UTF_8);
            long began = System.nanoTime();
            byte[] answer = gateway.send("POST", "/admin/tables/" + table + "/lookup", Map.of(), body);
            nanos[Math.max(lookup, 0)] = System.nanoTime() - began;
            Bench.checkEqual("Whether the row was found", new String(answer, UTF_8).contains(id), true);
        }
        Arrays.sort(nanos);
        return (double) nanos[lookups / 2] / 1e6;
    }

    private void report(Map<String, Cost> costs, Cost plain, Cost postgres, double lookupMillis) {
        Markdown text = bench.text();
        text.table(
                "Upserts",
                "CPU a row outside ClickHouse",
                "Rows a second, " + bench.engineLabel(),
                "Of a plain insert");
        costs.forEach((engine, cost) -> text.add(
                engine,
                whole(cost.cpuNanosPerRow) + " ns",
                whole(cost.rowsPerSecond),
                times(cost.rowsPerSecond / plain.rowsPerSecond)));
        text.add("Plain insert", "", whole(plain.rowsPerSecond), "");
        text.add("PostgreSQL `ON CONFLICT DO UPDATE`", whole(postgres.cpuNanosPerRow) + " ns", "", "");
        text.paragraph("The median lookup of one cached row takes " + whole(lookupMillis * 1e3) + " µs over HTTP.");

        Cost lastRow = requireNonNull(costs.get(LAST_ROW));
        double saving = postgres.cpuNanosPerRow / lastRow.cpuNanosPerRow;
        double speed = lastRow.rowsPerSecond / plain.rowsPerSecond;
        bench.target("CPU of an upsert against PostgreSQL", "2x less", times(saving), Verdict.of(saving >= 2));
        bench.target(
                "Last-row upserts",
                "0.3x a plain insert",
                times(speed),
                Verdict.of(speed >= 0.3).unless(bench.rig().emulated()));
        bench.target(
                "Lookup of a cached row",
                "under 1 ms",
                whole(lookupMillis * 1e3) + " µs",
                Verdict.of(lookupMillis < 1));
    }
}
