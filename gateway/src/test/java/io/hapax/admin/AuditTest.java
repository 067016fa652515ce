package io.hapax.admin;

import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.testing.Account;
import io.hapax.testing.Capability;
import io.hapax.testing.GatewayCalls;
import io.hapax.testing.Needs;
import io.hapax.testing.Reply;
import io.hapax.testing.TestEngine;
import io.hapax.testing.TestGateway;
import io.hapax.testing.Usage;
import io.vertx.core.json.JsonObject;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;

class AuditTest {
    private static final TestGateway GATEWAY = TestGateway.shared();
    private static final TestEngine ENGINE = GATEWAY.engine();
    private static final JsonObject AUDITED = new JsonObject("{\"key\": [\"id\"], \"auditDays\": 7}");

    @Test
    void inEveryFormatARetryIsRecordedAndAChangedRowIsMarked() {
        String table = ENGINE.newDatabase() + ".t";
        // Other handlers than ClickHouse's own cannot insert into a materialized column.
        String computed = Capability.HTTP_HANDLER.isPresent() ? "MATERIALIZED" : "DEFAULT";
        ENGINE.query("CREATE TABLE " + table + """
                 (id String, qty Nullable(Float64) DEFAULT 1, tags Map(String, Array(UInt8)), at DateTime64(6) DEFAULT now64(6),
                late String DEFAULT toString(at), dice UInt64 %s rand64(), size ALIAS length(id), hint String EPHEMERAL)
                ENGINE = MergeTree ORDER BY tuple()""".formatted(computed));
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

        JsonObject audit = auditOf(table);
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
    void anInsertFailsIfItsDuplicatesCannotBeRecorded() {
        Usage usage = Usage.create(ENGINE);
        GATEWAY.guardWith(usage.table(), AUDITED);
        usage.store(GATEWAY, List.of(1, 2));

        Reply malformed = GATEWAY.insert(usage.table(), "JSONEachRow", "{\"id\":\"m-1\",\"amount\":\"much\"}");
        assertThat(malformed.status()).isEqualTo(400);
        assertThat(malformed.text()).contains("much", "whose key is already stored");
        usage.store(GATEWAY, List.of(2));
        assertThat(auditOf(usage.table()).encode()).contains("\"recorded\":1,", "\"skipped\":1,", "cannot parse");

        ENGINE.query("DROP TABLE " + usage.table() + "_duplicates");
        Reply unrecorded = usage.send(GATEWAY, List.of(1));
        assertThat(unrecorded.status()).isEqualTo(503);
        assertThat(unrecorded.text()).contains("could not be recorded");
        usage.store(GATEWAY, List.of(1));

        GATEWAY.release(usage.table());
        assertThat(ENGINE.query("SELECT key FROM " + usage.table() + "_duplicates"))
                .as("made anew, and kept after the guard ends")
                .isEqualTo("{\"id\":\"m-1\"}");
    }

    /** The duplicates take several times what one round holds. */
    @Test
    void aBackfillLosesNoDuplicate() {
        String table = ENGINE.newDatabase() + ".t";
        ENGINE.query("CREATE TABLE " + table + " (id UInt64, day UInt8, text String) ENGINE = MergeTree ORDER BY day");
        String rows =
                "SELECT number AS id, toUInt8(number %% 100 + %s) AS day, repeat(%s, 1000) AS text FROM numbers(100000)";
        ENGINE.query("INSERT INTO " + table + " " + rows.formatted("0", "'a'"));
        GATEWAY.guardWith(table, AUDITED);
        byte[] parquet = ENGINE.http()
                .post(rows.formatted("(number % 1000 = 1)", "if(number % 1000 = 2, 'b', 'a')") + " FORMAT Parquet")
                .body();

        Reply reply = GATEWAY.http()
                .parameter("query", "INSERT INTO " + table + " FORMAT Parquet")
                .post(parquet);

        assertThat(GatewayCalls.summary(reply).getInteger("differing")).isEqualTo(200);
        assertThat(ENGINE.query("SELECT differing_columns, count(), uniqExact(key) FROM " + table
                        + "_duplicates GROUP BY ALL ORDER BY ALL FORMAT TSVRaw"))
                .isEqualTo("[]\t99800\t99800\n['day']\t100\t100\n['text']\t100\t100");
        GATEWAY.release(table);
    }

    @Test
    void eachOfManySendersHearsOfItsOwnDifferingRows() {
        Usage usage = Usage.create(ENGINE);
        GATEWAY.guardWith(usage.table(), AUDITED);
        usage.store(GATEWAY, Usage.range(0, 20));

        List<CompletableFuture<Reply>> replies = Usage.range(0, 20).stream()
                .map(changed -> Usage.rows(Usage.range(changed, 20))
                        + Usage.rows(Usage.range(0, changed)).replace("\"amount\":", "\"amount\":1"))
                .map(rows -> CompletableFuture.supplyAsync(
                        () -> GATEWAY.insert(usage.table(), "JSONEachRow", rows), task -> new Thread(task).start()))
                .toList();

        assertThat(replies)
                .map(reply -> GatewayCalls.summary(reply.join()).getInteger("differing", 0))
                .isEqualTo(Usage.range(0, 20));
        GATEWAY.release(usage.table());
    }

    @Test
    @Needs(Capability.ACCOUNTS)
    void theAuditShowsNobodyWhatTheTableHides() {
        ENGINE.query("CREATE TABLE access.guessed (id String, secret UInt8) ENGINE = MergeTree ORDER BY id");
        GATEWAY.guardWith("access.guessed", AUDITED);
        GATEWAY.query("INSERT INTO access.guessed VALUES ('a', 1)");
        String guess = "INSERT INTO access.guessed VALUES ('a', 2)";

        assertThat(GatewayCalls.summary(GATEWAY.http().as(Account.OWNER).post(guess))
                        .fieldNames())
                .contains("differing");
        assertThat(GatewayCalls.summary(GATEWAY.http().as(Account.INSERTER).post(guess))
                        .fieldNames())
                .doesNotContain("differing");
        GATEWAY.release("access.guessed");

        ENGINE.query("CREATE TABLE access.tenants (id String) ENGINE = MergeTree ORDER BY id");
        Reply policed = GATEWAY.admin("access.tenants").put(AUDITED.encode());
        assertThat(policed.status()).isEqualTo(409);
        assertThat(policed.text()).contains("row policy", "access.tenants_duplicates");
    }

    @Test
    @Needs(Capability.ACCOUNTS)
    void theAuditLiesWhereTheTablesReadersAreAndTakesNoOtherTablesPlace() {
        ENGINE.query("CREATE TABLE access.audited (id String) ENGINE = MergeTree ORDER BY id");
        ENGINE.query("CREATE TABLE access.audited_duplicates (own String) ENGINE = Memory");
        assertThat(GATEWAY.admin("access.audited").put(AUDITED.encode()).text()).contains("which another table has");

        ENGINE.query("DROP TABLE access.audited_duplicates");
        GATEWAY.admin("access.audited").as(Account.OWNER).put(AUDITED.encode()).orFail();
        GATEWAY.insert("access.audited", "CSV", "x\nx\n").orFail();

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
                .isEqualTo(JsonObject.of("received", 1, "written", 1, "duplicates", 1, "differing", 1));
        assertThat(auditOf(usage.table()).getInteger("differing")).isEqualTo(1);
        assertThat(GATEWAY.status(usage.table()).getInteger("storedDuplicates")).isEqualTo(2);

        JsonObject enforcing = GATEWAY.guardWith(usage.table(), AUDITED.copy().put("mode", "enforce"));

        assertThat(enforcing.getInteger("keys")).isEqualTo(2);
        assertThat(enforcing.getInteger("storedDuplicates")).isEqualTo(2);
        assertThat(usage.store(GATEWAY, List.of(1, 2, 3, 3))).isEqualTo(1);
        assertThat(usage.stored()).containsExactly(1, 1, 2, 2, 3);
        usage.assertViewEqualsTable();
        GATEWAY.release(usage.table());
    }

    private static JsonObject auditOf(String table) {
        return GATEWAY.status(table).getJsonObject("audit");
    }
}
