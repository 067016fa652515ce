package io.hapax.server;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.hapax.testing.GatewayCalls;
import io.hapax.testing.GatewayProcess;
import io.hapax.testing.StoredKeys;
import io.hapax.testing.TestEngine;
import io.hapax.testing.TestGateway;
import io.hapax.testing.Usage;
import io.vertx.core.json.JsonObject;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.apache.commons.io.file.PathUtils;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class RestartTest {
    private static final int BATCH = 100;
    private static TestEngine engine;

    @TempDir
    Path data;

    @BeforeAll
    static void startEngine(@TempDir Path directory) {
        engine = TestEngine.own(directory);
    }

    @AfterAll
    static void stopEngine() {
        engine.close();
    }

    @ParameterizedTest(name = "files kept: {0}")
    @ValueSource(booleans = {true, false})
    void aReplayAfterKillUnderLoadAddsExactlyTheMissingRows(boolean filesKept) throws IOException {
        var next = new AtomicInteger();
        Set<Integer> acknowledged = ConcurrentHashMap.newKeySet();
        Usage usage;
        try (var gateway = new GatewayProcess(engine, engine.url(), data)) {
            usage = Usage.guardedBy(gateway);
            int keysBefore = dictionaryKeys();
            List<CompletableFuture<Void>> clients = Stream.generate(() -> CompletableFuture.runAsync(
                            () -> sendUntilKilled(gateway, usage, next, acknowledged),
                            task -> new Thread(task).start()))
                    .limit(3)
                    .toList();
            // Some keys are to come from the checkpoint, and some from the table.
            await().atMost(GatewayCalls.PATIENCE).until(() -> dictionaryKeys() > keysBefore);
            int checkpointed = acknowledged.size();
            await().atMost(GatewayCalls.PATIENCE).until(() -> acknowledged.size() > checkpointed + 3 * BATCH);
            gateway.kill();
            clients.forEach(CompletableFuture::join);
        }
        if (!filesKept) {
            PathUtils.cleanDirectory(data);
        }

        try (var gateway = TestGateway.own(engine, engine.url(), data)) {
            await().atMost(GatewayCalls.PATIENCE)
                    .until(() -> gateway.http().path("/admin/health").get().status() == 200);
            List<Integer> survived = usage.stored();
            List<Integer> history = Usage.range(0, next.get() + BATCH);
            assertThat(survived).doesNotHaveDuplicates();
            assertThat(Set.copyOf(survived).containsAll(acknowledged)).isTrue();
            assertThat(usage.store(gateway, history)).isEqualTo(history.size() - survived.size());
            assertThat(usage.stored()).isEqualTo(history);
            usage.assertViewEqualsTable();
            assertThat(activity(gateway, usage).getInteger("rebuilds")).isZero();
            gateway.release(usage.table());
        }
    }

    @Test
    void sigtermLeavesACheckpointOfEveryKey() {
        Usage usage;
        try (var gateway = new GatewayProcess(engine, engine.url(), data)) {
            usage = Usage.guardedBy(gateway);
            usage.store(gateway, Usage.range(0, 50));
            gateway.stop();
        }
        assertThat(dictionaryKeys()).isEqualTo(50);

        try (var gateway = TestGateway.own(engine, engine.url(), data)) {
            assertThat(usage.store(gateway, Usage.range(0, 60))).isEqualTo(10);
            assertThat(activity(gateway, usage).getInteger("rebuilds")).isZero();
            gateway.release(usage.table());
        }
        assertThat(dictionaryKeys()).isZero();
    }

    /** The table is emptied in between, so only the packed records in ClickHouse can tell which keys are known. */
    @Test
    void uuidKeysAreKnownAgainFromClickHouseAlone() throws IOException {
        String table = engine.newDatabase() + ".events";
        engine.query("CREATE TABLE " + table + " (id String) ENGINE = MergeTree ORDER BY id");
        String known = "'01234567-89ab-cdef-fedc-ba9876543210'";
        String fresh = "('01234567-89AB-CDEF-FEDC-BA9876543210'),('01234567-89ab-cdef-fedc-ba9876543211')";
        try (var gateway = TestGateway.own(engine, engine.url(), data)) {
            gateway.guardWith(table, JsonObject.of("key", List.of("id"), "remember", "forever"));
            gateway.query("INSERT INTO %s VALUES (%s)".formatted(table, known));
        }
        PathUtils.cleanDirectory(data);
        engine.query("TRUNCATE TABLE " + table);

        try (var gateway = TestGateway.own(engine, engine.url(), data)) {
            await().atMost(GatewayCalls.PATIENCE)
                    .until(() -> gateway.http().path("/admin/health").get().status() == 200);
            gateway.query("INSERT INTO %s VALUES (%s),%s".formatted(table, known, fresh));
            assertThat(engine.query("SELECT id FROM " + table + " ORDER BY id FORMAT Values"))
                    .isEqualTo(fresh);
            gateway.release(table);
        }
    }

    private static JsonObject activity(GatewayCalls gateway, Usage usage) {
        return gateway.status(usage.table()).getJsonObject("activity");
    }

    private static int dictionaryKeys() {
        return StoredKeys.read(engine::query, "true").size();
    }

    private static void sendUntilKilled(
            GatewayCalls gateway, Usage usage, AtomicInteger next, Set<Integer> acknowledged) {
        while (true) {
            int from = next.getAndAdd(BATCH);
            List<Integer> batch = Usage.range(from, from + BATCH);
            try {
                usage.store(gateway, batch);
            } catch (UncheckedIOException killed) {
                return;
            }
            acknowledged.addAll(batch);
        }
    }
}
