package io.hapax.http;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeFalse;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.hapax.sql.KnownSettings;
import io.hapax.testing.Account;
import io.hapax.testing.Capability;
import io.hapax.testing.Http;
import io.hapax.testing.Needs;
import io.hapax.testing.Reply;
import io.hapax.testing.TestEngine;
import io.hapax.testing.TestGateway;
import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Paths, methods, dialects and settings with which a request inserts otherwise than its statement says. */
class OtherWaysToInsertTest {
    private static final TestGateway GATEWAY = TestGateway.shared();
    private String database;
    private Http client;

    @BeforeEach
    void guard() {
        database = GATEWAY.engine().newDatabase();
        client = GATEWAY.http().parameter("database", database);
        client.query("CREATE TABLE t (k String, v UInt32) ENGINE = MergeTree ORDER BY k");
        client.query("CREATE TABLE free AS t");
        GATEWAY.guard(database + ".t", "k");
        client.query("INSERT INTO t VALUES ('a', 1)");
    }

    @AfterEach
    void noKeyIsStoredTwice() {
        GATEWAY.release(database + ".t");
        assertThat(client.query("SELECT count() - uniqExact(k) FROM t")).isEqualTo("0");
    }

    private static void assumeRelease(int month) {
        assumeTrue(GATEWAY.engine().isAtLeast(26, month), "needs 26." + month);
    }

    private String keys(String table) {
        return client.query("SELECT arrayStringConcat(arraySort(groupArray(k))) FROM " + table);
    }

    private static void assertRefused(Reply reply, String reason) {
        assertThat(reply.exceptionCode()).as(reply.text()).isEqualTo(392);
        assertThat(reply.text()).contains(reason);
    }

    @Test
    void anUploadByPutReachesOnlyOtherTables() {
        assertRefused(client.path("/t.CSV").put("a,2"), "sent by PUT");
        assertRefused(GATEWAY.http().path("/" + database + "/t.csv.gz").put("a,2"), "sent by PUT");
        assumeRelease(12);
        assertRefused(GATEWAY.http().path("/" + database + "/%74.CSV").put("a,2"), "may only read");
        GATEWAY.http().path("/" + database + "/free.CSV").put("a,2").orFail();
        assertThat(GATEWAY.http().path("/" + database + "/free.CSV").get().text())
                .isEqualTo("\"a\",2");
    }

    @ParameterizedTest
    @ValueSource(strings = {"input_format", "format"})
    void aSettingThatNamesTheFormatIsFollowed(String setting) {
        assumeRelease(9);
        client.parameter(setting, "CSV").query("INSERT INTO t FORMAT TSV\n\"a\",2\nb,2\n");
        client.query("INSERT INTO t SETTINGS " + setting + " = 'TSKV' FORMAT CSV\nk=a\tv=3\nk=c\tv=3\n");
        Http session = client.parameter("session_id", database);
        session.query("SET " + setting + " = 'CSV'");
        session.query("INSERT INTO t VALUES a,4\nd,4");
        session.query("INSERT INTO t SELECT * FROM input('k String, v UInt32') FORMAT TSV\na,5\ne,5");
        assertThat(keys("t")).isEqualTo("abcde");
    }

    @Test
    void aSettingThatNamesTheDatabaseIsFollowed() {
        assumeRelease(9);
        Http elsewhere = GATEWAY.http().parameter("database", "system");
        String setting = "SETTINGS database = '" + database + "'";
        elsewhere.query("INSERT INTO t " + setting + " VALUES ('a', 2), ('b', 2)");
        assertRefused(elsewhere.post("INSERT INTO t (SELECT 'a', 2 " + setting + ")"), "setting database");
        assertThat(keys("t")).isEqualTo("ab");
    }

    @ParameterizedTest
    @CsvSource({
        "run_query_in_background, 1",
        "output_format, JSON",
        "compression, gz",
        "filter, 0",
        "select, 1",
        "limit, 1"
    })
    void settingsOfTheReplyCostNoRow(String setting, String value) {
        assumeRelease(9);
        Http odd = client.parameter(setting, value);
        odd.query("INSERT INTO t VALUES ('a', 2), ('b', 2)");
        odd.query("INSERT INTO t VALUES (lower('A'), 2), ('c', 2)");
        odd.query("INSERT INTO t SELECT arrayJoin(['a', 'd']), 2");
        odd.query("INSERT INTO t FORMAT TSKV\nk=a\nk=e\n");
        assertThat(keys("t")).isEqualTo("abcde");
    }

    @Test
    void aStatementCannotSetTheGatewaysOwnParameters() {
        assertThat(client.post("INSERT INTO t SETTINGS stacktrace = 1 VALUES ('b', 2)")
                        .status())
                .isNotEqualTo(200);
        assertThat(keys("t")).isEqualTo("a");
    }

    /** The Python packages of ClickHouse have a setting of their own, which stands in for one of a later release. */
    @Test
    @Needs(Capability.HTTP_HANDLER)
    void aRequestWithAnUnknownSettingMayOnlyRead() {
        String setting = client.query("SELECT name FROM system.settings")
                .lines()
                .filter(name -> !KnownSettings.contains(name))
                .findFirst()
                .orElse("");
        assumeFalse(setting.isEmpty(), "the server has no unknown setting");
        Http later = client.parameter(setting, 0);
        assertThat(later.query("SELECT count() FROM t")).isEqualTo("1");
        assertRefused(later.post("INSERT INTO t VALUES ('b', 2)"), setting);
        assertRefused(later.post("INSERT INTO free VALUES ('b', 2)"), setting);
    }

