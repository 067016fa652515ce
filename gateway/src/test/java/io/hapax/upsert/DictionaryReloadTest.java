package io.hapax.upsert;

import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.testing.Capability;
import io.hapax.testing.GatewayCalls;
import io.hapax.testing.Needs;
import io.hapax.testing.TestEngine;
import io.hapax.testing.TestGateway;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Reading all of a primary-key table's keys again holds up its writes, so ordinary events must not cause it. */
@Needs(Capability.EMBEDDED)
class DictionaryReloadTest {
    @Test
    void neitherAPurgeNorARestartOfClickHouseReloadsTheKeys(@TempDir Path directory) {
        try (var engine = TestEngine.own(directory.resolve("engine"));
                var gateway = TestGateway.own(engine, engine.url(), directory.resolve("gateway"))) {
            GatewayCalls.patiently()
                    .until(() -> gateway.http().path("/admin/health").get().status() == 200);
            Table table = Table.unborn(gateway, engine.newDatabase()).created("""
                    (k INT, n BIGINT, e STRING, PRIMARY KEY (k) NOT ENFORCED) WITH ('table.merge-engine' = 'aggregation',
                    'fields.n.agg' = 'sum', 'event-id.field' = 'e', 'table.delete.behavior' = 'allow')""");
            table.query("INSERT INTO @ VALUES (1, 10, 'a'), (2, 20, 'b')");
            table.query("DELETE FROM @ WHERE k = 2");
            long rebuilds = activity(table, "rebuilds");
            long fences = activity(table, "fences");

            table.query("OPTIMIZE TABLE @");
            table.query("INSERT INTO @ VALUES (1, 1, 'c')");
            // The restart then finds other parts than the gateway saw last.
            table.directly("OPTIMIZE TABLE @$storage FINAL");
            engine.restart();
            Clients.insist(() -> table.send("INSERT INTO @ VALUES (1, 10, 'a'), (1, 100, 'd'), (2, 5, 'e')"))
                    .orFail();

            assertThat(table.rows()).isEqualTo("(1,111,'d'),(2,5,'e')");
            assertThat(activity(table, "fences")).isGreaterThan(fences);
            assertThat(activity(table, "rebuilds")).isEqualTo(rebuilds);
        }
    }

    private static long activity(Table table, String counter) {
        return table.gateway().status(table.name()).getJsonObject("activity").getLong(counter);
    }
}
