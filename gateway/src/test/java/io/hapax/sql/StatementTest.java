package io.hapax.sql;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.sql.Statement.Data;
import io.hapax.sql.Statement.Insert;
import io.hapax.sql.Statement.Matched;
import io.hapax.sql.Statement.Named;
import io.hapax.sql.Statement.NeedMore;
import io.hapax.sql.Statement.Other;
import io.hapax.sql.Statement.Read;
import io.hapax.sql.Statement.Select;
import io.hapax.sql.Statement.Unfilterable;
import io.hapax.sql.Statement.Unsure;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class StatementTest {
    private static final Map<String, String> PARAMETERS = Map.of("t", "t", "n", "7");

    @Test
    void anInsertIsTakenApart() {
        String head = "INSERT INTO TABLE \"d\" . {t:Identifier} (a, `b c`,) SETTINGS a = -1_0, b='x\\ty', c, d=true,"
                + " e={n:UInt8}, f=1.5e6, g={'k':'v'} FORMAT CSV \r\n";
        Map<String, String> settings =
                Map.of("a", "-10", "b", "x\ty", "c", "1", "d", "1", "e", "7", "f", "1500000", "g", "{'k':'v'}");

        assertThat(parse(head + "1,2"))
                .isEqualTo(new Insert(
                        new Destination.Table("d", "t"),
                        new Named(List.of("a", "b c")),
                        settings,
                        new Data("CSV", head.length())));
    }

    @ParameterizedTest
    @ValueSource(strings = {"*", "t.*", "a, t.b", "* EXCEPT (k)", "COLUMNS('a)')"})
    void aColumnListThatClickHouseMustResolveStaysText(String list) {
        assertThat(((Insert) parse("INSERT INTO t (" + list + " -- why\n) VALUES (1)")).columns())
                .isEqualTo(new Matched(list));
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "INSERT INTO t FORMAT CSV\n",
                "INSERT INTO t FORMAT CSV '",
                "INSERT INTO t VALUES (",
                "INSERT INTO t SELECT * FROM input('a String') FORMAT CSV\n\"never closed",
                "INSERT INTO FUNCTION file('f') PARTITION BY format FORMAT CSV\n"
            })
    void anInsertWithRowsIsDecidedWithoutThem(String sql) {
        byte[] bytes = sql.getBytes(UTF_8);
        assertThat(Statement.parse(bytes, bytes.length, false, PARAMETERS)).isEqualTo(parse(sql));
    }

    @Test
    void aQueryStandsAlone() {
        assertThat(((Insert) parse("WITH 1 AS x INSERT INTO t (SELECT x) UNION ALL SELECT 2 FORMAT CSV; -- end"))
                        .source())
                .isEqualTo(new Select("(WITH 1 AS x SELECT x) UNION ALL SELECT 2", null));
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "SELECT 'INSERT INTO t' -- INSERT INTO t",
                "WITH 1 AS insert SELECT insert",
                "(SELECT 1)",
                "SELECT 1 FROM t GROUP BY parallel WITH TOTALS",
                "SELECT 'never closed",
                "SHOW CREATE TABLE t",
                "DESC t",
                "EXISTS t",
                "CHECK GRANT INSERT ON t",
                "EXPLAIN PIPELINE INSERT INTO t SELECT 1"
            })
    void readsAreKnown(String sql) {
        assertThat(parse(sql)).isEqualTo(new Read());
    }

    @ParameterizedTest
    @ValueSource(strings = {"USE d", "set a = 1;", "SET ROLE r", "EXECUTE AS u"})
    void sessionChangesAreKnown(String sql) {
        assertThat(parse(sql)).isEqualTo(new Statement.SessionChange());
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '~', textBlock = """
            true  | CREATE MATERIALIZED VIEW IF NOT EXISTS d.to ON CLUSTER c TO d.t (a UInt8) AS SELECT 1
            true  | CREATE MATERIALIZED VIEW v REFRESH EVERY 1 DAY APPEND TO {t:Identifier} AS SELECT 1
            true  | CREATE MATERIALIZED VIEW {as:Identifier} ON CLUSTER to TO t AS SELECT 1
            false | CREATE MATERIALIZED VIEW v TO u AS SELECT * FROM t
            false | CREATE MATERIALIZED VIEW v ENGINE = Memory AS SELECT 1 AS a ORDER BY a WITH FILL TO t
            true  | CREATE OR REPLACE TABLE t (a UInt8) ENGINE = Memory AS SELECT 1
            true  | REPLACE TABLE d.t AS u ENGINE = Memory AS (SELECT 1)
            true  | CREATE TABLE t CLONE AS u
            false | CREATE OR REPLACE TABLE t ENGINE = Memory EMPTY AS SELECT 1
            false | CREATE OR REPLACE TABLE t (a UInt8, PROJECTION p (SELECT a AS from)) ORDER BY a
            true  | CREATE TABLE IF NOT EXISTS t ENGINE = Memory AS SELECT 1
            true  | ALTER TABLE t ON CLUSTER c DROP PARTITION 1, ATTACH PARTITION ID '1' FROM u
            true  | ALTER TABLE t (REPLACE PARTITION (1, 'a') FROM u), (DROP PARTITION 2)
            true  | ALTER TABLE u MOVE PARTITION toDate('2026-01-01') TO TABLE d.t
            true  | ALTER TABLE t ATTACH PART 'all_1_1_0'
            true  | ALTER TABLE t IMPORT PARTITION 1
            false | ALTER TABLE t MOVE PARTITION 1 TO TABLE u
            false | ALTER TABLE t MOVE PARTITION 1 TO DISK 'cold'
            false | ALTER TABLE t DETACH PARTITION 1
            false | ALTER TABLE u RENAME COLUMN a TO t
            false | ALTER TABLE u REPLACE PARTITION 1 FROM t
            true  | EXCHANGE TABLES t AND u
            true  | RENAME TABLE t TO old, u TO t
            true  | RENAME DATABASE e TO d
            true  | EXECUTE AS u RENAME u TO t
            false | RENAME TABLE t TO old
            false | CREATE TEMPORARY TABLE t AS SELECT 1
            true  | RESTORE TABLE a.b, TABLE a.from AS t FROM File('f')
            false | RESTORE TABLE t AS u FROM File('f')
            true  | RESTORE DATABASE e AS d FROM File('f')
            false | RESTORE DATABASE d AS e FROM File('f')
            true  | RESTORE ALL FROM File('f')
            true  | SELECT 1 PARALLEL WITH REPLACE TABLE t AS SELECT 1
            false | BACKUP TABLE t TO File('f')
            false | DELETE FROM t WHERE 1
            true  | CREATE OR REPLACE TABLE t ENGINE = Memory AS SELECT 1 SETTINGS a = 1, database = 'd'
            """)
    void otherStatementsTellWhatTheyFill(boolean fills, String sql) {
        assertThat(reachesTable(((Other) parse(sql)).filled())).isEqualTo(fills);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '~', textBlock = """
            true  | table function | INSERT INTO FUNCTION remote('localhost', d.t) VALUES (1)
            true  | table function | INSERT INTO TABLE FUNCTION remote('localhost', 'd.t') SELECT 1
            true  | table function | INSERT INTO FUNCTION cluster(c, d, {t:String}) FORMAT CSV 1
            true  | table function | INSERT INTO FUNCTION remote('localhost', d, lower('T')) VALUES (1)
            true  | table function | INSERT INTO FUNCTION remote(collection) VALUES (1)
            true  | table function | INSERT INTO FUNCTION url('http://localhost/?query=x', CSV) VALUES (1)
            false | table function | INSERT INTO FUNCTION remote(collection, table = 'u') VALUES (1)
            false | table function | INSERT INTO FUNCTION remote('localhost', currentDatabase(), u, rand()) VALUES (1)
            false | table function | INSERT INTO FUNCTION file(concat('d', '.t'), CSV) SELECT * FROM t
            true  | INFILE         | INSERT INTO t FROM INFILE 'f' FORMAT CSV
            true  | PARALLEL WITH  | INSERT INTO FUNCTION null() SELECT 1 PARALLEL WITH INSERT INTO t SELECT 1
            false | PARALLEL WITH  | DROP TABLE t PARALLEL WITH INSERT INTO u SELECT 1
            true  | EXECUTE AS     | EXECUTE AS u INSERT INTO t SELECT 1
            true  | ANALYZE        | EXPLAIN ANALYZE INSERT INTO t SELECT 1
            true  | max_threads    | INSERT INTO t SETTINGS max_threads = DEFAULT VALUES (1)
            true  | WITH           | WITH 1 AS x INSERT INTO t VALUES (1)
            true  | RETURNING      | INSERT INTO t (a) RETURNING (SELECT a) FORMAT CSV 1
            true  | database       | INSERT INTO t (SELECT 1 SETTINGS database = 'd')
            true  | not a single   | INSERT INTO t FORMAT CSV;
            true  | not a single   | INSERT INTO t VALUES; (1)
            true  | not a single   | INSERT INTO t SELECT 1) UNION ALL (SELECT 2
            true  | not a single   | SOME FUTURE WRAPPER INSERT INTO t SELECT 1
            false | not a single   | INSERT INTO u FROMAT CSV
            """)
    void unfilterableInsertsTellWhereAndWhy(boolean reaches, String reason, String sql) {
        Unfilterable statement = (Unfilterable) parse(sql);
        assertThat(reachesTable(statement.destinations())).isEqualTo(reaches);
        assertThat(statement.reason()).contains(reason);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "",
                "SELEC 1",
                "('a', 1)",
                "a,1",
                "COPY t FROM 'f'",
                "EXECUTE AS u MERGE INTO t USING s",
                "DROP TABLE u PARALLEL WITH UPSERT t"
            })
    void whatIsNoKnownStatementIsSaidToBeUnknown(String sql) {
        assertThat(parse(sql)).isEqualTo(new Statement.Unknown());
    }

    @Test
    void furtherPartsOfANameBelongToTheTable() {
        assertThat(((Insert) parse("INSERT INTO d.n.t VALUES (1)")).table())
                .isEqualTo(new Destination.Table("d", "n.t"));
    }

    @Test
    void besideUseANameMayBeInAnyDatabase() {
        assertThat(((Unfilterable) parse("USE e PARALLEL WITH INSERT INTO t SELECT 1")).destinations())
                .containsExactly(new Destination.Matching(null, "t"));
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "INSERT INTO d.{x:Identifier} VALUES (1)",
                "USE d PARALLEL WITH INSERT INTO {x:Identifier} SELECT 1"
            })
    void aMissingParameterIsNamed(String sql) {
        assertThat(parse(sql)).isEqualTo(new Statement.Unresolved("x"));
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "INSERT t VALUES (1)",
                "INSERT INTO 't' VALUES (1)",
                "WITH 1 AS $a$ INSERT INTO t SELECT 1",
                "WITH 1 AS $a$ INSERT INTO t FORMAT CSV $a$ SELECT 1"
            })
    void doubtIsSaid(String sql) {
        assertThat(parse(sql)).isInstanceOf(Unsure.class);
    }

    @Test
    void aQueryIsNeverPassedOnWithBytesReplaced() {
        byte[] sql = "INSERT INTO t SELECT '\u00FF'".getBytes(ISO_8859_1);
        assertThat(Statement.parse(sql, sql.length, true, Map.of())).isInstanceOf(Unfilterable.class);
        assertThat(parse("INSERT INTO t SELECT '\uFFFD'")).isInstanceOf(Insert.class);
    }

    @Test
    void theLimitCountsTheStatementAndNotItsRows() {
        byte[] bytes = new byte[Statement.MAX_BYTES + 1];
        Arrays.fill(bytes, (byte) ' ');
        assertThat(Statement.parse(bytes, Statement.MAX_BYTES, true, Map.of())).isEqualTo(new Statement.Unknown());
        assertThat(Statement.parse(bytes, bytes.length, false, Map.of())).isInstanceOf(Unsure.class);

        byte[] insert = "INSERT INTO t FORMAT CSV\n".getBytes(UTF_8);
        System.arraycopy(insert, 0, bytes, 200_000, insert.length);
        assertThat(Statement.parse(bytes, bytes.length, true, Map.of())).isInstanceOf(Insert.class);
    }

    /** Quadratic time or recursion would not come back from these. */
    @ParameterizedTest
    @ValueSource(
            strings = {
                "(",
                "/*",
                "$a",
                "“",
                "INSERT INTO FUNCTION f(",
                "CREATE TABLE ",
                "RESTORE TABLE ",
                "format ",
                "1_"
            })
    void repetitionCostsNoMoreThanItsLength(String piece) {
        for (String start : List.of("", "WITH ", "INSERT INTO t SELECT ", "INSERT INTO t (* ")) {
            byte[] sql = (start + piece.repeat(500_000 / piece.length())).getBytes(UTF_8);
            assertThat(Statement.parse(sql, sql.length, true, Map.of())).isNotInstanceOf(NeedMore.class);
        }
    }

    private static boolean reachesTable(List<Destination> destinations) {
        return destinations.stream().anyMatch(destination -> destination.mayBe(new TableName("d", "t"), "d"));
    }

    private static Statement parse(String sql) {
        return parse(sql, PARAMETERS);
    }

    /** Parses the whole text, and checks that no prefix of it is decided otherwise. */
    static Statement parse(String sql, Map<String, String> parameters) {
        byte[] bytes = sql.getBytes(UTF_8);
        Statement whole = Statement.parse(bytes, bytes.length, true, parameters);
        for (int length = 0; length <= bytes.length; length++) {
            assertThat(Statement.parse(Arrays.copyOf(bytes, length), length, false, parameters))
                    .as("%d bytes of %s", length, sql)
                    .isIn(whole, new NeedMore());
        }
        return whole;
    }
}
