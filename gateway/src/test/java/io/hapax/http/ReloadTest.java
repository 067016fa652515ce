package io.hapax.http;

import static io.hapax.testing.GatewayCalls.summary;
import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.testing.Http;
import io.hapax.testing.Reply;
import io.hapax.testing.TestGateway;
import io.vertx.core.json.JsonObject;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ReloadTest {
    private static final TestGateway GATEWAY = TestGateway.shared();

    @ParameterizedTest
    @ValueSource(strings = {"CSV", "CustomSeparated"})
    void aRemovedKeyThatAViewStillCountsIsAConflictUntilItIsReloaded(String format) {
        String database = GATEWAY.engine().newDatabase();
        Http client = GATEWAY.http().parameter("database", database);
        client.query("CREATE TABLE t (k String) ENGINE = MergeTree ORDER BY k");
        client.query("CREATE MATERIALIZED VIEW total ENGINE = SummingMergeTree ORDER BY tuple()"
                + " AS SELECT count() AS n FROM t");
        GATEWAY.guard(database + ".t", "k");
        client.query("INSERT INTO t VALUES ('kept'), ('gone')");
        client.query("DELETE FROM t WHERE k = 'gone'");
        String insert = "INSERT INTO t FORMAT " + format + "\nkept\ngone\nnew\n";

        Reply conflict = client.post(insert);
        assertThat(conflict.status()).as(conflict.text()).isEqualTo(409);
        assertThat(conflict.text())
                .containsSubsequence("1 of 3 rows", "row 2", "('gone')", "forever", "hapax_reload=1");
        assertThat(new JsonObject(conflict.header("X-Hapax-Summary")).getInteger("written"))
                .isOne();

        assertThat(summary(client.parameter("hapax_reload", 1).post(insert)).getInteger("written"))
                .isOne();
        assertThat(client.query("SELECT k FROM t ORDER BY k").lines()).containsExactly("gone", "kept", "new");
        GATEWAY.release(database + ".t");
    }
}
