package io.hapax.admin;

import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.testing.Account;
import io.hapax.testing.Http;
import io.hapax.testing.Reply;
import io.hapax.testing.TestGateway;
import io.vertx.core.json.JsonObject;
import java.util.Collections;
import java.util.function.Function;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class KeyCallsTest {
    private static final TestGateway GATEWAY = TestGateway.shared();
    private static final String TABLE = "access.key_calls";
    private static final Http KEYS = GATEWAY.admin(TABLE + "/keys");
    private static final String ASKED = """
            {"keys": [{"n": "18446744073709551615", "it's %s": "a'\\\\\\n"}, {"n": 1, "it's %s": null}, {"n": 1, "it's %s": ""}]}""";

    @BeforeAll
    static void guardATable() {
        GATEWAY.query("CREATE TABLE " + TABLE
                + " (n UInt64, `it's %s` Nullable(String), v Decimal(30, 2)) ENGINE = MergeTree ORDER BY n");
        GATEWAY.guard(TABLE, "n", "it's %s");
        GATEWAY.insert(
                        TABLE,
                        "TSV",
                        "18446744073709551615\ta'\\\\\\n\t1234567890123456789012.25\n1\t\\N\t2\n2\t\\N\t3\n")
                .orFail();
    }

    @AfterAll
    static void release() {
        GATEWAY.release(TABLE);
    }

    @Test
    void eachKeyIsKnownWithItsExactRowOrUnknown() {
        String answer = KEYS.as(Account.OWNER).post(ASKED).orFail().text();

        assertThat(answer).contains("\"n\":18446744073709551615", "\"v\":1234567890123456789012.25");
        assertThat(findings(answer)).containsExactly("true 1", "true 1", "false 0");
    }

    @Test
    void anAccountLearnsNoMoreThanItCouldWithSql() {
        assertThat(KEYS.as(Account.INSERTER).post(ASKED).status()).isEqualTo(403);
        assertThat(findings(KEYS.as(Account.READ_ONLY).post(ASKED).orFail().text()))
                .containsExactly("true 1", "true 1", "null 0");
    }

    @Test
    void malformedKeysAreRefusedWithTheCause() {
        String key = "{\"n\": 1, \"it's %s\": \"\"}";
        assertRefused("{}", "1 to 100 keys");
        assertRefused("{\"keys\": " + Collections.nCopies(101, key) + "}", "1 to 100 keys");
        assertRefused("{\"keys\": [{\"n\": 1}]}", "exactly the fields");
        assertRefused("{\"keys\": [" + key.replace("1", "\"one\"") + "]}", "Cannot parse");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            UInt8                      | 44                  | 300, -212, "300", null, "", " "
            Nullable(Int8)             | -128                | 128, ""
            UInt64                     | 0                   | 18446744073709551616, "-"
            Int256                     | -5                  | null
            LowCardinality(String)     | ""                  | null
            Decimal(9, 2)              | 1.50                | 1.501, ""
            UUID                       | "00000000-0000-0000-0000-000000000000" | null, ""
            Date                       | "2149-06-06"        | "2200-01-01", "1969-12-31", "2026-02-30", ""
            Date32                     | "1950-01-01"        | "1950-02-30"
            DateTime('Asia/Tokyo')     | "2026-01-01 01:00:00" | "2200-01-01 00:00:00", "1960-01-01 00:00:00", 9999999999
            DateTime64(3, 'UTC')       | "1960-05-06 07:08:09.123" | "2026-04-31 00:00:00", null
            """, quoteCharacter = '~')
    void aValueThatItsColumnCannotHoldIsRefusedAndNotTakenForAnotherKey(String type, String stored, String unfit) {
        String table = GATEWAY.engine().newDatabase() + ".t";
        GATEWAY.query("CREATE TABLE " + table + " (k " + type + ") ENGINE = MergeTree ORDER BY tuple()");
        GATEWAY.guard(table, "k");
        GATEWAY.insert(table, "JSONEachRow", "{\"k\": " + stored + "}").orFail();
        Function<String, Reply> search =
                value -> GATEWAY.admin(table + "/keys").post("{\"keys\": [{\"k\": " + value + "}]}");

        assertThat(findings(search.apply(stored).orFail().text())).containsExactly("true 1");
        for (String value : unfit.split(", ", -1)) {
            Reply reply = search.apply(value);
            assertThat(reply.status()).as("%s: %s", value, reply).isEqualTo(400);
            assertThat(reply.text()).as(value).containsAnyOf("Key column 'k'", "key k");
        }
        GATEWAY.release(table);
    }

    private static void assertRefused(String body, String cause) {
        Reply reply = KEYS.post(body);
        assertThat(reply.text()).contains(cause);
        assertThat(reply.status()).isEqualTo(400);
    }

    private static String[] findings(String answer) {
        return new JsonObject(answer)
                .getJsonArray("keys").stream()
                        .map(JsonObject.class::cast)
                        .map(found -> found.getBoolean("known") + " "
                                + found.getJsonArray("rows").size())
                        .toArray(String[]::new);
    }
}
