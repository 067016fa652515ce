package io.hapax.sql;

import static org.assertj.core.api.Assertions.assertThat;

import com.code_intelligence.jazzer.junit.FuzzTest;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.params.provider.MethodSource;

class StatementFuzzTest {
    private static final Map<String, String> PARAMETERS = Map.of("t", "t");

    static Stream<byte[]> seeds() {
        return Stream.of(
                        "INSERT INTO TABLE `d\\x41`.{t:Identifier} (a, \"b\",) SETTINGS a=-1, b='x', c FORMAT CSV \r\n1",
                        "\uFEFF/* /* */ */ # x\ninsert into “t” (* except (a)) values (x'4', b'1', 0x1p-2, $a$ $a$)",
                        "WITH 1 AS x INSERT INTO t (SELECT TOP 1 format f FROM input('a')) FORMAT TSV PARALLEL WITH",
                        "INSERT INTO FUNCTION remote(n, table='t', {t:String}) PARTITION BY x SELECT ‘a’, 1_0.e1;",
                        "CREATE MATERIALIZED VIEW IF NOT EXISTS v TO d.t AS SELECT 1 PARALLEL WITH USE d",
                        "EXECUTE AS u CREATE OR REPLACE TABLE t CLONE AS s PARALLEL WITH RESTORE DATABASE a AS b, ALL",
                        "INSERT INTO d.n.t (a) RETURNING (SELECT a) SETTINGS database = 'd' FORMAT CSV 1",
                        "INSERT INTO t (SELECT 1 SETTINGS a = 1, `database` = 'd') PARALLEL WITH EXECUTE AS u COPY t",
                        "ALTER TABLE t ON CLUSTER c (REPLACE PARTITION ID {t:String} FROM s), MOVE PARTITION (1, 2) TO TABLE u",
                        "ALTER TABLE t DETACH PART 'a' PARALLEL WITH RENAME TABLE IF EXISTS a TO b, c TO a",
                        "EXCHANGE TABLES a.b AND c PARALLEL WITH CREATE TABLE IF NOT EXISTS t EMPTY AS (SELECT 1)",
                        "INSERT INTO t SELECT a FROM s WHERE a ~* 'x' AND a !~ 'y' |> LIMIT 1",
                        "EXPLAIN ANALYZE INSERT INTO t FROM INFILE 'f'")
                .map(sql -> sql.getBytes(StandardCharsets.UTF_8));
    }

    @MethodSource("seeds")
    @FuzzTest(maxDuration = "30s")
    void laterBytesNeverChangeADecision(byte[] sql) {
        if (sql == null) {
            return;
        }
        Statement whole = Statement.parse(sql, sql.length, true, PARAMETERS);
        assertThat(whole).isNotInstanceOf(Statement.NeedMore.class);
        int cut = Math.floorMod(Arrays.hashCode(sql), sql.length + 1);
        assertThat(Statement.parse(Arrays.copyOf(sql, cut), cut, false, PARAMETERS))
                .isIn(whole, new Statement.NeedMore());

        Tokenizer all = new Tokenizer(sql, 0, sql.length, true);
        Tokenizer prefix = new Tokenizer(Arrays.copyOf(sql, cut), 0, cut, false);
        while (all.next() != Token.END) {
            assertThat(all.end()).isBetween(all.start() + 1, sql.length);
            assertThat(all.value().length).isLessThanOrEqualTo(all.end() - all.start());
            if (prefix.next() != Token.CUT) {
                assertThat(prefix.token()).isEqualTo(all.token());
                assertThat(prefix.end()).isEqualTo(all.end());
            }
        }
    }
}
