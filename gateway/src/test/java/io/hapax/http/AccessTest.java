package io.hapax.http;

import static io.hapax.testing.GatewayCalls.summary;
import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.testing.Account;
import io.hapax.testing.Capability;
import io.hapax.testing.Http;
import io.hapax.testing.Needs;
import io.hapax.testing.Reply;
import io.hapax.testing.TestEngine;
import io.hapax.testing.TestGateway;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class AccessTest {
    private static final String DUPLICATE = "INSERT INTO access.columns (id, value) VALUES (1, 1)";
    private static TestEngine engine;
    private static TestGateway gateway;
    private static Http anonymous;

    @BeforeAll
    static void start(@TempDir Path directory) {
        engine = TestEngine.own(directory.resolve("engine"));
        gateway = TestGateway.own(engine, engine.url(), directory.resolve("gateway"));
        anonymous = Http.to(gateway.url());
        engine.query(
                "CREATE TABLE access.columns (id UInt32, value UInt32 DEFAULT 7, note String) ENGINE = MergeTree PARTITION BY value ORDER BY id");
        gateway.guard("access.columns", "id");
        gateway.query(DUPLICATE);
    }

    @AfterAll
    static void stop() {
        gateway.close();
        engine.close();
    }

    private static String stored(int id) {
        return engine.query("SELECT value, note FROM access.columns WHERE id = " + id);
    }

    @Test
    @Needs(Capability.ACCOUNTS)
    void credentialsMayComeInEachWayThatClickHouseTakes() {
        String user = Account.INSERTER.user();
        for (String password : List.of(Account.INSERTER.password(), "wrong-secret")) {
            for (Http login : List.of(
                    anonymous.as(user, password),
                    anonymous.header("X-ClickHouse-User", user).header("X-ClickHouse-Key", password),
                    anonymous.as("ignored", "ignored").parameter("user", user).parameter("password", password))) {
                for (String sql : List.of(DUPLICATE, "SELECT 1")) {
                    Reply reply = login.post(sql);
                    assertThat(reply.status()).isEqualTo(password.startsWith("wrong") ? 403 : 200);
                    assertThat(reply.text()).doesNotContain("secret");
                }
            }
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"SELECTOR", "READ_ONLY", "TABLE_INSERTER", "NOBODY", "ELSEWHERE_ONLY"})
    void anAccountThatCannotInsertLearnsNothingFromADuplicate(Account account) {
        Reply direct = Http.to(engine.url()).as(account).post(DUPLICATE);
        Reply through = anonymous.as(account).post(DUPLICATE);
        assertThat(through.exceptionCode()).isEqualTo(direct.exceptionCode()).isNotZero();
        assertThat(through.status()).isEqualTo(direct.status());
        assertThat(through.header("X-Hapax-Summary")).isEmpty();
    }

    @Test
    void columnGrantsHold() {
        Http client = anonymous.as(Account.COLUMN_INSERTER);
        assertThat(client.post("INSERT INTO access.columns VALUES (2, 1, 'x')").exceptionCode())
                .isEqualTo(497);
        client.query("INSERT INTO access.columns (id, value) FORMAT JSONEachRow {\"id\":2,\"value\":1,\"note\":\"x\"}");
        client.query("INSERT INTO access.columns (* EXCEPT (note)) FORMAT TSKV id=3\tnote=x\n");
        assertThat(List.of(stored(2), stored(3))).containsExactly("1\t", "7\t");
    }

    @Test
    void aClientsSqlRunsUnderItsOwnAccount() {
        Http client = anonymous.as(Account.INSERTER);
        client.query("INSERT INTO access.columns VALUES (2 + 2, NULL, currentUser())");
        client.query("INSERT INTO access.columns SELECT 5, 1, currentUser()");
        client.query("INSERT INTO access.columns SELECT id, 1, currentUser() FROM input('id UInt32') FORMAT CSV 6");
        assertThat(List.of(stored(4), stored(5), stored(6)))
                .containsExactly("7\tinserter", "1\tinserter", "1\tinserter");
        for (String reading :
                List.of("VALUES ((SELECT max(id) + 100 FROM access.columns))", "SELECT id + 100 FROM access.columns")) {
            assertThat(client.post("INSERT INTO access.columns (id) " + reading).exceptionCode())
                    .isEqualTo(497);
        }
    }

    @Test
    void anAccountsProfileApplies() {
        anonymous.as(Account.SEMICOLONS).query("INSERT INTO access.columns FORMAT CSV 7;1;a,b");
        assertThat(stored(7)).isEqualTo("1\ta,b");
        assertThat(summary(anonymous.as(Account.AT_HOME).post("INSERT INTO columns (id) VALUES (1)"))
                        .getLong("duplicates"))
                .isEqualTo(1);

        Http constrained = anonymous.as(Account.CONSTRAINED);
        String threePartitions = "INSERT INTO access.columns (id, value) VALUES (8, 1), (9, 2), (10, 3)";
        assertThat(constrained.post(threePartitions).exceptionCode()).isEqualTo(252);
        assertThat(constrained
                        .parameter("max_partitions_per_insert_block", 9)
                        .post(threePartitions)
                        .exceptionCode())
                .isEqualTo(452);
    }

    @Test
    void aRoleMustBeTheAccountsOwn() {
        assertThat(anonymous
                        .as(Account.INSERTER)
                        .parameter("role", "none")
                        .post(DUPLICATE)
                        .exceptionCode())
                .isEqualTo(511);
    }

    @Test
    void anExhaustedQuotaRefuses() {
        for (int insert = 0; insert < 2; insert++) {
            Http.to(engine.url()).as(Account.RATIONED).query("INSERT INTO access.columns FORMAT Native");
        }
        assertThat(anonymous.as(Account.RATIONED).post(DUPLICATE).exceptionCode())
                .isEqualTo(201);
    }

    @Test
    void theGatewaysSessionsAreOutOfReach() {
        Reply reply = gateway.http()
                .parameter("session_id", "hapax-any")
                .parameter("close_session", 1)
                .post("SELECT 1");
        assertThat(reply.exceptionCode()).isEqualTo(497);
    }
}
