package io.hapax.http;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.testing.Capability;
import io.hapax.testing.Http;
import io.hapax.testing.Needs;
import io.hapax.testing.TestGateway;
import java.util.Collections;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** ClickHouse refuses a time that lies across two of its read buffers, so these bodies are large and nearly all times. */
class TimeColumnsTest {
    private static final TestGateway GATEWAY = TestGateway.shared();
    private static final Http HTTP = GATEWAY.http().parameter("enable_time_time64_type", 1);
    private static final int TIMES = 200;

    private final String table = GATEWAY.engine().newDatabase() + ".shifts";

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            JSONEachRow        | {"k":%d,"v":[%s]}   | "12:34:56"
            JSONEachRow        | {"k":"+%d","v":[%s]} | "12:34:56"
            JSONCompactEachRow | [%d,[%s]]           | "12:34:56"
            TSV                | %d\t[%s]            | '12:34:56'
            TSKV               | k=%d\tv=[%s]        | '12:34:56'
            """)
    void aGuardedTableTakesThem(String format, String row, String time) {
        HTTP.query("CREATE TABLE " + table + " (k UInt32, v Array(Time)) ENGINE = MergeTree ORDER BY k");
        GATEWAY.guard(table, "k");
        try {
            assertTakes(format, row, time, 500);
        } finally {
            GATEWAY.release(table);
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"TSV", "TSVRaw", "CustomSeparated"})
    void aBodyMayBeginWithOne(String format) {
        HTTP.query("CREATE TABLE " + table + " (v Time, k UInt32) ENGINE = MergeTree ORDER BY k");
        GATEWAY.guard(table, "k");
        try {
            Http into = HTTP.parameter("input_format_parallel_parsing", 0)
                    .parameter("query", "INSERT INTO " + table + " FORMAT " + format);
            into.post("12:34:56\t1\n").orFail();
            into.post("12:34:57\t2\n").orFail();

            assertThat(HTTP.query("SELECT v FROM " + table + " ORDER BY k")).isEqualTo("12:34:56\n12:34:57");
        } finally {
            GATEWAY.release(table);
        }
    }

    /** The scanner declines the first key, which overflows, and the rest is too large for the gateway's buffer. */
    @Test
    @Needs(Capability.EMBEDDED)
    void aStreamedConversionTakesThem() {
        HTTP.query("CREATE TABLE " + table + " (k UInt32, v Array(Time)) ENGINE = MergeTree ORDER BY k");
        GATEWAY.guard(table, "k");
        try {
            assertTakes("TSV", "4294967296%d\t[%s]", "'12:34:56'", 17_000);
        } finally {
            GATEWAY.release(table);
        }
    }

    @Test
    void aPrimaryKeyTableTakesThem() {
        HTTP.query("CREATE TABLE " + table
                + " (k INT, v ARRAY<TIME>, PRIMARY KEY (k) NOT ENFORCED) WITH ('bucket.num' = '2')");
        try {
            assertTakes("JSONEachRow", "{\"k\":%d,\"v\":[%s]}", "\"12:34:56\"", 500);
        } finally {
            HTTP.query("DROP TABLE " + table);
        }
    }

    private void assertTakes(String format, String row, String time, int rows) {
        String times = String.join(",", Collections.nCopies(TIMES, time));
        for (int batch = 0; batch < 3; batch++) {
            String body = IntStream.range(batch * rows, (batch + 1) * rows)
                    .mapToObj(key -> row.formatted(key, times) + "\n")
                    .collect(joining());
            HTTP.parameter("input_format_parallel_parsing", 0)
                    .parameter("query", "INSERT INTO " + table + " FORMAT " + format)
                    .post(body)
                    .orFail();
        }
        assertThat(HTTP.query("SELECT toString(time) AS shown, count() FROM " + table
                        + " ARRAY JOIN v AS time GROUP BY shown"))
                .isEqualTo("12:34:56\t" + 3 * rows * TIMES);
    }
}
