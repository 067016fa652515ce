package io.hapax.load.benchmark;

import static io.hapax.load.report.Markdown.times;
import static io.hapax.load.report.Markdown.whole;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import io.hapax.load.peers.PostgresTable;
import io.hapax.load.peers.PostgresTable.Order;
import io.hapax.load.rig.Endpoint;
import io.hapax.load.rig.Gateway;
import io.hapax.load.traffic.Outcome;
import io.hapax.sql.TableName;
import io.vertx.core.json.Json;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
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

    private interface Inserter {
        void send(int batch) throws Exception;
    }

    private final Bench bench;
    private final Endpoint engine;
    private final String database;

    /** The options of each merge engine. */
    private final Map<String, String> engines = new LinkedHashMap<>();

    private final List<List<Order>> batches = new ArrayList<>();
    private final List<byte[]> bodies = new ArrayList<>();

    UpsertSection(Bench bench) {
        this.bench = bench;
        this.engine = bench.rig().engine();
        this.database = bench.rig().newName("upserts");
        engines.put("`first_row`", "'table.merge-engine' = 'first_row'");
        engines.put(
                "`versioned`",
                "'table.merge-engine' = 'versioned', 'table.merge-engine.versioned.ver-column' = 'version'");
        engines.put(
                "`aggregation`",
                "'table.merge-engine' = 'aggregation', 'fields.amount.agg' = 'sum', 'fields.version.agg' = 'max'");
        engines.put("Last row, `WAL` image", "'table.changelog.image' = 'WAL'");
        engines.put(LAST_ROW, "");
        var random = new Random(1);
        for (int batch = 0, keys = 0; batch < 2 * Math.min(60, bench.scale().batches()); batch++) {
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
            bodies.add(orders.stream().map(Json::encode).collect(joining("\n")).getBytes(UTF_8));
        }
    }

    /** The first batch has only new keys. */
    private static long keysIn(int batches) {
        return (batches + 1L) * BATCH_ROWS / 2;
    }

    private static String id(int number) {
        return new UUID(number * 0x9E37_79B9_7F4A_7C15L, number).toString();
    }

    void run() throws Exception {
        engine.query("CREATE DATABASE " + database);
        bench.text().table("Upserts", "Rows a second", "Against plain", "Gateway, ns/row", "ClickHouse, ns/row");
        try (var gateway = bench.startGateway(engine)) {
            var plain = new TableName(database, "plain");
            engine.query("CREATE TABLE %s (%s) ENGINE = ReplacingMergeTree ORDER BY id".formatted(plain, COLUMNS));
            Cost direct = measure(gateway, inserter(engine, plain));
            bench.add("Plain ReplacingMergeTree", whole(direct.rowsPerSecond()), "", "", whole(direct.engineNanos()));
            for (var options : engines.entrySet()) {
                TableName table = create(gateway, options.getValue());
                Cost cost = measure(gateway, inserter(gateway.endpoint(), table));
                Bench.checkEqual("The number of rows", engine.count(table), keysIn(batches.size()));
                double speed = cost.rowsPerSecond() / direct.rowsPerSecond();
                bench.add(
                        options.getKey(),
                        whole(cost.rowsPerSecond()),
                        times(speed),
                        whole(cost.serviceNanos()),
                        whole(cost.engineNanos()));
                if (options.getKey().equals(LAST_ROW)) {
                    bench.atLeast("Last-row upserts, against plain inserts", 0.5, speed);
                    double lookup = medianLookupMillis(gateway.endpoint(), table);
                    bench.atMost("Their CPU, against PostgreSQL's", 0.5, cost.serviceNanos() / cpuOfPostgres());
                    bench.target("Lookup of a cached row", "under 1 ms", whole(lookup * 1e3) + " µs", lookup < 1);
                    new UpsertReads(bench, table, plain).run();
                }
                gateway.endpoint().query("DROP TABLE " + table);
            }
            new BitmapUpserts(bench, gateway.endpoint(), new TableName(database, "bitmaps")).run();
        }
    }

    /** The first half of the batches warms up. */
    private Cost measure(Gateway gateway, Inserter target) throws Exception {
        send(target, 0, batches.size() / 2);
        return bench.cost(gateway, () -> {
            long began = System.nanoTime();
            double rows = send(target, batches.size() / 2, batches.size());
            return Outcome.of((long) rows, Duration.ofNanos(System.nanoTime() - began));
        });
    }

    private TableName create(Gateway gateway, String options) throws IOException, InterruptedException {
        var table = new TableName(database, bench.rig().newName("orders"));
        gateway.endpoint()
                .query("CREATE TABLE %s (%s, PRIMARY KEY (id) NOT ENFORCED) WITH (%s)"
                        .formatted(table, COLUMNS, options));
        return table;
    }

    private Inserter inserter(Endpoint target, TableName table) {
        String path = Endpoint.pathOf("INSERT INTO " + table + " SETTINGS async_insert = 0 FORMAT JSONEachRow");
        return batch -> target.send("POST", path, Map.of(), bodies.get(batch));
    }

    /** Returns the number of rows. */
    private static double send(Inserter target, int firstBatch, int endBatch) throws Exception {
        for (int batch = firstBatch; batch < endBatch; batch++) {
            target.send(batch);
        }
        return (double) (endBatch - firstBatch) * BATCH_ROWS;
    }

    private double cpuOfPostgres() throws Exception {
        try (var postgres = new PostgresTable(
                bench.rig().newDirectory("postgres"), engine.account().password())) {
            Inserter target = batch -> postgres.upsert(batches.get(batch));
            send(target, 0, batches.size() / 2);
            long before = postgres.cpu().nanosWhenIdle();
            double rows = send(target, batches.size() / 2, batches.size());
            return (double) (postgres.cpu().nanosWhenIdle() - before) / rows;
        }
    }

    private double medianLookupMillis(Endpoint gateway, TableName table) throws IOException, InterruptedException {
        int lookups = Math.min(300 * bench.scale().batches(), 2000);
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
}
