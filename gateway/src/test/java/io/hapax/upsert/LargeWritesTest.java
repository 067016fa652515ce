package io.hapax.upsert;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeFalse;

import io.hapax.testing.Capability;
import io.hapax.testing.Fault;
import io.hapax.testing.FaultyLink;
import io.hapax.testing.GatewayCalls;
import io.hapax.testing.Needs;
import io.hapax.testing.Reply;
import io.hapax.testing.TestEngine;
import io.hapax.testing.TestGateway;
import io.vertx.core.json.JsonObject;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The work that a write or a read costs, counted in commits, changes and rows. */
class LargeWritesTest {
    @Test
    @Needs(Capability.EMBEDDED)
    void commitsOfDifferentBucketsOverlapAndOneThatFailsIsAppliedOnce(@TempDir Path directory) {
        try (var engine = TestEngine.own(directory.resolve("engine"));
                var link = FaultyLink.to(engine.url());
                var gateway = TestGateway.own(engine, link.url(), directory.resolve("gateway"))) {
            GatewayCalls.patiently()
                    .until(() -> gateway.http().path("/admin/health").get().status() == 200);
            Table table = Table.unborn(gateway, engine.newDatabase())
                    .created("(k INT, v INT, PRIMARY KEY (k) NOT ENFORCED) WITH ('bucket.num' = '3')");
            String rows = engine.query("SELECT number % 12000, number FROM numbers(18000)");
            FaultyLink.Trap held = link.once("$storage` (`_kind", Fault.hold().then(Fault.dropReply()));

            var reply = CompletableFuture.supplyAsync(() -> gateway.insert(table.name(), "TSV", rows));
            held.awaitSprung();
            GatewayCalls.patiently()
                    .until(() -> !table.directly("SELECT count() FROM @").equals("0"));
            assertThat(Integer.parseInt(table.directly("SELECT count() FROM @")))
                    .isLessThan(12000);
            held.release();

            assertThat(GatewayCalls.summary(reply.join().orFail()).getInteger("written"))
                    .isEqualTo(18000);
            assertThat(table.directly("SELECT count(), countIf(v = if(k < 6000, k + 12000, k)) FROM @"))
                    .isEqualTo("12000\t12000");
            assertThat(
                            table.directly(
                                    "SELECT sum(n), min(n = last + 1) FROM (SELECT count() AS n, max(_log_offset) AS last FROM @$changelog GROUP BY _bucket)"))
                    .isEqualTo("24000\t1");
        }
    }

    @Test
    void aRequestsRowsForOneBitmapAreOneChange() {
        Table table = Table.create(
                "(k INT, seen BYTES, n BIGINT, PRIMARY KEY (k) NOT ENFORCED) WITH ("
                        + "'table.merge-engine' = 'aggregation', 'fields.seen.agg' = 'rbm64', 'fields.n.agg' = 'sum', 'table.delete.behavior' = 'allow')");
        table.query("INSERT INTO @ SELECT 1, groupBitmapState(number * 3), 1 FROM numbers(100000)");

        table.query("INSERT INTO @ SELECT 1, bitmapBuild([number]), 1 FROM numbers(200)");
        table.query(
                "INSERT INTO @ (k, seen, n, _deleted) SELECT 1, bitmapBuild([1000000 + number]), 1, number = 1 FROM numbers(5)");

        assertThat(table.changes("bitmapCardinality(seen), n"))
                .containsExactly(
                        "0 +I 100000 1",
                        "1 -U 100000 1",
                        "2 +U 100133 201",
                        "3 -U 100133 201",
                        "4 +U 100134 202",
                        "5 -D 100134 202",
                        "6 +I 1 1",
                        "7 -U 1 1",
                        "8 +U 3 3");
        assertThat(table.directly("SELECT bitmapToArray(seen) FROM @")).isEqualTo("[1000002,1000003,1000004]");
    }

    @Test
    void theFirstRowsInKeyOrderAndAFewChangesTakeFewGranules() {
        assumeFalse(
                TestEngine.shared().query("SELECT version()").startsWith("26.11."),
                "26.11 passes no filter or limit into a DEFINER view");
        Table table = Table.create("(k BIGINT, v BIGINT, PRIMARY KEY (k) NOT ENFORCED)");
        table.query("INSERT INTO @ SELECT number, 1 FROM numbers(300000)");
        table.query("OPTIMIZE TABLE @");
        table.query("INSERT INTO @ VALUES (3, 2)");

        for (String query : List.of(
                "SELECT * FROM @ ORDER BY k LIMIT 10", "SELECT * FROM @$changelog WHERE _log_offset >= 299990")) {
            Reply reply = table.gateway()
                    .engine()
                    .http()
                    .parameter("wait_end_of_query", "1")
                    .post(table.sql(query + " SETTINGS max_block_size = 8192, max_threads = 1"));
            var summary = new JsonObject(reply.orFail().header("X-ClickHouse-Summary"));
            assertThat(Long.parseLong(summary.getString("read_rows"))).as(query).isBetween(10L, 50_000L);
        }
    }
}
