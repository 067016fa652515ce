package io.hapax.tables;

import static io.hapax.testing.GatewayCalls.patiently;
import static org.assertj.core.api.Assertions.assertThat;

import com.sun.management.UnixOperatingSystemMXBean;
import io.hapax.testing.Capability;
import io.hapax.testing.GatewayCalls;
import io.hapax.testing.Needs;
import io.hapax.testing.TestEngine;
import io.hapax.testing.TestGateway;
import io.vertx.core.json.JsonObject;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Path;
import java.time.Duration;
import java.util.concurrent.atomic.LongAccumulator;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** A gateway that starts with many guards spares ClickHouse, serves the table that is asked for first, and then rests. */
@Needs(Capability.EMBEDDED)
class ManyTablesTest {
    /** Sixteen tables may start at once, and each may use a few. */
    private static final int MAX_CONNECTIONS = 64;

    @TempDir
    Path directory;

    @Test
    void aHundredTables() throws IOException, InterruptedException {
        startWith(100);
    }

    @Test
    @Tag("long")
    void aThousandTables() throws IOException, InterruptedException {
        startWith(1000);
    }

    private void startWith(int tables) throws IOException, InterruptedException {
        try (TestEngine engine = TestEngine.own(directory.resolve("engine"))) {
            createGuardedTables(engine, tables);
            long descriptors = descriptors();
            var connections = new LongAccumulator(Math::max, 0);

            try (var gateway = TestGateway.own(engine, engine.url(), directory.resolve("gateway"))) {
                // The tables ask for their turn in the order of their names, so this one would come last.
                String last = "many.t" + "9".repeat(String.valueOf(tables).length() - 1);
                JsonObject summary = GatewayCalls.summary(patiently()
                        .until(() -> gateway.insert(last, "TSV", "stored\nnew\n"), reply -> reply.status() != 503));

                assertThat(summary.getInteger("written")).isOne();
                assertThat(ready(gateway)).isLessThan(tables / 2);

                patiently().atMost(Duration.ofMinutes(10)).until(() -> {
                    connections.accumulate(number(engine, "metrics WHERE metric = 'HTTPConnection'"));
                    return ready(gateway) == tables;
                });
                assertThat(connections.get()).isLessThan(MAX_CONNECTIONS);
                assertThat(descriptors() - descriptors).isLessThan(2L * tables);

                // The last checkpoints end first. What remains is the poll, which is one query for all tables.
                patiently().until(() -> queriesInThreeSeconds(engine) < 20);
            }
        }
    }

    private void createGuardedTables(TestEngine engine, int tables) {
        try (var founder = TestGateway.own(engine, engine.url(), directory.resolve("founder"))) {
            patiently().until(() -> founder.http().path("/admin/health").get().status() == 200);
        }
        engine.query("CREATE DATABASE many");
        for (int i = 0; i < tables; i++) {
            engine.query("CREATE TABLE many.t" + i + " ENGINE = MergeTree ORDER BY id AS SELECT 'stored' AS id");
        }
        engine.query("""
                INSERT INTO hapax.guards (database, table, revision, id, options, released)
                SELECT 'many', concat('t', toString(number)), 1, generateUUIDv4(),
                    '{"key":["id"],"buckets":8,"remember":"stored","mode":"enforce"}', false FROM numbers(%d)""".formatted(tables));
    }

    private static long ready(TestGateway gateway) {
        return new JsonObject(
                        gateway.http().path("/admin/tables").get().orFail().text())
                .getJsonArray("tables").stream()
                        .filter(table -> ((JsonObject) table).getString("state").equals("ready"))
                        .count();
    }

    private static long queriesInThreeSeconds(TestEngine engine) throws InterruptedException {
        String queries = "events WHERE event = 'Query'";
        long before = number(engine, queries);
        Thread.sleep(3000);
        return number(engine, queries) - before;
    }

    private static long number(TestEngine engine, String row) {
        return Long.parseLong(engine.query("SELECT value FROM system." + row));
    }

    private static long descriptors() {
        return ((UnixOperatingSystemMXBean) ManagementFactory.getOperatingSystemMXBean()).getOpenFileDescriptorCount();
    }
}
