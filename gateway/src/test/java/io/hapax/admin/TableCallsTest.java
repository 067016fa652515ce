package io.hapax.admin;

import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.testing.Account;
import io.hapax.testing.Capability;
import io.hapax.testing.GatewayCalls;
import io.hapax.testing.Http;
import io.hapax.testing.Needs;
import io.hapax.testing.Reply;
import io.hapax.testing.TestEngine;
import io.hapax.testing.TestGateway;
import io.hapax.testing.Usage;
import io.vertx.core.json.JsonObject;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class TableCallsTest {
    private static final TestGateway GATEWAY = TestGateway.shared();
    private static final TestEngine ENGINE = GATEWAY.engine();

    @Test
    void guardingATableWithRowsLearnsItsKeysAndReportsItsDuplicates() {
        Usage usage = Usage.create(ENGINE);
        usage.storeDirectly(List.of(1, 2, 3));
        usage.storeDirectly(List.of(3, 4));

        JsonObject guarded = GATEWAY.guard(usage.table(), "id");

        assertThat(guarded.getString("state")).isEqualTo("ready");
        assertThat(guarded.getInteger("keys")).isEqualTo(4);
        assertThat(guarded.getInteger("storedDuplicates")).isEqualTo(1);
        assertThat(usage.store(GATEWAY, Usage.range(1, 7))).isEqualTo(2);
        assertThat(usage.stored()).containsExactly(1, 2, 3, 3, 4, 5, 6);
        assertThat(new JsonObject(
                        GATEWAY.admin(usage.table() + "/verify").post("").text()))
                .isEqualTo(new JsonObject("""
                        {"ok": false, "rows": 7, "keys": 6, "duplicateRows": 1, "unknownRows": 0, "keysWithoutRow": 0}"""));
        GATEWAY.release(usage.table());
    }

    @Test
    void guardingIsSafeToRepeatAndReleasingLetsEverythingPass() {
        Usage usage = Usage.create(ENGINE);
        GATEWAY.guardWith(usage.table(), new JsonObject("{\"key\": [\"id\"], \"remember\": \"forever\"}"));
        usage.store(GATEWAY, List.of(1, 2));

        assertThat(GATEWAY.guard(usage.table(), "id").getString("remember")).isEqualTo("forever");
        assertThat(GATEWAY.admin(usage.table())
                        .put("{\"key\": [\"amount\"], \"rekey\": true}")
                        .text())
                .contains("remembers its keys forever");
        assertThat(GATEWAY.http().path("/admin/tables").get().text()).contains(usage.table());
        assertThat(GATEWAY.http().path("/metrics").get().text())
                .contains("hapax_rows_written_total{table=\"" + usage.table() + "\"} 2.0");

        GATEWAY.release(usage.table());
        assertThat(GATEWAY.admin(usage.table()).get().status()).isEqualTo(404);
        assertThat(GATEWAY.http().path("/metrics").get().text())
                .doesNotContain("rows_written_total{table=\"" + usage.table());
        usage.send(GATEWAY, List.of(2)).orFail();
        assertThat(usage.stored()).containsExactly(1, 2, 2);
    }

    @Test
    @Needs(Capability.ACCOUNTS)
    void aTableThatRefusesEveryInsertSaysSoAndQuotesRowsOnlyToItsAdministrators() {
        String table = "access.refusing";
        ENGINE.query("CREATE TABLE " + table
                + " (k String, CONSTRAINT short CHECK length(k) < 3) ENGINE = MergeTree ORDER BY k");
        GATEWAY.guard(table, "k");
        Http insert = GATEWAY.http().parameter("query", "INSERT INTO " + table + " FORMAT CSV");
        insert.as(Account.SELECTOR).post("a");
        assertThat(GATEWAY.status(table).getJsonObject("failures")).isNull();

        for (int i = 0; i < 3; i++) {
            insert.post("private");
        }

        JsonObject failures = GATEWAY.status(table).getJsonObject("failures");
        assertThat(failures.getBoolean("all")).isTrue();
        assertThat(failures.getString("message")).contains("private");
        assertThat(GATEWAY.admin(table).as(Account.SELECTOR).get().text())
                .contains("VIOLATED_CONSTRAINT")
                .doesNotContain("private");
        insert.post("a").orFail();
        assertThat(GATEWAY.status(table).getJsonObject("failures").getBoolean("all"))
                .isFalse();
        GATEWAY.release(table);
    }

    @Test
    void anotherKeyNeedsRekey() {
        String table = ENGINE.newDatabase() + ".events";
        ENGINE.query("CREATE TABLE " + table + " (tenant String, id UInt32) ENGINE = MergeTree ORDER BY tenant");
        GATEWAY.guard(table, "tenant", "id");
        GATEWAY.insert(table, "CSV", "a,1").orFail();

        for (String body : new String[] {"{\"key\": [\"tenant\"]}", "{\"key\": [\"id\"], \"rekey\": false}"}) {
            Reply refusal = GATEWAY.admin(table).put(body);
            assertThat(refusal.status()).isEqualTo(409);
            assertThat(refusal.text()).contains("guarded on [tenant, id]", "rekey");
        }
        GATEWAY.insert(table, "CSV", "a,2").orFail();
        GATEWAY.guardWith(table, new JsonObject("{\"key\": [\"tenant\"], \"rekey\": true}"));
        GATEWAY.insert(table, "CSV", "a,3\nb,4").orFail();

        assertThat(ENGINE.query("SELECT groupArraySorted(9)(id) FROM " + table)).isEqualTo("[1,2,4]");
        GATEWAY.release(table);
    }

    @Test
    void compositeKeysAreUnambiguousAndNamesStayText() {
        String database = ENGINE.newDatabase();
        String table = database + ".`it's {a} \\`t\\`?`";
        ENGINE.query("CREATE TABLE " + table + " (`a'` String, `b c` String) ENGINE = MergeTree ORDER BY tuple()");
        String path = database + ".it's%20%7Ba%7D%20%60t%60%3F";
        GATEWAY.guard(path, "a'", "b c");

        Reply reply = GATEWAY.insert(table, "CSV", "ab,c\na,bc\nab,c\n");

        assertThat(GatewayCalls.summary(reply).getInteger("written")).isEqualTo(2);
        assertThat(GATEWAY.guardWith(path, JsonObject.of("key", List.of("a'"), "rekey", true))
                        .getInteger("keys"))
                .isEqualTo(2);
        assertThat(GatewayCalls.summary(GATEWAY.insert(table, "CSV", "ab,other\n"))
                        .getInteger("written"))
                .isZero();
        GATEWAY.release(path);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            (k String, v Int8) ENGINE = SummingMergeTree ORDER BY k                                | folds rows
            (k String, v Int8) ENGINE = ReplacingMergeTree ORDER BY (v, lower(k))                  | sorting key
            (k String) ENGINE = Memory                                                             | not MergeTree
            (k Float64) ENGINE = MergeTree ORDER BY k                                              | is unfit
            (v Int8) ENGINE = MergeTree ORDER BY v                                                 | does not exist
            (v Int8, k Int8 ALIAS v) ENGINE = MergeTree ORDER BY v                                 | not stored
            (d Date, k String TTL d + 1) ENGINE = MergeTree ORDER BY d                             | has a TTL
            (d Date, k String) ENGINE = MergeTree ORDER BY d TTL d + 1 GROUP BY d SET k = max(k)   | GROUP BY
            (d Date, k String) ENGINE = MergeTree(d, k, 8192)                                      | old syntax
            """)
    void aTableThatCouldLoseKeysIsRefusedWithTheReason(String definition, String reason) {
        String table = ENGINE.newDatabase() + ".t";
        ENGINE.http()
                .parameter("allow_deprecated_syntax_for_merge_tree", 1)
                .query("CREATE TABLE " + table + " " + definition);

        Reply reply = GATEWAY.admin(table).put("{\"key\": [\"k\"]}");

        assertThat(reply.status()).isEqualTo(400);
        assertThat(reply.text()).contains(reason);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            default.missing | {"key": ["k"]}                       | 404 | does not exist
            missing         | {"key": ["k"]}                       | 400 | with its database
            default.t       | {}                                   | 400 | 'key' must list
            default.t       | {"key": ["k", "k"]}                  | 400 | different columns
            default.t       | {"key": "k"}                         | 400 | wrong type
            default.t       | {"keys": ["k"]}                      | 400 | Unknown field 'keys'
            default.t       | {"key": ["k"], "remember": "always"} | 400 | stored, forever, or a window
            default.t       | {"key": ["k"], "buckets": 0}         | 400 | from 1 to 256
            default.t       | key=k                                | 400 | not one JSON object
            """, quoteCharacter = '~')
    void aMalformedCallIsToldWhatIsWrong(String table, String body, int status, String reason) {
        Reply reply = GATEWAY.admin(table).put(body);

        assertThat(reply.status()).isEqualTo(status);
        assertThat(new JsonObject(reply.text()).getString("error")).contains(reason);
    }

    @Test
    void onlyAnAccountThatMayAlterTheTableChangesItsGuard() {
        ENGINE.query("CREATE TABLE access.admin_calls (k String) ENGINE = MergeTree ORDER BY k");
        GATEWAY.guard("access.admin_calls", "k");
        Usage hidden = Usage.guardedBy(GATEWAY);
        Http table = GATEWAY.admin("access.admin_calls");

        for (Account account : List.of(Account.INSERTER, Account.SELECTOR, Account.READ_ONLY)) {
            assertThat(table.as(account).delete().status()).as("%s", account).isEqualTo(403);
            assertThat(table.as(account).put("{\"key\": [\"k\"]}").status()).isEqualTo(403);
        }
        assertThat(table.as(ENGINE.user(), "wrong").get().status()).isEqualTo(403);
        assertThat(table.header("Origin", "https://elsewhere.example").delete().status())
                .isEqualTo(403);
        assertThat(table.as(Account.INSERTER).get().status()).isEqualTo(200);
        assertThat(GATEWAY.admin(hidden.table()).as(Account.INSERTER).get().status())
                .isEqualTo(403);
        assertThat(table.path("/admin/tables").as(Account.INSERTER).get().text())
                .contains("access.admin_calls")
                .doesNotContain(hidden.table());
        GATEWAY.release("access.admin_calls");
        GATEWAY.release(hidden.table());
    }
}
