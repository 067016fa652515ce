package io.hapax.sql;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.sql.Statement.Data;
import io.hapax.sql.Statement.Insert;
import io.hapax.sql.Statement.Select;
import io.hapax.sql.Statement.Unfilterable;
import io.hapax.testing.Capability;
import io.hapax.testing.Http;
import io.hapax.testing.Needs;
import io.hapax.testing.TestEngine;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** In these statements {@code @} stands for a number of their own, by which their rows are found afterwards. */
class StatementAgainstClickHouseTest {
    private static final List<String> PLAIN = List.of(
            "\uFEFF/* /* INSERT INTO u */ */ -- a\n// b\n# c\n#!d\niNsErT\u2003into\u00A0t values /* ( */ ('@')",
            "INSERT INTO TABLE `\\x74\\N`(`k`,)VALUES('@');",
            "INSERT INTO {d:Identifier} . “t” (t.k) FORMAT Values ('@')",
            "INSERT INTO {t:Identifier} (* EXCEPT (z)) SETTINGS max_block_size = 1e6 FORMAT `csv`@",
            "INSERT INTO \"t\" (COLUMNS('k')) SETTINGS format_csv_delimiter = ',', async_insert = false FORMAT CSV @",
            "INSERT INTO t FORMAT TSV \t\f\r\n @",
            "INSERT INTO t FORMAT CSV\r@",
            "INSERT INTO t FORMAT TSV -- @",
            "INSERT INTO t FORMAT TSV SETTINGS a = @",
            "INSERT INTO t\nFORMAT\nNDJSON{\"k\":\"@\"}",
            "INSERT INTO t (k) ((SELECT '@')) -- end",
            "INSERT INTO t SELECT '@' AS format FORMAT CSV;",
            "INSERT INTO t WITH '@' AS parallel SELECT parallel GROUP BY parallel WITH TOTALS",
            "WITH '@' AS insert INSERT INTO t (SELECT insert) UNION ALL SELECT insert",
            "WITH s AS (SELECT * FROM input('format String')) INSERT INTO t SELECT format f FROM s FORMAT TSV @",
            "INSERT INTO t SELECT * FROM `input`('format String') WHERE format NOT LIKE '' OR NOT format IN ('')"
                    + " ORDER BY format DESC SETTINGS max_threads = 1 FORMAT TSV\n '@",
            "INSERT INTO t SELECT * FROM input('offset String') AS format ORDER BY offset FORMAT Values ('@')",
            "INSERT INTO t SELECT DISTINCT ON (format) format f FROM input('format String') ORDER BY ALL FORMAT CSV @");

    private static final String UNUSED_INPUT = "INSERT INTO u WITH s AS (SELECT * FROM input('a Int8')), 1 AS format ";
    private static final String THEN_INSERT = " PARALLEL WITH INSERT INTO t SELECT '@'";

    private static final List<String> WRAPPED = List.of(
            "DROP TABLE IF EXISTS none" + THEN_INSERT,
            "INSERT INTO t SELECT '@' PARALLEL WITH DROP TABLE IF EXISTS none",
            "INSERT INTO u SELECT '@' FORMAT CSV" + THEN_INSERT,
            "INSERT INTO FUNCTION null('k String') SELECT ''" + THEN_INSERT,
            "DROP TABLE IF EXISTS none PARALLEL WITH WITH '@' AS x INSERT INTO t SELECT x",
            UNUSED_INPUT + "SELECT '@' FORMAT CSV /* rows? */" + THEN_INSERT,
            UNUSED_INPUT + "SELECT TOP 1 format CSV FROM numbers(1)" + THEN_INSERT,
            UNUSED_INPUT + "SELECT '@' ORDER BY 1 FETCH FIRST format ROWS ONLY" + THEN_INSERT,
            UNUSED_INPUT + "SELECT toDate(0) + INTERVAL format DAY" + THEN_INSERT,
            "WITH 1 AS $a$ INSERT INTO t SELECT '@'");

    private static final List<String> INSERTING_NOTHING = List.of(
            "EXPLAIN PIPELINE INSERT INTO t SELECT '@'",
            "EXPLAIN SYNTAX INSERT INTO t SELECT '@'",
            "EXPLAIN AST INSERT INTO t VALUES ('@')",
            "INSERT INTO u FORMAT CSV" + THEN_INSERT,
            "INSERT INTO u VALUES" + THEN_INSERT,
            "INSERT INTO u VALUES ('@'); INSERT INTO t VALUES ('@')",
            "COPY t FROM STDIN");

