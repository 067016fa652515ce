package io.hapax.cleanup;

import static io.hapax.cleanup.Cleanups.erase;
import static io.hapax.testing.GatewayCalls.patiently;
import static io.hapax.testing.GatewayCalls.summary;
import static io.hapax.testing.Usage.range;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.hapax.testing.Account;
import io.hapax.testing.Capability;
import io.hapax.testing.Http;
import io.hapax.testing.Needs;
import io.hapax.testing.Reply;
import io.hapax.testing.TestEngine;
import io.hapax.testing.TestGateway;
import io.hapax.testing.Usage;
import io.vertx.core.json.JsonObject;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

class ErasureTest {
    private static final TestGateway GATEWAY = TestGateway.shared();
    private static final TestEngine ENGINE = GATEWAY.engine();

    private final Usage usage = Usage.create(ENGINE);
    private String table = usage.table();

    @AfterEach
    void release() {
        GATEWAY.admin(table).delete();
    }

    private static String physicalRows(String name, String condition) {
        return ENGINE.query("SELECT count() FROM " + name + " WHERE " + condition + " SETTINGS apply_deleted_mask = 0");
    }

    private int written(String csv) {
        return summary(GATEWAY.insert(table, "CSV", csv)).getInteger("written");
    }

    @Test
    void theRowsLeaveEveryTableAndAReplayBringsNoneBack() {
        usage.storeDirectly(List.of(1, 1, 2, 2, 3));
        GATEWAY.guardWith(table, new JsonObject("{\"key\": [\"id\"], \"auditDays\": 1}"));
        Cleanups.deduplicate(GATEWAY::admin, table);
        usage.store(GATEWAY, List.of(1, 2));

        JsonObject result = erase(GATEWAY::admin, table, "m-1", "m-9");

        assertThat(result.getJsonObject("erased"))
                .isEqualTo(JsonObject.of(table, 1, table + "_removed", 1, table + "_duplicates", 1));
        assertThat(result.getJsonArray("remains").encode()).contains(usage.view(), "The keys stay");
        assertThat(usage.store(GATEWAY, List.of(1, 9, 4))).isEqualTo(1);
        Reply reload = GATEWAY.http()
                .parameter("hapax_reload", "1")
                .parameter("query", "INSERT INTO " + table + " FORMAT JSONEachRow")
                .post(Usage.rows(List.of(1)));
        assertThat(summary(reload).getInteger("duplicates")).isEqualTo(1);
        assertThat(usage.stored()).containsExactly(2, 3, 4);
        assertThat(physicalRows(table, "id = 'm-1'")).isEqualTo("0");
        assertThat(ENGINE.query("SELECT id FROM " + table + "_removed")).isEqualTo("m-2");
        assertThat(ENGINE.query("SELECT key FROM " + table + "_duplicates FORMAT TSVRaw"))
                .isEqualTo("{\"id\":\"m-2\"}");
        assertThat(GATEWAY.admin(table + "/verify").post("").text()).contains("\"ok\" : true");
        assertThat(GATEWAY.status(table).getInteger("keys")).isEqualTo(3);
        assertThat(erase(GATEWAY::admin, table, "m-1").getJsonObject("erased").getInteger(table))
                .isZero();
    }

    @Test
    void anErasedKeyOutlastsTruncateForgetAndNewKeyTypesUntilTheGuardIsReleased() {
        table = usage.database() + ".numbers";
        ENGINE.query("CREATE TABLE " + table + " (id Int64, n UInt8) ENGINE = MergeTree ORDER BY n");
        GATEWAY.guard(table, "id");
        written("1,1\n2,2\n");
        erase(GATEWAY::admin, table, 1);

        GATEWAY.query("TRUNCATE TABLE " + table);
        GATEWAY.admin(table + "/forget").post("{\"keys\": [{\"id\": 1}]}").orFail();
        assertThat(written("1,1\n2,2\n")).isEqualTo(1);
        GATEWAY.guardWith(table, JsonObject.of("buckets", 3));
        assertThat(written("1,1\n")).isZero();
        GATEWAY.query("ALTER TABLE " + table + " MODIFY COLUMN id String");
        assertThat(written("1,1\n3,3\n")).isEqualTo(1);

        GATEWAY.release(table);
        GATEWAY.guard(table, "id");
        assertThat(written("1,1\n")).isEqualTo(1);
    }

    @Test
    void aPrimaryKeyTableLosesTheRowAndItsHistory() {
        table = usage.database() + ".people";
        GATEWAY.query("CREATE TABLE " + table + " (id STRING, name STRING, PRIMARY KEY (id) NOT ENFORCED)");
        written("a,Ann\nb,Bob\n");
        written("a,Anna\n");

        assertThat(erase(GATEWAY::admin, table, "a").getJsonObject("erased")).isEqualTo(JsonObject.of(table, 1));

        written("a,Anna\n");
        assertThat(GATEWAY.query("SELECT name FROM " + table)).isEqualTo("Bob");
        assertThat(GATEWAY.query("SELECT * FROM " + usage.database() + ".`people$changelog`"))
                .contains("Bob")
                .doesNotContain("Ann");
        GATEWAY.query("DROP TABLE " + table);
    }

