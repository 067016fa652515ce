package io.hapax.kafka;

import static io.hapax.kafka.TestSource.BROKER;
import static io.hapax.kafka.TestSource.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.clients.Client;
import io.hapax.testing.Capability;
import io.hapax.testing.GatewayProcess;
import io.hapax.testing.Needs;
import io.hapax.testing.TestEngine;
import io.vertx.core.json.JsonObject;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.kafka.clients.admin.NewPartitions;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** A random workload on PostgreSQL, through Debezium, a broker and two gateways. One story, since it needs six processes. */
@Tag("long")
@Needs(Capability.EMBEDDED)
class ChangeCaptureTest {
    private static final int KEYS = 300;

    private static final String SOURCE_TABLE = """
            CREATE TABLE orders (id int PRIMARY KEY, name text, cost numeric(12, 2) NOT NULL, ratio numeric, day date,
                at timestamp(6), at3 timestamp(3), zoned timestamptz, clock time, paid boolean, x float8, u uuid, tags text[], body text);
            ALTER TABLE orders ALTER body SET STORAGE EXTERNAL""";

    private static final String TARGET_TABLE = """
            CREATE TABLE %s (id INT, name STRING, cost DECIMAL(12, 2) NOT NULL, ratio DECIMAL(20, 6), day DATE, at TIMESTAMP(6),
                at3 TIMESTAMP(3), zoned TIMESTAMP_LTZ(6), clock TIME(6), paid BOOLEAN, x DOUBLE, u Nullable(UUID), tags ARRAY<STRING>, body STRING,
                PRIMARY KEY (id) NOT ENFORCED) WITH ('bucket.num' = '2')""";

    /** All but the key and the body, which is large enough to be stored out of line. */
    private static final String RANDOM_VALUES = """
            CASE WHEN random() < 0.8 THEN E'é"\\\\\\n' || md5(random()::text) END, round((random() * 2e5 - 1e5)::numeric, 2),
            round(random()::numeric, (random() * 6)::int), date '1950-01-01' + (random() * 40000)::int,
            timestamp '1980-01-01' + random() * interval '60 years', timestamp '1980-01-01' + random() * interval '60 years',
            now() - random() * interval '9 years', time '00:00' + random() * interval '23 hours', nullif(random() < 0.5, random() < 0.5),
            random(), md5(random()::text)::uuid, CASE WHEN random() < 0.8 THEN ARRAY['a', random()::text] END""";

    private static final String RANDOM_BODY = "CASE WHEN random() < 0.7 THEN repeat(md5(random()::text), 100) END";

    private static final String SOURCE_ROWS = """
            SELECT concat_ws(' ', id, md5(name), (cost * 100)::bigint, (ratio * 1e6)::bigint, day, (extract(epoch FROM at) * 1e6)::bigint,
                (extract(epoch FROM at3) * 1e3)::bigint, (extract(epoch FROM zoned) * 1e6)::bigint, to_char(clock, 'HH24:MI:SS.US'), paid::int,
                encode(float8send(x), 'hex'), u, array_to_string(tags, ','), md5(body)) FROM orders ORDER BY id""";

    private static final String TARGET_ROWS = """
            SELECT arrayStringConcat([toString(id), lower(hex(MD5(name))), toString(cost * 100), toString(ratio * 1000000), toString(day),
                toString(toUnixTimestamp64Micro(at)), toString(toUnixTimestamp64Milli(at3)), toString(toUnixTimestamp64Micro(zoned)),
                toString(clock), toString(toUInt8(paid)), lower(hex(reverse(reinterpretAsFixedString(x)))), toString(u),
                nullIf(arrayStringConcat(tags, ','), ''), lower(hex(MD5(body)))], ' ') FROM %s ORDER BY id""";

    @TempDir
    Path directory;

    private final List<GatewayProcess> gateways = new ArrayList<>();
    private final StopSignal stopWorkload = new StopSignal();

    @AfterEach
    void stop() {
        stopWorkload.raise();
        gateways.forEach(GatewayProcess::close);
    }