    @Test
    void aTableOrDatabaseThatStandsForTheGuardedOneTakesNoRows() {
        assumeRelease(12);
        client.query("CREATE TABLE far AS t ENGINE = Remote('"
                + GATEWAY.engine().url().getAuthority() + "', '" + database + ".t')");
        client.query("CREATE DATABASE %1$s_all ENGINE = Overlay(%1$s)".formatted(database));
        assertRefused(client.post("INSERT INTO far VALUES ('a', 2)"), "passes rows on");
        assertRefused(client.post("INSERT INTO " + database + "_all.t VALUES ('a', 2)"), "passes rows on");
        client.query("INSERT INTO " + database + "_all.free VALUES ('a', 2)");
        client.query("DROP DATABASE " + database + "_all");
        assertRefused(client.post("INSERT INTO t RETURNING (SELECT k) VALUES ('a', 2)"), "RETURNING");
        assertThat(client.query("INSERT INTO free RETURNING (SELECT k) VALUES ('b', 2)"))
                .isEqualTo("b");
    }

    @Test
    void anotherDialectMayOnlyRead() {
        assumeRelease(12);
        Http session = client.parameter("session_id", database);
        session.query("SET enable_trino_dialect = 1, dialect = 'trino'");
        assertThat(session.query("SELECT cardinality(ARRAY[1, 2])")).isEqualTo("2");
        assertRefused(session.post("INSERT INTO t SELECT 'a', 2"), "dialect");
        assertRefused(session.post("INSERT INTO " + database + ".free SELECT 'a', 2"), "dialect");
        session.query("SET dialect = 'clickhouse'");
        session.query("INSERT INTO t VALUES ('a', 2), ('b', 2)");
        assertThat(keys("t")).isEqualTo("ab");
    }

    @Test
    @Needs(Capability.HTTP_HANDLER)
    void aDialectInWhichTheGatewayCannotAskIsNoticed() {
        Http session = client.parameter("session_id", database);
        session.query("SET allow_experimental_prql_dialect = 1, dialect = 'prql'");
        assertThat(session.post("INSERT INTO t VALUES ('a', 2)").status()).isNotEqualTo(200);
    }

    @Test
    @Needs(Capability.HTTP_HANDLER)
    void aMistypedStatementGetsClickHousesOwnError() {
        assertThat(client.post("SELEC T 1").text()).startsWith("Code: 62.").doesNotContain("Hapax");
        assertThat(client.as(Account.READ_ONLY)
                        .parameter("database", "system")
                        .post("SELEC T 1")
                        .exceptionCode())
                .isEqualTo(62);
    }

    @Test
    void anInsertIntoAnotherTableIsNotFailedByItsLimits() {
        client.parameter("max_rows_to_read", 5).query("INSERT INTO free SELECT 'a', 1 SETTINGS max_result_bytes = 1");
        assertThat(keys("free")).isEqualTo("a");
    }

    @ParameterizedTest
    @ValueSource(strings = {"23.3", "24.8", "25.6"})
    void compatibilityLeavesInsertsScanned(String release) {
        try (var twins = new Twins("k String, at DateTime64(3), n DateTime64(3)", "k", "at")) {
            var settings = Map.of("compatibility", release);
            Map.of(
                            "JSONEachRow", "{\"k\":\"a\",\"at\":\"2024-01-02 03:04:05.6\",\"n\":1700000000}",
                            "CSV", "a,2024-01-02 03:04:05.600,1700000000\nb,1700000000.5,1700000000\n",
                            "TSV", "c\t2024-01-02 03:04:05\t1700000000\n",
                            "Values", "('d', '2024-01-02 03:04:05', '2024-01-02 03:04:05')",
                            "Native", "",
                            "RowBinary", "\1e" + "\0".repeat(16))
                    .entrySet()
                    .stream()
                    .sorted(Map.Entry.comparingByKey())
                    .forEach(rows -> twins.insert(
                                    "FORMAT " + rows.getKey(), rows.getValue().getBytes(UTF_8), settings)
                            .orFail());
            twins.assertFirstRowsAreStored();
            assertThat(GATEWAY.http().path("/metrics").get().text().lines())
                    .noneMatch(line -> line.startsWith("hapax_conversions") && line.contains(twins.guarded));
        }
    }

    @Test
    void aPredefinedHandlerMayOnlyRead(@TempDir Path directory) {
        String rule = "<rule><url>%s</url><methods>POST</methods><handler><type>predefined_query_handler</type>"
                + "<query>%s</query></handler></rule>";
        String config = "<http_handlers>" + rule.formatted("/add", "INSERT INTO default.t SELECT {k:String}")
                + rule.formatted("/count", "SELECT count() FROM default.t WHERE k = {k:String}")
                + "<defaults/></http_handlers>";
        try (var engine = TestEngine.own(directory.resolve("engine"), config);
                var gateway = TestGateway.own(engine, engine.url(), directory.resolve("gateway"))) {
            gateway.query("CREATE TABLE default.t (k String) ENGINE = MergeTree ORDER BY k");
            Http request = gateway.http().parameter("param_k", "a");
            request.path("/add").post("").orFail();
            gateway.guard("default.t", "k");
            assertRefused(request.path("/add").post(""), "may only read");
            assertThat(request.path("/count").post("").text()).isEqualTo("1");
        }
    }

    @Test
    void theServersSettingsAreAllKnown() {
        assumeFalse(GATEWAY.engine().isAtLeast(27, 1), "a later release");
        assertThat(client.query("SELECT name FROM system.settings WHERE name NOT LIKE '%python%'")
                        .lines())
                .allMatch(KnownSettings::contains);
    }
}