    @Test
    void rowsThatAPatchHasHiddenOrChangedAreErased() {
        table = usage.database() + ".patched";
        ENGINE.query("CREATE TABLE " + table + " (id String, n UInt8) ENGINE = MergeTree ORDER BY id"
                + " SETTINGS enable_block_number_column = 1, enable_block_offset_column = 1");
        GATEWAY.guard(table, "id");
        written("a,1\nb,2\nc,3\n");
        ENGINE.query("UPDATE " + table + " SET n = 7 WHERE id != 'b'");
        ENGINE.query("DELETE FROM " + table
                + " WHERE id = 'b' SETTINGS lightweight_delete_mode = 'lightweight_update_force'");

        erase(GATEWAY::admin, table, "b");
        erase(GATEWAY::admin, table, "a");

        assertThat(ENGINE.query("SELECT * FROM " + table + " SETTINGS apply_deleted_mask = 0"))
                .isEqualTo("c\t7");
    }

    @Test
    void anErasedKeyOutlastsAWindow() {
        GATEWAY.guardWith(table, new JsonObject("{\"key\": [\"id\"], \"remember\": \"1s\"}"));
        usage.store(GATEWAY, List.of(1));
        erase(GATEWAY::admin, table, "m-1");
        usage.store(GATEWAY, List.of(2));

        patiently().until(() -> usage.store(GATEWAY, List.of(1, 2)) > 0);

        assertThat(usage.stored()).containsExactly(2, 2);
    }

    @Test
    void compositeKeysAreMatchedExactlyInTheTableAndTheAudit() {
        table = usage.database() + ".typed";
        ENGINE.query("CREATE TABLE " + table
                + " (tenant LowCardinality(Nullable(String)), id Decimal(38, 20), at DateTime64(3, 'UTC'),"
                + " path UInt64) ENGINE = MergeTree ORDER BY at");
        GATEWAY.guardWith(table, new JsonObject("{\"key\": [\"tenant\", \"id\", \"at\", \"path\"], \"auditDays\": 1}"));
        String rows = """
                "o'k",1.00000000000000000001,2026-01-01 00:00:00.001,18446744073709551615
                "o'k",1.00000000000000000002,2026-01-01 00:00:00.001,18446744073709551615
                """;
        written(rows + rows);

        Reply reply = GATEWAY.admin(table + "/erase").post("""
                {"keys": [{"tenant": "o'k", "id": 1.00000000000000000001, "at": "2026-01-01 00:00:00.001", "path": 18446744073709551615}]}""");

        assertThat(new JsonObject(reply.orFail().text()).getJsonObject("erased"))
                .isEqualTo(JsonObject.of(table, 1, table + "_duplicates", 1));
        assertThat(ENGINE.query("SELECT id FROM " + table)).isEqualTo("1.00000000000000000002");
    }

    @Test
    @Tag("long")
    void theMostKeysOfOneCallAreErasedAndOneMoreIsRefused() {
        ENGINE.query(
                "INSERT INTO " + table + " SELECT 'a-long-key-' || toString(number), 0, number FROM numbers(10005)");
        GATEWAY.guard(table, "id");
        List<String> ids =
                range(0, 10_001).stream().map(number -> "a-long-key-" + number).toList();

        assertThatThrownBy(() -> erase(GATEWAY::admin, table, ids.toArray())).hasMessageContaining("1 to 10000 keys");
        erase(GATEWAY::admin, table, ids.subList(0, 10_000).toArray());

        assertThat(usage.stored()).isEqualTo(range(10_000, 10_005));
    }

    @Test
    @Needs(Capability.ACCOUNTS)
    void erasingNeedsAGrantAndAGuardThatEnforces() {
        table = Account.DATABASE + ".erased";
        ENGINE.query("CREATE DATABASE IF NOT EXISTS " + Account.DATABASE);
        ENGINE.query("CREATE OR REPLACE TABLE " + table + " ENGINE = MergeTree ORDER BY id AS SELECT 'a' AS id");
        GATEWAY.guardWith(table, new JsonObject("{\"key\": [\"id\"], \"mode\": \"observe\"}"));
        Http call = GATEWAY.admin(table + "/erase");
        String keys = "{\"keys\": [{\"id\": \"a\"}]}";

        assertThat(call.as(Account.SELECTOR).post(keys).status()).isEqualTo(403);
        assertThat(call.post(keys).text()).contains("only observes");
        GATEWAY.guardWith(table, JsonObject.of("mode", "enforce"));
        assertThat(call.post("{\"keys\": [{\"other\": 1}]}").status()).isEqualTo(400);
        assertThat(physicalRows(table, "1")).isEqualTo("1");

        call.as(Account.OWNER).post(keys).orFail();
        assertThat(physicalRows(table, "1")).isEqualTo("0");
    }
}