    @Test
    void theTablesEndEqualThroughAKillRebalancesAddedPartitionsAndARewind() throws Exception {
        try (var postgres = new TestPostgres();
                var database = postgres.connect();
                var engine = TestEngine.own(directory.resolve("engine"))) {
            execute(database, SOURCE_TABLE);
            execute(
                    database,
                    "INSERT INTO orders SELECT id, %s, %s FROM generate_series(1, %d) id"
                            .formatted(RANDOM_VALUES, RANDOM_BODY, KEYS / 2));
            startGateway(engine, "a");
            startGateway(engine, "b");
            var sources = new ArrayList<TestSource>();
            for (String table : List.of("default.wrapped", "default.bare")) {
                gateways.get(0).query(TARGET_TABLE.formatted(table));
                var source = TestSource.into(gateways.get(0), table, 3);
                source.start(source.definition(JsonObject.of(
                                "session.timeout.ms",
                                6000,
                                "metadata.max.age.ms",
                                1000,
                                "decimal.handling.mode",
                                "precise"))
                        .put("envelope", "debezium"));
                sources.add(source);
            }
            // Two transactions are open at most times, also while the snapshot is taken.
            List<CompletableFuture<Void>> workload = Stream.of(1, 2)
                    .map(seed -> CompletableFuture.runAsync(
                            () -> work(postgres, seed), task -> StopSignal.spawn("workload", task)))
                    .toList();
            var debezium = new FutureTask<>(() -> Client.DEBEZIUM.run(
                    engine,
                    List.of(
                            String.valueOf(postgres.port),
                            BROKER.address,
                            sources.get(0).topic(),
                            sources.get(1).topic())));
            StopSignal.spawn("debezium", debezium);
            disturb(database, engine, sources);
            stopWorkload.raise();
            workload.forEach(CompletableFuture::join);
            execute(database, "INSERT INTO orders (id, name, cost) VALUES (0, 'the last', 0)");
            List<String> captured = debezium.get(1, TimeUnit.MINUTES).lines().toList();
            for (String kind : List.of("op=r", "op=d", "unavailable.*op=u", "unavailable.*oldkey")) {
                assertThat(captured.stream()
                                .filter(Pattern.compile(kind).asPredicate())
                                .count())
                        .as(kind)
                        .isGreaterThan(10);
            }
            List<String> expected = query(database, SOURCE_ROWS);
            for (TestSource defined : sources) {
                var source = new TestSource(gateways.get(0), defined.table(), defined.topic(), 5);
                source.awaitDrained();
                assertThat(source.deadLetters("partition, offset, reason, headers, right(value, 500)"))
                        .isEmpty();
                assertThat(engine.query(TARGET_ROWS.formatted(source.table())).lines())
                        .isEqualTo(expected);
                String changes = changesOf(engine, source);
                source.rewind("start").orFail();
                source.awaitDrained();
                assertThat(changesOf(engine, source)).isEqualTo(changes);
                assertThat(source.deadLetters("partition, offset, reason, headers, right(value, 500)"))
                        .isEmpty();
                assertThat(engine.query(TARGET_ROWS.formatted(source.table())).lines())
                        .isEqualTo(expected);
            }
        }
    }

    private void disturb(Connection database, TestEngine engine, List<TestSource> sources) throws SQLException {
        awaitProgress(engine, sources);
        GatewayProcess killed = ownerOf(sources.get(0));
        killed.kill();
        gateways.remove(killed);
        awaitProgress(engine, sources);

        startGateway(engine, "c");
        addPartitions(database, engine, sources);
        awaitProgress(engine, sources);

        GatewayProcess stopped = ownerOf(sources.get(1));
        stopped.stop();
        gateways.remove(stopped);
        awaitProgress(engine, sources);
    }

