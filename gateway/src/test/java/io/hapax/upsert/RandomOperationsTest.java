package io.hapax.upsert;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.hapax.testing.Fault;
import io.hapax.testing.FaultyLink;
import io.hapax.testing.GatewayProcess;
import io.hapax.testing.Reply;
import io.hapax.testing.TestEngine;
import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.StringJoiner;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * Clients send seeded operations, and send each again until it is acknowledged, while commits go wrong and the gateway is
 * killed. Where order matters, each client has keys of its own; they race for the sums and the ids.
 */
class RandomOperationsTest {
    private static final long SEED = 41;
    private static final int CLIENTS = 3;
    private static final int ROUNDS = 4;
    private static final int KEYS = 8;
    private static final String KEY = "PRIMARY KEY (k, p) NOT ENFORCED) PARTITIONED BY (p) WITH ('bucket.num' = '2'";

    private final Map<Integer, List<Integer>> lastRows = new ConcurrentHashMap<>();
    private final Map<Integer, List<Integer>> versionedRows = new ConcurrentHashMap<>();
    private final Map<Integer, Integer> sums = new ConcurrentHashMap<>();
    private final Map<Integer, Long> ids = new ConcurrentHashMap<>();
    private final AtomicInteger acknowledged = new AtomicInteger();
    private volatile GatewayProcess gateway;
    private Table last;
    private Table versioned;
    private Table summed;

    @Test
    void tablesMatchAModelDespiteFaultsAndKills(@TempDir Path directory) throws IOException {
        try (var engine = TestEngine.own(directory.resolve("engine"));
                var link = FaultyLink.to(engine.url())) {
            gateway = new GatewayProcess(engine, link.url(), directory.resolve("first"));
            try {
                String database = engine.newDatabase();
                last = Table.unborn(gateway, database).created("(k INT, p INT, a INT, b INT, " + KEY + ")");
                versioned = Table.unborn(gateway, database)
                        .created(
                                "(k INT, p INT, a INT, b INT, " + KEY
                                        + ", 'table.merge-engine' = 'versioned', 'table.merge-engine.versioned.ver-column' = 'b')");
                summed = Table.unborn(gateway, database)
                        .created(
                                "(k INT, p INT, n INT, e STRING, id BIGINT, " + KEY
                                        + ", 'table.merge-engine' = 'aggregation', 'fields.n.agg' = 'sum', 'event-id.field' = 'e', 'auto-increment.fields' = 'id')");
                var clients = CompletableFuture.runAsync(() -> Clients.run(CLIENTS, this::play));
                disturb(link, clients);
                gateway = new GatewayProcess(engine, link.url(), directory.resolve("second"));
                clients.join();

                assertThat(rowsOf(last, "a, b")).isEqualTo(lastRows);
                assertThat(rowsOf(versioned, "a, b")).isEqualTo(versionedRows);
                assertThat(rowsOf(summed, "n, id"))
                        .isEqualTo(ids.keySet().stream()
                                .collect(Collectors.toMap(
                                        key -> key,
                                        key -> Arrays.asList(
                                                sums.get(key), ids.get(key).intValue()))));
                assertThat(ids.values()).doesNotHaveDuplicates();
                assertThat(replayed(last, "a, b")).isEqualTo(lastRows);
                assertThat(replayed(summed, "n, id")).isEqualTo(rowsOf(summed, "n, id"));
            } finally {
                gateway.kill();
            }
        }
    }

    /** Ends with the gateway killed while one of its commits is held up, which arrives once the next has begun. */
    private void disturb(FaultyLink link, CompletableFuture<Void> clients) {
        List<FaultyLink.Trap> traps = List.of(
                link.once(commitTo(summed), Fault.dropReply()),
                link.once(commitTo(versioned), Fault.cutUpload(9)),
                link.once(commitTo(last), Fault.dropReply()));
        await().atMost(Duration.ofMinutes(5)).until(() -> acknowledged.get() >= CLIENTS * ROUNDS || clients.isDone());
        FaultyLink.Trap held = link.once(commitTo(summed), Fault.hold());
        await().atMost(Duration.ofMinutes(5)).until(() -> held.isSprung() || clients.isDone());
        assertThat(traps).allMatch(FaultyLink.Trap::isSprung);
        gateway.kill();
        link.once(commitTo(summed), Fault.beforeForwarding(held::release));
    }

    private static String commitTo(Table table) {
        return "." + table.table() + "$storage` (`_kind";
    }

    private boolean play(int client) {
        var random = new Random(SEED + client);
        for (int round = 0; round < ROUNDS; round++) {
            changeLastRows(client, random);
            changeVersionedRows(client, random);
            addToSums(client + "-" + round + "-", round, random);
        }
        return true;
    }

    private static int ownKey(int client, Random random) {
        return random.nextInt(KEYS) * CLIENTS + client;
    }

