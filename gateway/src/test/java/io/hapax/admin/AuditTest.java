package io.hapax.admin;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.hapax.testing.Account;
import io.hapax.testing.GatewayCalls;
import io.hapax.testing.TestEngine;
import io.hapax.testing.TestGateway;
import io.hapax.testing.Usage;
import io.vertx.core.json.JsonObject;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;

class AuditTest {
    private static final TestGateway GATEWAY = TestGateway.shared();
    private static final TestEngine ENGINE = GATEWAY.engine();
    private static final JsonObject AUDITED = new JsonObject("{\"key\": [\"id\"], \"auditDays\": 7}");

    @Test
    void inEveryFormatARetryIsRecordedAndAChangedRowIsMarked() {
        String table = ENGINE.newDatabase() + ".t";
        ENGINE.query("CREATE TABLE " + table + """
                 (id String, qty Nullable(Float64) DEFAULT 1, tags Map(String, Array(UInt8)), at DateTime64(6) DEFAULT now64(6),
                late String DEFAULT toString(at), dice UInt64 MATERIALIZED rand64(), size ALIAS length(id), hint String EPHEMERAL)
                ENGINE = MergeTree ORDER BY tuple()""");
        GATEWAY.guardWith(table, AUDITED);
        GATEWAY.insert(table, "JSONEachRow", "{\"id\":\"a\",\"qty\":null,\"tags\":{\"x\":[1]}} {\"id\":\"b\"}")
                .orFail();
        List<String> formats =
                List.of("JSONEachRow", "CSVWithNames", "Native", "RowBinaryWithNamesAndTypes", "Parquet");

        for (String format : formats) {
            byte[] rows = ENGINE.http()
                    .post("SELECT * FROM values('id String, qty Nullable(Float64), tags Map(String, Array(UInt8))',"
                            + " ('a', NULL, map('x', [1])), ('b', 0, map())) FORMAT " + format)
                    .body();
            GATEWAY.http()
                    .parameter("query", "INSERT INTO " + table + " FORMAT " + format)
                    .post(rows)
                    .orFail();
        }
        GATEWAY.query("INSERT INTO " + table + " (id) VALUES ('a'), (lower('B'))");
        GATEWAY.insert(table, "JSONEachRow", "{\"id\":\"b\",\"at\":\"2020-01-01 00:00:00\"}")
                .orFail();

        JsonObject audit = auditOf(table, 13);
        assertThat(audit)
                .isEqualTo(JsonObject.of("table", table + "_duplicates", "recorded", 13, "differing", 6, "skipped", 0));
        assertThat(ENGINE.query("SELECT key, differs, differing_columns, count() FROM " + table
                        + "_duplicates GROUP BY ALL ORDER BY ALL FORMAT TSVRaw"))
                .isEqualTo("""
                        {"id":"a"}\tfalse\t[]\t6
                        {"id":"b"}\tfalse\t[]\t1
                        {"id":"b"}\ttrue\t['at']\t1
                        {"id":"b"}\ttrue\t['qty']\t5""");
        assertThat(ENGINE.query("SELECT DISTINCT JSONExtractRaw(row, 'qty'), dateDiff('day', recorded_at, expires_at)"
                        + " FROM " + table + "_duplicates WHERE has(differing_columns, 'qty')"))
                .isEqualTo("0\t7");
        GATEWAY.release(table);
    }

    @Test
    void whatTheAuditCannotRecordIsCountedAndCostsNoInsert() {
        Usage usage = Usage.create(ENGINE);
        GATEWAY.guardWith(usage.table(), AUDITED);
        usage.store(GATEWAY, List.of(1, 2));

        GATEWAY.insert(usage.table(), "JSONEachRow", "{\"id\":\"m-1\",\"amount\":\"much\"}")
                .orFail();
        usage.store(GATEWAY, List.of(2));
        assertThat(auditOf(usage.table(), 2).encode()).contains("\"recorded\":1,", "\"skipped\":1,", "not parse");

        ENGINE.query("DROP TABLE " + usage.table() + "_duplicates");
        assertThat(usage.store(GATEWAY, List.of(1, 3))).isEqualTo(1);
        assertThat(auditOf(usage.table(), 3).getInteger("skipped")).isEqualTo(2);
        usage.store(GATEWAY, List.of(3));
        auditOf(usage.table(), 4);

        GATEWAY.release(usage.table());
        assertThat(ENGINE.query("SELECT key FROM " + usage.table() + "_duplicates"))
                .as("made anew, and kept after the guard ends")
                .isEqualTo("{\"id\":\"m-3\"}");
    }

    @Test
    void theAuditLiesWhereTheTablesReadersAreAndTakesNoOtherTablesPlace() {
        ENGINE.query("CREATE TABLE access.audited (id String) ENGINE = MergeTree ORDER BY id");
        ENGINE.query("CREATE TABLE access.audited_duplicates (own String) ENGINE = Memory");
        assertThat(GATEWAY.admin("access.audited").put(AUDITED.encode()).text()).contains("which another table has");

        ENGINE.query("DROP TABLE access.audited_duplicates");
        GATEWAY.admin("access.audited").as(Account.OWNER).put(AUDITED.encode()).orFail();
        GATEWAY.insert("access.audited", "CSV", "x\nx\n").orFail();
        auditOf("access.audited", 1);

        assertThat(GATEWAY.guardWith("access.audited", AUDITED.copy().put("auditDays", 0))
                        .containsKey("audit"))
                .isFalse();
        assertThat(GATEWAY.http().as(Account.SELECTOR).query("SELECT row FROM access.audited_duplicates"))
                .isEqualTo("{\"id\":\"x\"}");
        GATEWAY.release("access.audited");
    }

    @Test
    void observingCountsDuplicatesAndDropsNoneUntilItIsSwitchedToEnforcing() {
        Usage usage = Usage.create(ENGINE);
        GATEWAY.guardWith(usage.table(), AUDITED.copy().put("mode", "observe"));

        assertThat(GatewayCalls.summary(usage.send(GATEWAY, List.of(1, 2, 2))))
                .isEqualTo(JsonObject.of("received", 3, "written", 3, "duplicates", 1));
        assertThat(GatewayCalls.summary(GATEWAY.insert(usage.table(), "JSONEachRow", Usage.row(1, 2))))
                .isEqualTo(JsonObject.of("received", 1, "written", 1, "duplicates", 1));
        assertThat(auditOf(usage.table(), 2).getInteger("differing")).isEqualTo(1);
        assertThat(GATEWAY.status(usage.table()).getInteger("storedDuplicates")).isEqualTo(2);

        JsonObject enforcing = GATEWAY.guardWith(usage.table(), AUDITED.copy().put("mode", "enforce"));

        assertThat(enforcing.getInteger("keys")).isEqualTo(2);
        assertThat(enforcing.getInteger("storedDuplicates")).isEqualTo(2);
        assertThat(usage.store(GATEWAY, List.of(1, 2, 3, 3))).isEqualTo(1);
        assertThat(usage.stored()).containsExactly(1, 1, 2, 2, 3);
        usage.assertViewEqualsTable();
        GATEWAY.release(usage.table());
    }

    /** The audit's status, once it has dealt with that many rows. */
    private static JsonObject auditOf(String table, int rows) {
        return await().atMost(GatewayCalls.PATIENCE)
                .pollInterval(Duration.ofMillis(500))
                .until(
                        () -> GATEWAY.status(table).getJsonObject("audit"),
                        audit -> audit.getInteger("recorded") + audit.getInteger("skipped") >= rows);
    }
}
