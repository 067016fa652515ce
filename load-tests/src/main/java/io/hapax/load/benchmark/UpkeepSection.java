package io.hapax.load.benchmark;

import static io.hapax.load.report.Markdown.decimal;
import static io.hapax.load.report.Markdown.whole;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import io.hapax.load.rig.Endpoint;
import io.hapax.load.rig.Gateway;
import io.hapax.load.rig.QueryLog;
import io.hapax.load.traffic.Billing;
import io.hapax.sql.TableName;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.LongStream;

/** How long inserts wait while a large table is deleted from, mutated, merged and repartitioned. */
final class UpkeepSection {
    private static final TableName TABLE = new TableName("default", "maintained");
    private static final int PARTITIONS = 30;
    private static final int BATCH_ROWS = 1000;
    private static final Duration PACE = Duration.ofMillis(50);
    private static final Duration ROUND_TRIP = Duration.ofMillis(100);

    /** In its statements, {@code $t} is the table and {@code $n} is 1 when they run directly, and 2 through the gateway. */
    private record Upkeep(String title, boolean harmless, String statement) {}

    private static final List<Upkeep> UPKEEP = List.of(
            new Upkeep("Nothing", true, "SELECT 1"),
            new Upkeep("DELETE of no row", true, "DELETE FROM $t WHERE amount = 1000"),
            new Upkeep("UPDATE of another column", true, "ALTER TABLE $t UPDATE amount = amount + 1 WHERE amount < 10"),
            new Upkeep("DROP COLUMN", true, "ALTER TABLE $t DROP COLUMN spare$n"),
            new Upkeep("TTL expiry", true, "OPTIMIZE TABLE $t PARTITION 10$n FINAL"),
            new Upkeep(
                    "Stuck mutation",
                    true,
                    "ALTER TABLE $t UPDATE amount = toUInt32(id) WHERE 1 SETTINGS mutations_sync = 0"),
            new Upkeep("DELETE of rows", false, "DELETE FROM $t WHERE part = $n AND amount = 50"),
            new Upkeep("Purging merge", true, "OPTIMIZE TABLE $t PARTITION $n FINAL"),
            new Upkeep("DROP PARTITION", false, "ALTER TABLE $t DROP PARTITION 1$n"),
            new Upkeep("ATTACH PARTITION", false, "ALTER TABLE $t ATTACH PARTITION 2$n"));

    /** The longest waits, in seconds, of batches of new keys and of those with duplicates. */
    private record Waits(double fresh, double repeating, long rescans) {
        Waits and(Waits other) {
            return new Waits(
                    Math.max(fresh, other.fresh), Math.max(repeating, other.repeating), rescans + other.rescans);
        }
    }

    private final Bench bench;
    private final Endpoint engine;
    private final AtomicLong sent = new AtomicLong();

    UpkeepSection(Bench bench) {
        this.bench = bench;
        this.engine = bench.rig().engine();
    }

    void run() throws IOException, InterruptedException {
        long keys = bench.scale().restartKeys();
        create(keys);
        var harmless = new Waits(0, 0, 0);
        var removing = harmless;
        bench.text()
                .table(
                        "Longest wait in seconds, %s keys".formatted(whole((double) keys)),
                        "Directly: new keys",
                        "1% duplicates",
                        "Rescans",
                        "Through Hapax: new keys",
                        "1% duplicates",
                        "Rescans");
        try (var gateway = bench.startGateway(engine)) {
            gateway.guard(TABLE, List.of("id"));
            // Attached again later, their rows are old keys that have been found missing.
            for (int partition : List.of(21, 22)) {
                gateway.endpoint().query("ALTER TABLE " + TABLE + " DETACH PARTITION " + partition);
            }
            gateway.verify(TABLE);
            var unused = measure(gateway, engine, "SELECT 1", bench.scale().moments(10));
            for (Upkeep upkeep : UPKEEP) {
                Waits direct = measure(gateway, engine, upkeep, 1);
                Waits relayed = measure(gateway, gateway.endpoint(), upkeep, 2);
                Bench.progress(upkeep.title + ": " + direct + ", " + relayed);
                bench.text()
                        .add(
                                upkeep.title,
                                decimal(direct.fresh),
                                decimal(direct.repeating),
                                String.valueOf(direct.rescans),
                                decimal(relayed.fresh),
                                decimal(relayed.repeating),
                                String.valueOf(relayed.rescans));
                if (upkeep.harmless) {
                    harmless = harmless.and(direct).and(relayed);
                } else {
                    removing = removing.and(direct).and(relayed);
                }
            }
            gateway.release(TABLE);
        }
        Bench.checkEqual(
                "What the clients stored",
                engine.query("SELECT count(), uniqExact(id) FROM " + TABLE + " WHERE part = 200"),
                sent + "\t" + sent);
        double longest = Math.max(harmless.fresh, harmless.repeating);
        bench.target(
                "Inserts during harmless upkeep",
                "no rescan, at most 0.5 s",
                "%d rescans, %s s".formatted(harmless.rescans, decimal(longest)),
                harmless.rescans == 0 && longest <= 0.5);
        bench.target(
                "Inserts during a removal or ATTACH",
                "new keys 0.5 s, with duplicates 2 s",
                decimal(removing.fresh) + " s and " + decimal(removing.repeating) + " s",
                removing.fresh <= 0.5 && removing.repeating <= 2);
        countRoundTrips();
    }

