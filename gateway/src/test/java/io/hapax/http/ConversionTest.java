package io.hapax.http;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.testing.Capability;
import io.hapax.testing.GatewayCalls;
import io.hapax.testing.Needs;
import io.hapax.testing.Reply;
import io.hapax.testing.TestGateway;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.RepeatedTest;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ConversionTest {
    private static final TestGateway GATEWAY = TestGateway.shared();
    private static Twins twins;

    @BeforeAll
    static void guard() {
        // Only ClickHouse's own handler copes with MATERIALIZED and EPHEMERAL columns beside a body.
        String computed = Capability.HTTP_HANDLER.isPresent() ? "MATERIALIZED" : "DEFAULT";
        twins = new Twins("""
                k String, n UInt8 DEFAULT length(k) + 7, z Nullable(Int32) DEFAULT 5, at DateTime, tags Array(String) DEFAULT ['d'],
                e String %2$s 'x', m String %1$s concat(k, e), day Date %1$s '2026-01-01'""".formatted(computed, computed.equals("DEFAULT") ? "DEFAULT" : "EPHEMERAL"), "k");
    }

    @AfterEach
    void tableEqualsADirectInsertsFirstRows() {
        twins.assertFirstRowsAreStored();
    }

    @AfterAll
    static void release() {
        twins.close();
    }

    private static byte[] rendered(String prefix, String format) {
        return GATEWAY.engine()
                .http()
                .post("SELECT concat('" + prefix
                        + "', toString(number % 3)) AS k, toUInt8(number + 9) AS n FROM numbers(5) FORMAT " + format)
                .orFail()
                .body();
    }

    private static long written(Reply reply) {
        return GatewayCalls.summary(reply).getLong("written");
    }

    @ParameterizedTest
    @ValueSource(strings = {"Parquet", "ArrowStream", "Avro", "JSON", "TSKV", "Native", "RowBinaryWithNamesAndTypes"})
    void everyFormatKeepsTheFirstRowOfEachKey(String format) {
        assertThat(written(twins.insert("(k, n) FORMAT " + format, rendered(format, format), Map.of())))
                .isEqualTo(3);
        assertThat(written(twins.insert("(k) FORMAT JSONEachRow", "{\"k\":\"" + format + "1\"}")))
                .isZero();
    }

    @Test
    void rowsAfterADeclineFollowTheRowsBeforeIt() {
        Reply reply = twins.insert("FORMAT JSONEachRow", """
                {"k":"first","n":1}
                {"k":2.5}
                {"k":"first","n":3}
                {"k":"ends in 10\\n","n":10}
                """);
        assertThat(GatewayCalls.summary(reply).getLong("received")).isEqualTo(4);
        assertThat(GATEWAY.http().path("/metrics").get().text())
                .contains("hapax_conversions_total{reason=\"key_spelling\",table=\"" + twins.guarded + "\"} 1.0");
    }

    @Test
    void aMalformedRowGetsClickHousesErrorAndCostsNoKey() {
        assertThat(twins.insert("(k, n) FORMAT JSONEachRow", "{\"k\":\"m1\"}\n{\"k\":\"m2\",")
                        .status())
                .isNotEqualTo(200);
        assertThat(twins.insert("(k, n) FORMAT JSONEachRow", "{\"k\":\"m1\"}\n{\"k\":\"m2\",\"n\":[]}")
                        .status())
                .isEqualTo(400);
        assertThat(written(twins.insert("(k) FORMAT CSV", "m1\nm2\n"))).isEqualTo(2);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "(k, at) VALUES (concat('v', '1'), fromUnixTimestamp64Nano(1700000000000000000)), ('v1', 1), (unhex('760A'), 2)",
                "(k, n, z) VALUES ('v2', NULL, NULL), ('v3', DEFAULT, DEFAULT), (lower('V4'), nullIf(1, 1), nullIf(1, 1))",
                "(k, n, tags) VALUES ('v5', 1, ['a']), (lower('V6'), 1 + 9, NULL), ('v7', /* ) */ (SELECT 3), [upper('a'), ')']);",
                "(k, e) VALUES (lower('V8'), upper('e')), ('v9', NULL)",
                "(k, n) VALUES (lower('V10'), concat('not a ', 'number'))",
                "(k, n) VALUES (lower('V11'), 1, 0)",
            })
    void valuesWithExpressionsStoreWhatTheyWouldDirectly(String rest) {
        twins.insert(rest, "");
    }

    @Test
    @Needs(Capability.HTTP_HANDLER)
    void valuesMayHoldQueryParametersAndFollowSettings() {
        twins.insert(
                "(k, at) SETTINGS session_timezone = 'Asia/Tokyo' VALUES (lower('V12'), '2026-01-01 09:00:00')", "");
        var parameters = Map.of("param_name", "v13", "param_n", "4");
        twins.insert("(k, n) VALUES ({name:String}, {n:UInt8})", new byte[0], parameters)
                .orFail();
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "(k, n) SELECT concat('s', toString(number % 3)), number FROM numbers(10) ORDER BY number DESC",
                "(n, k) SELECT number AS k, number FROM numbers(3) UNION ALL SELECT 2, 2",
                "(k, n, z, at, tags) SELECT toNullable('s4'), NULL, NULL, NULL, ['t']",
                "(k, n) SELECT toNullable('s5'), toNullable('7')",
                "(k, at) WITH 'Asia/Tokyo' AS zone SELECT toDate(toDateTime(1700000000, zone)), '2026-01-01 00:00:00' -- end",
                "(k) SELECT 'none' WHERE 0",
                "(k) SELECT nothing"
            })
    void insertSelectStoresWhatItWouldDirectly(String rest) {
        twins.insert(rest, "");
    }

    @Test
    void inputFeedsTheQuery() {
        String rest = "(k, n) SELECT upper(a), b * 2 FROM input('a String, b UInt8') FORMAT CSV";
        assertThat(written(twins.insert(rest, "i,1\nI,2\nj,3\n"))).isEqualTo(2);
    }

    /** Repeated, because the error races with the closing of the connection that follows it. */
    @RepeatedTest(15)
    void anErrorInTheMiddleOfAQueryFailsTheInsert() {
        String rest = " (k, n) SELECT repeat('late', 50), throwIf(number = 20000) FROM numbers(30000)";
        assertThat(GATEWAY.http().post("INSERT INTO " + twins.guarded + rest).exceptionCode())
                .isEqualTo(395);
    }

    @Test
    void aLimitOnResultsDoesNotCutAnInsertShort() {
        var limited = Map.of("max_result_rows", "1", "result_overflow_mode", "break", "max_block_size", "1");
        assertThat(written(
                        twins.insert("(k) SELECT concat('r', toString(number)) FROM numbers(4)", new byte[0], limited)))
                .isEqualTo(4);
    }

    @Test
    void filesAsPeopleSaveThemAreNeverNewASecondTime() {
        var semicolons = Map.of("format_csv_delimiter", ";");
        assertThat(written(twins.insert("(n, k) FORMAT CSV", "\uFEFF1,f1\r\n2,f2\r\n")))
                .isEqualTo(2);
        assertThat(written(twins.insert("(n, k) FORMAT CSV", "\uFEFFn,k\r\n1,f1\r\n2,f2")))
                .isZero();
        assertThat(written(twins.insert("FORMAT CSVWithNames", "\uFEFFn;k\r\n1;f1\r\n".getBytes(UTF_8), semicolons)))
                .isZero();
        assertThat(written(twins.insert("FORMAT TSVWithNames", "k\tn\nf2\t2\n")))
                .isZero();
        assertThat(written(twins.insert("FORMAT JSONEachRow", "\uFEFF{\"k\":\"f1\"}\r\n\r\n\r\n")))
                .isZero();
        twins.insert("(k, n) FORMAT CSV", "f1,1\n\n\n");
        twins.insert(
                "(k, n) FORMAT CSV",
                "f1,1\r\n\r\n".getBytes(UTF_8),
                Map.of("input_format_csv_skip_trailing_empty_lines", "1"));
    }

    /** A commit may name another format than the client did, which must read these alike. */
    @Test
    void scannedRowsAreStoredAsADirectInsertStoresThem() {
        try (var scanned = new Twins(
                "k String, v UInt8 DEFAULT 7, z Nullable(Int8), `n.a` Array(UInt8), t Tuple(a UInt8, b String)", "k")) {
            for (String rows : List.of(
                    "{\"k\":\"a\",\"V\":1,\"other\":{\"data\":[1]}},\n{\"k\":\"b\",\"v\":null}{\"k\":\"c\",\"t\":{\"b\":\"x\"}}",
                    "[{\"k\":\"d\",\"n\":{\"a\":[1]}}, {\"z\":\"3\",\"k\":\"e\",\"n.a\":[2],\"t\":[1,\"y\"]}]",
                    "{\"k\":\"f\",\"v\":1,\"v\":2}",
                    "{\"k\":\"g\",\"v\":[]}")) {
                for (String nested : List.of("0", "1")) {
                    scanned.insert(
                            "FORMAT JSONEachRow",
                            rows.replace("\"k\":\"", "\"k\":\"" + nested).getBytes(UTF_8),
                            Map.of("input_format_import_nested_json", nested));
                }
            }
            scanned.insert("FORMAT JSONCompactEachRow", "[\"h\",null,null,[],[1,\"x\"]],[\"i\",1,2,[3],{\"a\":4}]");
            scanned.insert("(z, k) FORMAT JSONCompactEachRow", "[1,\"j\"]");
            scanned.insert("(k, v) FORMAT RowBinary", "\1k\2");
            scanned.insert("FORMAT CSV", "l,,,[],1,x\n");
            scanned.assertFirstRowsAreStored();
        }
    }

    @Test
    void aBodyOfManyBatchesIsConvertedInOrder() {
        String padding = "x".repeat(100_000);
        try (var wide = new Twins("k UInt8, v UInt32 TTL at + INTERVAL 80 YEAR, at Date DEFAULT '2026-01-01'", "k")) {
            String body = IntStream.range(0, 100)
                    .mapToObj(row -> "{" + "\"k\":" + (row == 45 ? 456 : row % 60) + "," + "\"v\":" + row
                            + ",\"unknown\":\"" + padding + "\"}\n")
                    .collect(Collectors.joining());
            assertThat(written(wide.insert("FORMAT JSONEachRow", body))).isEqualTo(60);
            wide.assertFirstRowsAreStored();
        }
    }

    @Test
    void aColumnAddedDirectlyIsKnownToTheNextPositionalInsert() {
        try (var changing = new Twins("k UInt8", "k")) {
            GATEWAY.engine().query("ALTER TABLE " + changing.guarded + " ADD COLUMN v UInt8");
            GATEWAY.insert(changing.guarded, "RowBinary", "\1\2\1\3").orFail();
            GATEWAY.engine().query("ALTER TABLE " + changing.guarded + " ADD COLUMN w UInt8");
            GATEWAY.insert(changing.guarded, "CSV", "2,3,4\n").orFail();
            assertThat(GATEWAY.engine().query("SELECT * FROM " + changing.guarded + " ORDER BY k"))
                    .isEqualTo("1\t2\t0\n2\t3\t4");
        }
    }
}