    private void changeLastRows(int client, Random random) {
        var whole = new StringJoiner(", ", "INSERT INTO @ VALUES ", "");
        var partial = new StringJoiner(", ", "INSERT INTO @ (k, p, b) VALUES ", "");
        for (int row = 0; row < 5; row++) {
            int key = ownKey(client, random);
            lastRows.put(key, Arrays.asList(random.nextInt(100), random.nextInt(100)));
            whole.add("(%d, %d, %d, %d)"
                    .formatted(
                            key,
                            key % 2,
                            lastRows.get(key).get(0),
                            lastRows.get(key).get(1)));
        }
        send(last, whole.toString());
        int key = ownKey(client, random);
        int value = random.nextInt(100);
        switch (random.nextInt(3)) {
            case 0 -> {
                send(
                        last,
                        partial.add("(%d, %d, %d)".formatted(key, key % 2, value))
                                .toString());
                lastRows.compute(key, (any, row) -> Arrays.asList(row == null ? null : row.get(0), value));
            }
            case 1 -> {
                send(
                        last,
                        "UPDATE @ SET a = b + %d WHERE k %% %d = %d AND k <= %d"
                                .formatted(value, CLIENTS, client, key));
                IntStream.iterate(client, own -> own <= key, own -> own + CLIENTS)
                        .forEach(own -> lastRows.computeIfPresent(
                                own, (any, row) -> Arrays.asList(row.get(1) + value, row.get(1))));
            }
            default -> {
                send(last, "DELETE FROM @ WHERE k %% %d = %d AND b < %d".formatted(CLIENTS, client, value));
                lastRows.entrySet()
                        .removeIf(row -> row.getKey() % CLIENTS == client
                                && row.getValue().get(1) < value);
            }
        }
    }

    private void changeVersionedRows(int client, Random random) {
        var insert = new StringJoiner(", ", "INSERT INTO @ VALUES ", "");
        for (int count = 0; count < 10; count++) {
            int key = ownKey(client, random);
            List<Integer> row = List.of(random.nextInt(100), random.nextInt(6));
            insert.add("(%d, %d, %d, %d)".formatted(key, key % 2, row.get(0), row.get(1)));
            versionedRows.merge(key, row, (stored, given) -> given.get(1) >= stored.get(1) ? given : stored);
        }
        send(versioned, insert.toString());
    }

    private void addToSums(String events, int round, Random random) {
        var insert = new StringJoiner(", ", "INSERT INTO @ VALUES ", "");
        var keys = new StringJoiner(", ", "{'insertIfNotExists': true, 'keys': [", "]}");
        for (int count = 0; count < 10; count++) {
            int key = random.nextInt(KEYS * (round + 1));
            int amount = random.nextInt(100);
            if (count % 2 == 0) {
                insert.add("(%d, %d, %d, '%s')".formatted(key, key % 2, amount, events + count));
                sums.merge(key, amount, Integer::sum);
            }
            keys.add("{'k': %d, 'p': %d}".formatted(key, key % 2));
        }
        send(summed, insert.toString());
        Reply reply = Clients.insist(() -> summed.through(gateway).lookUp(keys.toString()))
                .orFail();
        for (Object found : new JsonObject(reply.text()).getJsonArray("rows")) {
            var row = (JsonObject) found;
            assertThat(ids.computeIfAbsent(row.getInteger("k"), any -> row.getLong("id")))
                    .isEqualTo(row.getLong("id"));
        }
        send(summed, insert.toString());
    }

    private void send(Table table, String statement) {
        Clients.insist(() -> table.through(gateway).send(statement)).orFail();
        acknowledged.addAndGet(table.equals(last) ? 1 : 0);
    }

    private static Map<Integer, List<Integer>> rowsOf(Table table, String columns) {
        return table.directly("SELECT k, " + columns + " FROM @ FORMAT JSONCompactEachRow")
                .lines()
                .map(JsonArray::new)
                .collect(Collectors.toMap(row -> row.getInteger(0), RandomOperationsTest::values));
    }

    private static Map<Integer, List<Integer>> replayed(Table table, String columns) {
        var rows = new HashMap<Integer, List<Integer>>();
        String sql = "SELECT k, " + columns
                + ", _change_type FROM @$changelog ORDER BY _log_offset FORMAT JSONCompactEachRow";
        table.directly(sql).lines().map(JsonArray::new).forEach(change -> {
            if (change.getString(3).startsWith("+")) {
                assertThat(rows.put(change.getInteger(0), values(change))).isNull();
            } else {
                assertThat(rows.remove(change.getInteger(0))).isEqualTo(values(change));
            }
        });
        return rows;
    }

    private static List<Integer> values(JsonArray row) {
        return Arrays.asList(row.getInteger(1), row.getInteger(2));
    }
}
