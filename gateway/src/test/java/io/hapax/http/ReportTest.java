package io.hapax.http;

import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.compress.Compression;
import io.hapax.testing.Http;
import io.hapax.testing.Reply;
import io.hapax.testing.TestGateway;
import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** {@code hapax_report=1}. */
class ReportTest {
    private static final TestGateway GATEWAY = TestGateway.shared();

    private final String table = GATEWAY.engine().newDatabase() + ".t";
    private final Http reporting = GATEWAY.http().parameter("hapax_report", 1);

    private void guard(String mode) {
        GATEWAY.query("CREATE TABLE " + table + " (k UInt64, n UInt8) ENGINE = MergeTree ORDER BY k");
        GATEWAY.guardWith(table, JsonObject.of("key", JsonArray.of("k"), "mode", mode));
        GATEWAY.query("INSERT INTO " + table + " VALUES (7, 0)");
    }

    @AfterEach
    void release() {
        GATEWAY.query("DROP TABLE IF EXISTS " + table);
        GATEWAY.admin(table).delete();
    }

    private static List<Object> duplicates(Reply reply) {
        assertThat(reply.orFail().header("Content-Type")).isEqualTo("application/json");
        return new JsonObject(reply.text()).getJsonArray("duplicates").stream().toList();
    }

    private Reply send(String format, String query) {
        byte[] rows = GATEWAY.http().post(query + " FORMAT " + format).orFail().body();
        return reporting
                .parameter("query", "INSERT INTO " + table + " FORMAT " + format)
                .post(rows);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "JSONEachRow",
                "JSONCompactEachRow",
                "CSVWithNames",
                "TSV",
                "Values",
                "RowBinary",
                "Native",
                "Parquet",
                "JSON"
            })
    void storedAndRepeatedKeysAreListedInEveryFormat(String format) {
        guard("enforce");
        assertThat(duplicates(send(format, "SELECT toUInt64(arrayJoin([1, 7, 2, 1, 3])) AS k, 0 AS n")))
                .containsExactly(1, 3);
        assertThat(duplicates(send(format, "SELECT toUInt64(4) AS k, 0 AS n"))).isEmpty();
    }

    /** Several batches, which ClickHouse reads in parallel where it converts them. */
    @ParameterizedTest
    @ValueSource(strings = {"CSV", "Parquet", "TSKV"})
    void rowsAreNumberedThroughALargeBody(String format) {
        guard("enforce");
        String query = "SELECT if(number % 997 = 1, 7, number + 10) AS k, 0 AS n FROM numbers(300000)"
                + " SETTINGS max_block_size = 3000, output_format_parquet_row_group_size = 3000";
        assertThat(duplicates(send(format, query)))
                .isEqualTo(IntStream.range(0, 300_000)
                        .filter(row -> row % 997 == 1)
                        .boxed()
                        .toList());
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "SETTINGS hapax_report = 1 VALUES (1, 0), (7, 0), (3 + 4, 0), (2, 0), (1, 0)",
                "SELECT arrayJoin([1, 7, 7, 2, 1]), 0 SETTINGS hapax_report = true, hapax_reload = 0"
            })
    void theSettingMayStandInTheStatement(String rest) {
        guard("enforce");
        assertThat(duplicates(GATEWAY.http().post("INSERT INTO " + table + " " + rest)))
                .containsExactly(1, 2, 4);
    }

    @Test
    void anObservedTableListsTheDuplicatesThatItStores() {
        guard("observe");
        assertThat(duplicates(reporting.post("INSERT INTO " + table + " VALUES (1, 0), (7, 0), (1, 0)")))
                .containsExactly(1, 2);
        assertThat(GATEWAY.query("SELECT count() FROM " + table)).isEqualTo("4");
    }

    @Test
    void aPrimaryKeyTableListsTheRowsThatChangedNothing() {
        GATEWAY.query(
                "CREATE TABLE " + table
                        + " (k UInt64, n UInt8, PRIMARY KEY (k) NOT ENFORCED) WITH ('table.merge-engine' = 'first_row', 'bucket.num' = '4')");
        assertThat(duplicates(send("CSV", "SELECT if(number % 997 = 1, 0, number) AS k, 0 AS n FROM numbers(40000)")))
                .isEqualTo(IntStream.range(0, 40_000)
                        .filter(row -> row % 997 == 1)
                        .boxed()
                        .toList());
    }

    @Test
    void theReportIsCompressedForAClientThatAsksForThat() throws IOException {
        guard("enforce");
        Reply reply = reporting.parameter("compress", 1).post("INSERT INTO " + table + " VALUES (7, 0)");
        assertThat(Compression.decode(new ByteArrayInputStream(reply.body()), null, true))
                .hasContent("{\"duplicates\":[0]}");
    }

    @Test
    void aReportThatCannotBeGivenIsRefusedBeforeAnyRowIsStored() {
        guard("observe");
        String insert = "INSERT INTO " + table + " FORMAT CSV\n1,0\n";
        assertThat(reporting
                        .parameter("input_format_allow_errors_num", 1)
                        .post(insert)
                        .text())
                .contains("cannot number the rows");
        assertThat(reporting
                        .parameter("insert_deduplication_token", "t")
                        .post(insert)
                        .text())
                .contains("cannot report");
        assertThat(reporting.parameter("hapax_report", "yes").post(insert).text())
                .contains("takes 0 or 1");
        GATEWAY.release(table);
        assertThat(reporting.post(insert).text()).contains("needs a guarded table");
        assertThat(reporting.query("SELECT count() FROM " + table)).isEqualTo("1");
    }
}
