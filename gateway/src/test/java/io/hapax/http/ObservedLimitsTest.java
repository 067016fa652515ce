package io.hapax.http;

import static io.hapax.testing.GatewayCalls.patiently;
import static io.hapax.testing.GatewayCalls.summary;
import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.testing.Http;
import io.hapax.testing.Reply;
import io.hapax.testing.TestGateway;
import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A guard that only observes takes keys and rows past the gateway's size limits, as ClickHouse does. */
class ObservedLimitsTest {
    private static final TestGateway GATEWAY = TestGateway.shared();

    private final String table = GATEWAY.engine().newDatabase() + ".t";

    @BeforeEach
    void observe() {
        GATEWAY.query("CREATE TABLE " + table
                + " (k String, v String, size UInt64 MATERIALIZED length(v)) ENGINE = MergeTree ORDER BY tuple()");
        GATEWAY.guardWith(table, JsonObject.of("key", JsonArray.of("k"), "mode", "observe"));
    }

    @AfterEach
    void release() {
        GATEWAY.release(table);
        GATEWAY.query("DROP TABLE " + table);
    }

    @Test
    void aLargeKeyIsCountedLikeAnyOther() {
        String row = "k".repeat(1 << 20) + ",v\n";
        GATEWAY.insert(table, "CSV", row).orFail();
        assertThat(summary(GATEWAY.insert(table, "CSV", row)))
                .isEqualTo(JsonObject.of("received", 1, "written", 1, "duplicates", 1));
        assertThat(new JsonObject(GATEWAY.admin(table + "/verify")
                                .post("")
                                .orFail()
                                .text())
                        .getInteger("keys"))
                .isOne();
    }

    @Test
    void aLargeRowThatFitsABufferIsStoredToo() {
        assertThat(summary(GATEWAY.insert(table, "CSV", "k," + "v".repeat(20_000_000)))
                        .getInteger("written"))
                .isOne();
    }

    @Tag("long")
    @ParameterizedTest
    @ValueSource(strings = {"CSVWithNames", "JSONEachRow", "Values", "Native", "Parquet"})
    void aLargeRowIsStoredAndItsKeyIsLearntFromTheTable(String format) {
        String query =
                "SELECT k, v FROM (SELECT toString(number) AS k, repeat('0123456789abcdefghij', if(number = 1, 1000000, 1)) AS half, half || half AS v FROM numbers(3))";
        byte[] rows = GATEWAY.http().post(query + " FORMAT " + format).orFail().body();
        Http insert = GATEWAY.http().parameter("query", "INSERT INTO " + table + " FORMAT " + format);

        Reply reply = insert.post(rows);

        assertThat(summary(reply).getInteger("written")).isEqualTo(3);
        assertThat(reply.header("X-Hapax-Warning")).contains("not counted");
        assertThat(GATEWAY.query("SELECT size FROM " + table + " ORDER BY k").lines())
                .containsExactly("40", "40000000", "40");
        patiently().until(() -> GATEWAY.status(table).getInteger("keys") == 3);
        assertThat(insert.parameter("hapax_report", 1).post(rows).status()).isEqualTo(413);
    }
}