    private static final String[] NOISE = {
        "/*",
        "*/",
        "--",
        "\n",
        "'",
        "`",
        "$$",
        "#",
        ";",
        "(",
        ")",
        ".",
        ",",
        "u",
        "t",
        "TABLE",
        "FORMAT",
        "format x",
        "AS",
        "WITH",
        "SELECT",
        "VALUES",
        "SETTINGS",
        "/**/",
        "\u2028",
        "INSERT INTO u",
        THEN_INSERT
    };

    private String database;
    private Map<String, String> parameters;
    private Http http;

    @BeforeEach
    void createTables() {
        database = TestEngine.shared().newDatabase();
        parameters = Map.of("d", database, "t", "t");
        http = TestEngine.shared().http().parameters(Map.of("database", database, "param_d", database, "param_t", "t"));
        http.query("CREATE TABLE t (k String) ENGINE = Memory");
        http.query("CREATE TABLE u (k String) ENGINE = Memory");
    }

    @Test
    @Needs(Capability.HTTP_HANDLER)
    void anInsertRebuiltFromItsPartsStoresTheSameRows() {
        for (String sql : numbered(PLAIN)) {
            http.query(sql);
            assertThat(StatementTest.parse(sql, parameters)).as(sql).isInstanceOfSatisfying(Insert.class, insert -> {
                assertThat(insert.table().resolve(database)).isEqualTo(new TableName(database, "t"));
                insertIntoOtherTable(insert, sql.getBytes(UTF_8));
            });
        }
        assertThat(rows("t")).hasSizeGreaterThanOrEqualTo(PLAIN.size()).isEqualTo(rows("u"));
    }

    @Test
    @Needs(Capability.HTTP_HANDLER)
    void noWrapperHidesAnInsert() {
        List<String> statements = numbered(WRAPPED);
        statements.forEach(http::query);
        assertThat(rows("t")).hasSameSizeAs(statements);
        assertThat(statements).allMatch(this::admitsWriting);
    }

    @Test
    @Needs(Capability.HTTP_HANDLER)
    void whatIsTakenForHarmlessStoresNothing() {
        numbered(INSERTING_NOTHING).forEach(http::post);
        assertThat(rows("t")).isEmpty();
        assertThat(INSERTING_NOTHING).noneMatch(this::admitsWriting);
    }

    /** Only statements that are said not to write the table are sent, so the table must stay empty. */
    @Test
    void noGarbledStatementWritesATableUnannounced() {
        Random random = new Random(2);
        List<String> originals = new ArrayList<>(PLAIN);
        originals.addAll(WRAPPED);
        int sent = 0;
        while (sent < 150) {
            StringBuilder sql = new StringBuilder(originals.get(random.nextInt(originals.size())));
            for (int edits = 1 + random.nextInt(3); edits > 0; edits--) {
                int at = Math.max(0, sql.indexOf(" ", random.nextInt(sql.length())));
                sql.insert(at, (random.nextBoolean() ? " " : "") + NOISE[random.nextInt(NOISE.length)]);
            }
            if (!admitsWriting(sql.toString())) {
                http.post(sql.toString().replace("@", Integer.toString(sent++)));
            }
        }
        assertThat(rows("t")).isEmpty();
    }

    private boolean admitsWriting(String sql) {
        TableName name = new TableName(database, "t");
        Statement statement = StatementTest.parse(sql, parameters);
        if (statement instanceof Unfilterable unfilterable) {
            return unfilterable.destinations().stream().anyMatch(destination -> destination.mayBe(name, database));
        }
        return statement instanceof Insert insert
                ? insert.table().mayBe(name, database)
                : statement instanceof Statement.Unsure || statement instanceof Statement.Unresolved;
    }

    private void insertIntoOtherTable(Insert insert, byte[] request) {
        Data data = insert.source() instanceof Select select ? select.input() : (Data) insert.source();
        String query = insert.source() instanceof Select select ? select.text() : "";
        String rows = data == null
                ? ""
                : " FORMAT " + data.format() + "\n"
                        + new String(request, data.offset(), request.length - data.offset(), UTF_8);
        http.parameters(insert.settings()).query("INSERT INTO u " + query + rows);
    }

    private List<String> rows(String table) {
        return http.query("SELECT k FROM " + table + " ORDER BY k").lines().toList();
    }

    private static List<String> numbered(List<String> statements) {
        List<String> numbered = new ArrayList<>();
        statements.forEach(sql -> numbered.add(sql.replace("@", Integer.toString(numbered.size()))));
        return numbered;
    }
}