    /** The rows of partitions 101 and 102 are due, and wait for a merge. */
    private void create(long keys) throws IOException, InterruptedException {
        engine.query("""
                CREATE TABLE %s (id String, part UInt8, amount UInt32, spare1 UInt32, spare2 UInt32, ends DateTime DEFAULT '2100-01-01')
                ENGINE = MergeTree PARTITION BY part ORDER BY () TTL ends""".formatted(TABLE));
        String insert = "INSERT INTO " + TABLE
                + " SELECT toString(generateUUIDv4()), %s, number %% 97, 1, 2, %s FROM numbers(%d)";
        long each = keys / PARTITIONS;
        engine.query("SYSTEM STOP TTL MERGES " + TABLE);
        engine.query(insert.formatted("intDiv(number, " + each + ")", "'2100-01-01'", keys));
        engine.query(insert.formatted("101 + number % 2", "if(number % 4 < 2, '2020-01-01', '2100-01-01')", each));
    }

    private Waits measure(Gateway gateway, Endpoint way, Upkeep upkeep, int number)
            throws IOException, InterruptedException {
        if (upkeep.title.startsWith("TTL")) {
            engine.query("SYSTEM START TTL MERGES " + TABLE);
        }
        String statement = upkeep.statement.replace("$t", TABLE.toString()).replace("$n", String.valueOf(number));
        Waits waits = measure(gateway, way, statement, bench.scale().moments(upkeep.harmless ? 3 : 15));
        engine.query("KILL MUTATION WHERE table = '" + TABLE.table() + "' AND latest_fail_reason != ''");
        if (upkeep.title.equals("DELETE of rows")) {
            gateway.verify(TABLE);
        }
        return waits;
    }

    /** Two clients insert from before the statement until that long after it has ended. */
    private Waits measure(Gateway gateway, Endpoint way, String statement, Duration after)
            throws IOException, InterruptedException {
        long rescans = gateway.activity(TABLE, "rebuilds");
        var running = new AtomicBoolean(true);
        ExecutorService clients = Executors.newFixedThreadPool(2);
        try {
            Future<Double> fresh = clients.submit(() -> insertWhile(running, gateway.endpoint(), 0));
            Future<Double> repeating = clients.submit(() -> insertWhile(running, gateway.endpoint(), BATCH_ROWS / 100));
            Thread.sleep(bench.scale().moment().toMillis() / 2);
            way.send("POST", "/?mutations_sync=1", Map.of(), statement.getBytes(UTF_8));
            Thread.sleep(after.toMillis());
            running.set(false);
            return new Waits(fresh.get(), repeating.get(), gateway.activity(TABLE, "rebuilds") - rescans);
        } catch (ExecutionException failure) {
            throw new IOException("An insert failed during " + statement, failure);
        } finally {
            clients.shutdownNow();
        }
    }

    private double insertWhile(AtomicBoolean running, Endpoint target, int duplicates)
            throws IOException, InterruptedException {
        double longest = 0;
        while (running.get()) {
            longest = Math.max(longest, secondsToInsert(target, duplicates));
            Thread.sleep(PACE.toMillis());
        }
        return longest;
    }

    /** The duplicates are drawn from the last 100,000 keys sent. */
    private double secondsToInsert(Endpoint target, int duplicates) throws IOException, InterruptedException {
        long first = sent.getAndAdd(BATCH_ROWS - duplicates);
        LongStream repeated =
                ThreadLocalRandom.current().longs(duplicates, Math.max(0, first - 100_000), Math.max(1, first));
        byte[] body = LongStream.concat(LongStream.range(first, first + BATCH_ROWS - duplicates), repeated)
                .mapToObj(number -> Billing.key(number) + "\t200\t1\n")
                .collect(joining())
                .getBytes(UTF_8);
        long began = System.nanoTime();
        target.send("POST", Endpoint.pathOf("INSERT INTO " + TABLE + " (id, part, amount) FORMAT TSV"), Map.of(), body);
        return (System.nanoTime() - began) / 1e9;
    }

    /** Every query is delayed by so much that an insert's time counts the queries which it waits for one after another. */
    private void countRoundTrips() throws IOException, InterruptedException {
        engine.query("TRUNCATE TABLE " + TABLE);
        sent.set(0);
        try (var distant = new QueryLog(engine, ROUND_TRIP);
                var gateway = bench.startGateway(distant.endpoint())) {
            gateway.guard(TABLE, List.of("id"));
            double fresh = roundTrips(gateway, 0);
            double repeating = roundTrips(gateway, BATCH_ROWS / 100);
            bench.target(
                    "Serial round trips of a batch with duplicates",
                    "1, as without",
                    "%s, and %s without".formatted(decimal(repeating), decimal(fresh)),
                    repeating < 2);
        }
    }

    private double roundTrips(Gateway gateway, int duplicates) throws IOException, InterruptedException {
        var seconds = new double[21];
        for (int i = 0; i < seconds.length; i++) {
            seconds[i] = secondsToInsert(gateway.endpoint(), duplicates);
        }
        return Bench.median(seconds) * 1000 / (double) ROUND_TRIP.toMillis();
    }
}
