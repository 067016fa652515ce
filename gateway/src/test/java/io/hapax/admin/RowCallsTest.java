package io.hapax.admin;

import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.testing.Account;
import io.hapax.testing.Capability;
import io.hapax.testing.Http;
import io.hapax.testing.Needs;
import io.hapax.testing.TestGateway;
import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.util.List;
import org.junit.jupiter.api.Test;

@Needs(Capability.ACCOUNTS)
class RowCallsTest {
    private static final TestGateway GATEWAY = TestGateway.shared();

    @Test
    void droppedRowsAreShownBesideTheStoredOnesAlsoForBinaryKeys() {
        String table = "access.dropped_rows";
        Http duplicates = GATEWAY.admin(table + "/duplicates").as(Account.READ_ONLY);
        GATEWAY.query("CREATE TABLE " + table + " (id FixedString(2), n UInt8) ENGINE = MergeTree ORDER BY n");
        GATEWAY.guard(table, "id");
        assertThat(duplicates.get().text()).contains("auditDays");
        GATEWAY.guardWith(table, JsonObject.of("auditDays", 1));
        assertThat(list(duplicates, "duplicates")).isEmpty();

        GATEWAY.insert(table, "TSV", "ab\t1\n\\xff\\xfe\t2\n").orFail();
        GATEWAY.insert(table, "TSV", "ab\t1\n\\xff\\xfe\t3\n").orFail();

        assertThat(list(duplicates, "duplicates")).hasSize(2);
        assertThat(list(duplicates.parameter("limit", 1), "duplicates")).hasSize(1);
        JsonArray differing = list(duplicates.parameter("differing", true), "duplicates");
        assertThat(differing).hasSize(1);
        assertThat(differing.getJsonObject(0).getJsonObject("row").getInteger("n"))
                .isEqualTo(3);
        assertThat(differing
                        .getJsonObject(0)
                        .getJsonArray("stored")
                        .getJsonObject(0)
                        .getInteger("n"))
                .isEqualTo(2);
        assertThat(differing.getJsonObject(0).getJsonArray("differingColumns")).containsExactly("n");
        assertThat(duplicates.as(Account.INSERTER).get().status()).isEqualTo(403);
        assertThat(duplicates.parameter("limit", 101).get().text()).contains("from 1 to 100");
        assertThat(duplicates.parameter("differing", "maybe").get().text()).contains("true or false");

        GATEWAY.guardWith(table, JsonObject.of("key", List.of("n"), "rekey", true));
        assertThat(list(duplicates, "duplicates")).isEmpty();
        GATEWAY.release(table);
    }

    @Test
    void aPrimaryKeyTableShowsItsRows() {
        String table = "access.sampled";
        GATEWAY.query("CREATE TABLE " + table
                + " (id STRING, n INT, PRIMARY KEY (id) NOT ENFORCED) WITH ('bucket.num' = '1')");
        GATEWAY.insert(table, "CSV", "a,1\n").orFail();
        GATEWAY.insert(table, "CSV", "a,2\n").orFail();

        assertThat(list(GATEWAY.admin(table + "/rows").as(Account.READ_ONLY), "rows"))
                .containsExactly(JsonObject.of("id", "a", "n", 2));
        assertThat(GATEWAY.admin(table + "/rows").as(Account.INSERTER).get().status())
                .isEqualTo(403);
        GATEWAY.query("DROP TABLE " + table);
    }

    private static JsonArray list(Http call, String field) {
        return new JsonObject(call.get().orFail().text()).getJsonArray(field);
    }
}