    /** Keys move to other partitions, so the workload waits until the earlier changes are stored. */
    private void addPartitions(Connection database, TestEngine engine, List<TestSource> sources) throws SQLException {
        execute(database, "SELECT pg_advisory_lock(1); INSERT INTO orders (id, cost) VALUES (-1, 0)");
        for (TestSource source : sources) {
            eventually(() -> assertThat(engine.query("SELECT count() FROM " + source.table() + " WHERE id = -1"))
                    .isEqualTo("1"));
            source.through(gateways.get(0)).awaitDrained();
            TestBroker.get(BROKER.admin
                    .createPartitions(Map.of(source.topic(), NewPartitions.increaseTo(5)))
                    .all());
        }
        execute(database, "SELECT pg_advisory_unlock(1)");
    }

    private void startGateway(TestEngine engine, String name) {
        gateways.add(new GatewayProcess(engine, engine.url(), directory.resolve(name)));
    }

    private GatewayProcess ownerOf(TestSource source) {
        String owner = gateways.get(0).lease(source.table()).getString("owner");
        return gateways.stream()
                .filter(gateway -> gateway.url().toString().equals(owner))
                .findAny()
                .orElse(gateways.get(0));
    }

    private static void awaitProgress(TestEngine engine, List<TestSource> sources) {
        for (TestSource source : sources) {
            long before = Long.parseLong(changesOf(engine, source));
            eventually(
                    () -> assertThat(Long.parseLong(changesOf(engine, source))).isGreaterThan(before + 300));
        }
    }

    private static String changesOf(TestEngine engine, TestSource source) {
        return engine.query("SELECT count() FROM `" + source.table().replace("default.", "") + "$changelog`");
    }

    private void work(TestPostgres postgres, int seed) {
        var random = new Random(seed);
        try (var database = postgres.connect()) {
            execute(database, "SELECT setseed(0." + seed + "); SET deadlock_timeout = 50");
            while (!stopWorkload.isRaised()) {
                try {
                    execute(database, "BEGIN; SELECT pg_advisory_xact_lock_shared(1)");
                    for (int left = 1 + random.nextInt(4); left > 0; left--) {
                        execute(database, statement(random));
                        LockSupport.parkNanos(Duration.ofMillis(25).toNanos());
                    }
                    execute(database, random.nextInt(10) == 0 ? "ROLLBACK" : "COMMIT");
                } catch (SQLException failure) {
                    assertThat(failure.getSQLState())
                            .as("a key in use, or a deadlock: %s", failure)
                            .isIn("23505", "40P01");
                    execute(database, "ROLLBACK");
                }
            }
        } catch (SQLException failure) {
            throw new AssertionError(failure);
        }
    }

    private static String statement(Random random) {
        int id = 1 + random.nextInt(KEYS);
        return switch (random.nextInt(20)) {
            case 0, 1, 2, 3, 4 ->
                "INSERT INTO orders VALUES (%d, %s, %s) ON CONFLICT DO NOTHING"
                        .formatted(id, RANDOM_VALUES, RANDOM_BODY);
            case 5, 6, 7 -> "DELETE FROM orders WHERE id = " + id;
            case 8, 9 -> "UPDATE orders SET id = %d WHERE id = %d".formatted(1 + random.nextInt(KEYS), id);
            case 10, 11 -> "UPDATE orders SET body = %s WHERE id = %d".formatted(RANDOM_BODY, id);
            default ->
                "UPDATE orders SET (name, cost, ratio, day, at, at3, zoned, clock, paid, x, u, tags) = (%s) WHERE id BETWEEN %d AND %d"
                        .formatted(RANDOM_VALUES, id, id + 3);
        };
    }

    private static void execute(Connection database, String sql) throws SQLException {
        try (var statement = database.createStatement()) {
            statement.execute(sql);
        }
    }

    private static List<String> query(Connection database, String sql) throws SQLException {
        var lines = new ArrayList<String>();
        try (var statement = database.createStatement();
                var rows = statement.executeQuery(sql)) {
            while (rows.next()) {
                lines.add(rows.getString(1));
            }
        }
        return lines;
    }
}
