package io.hapax.http;

import static io.hapax.testing.GatewayCalls.summary;
import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.testing.Capability;
import io.hapax.testing.Http;
import io.hapax.testing.Needs;
import io.hapax.testing.Reply;
import io.hapax.testing.TestGateway;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Function;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** A row that does not determine its key is an error, and never a duplicate. */
class MissingKeysTest {
    private static final TestGateway GATEWAY = TestGateway.shared();
    private static final String DATABASE = GATEWAY.engine().newDatabase();
    private static final Map<String, String> TABLES = new HashMap<>();

    @AfterAll
    static void release() {
        TABLES.values().forEach(GATEWAY::release);
    }

    private static String table(String columns, String key) {
        return TABLES.computeIfAbsent(columns + key, any -> {
            String table = DATABASE + ".t" + TABLES.size();
            GATEWAY.query("CREATE TABLE " + table + " (" + columns + ") ENGINE = MergeTree ORDER BY tuple()");
            GATEWAY.guard(table, key.split(" ", -1));
            return table;
        });
    }

    private static Reply insert(String table, String rest) {
        return GATEWAY.http()
                .post("INSERT INTO " + table + " " + rest.replace('␊', '\n').replace('␉', '\t'));
    }

    private static void assertRefused(Reply reply, String column, int row) {
        assertThat(reply.status()).as(reply.text()).isEqualTo(400);
        assertThat(reply.text()).contains("column " + column, "(at row " + row + ")");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            String                 | 2 | FORMAT JSONEachRow {"k":"a"} {"v":1}
            String                 | 2 | FORMAT JSONEachRow {"k":""} {"k":null}
            String                 | 3 | FORMAT CSV a,1␊"",1␊,1␊
            String                 | 2 | FORMAT TSV ␊␉1␊\\N␉1␊
            String                 | 1 | FORMAT CSVWithNames v␊1␊
            String                 | 2 | FORMAT TSKV k=a␊v=1␊
            String                 | 1 | (v) VALUES (1)
            String                 | 2 | VALUES ('a', 1), (NULL, 1)
            String                 | 3 | VALUES ('a', 1), (lower('B'), 1), (nullIf('a', 'a'), 1)
            String                 | 2 | VALUES ('a', 1), (DEFAULT, 1)
            String                 | 2 | SELECT arrayJoin(['', NULL]), 1
            String                 | 1 | (v) SELECT 1
            LowCardinality(String) | 1 | FORMAT JSONEachRow {"v":1}
            Nullable(String)       | 2 | FORMAT JSONEachRow {"k":null} {"v":1}
            Nullable(String)       | 2 | FORMAT CSV \\N,1␊,1␊
            UInt8                  | 3 | FORMAT JSONEachRow {"k":256} {"k":113} {"v":1}
            UInt8                  | 2 | FORMAT JSONEachRow {"k":0} {"k":""}
            UInt8                  | 1 | SETTINGS input_format_null_as_default = 0 FORMAT JSONEachRow {"v":1}
            Bool                   | 3 | FORMAT TSKV k=true␊k=false␊v=1␊
            Enum8('a' = 1, 'b' = 2) | 3 | FORMAT TSKV k=a␊k=b␊v=1␊
            UUID                   | 1 | FORMAT JSONEachRow {"v":1}
            Decimal(9, 2)          | 2 | FORMAT TSKV k=0␊v=1␊
            DateTime64(3)          | 1 | SETTINGS session_timezone = 'Asia/Tokyo' FORMAT JSONEachRow {"v":1}
            Date                   | 1 | FORMAT JSONEachRow {"v":1}
            IPv4                   | 1 | FORMAT JSONEachRow {"v":1}
            IPv6                   | 1 | FORMAT JSONEachRow {"v":1}
            FixedString(1)         | 1 | FORMAT JSONEachRow {"v":1}
            String DEFAULT 'none'  | 2 | FORMAT JSONEachRow {"k":"none"} {"v":1}
            Bool DEFAULT true      | 2 | FORMAT TSKV k=true␊v=1␊
            UUID DEFAULT generateUUIDv4() | 1 | FORMAT JSONEachRow {"v":1}
            String DEFAULT toString(v) | 2 | FORMAT JSONEachRow {"v":0} {}
            """)
    void theErrorNamesRowAndColumn(String type, int row, String rest) {
        assertRefused(insert(table("k " + type + ", v UInt8", "k"), rest), "k", row);
    }

    @ParameterizedTest
    @ValueSource(strings = {"Parquet", "Avro", "ArrowStream", "Native", "RowBinaryWithNamesAndTypes", "JSON"})
    void aFileWithoutTheKeyStoresNothing(String format) {
        String table = table("k UInt64, v UInt8", "k");
        Http into = GATEWAY.http()
                .parameter("input_format_avro_allow_missing_fields", 1)
                .parameter("query", "INSERT INTO " + table + " FORMAT " + format);
        byte[] without =
                GATEWAY.engine().http().post("SELECT 1 AS v FORMAT " + format).body();
        assertRefused(into.post(without), "k", 1);
        assertThat(GATEWAY.query("SELECT count() FROM " + table)).isEqualTo("0");
    }

    @Test
    void aNullInAParquetFileIsNoKeyAndAZeroIs() {
        String table = table("k Int32, v UInt8", "k");
        Function<String, Reply> load = keys -> GATEWAY.http()
                .parameter("query", "INSERT INTO " + table + " FORMAT Parquet")
                .post(GATEWAY.engine()
                        .http()
                        .post("SELECT arrayJoin(" + keys + ") AS k FORMAT Parquet")
                        .body());
        assertRefused(load.apply("[0, 113, NULL]"), "k", 3);
        assertThat(summary(load.apply("[0, 113, 0]")).getInteger("written")).isEqualTo(2);
    }

    @Test
    void anEmptyTextAndAnExplicitNullAreKeys() {
        String table = table("k Nullable(String), v Int8", "k");
        insert(table, "FORMAT TSKV k=␊k=\\N␊").orFail();
        insert(table, "FORMAT JSONEachRow {\"k\":null} {\"k\":\"\"}").orFail();
        assertThat(GATEWAY.query("SELECT k FROM " + table + " ORDER BY k")).isEqualTo("\n\\N");
    }

    @Test
    void aDeterministicDefaultMayCompleteAKey() {
        String table = table("tenant String DEFAULT 'main', id UInt32 DEFAULT 0", "tenant id");
        insert(table, "FORMAT JSONEachRow {\"id\":1} {\"tenant\":\"main\",\"id\":1} {\"tenant\":\"b\"}")
                .orFail();
        assertRefused(insert(table, "FORMAT JSONEachRow {\"id\":2} {}"), "tenant or id", 2);
        assertThat(GATEWAY.query("SELECT * FROM " + table + " ORDER BY ALL")).isEqualTo("b\t0\nmain\t1");
    }

    @Test
    @Needs(Capability.HTTP_HANDLER)
    void aComputedKeyNeedsWhatWouldOtherwiseVary() {
        String table =
                table("e String EPHEMERAL, at DateTime DEFAULT now(), k UInt64 MATERIALIZED cityHash64(e, at)", "k");
        String row = "(e, at) FORMAT JSONEachRow {\"e\":\"a\",\"at\":1700000000}";
        assertThat(summary(insert(table, row + "{\"at\":1700000000,\"e\":\"a\"}"))
                        .getInteger("written"))
                .isOne();
        assertRefused(insert(table, row + "{\"e\":\"a\"}"), "k", 2);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            k | FORMAT JSONEachRow {"k":0,"a":0,"f":0} {"k":null,"a":1,"f":1}
            a | FORMAT CSV 0,0,0,␊1,,1,␊
            f | FORMAT JSONCompactEachRow [0,0,0,null] [1,1,null,null]
            """)
    void aPrimaryKeyTableTakesNoZeroForAMissingValue(String column, String rest) {
        String table = DATABASE + ".keyed_" + column;
        GATEWAY.query("CREATE TABLE " + table
                + " (k INT, a BIGINT NOT NULL, f DOUBLE NOT NULL, note STRING, PRIMARY KEY (k) NOT ENFORCED)");
        Reply reply = insert(table, rest);
        assertThat(reply.text()).containsPattern("(?s)(column|key) " + column + ".*at row 2");
        assertThat(GATEWAY.query("SELECT count() FROM " + table)).isEqualTo("0");
        GATEWAY.query("DROP TABLE " + table);
    }
}
