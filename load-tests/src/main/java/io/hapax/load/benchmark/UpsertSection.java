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
import io.hapax.load.rig.Endpoint;
import io.hapax.load.rig.Gateway;
import io.hapax.load.rig.Sink;
import io.hapax.load.rig.Tables;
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
import java.util.concurrent.atomic.AtomicInteger;

/** Upserts, of which half repeat an earlier key, under each merge engine and in PostgreSQL; and a lookup of a cached row. */
final class UpsertSection {
    private static final int BATCH_ROWS = 10_000;

    private static final String COLUMNS = "id String, shop Int64, amount Int64, version Int64, note String";
    private static final String LAST_ROW = "Last row";

    private static final String FIRST_ROW = "`first_row`";

    /** What the gateway does without ClickHouse. The CPU is in nanoseconds a row, for each merge engine. */
    private record Alone(Map<String, Double> cpu, double lookupMillis) {}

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
        engines.put(FIRST_ROW, "'table.merge-engine' = 'first_row'");
        engines.put(
                "`versioned`",
                "'table.merge-engine' = 'versioned', 'table.merge-engine.versioned.ver-column' = 'version'");
        engines.put(
                "`aggregation`",
                "'table.merge-engine' = 'aggregation', 'fields.amount.agg' = 'sum', 'fields.version.agg' = 'max'");
        engines.put(LAST_ROW, "");
        var random = new Random(1);
        for (int batch = 0, keys = 0; batch < 2 * bench.scale().sinkBatches(); batch++) {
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
        var speeds = new LinkedHashMap<String, Double>();
        int count = 2 * Math.min(bench.scale().engineBatches(), bench.scale().sinkBatches());
        try (var gateway = bench.startGateway(engine)) {
            for (var options : engines.entrySet()) {
                TableName table = create(gateway, options.getValue());
                speeds.put(options.getKey(), rowsPerSecond(inserter(gateway.endpoint(), table), count));
                Bench.checkEqual(
                        "The number of rows",
                        engine.query("SELECT count() FROM " + table),
                        String.valueOf(keysIn(count)));
                gateway.endpoint().query("DROP TABLE " + table);
            }
        }
        var plain = new TableName(database, "plain");
        engine.query("CREATE TABLE %s (%s) ENGINE = MergeTree ORDER BY id".formatted(plain, COLUMNS));
        double plainSpeed = rowsPerSecond(inserter(engine, plain), count);
        report(speeds, plainSpeed, inFrontOfSink(), cpuOfPostgres());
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

    /** The first half of the batches warms up, here and below. */
    private static double rowsPerSecond(Inserter target, int batches) throws Exception {
        send(target, 0, batches / 2);
        long began = System.nanoTime();
        return send(target, batches / 2, batches) * 1e9 / (double) (System.nanoTime() - began);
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

    private Alone inFrontOfSink() throws Exception {
        try (var sink = new Sink(engine);
                var gateway = bench.startGateway(sink.endpoint())) {
            var senders = new LinkedHashMap<String, Sender>();
            var tables = new LinkedHashMap<String, TableName>();
            for (var options : engines.entrySet()) {
                TableName table = create(gateway, options.getValue());
                sink.discard(storageOf(table), Tables.schema(engine, storageOf(table), List.of("id")));
                tables.put(options.getKey(), table);
                Inserter target = inserter(gateway.endpoint(), table);
                var next = new AtomicInteger();
                senders.put(options.getKey(), () -> {
                    target.send(next.getAndIncrement());
                    return BATCH_ROWS / 2;
                });
            }
            playHalf(gateway, senders);
            Turns turns = playHalf(gateway, senders);
            Thread.sleep(bench.scale().checkpoint().toMillis());
            Map<String, Double> costs = turns.nanosPerRequest();
            costs.replaceAll((name, nanos) -> nanos / BATCH_ROWS);
            // A new key is a row and a change. A repeat is a row and two changes, unless the first row wins.
            long keys = keysIn(batches.size());
            long repeats = (long) batches.size() * BATCH_ROWS - keys;
            tables.forEach((name, table) -> Bench.checkEqual(
                    "The sink's row count",
                    sink.contents(storageOf(table)).rows(),
                    2 * keys + (name.equals(FIRST_ROW) ? 0 : 3 * repeats)));
            return new Alone(costs, medianLookupMillis(gateway.endpoint(), requireNonNull(tables.get(LAST_ROW))));
        }
    }

    private static TableName storageOf(TableName table) {
        return new TableName(table.database(), table.table() + "$storage");
    }

    private Turns playHalf(Gateway gateway, Map<String, Sender> senders) throws Exception {
        var turns = new Turns(gateway, senders, Duration.ZERO);
        for (int round = 0; round < batches.size() / 2; round++) {
            turns.playRound();
        }
        return turns;
    }

    private double medianLookupMillis(Endpoint gateway, TableName table) throws IOException, InterruptedException {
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

    private void report(Map<String, Double> speeds, double plainSpeed, Alone gateway, double postgresCpu) {
        Map<String, Double> cpu = gateway.cpu;
        double lookupMillis = gateway.lookupMillis;
        Markdown text = bench.text();
        text.table(
                "Upserts",
                "CPU a row outside ClickHouse",
                "Rows a second, " + bench.engineLabel(),
                "Of a plain insert");
        speeds.forEach((name, rate) ->
                text.add(name, whole(requireNonNull(cpu.get(name))) + " ns", whole(rate), times(rate / plainSpeed)));
        text.add("Plain insert", "", whole(plainSpeed), "");
        text.add("PostgreSQL `ON CONFLICT DO UPDATE`", whole(postgresCpu) + " ns", "", "");
        text.paragraph("The median lookup of one cached row takes " + whole(lookupMillis * 1e3) + " µs over HTTP.");

        double saving = postgresCpu / requireNonNull(cpu.get(LAST_ROW));
        double speed = requireNonNull(speeds.get(LAST_ROW)) / plainSpeed;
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
