package io.hapax.upsert;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.testing.GatewayCalls;
import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.StringJoiner;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** The examples of Fluss's documentation and tests. */
class WorkedCasesTest {
    private static final String FRUIT = "(k INT, v1 DOUBLE, v2 STRING, PRIMARY KEY (k) NOT ENFORCED)";

    @Test
    void theLastRowWinsAndEveryChangeIsLogged() {
        Table table = Table.create(FRUIT);
        table.query("INSERT INTO @ VALUES (1, 2.0, 'apple')");
        table.query("INSERT INTO @ VALUES (1, 4.0, 'banana')");
        assertThat(table.rows()).isEqualTo("(1,4,'banana')");
        table.query("DELETE FROM @ WHERE k = 1");

        assertThat(table.rows()).isEmpty();
        assertThat(table.changes("v2")).containsExactly("0 +I apple", "1 -U apple", "2 +U banana", "3 -D banana");
        assertThat(table.query("SELECT _log_offset FROM @$changelog WHERE _change_type != '-U' ORDER BY 1"))
                .isEqualTo("0\n2\n3");

        table.query("DELETE FROM @ WHERE k = 1");
        table.query("INSERT INTO @ VALUES (2, 1, 'same'), (2, 1, 'same')");
        table.query("INSERT INTO @ (k) VALUES (2)");
        assertThat(table.changes("v2").subList(4, 7)).containsExactly("4 +I same", "5 -U same", "6 +U same");
        assertThat(table.changes("v2")).hasSize(7);
    }

    @Test
    void theWalImageOmitsRowsBeforeUpdates() {
        Table table = Table.create(FRUIT + " WITH ('table.changelog.image' = 'WAL')");
        table.query("INSERT INTO @ VALUES (1, 2, 'a'), (1, 3, 'b')");
        table.query("INSERT INTO @ (k, v2) VALUES (1, 'c'), (2, 'd')");
        assertThat(table.changes("v1, v2")).containsExactly("0 +U 2 a", "1 +U 3 b", "2 +U 3 c", "3 +I \\N d");
    }

    @Test
    void theFirstRowStays() {
        Table table = Table.create(FRUIT + " WITH ('table.merge-engine' = 'first_row')");
        table.query("INSERT INTO @ VALUES (1, 2.0, 't1')");
        JsonObject summary = GatewayCalls.summary(table.send("INSERT INTO @ VALUES (1, 3.0, 't2')"));

        assertThat(summary.getInteger("duplicates")).isOne();
        assertThat(table.rows()).isEqualTo("(1,2,'t1')");
        assertThat(table.changes("v2")).containsExactly("0 +I t1");
        table.assertRefuses("INSERT INTO @ (k, v1) VALUES (2, 1)", "first_row", "'v2'");
        table.assertRefuses("UPDATE @ SET v1 = 1 WHERE 1", "first_row");

        table.assertRefuses("DELETE FROM @ WHERE k = 99", "table.delete.behavior");
        table.query("ALTER TABLE @ SET ('table.delete.behavior' = 'allow')");
        table.assertRefuses("DELETE v1 FROM @ WHERE k = 1", "first_row deletes only whole rows");
    }

    @Test
    void theHighestVersionWinsAndATieGoesToTheNewcomer() {
        Table table = Table.create("(a INT NOT NULL PRIMARY KEY NOT ENFORCED, b STRING, ts BIGINT) WITH ("
                + "'table.merge-engine' = 'versioned', 'table.merge-engine.versioned.ver-column' = 'ts')");
        var seen = new ArrayList<String>();
        for (String row : List.of("'v1', 1000", "'v2', 999", "'v3', 2000", "'v4', NULL")) {
            table.query("INSERT INTO @ VALUES (1, " + row + ")");
            seen.add(table.query("SELECT b FROM @"));
        }
        assertThat(seen).containsExactly("v1", "v1", "v3", "v3");
        assertThat(table.changes("b")).containsExactly("0 +I v1", "1 -U v1", "2 +U v3");

        table.query(
                "INSERT INTO @ VALUES (2, 'a', 1), (2, 'b', 1), (3, 'a', NULL), (3, 'b', NULL), (4, 'a', NULL), (4, 'b', -5)");
        // Fluss's code would give (3,'b',NULL); its documentation says that a null version never updates.
        assertThat(table.rows()).isEqualTo("(1,'v3',2000),(2,'b',1),(3,'a',NULL),(4,'b',-5)");
    }

    /** Function, type, the values written in turn, and the result. */
    private static final String AGGREGATES = """
            sum                      | DECIMAL(10, 2) | 100.50; 200.75; NULL                                      | 301.25
            sum                      | UInt64         | 9223372036854775807; 1; 1                                 | 9223372036854775809
            sum                      | FLOAT          | NULL; 1.5; -0.25                                          | 1.25
            product                  | DOUBLE         | 0.9; 0.8; NULL                                            | 0.7200000000000001
            product                  | DECIMAL(30, 2) | -1.25; 0.5; NULL                                          | -0.63
            product                  | TINYINT        | -2; 8; 8                                                  | -128
            max                      | DOUBLE         | 25.5; 28.3; NULL                                          | 28.3
            max                      | STRING         | 'b'; 'é'; 'ab'                                            | é
            min                      | DECIMAL(10, 2) | 99.99; 79.99; 89.99                                       | 79.99
            min                      | DATE           | '2024-01-01'; '1960-01-01'; '1999-01-01'                  | 1960-01-01
            last_value               | STRING         | 'online'; 'offline'; NULL                                 | \\N
            last_value_ignore_nulls  | STRING         | '123-456'; '789-012'; NULL                                | 789-012
            first_value              | STRING         | 'ProductA'; 'ProductB'; NULL                              | ProductA
            first_value              | STRING         | NULL; 'x'; 'y'                                            | \\N
            first_value_ignore_nulls | TIMESTAMP(0)   | NULL; '2024-01-01 10:00:00'; '2024-01-02 10:00:00'        | 2024-01-01 10:00:00
            listagg                  | STRING         | 'developer'; 'java'; 'flink'                              | developer,java,flink
            string_agg               | STRING         | 'a'; NULL; 'a'                                            | a,a
            bool_and                 | BOOLEAN        | true; true; false                                         | false
            bool_or                  | BOOLEAN        | false; false; true                                        | true
            """;

    @Test
    void eachAggregateFunctionFoldsItsExample() {
        List<String[]> cases =
                AGGREGATES.lines().map(line -> line.split(" *\\| ")).toList();
        var columns = new StringJoiner(", ");
        var options = new StringJoiner(", ");
        for (int i = 0; i < cases.size(); i++) {
            columns.add("c" + i + " " + cases.get(i)[1]);
            options.add("'fields.c" + i + ".agg' = '" + cases.get(i)[0] + "'");
        }
        Table table =
                Table.create("(k INT, %s, PRIMARY KEY (k) NOT ENFORCED) WITH ('table.merge-engine' = 'aggregation', %s)"
                        .formatted(columns, options));
        IntStream.range(0, 3)
                .forEach(turn -> table.query(cases.stream()
                        .map(example -> example[2].split("; ", -1)[turn])
                        .collect(joining(", ", "INSERT INTO @ VALUES (1, ", ")"))));

        assertThat(table.directly("SELECT * EXCEPT k FROM @").split("\t"))
                .containsExactlyElementsOf(
                        cases.stream().map(example -> example[3]).toList());
    }

    @Test
    void bitmapsUniteInAFormThatClickHouseReads() {
        Table table = Table.create("(k INT, a BYTES, b BYTES, PRIMARY KEY (k) NOT ENFORCED) WITH ("
                + "'table.merge-engine' = 'aggregation', 'fields.a.agg' = 'rbm32', 'fields.b.agg' = 'rbm64')");
        String row = "(1, bitmapBuild([%s]::Array(UInt32)), bitmapBuild([%s]::Array(UInt64)))";
        table.query("INSERT INTO @ VALUES " + row.formatted("1, 2", "10, 20") + ", " + row.formatted("2, 3", "20, 30"));
        assertThat(table.found("{'keys': [{'k': 1}]}").encode())
                .isEqualTo("[{\"k\":1,\"a\":[1,2,3],\"b\":[10,20,30]}]");

        table.query("INSERT INTO @ SELECT 1, groupBitmapState(toUInt32(4294967295 - number * 7)),"
                + " groupBitmapState(bitNot(number * 3000000000)) FROM numbers(5000)");
        assertThat(
                        table.directly(
                                "SELECT bitmapCardinality(a), bitmapMax(a), bitmapCardinality(b), bitmapMax(b), bitmapMin(b) FROM @"))
                .isEqualTo("5003\t4294967295\t5003\t18446744073709551615\t10");
    }

    @Test
    void anOverflowIsAnErrorThatChangesNothing() {
        Table table = Table.create(
                "(k INT, n INT, d DECIMAL(3, 1), s STRING, PRIMARY KEY (k) NOT ENFORCED) WITH ("
                        + "'table.merge-engine' = 'aggregation', 'fields.n.agg' = 'sum', 'fields.d.agg' = 'product',"
                        + " 'fields.s.agg' = 'listagg', 'fields.s.listagg.delimiter' = '; ', 'table.delete.behavior' = 'allow')");
        table.query("INSERT INTO @ VALUES (1, 2147483647, 50, 'a'), (1, 0, 1, 'b')");
        table.assertRefuses("INSERT INTO @ (k, n) VALUES (2, 1), (1, 1)", "sum of column 'n' would overflow");
        table.assertRefuses("INSERT INTO @ (k, d) VALUES (1, 2)", "product of column 'd' would overflow");
        table.assertRefuses("UPDATE @ SET n = n + 1 WHERE k = 1", "Int32");
        assertThat(table.rows()).isEqualTo("(1,2147483647,50,'a; b')");

        table.query("DELETE FROM @ WHERE 1");
        table.query("INSERT INTO @ (k, n) VALUES (1, 5)");
        assertThat(table.rows()).isEqualTo("(1,5,NULL,NULL)");
    }

    @Test
    void partialWritesAndDeletesTouchOnlyTheirColumns() {
        Table table = Table.create("(a INT, b STRING, c INT, d BOOLEAN, PRIMARY KEY (a) NOT ENFORCED)");
        var seen = new ArrayList<String>();
        for (String step : List.of(
                "INSERT INTO @ VALUES (1, 'a', 1, true)",
                "INSERT INTO @ (a, b) VALUES (1, 'aaa')",
                "INSERT INTO @ (c, b, a) VALUES (222, 'bbb', 1)",
                "DELETE a, b, c FROM @ WHERE a = 1",
                "DELETE a, d FROM @ WHERE a = 1",
                "INSERT INTO @ (a, b, c) VALUES (2, 'x', 1), (2, NULL, 2)",
                "UPDATE @ SET b = concat('n', toString(c)), c = NULL, d = a = 2 WHERE c > 1")) {
            table.query(step);
            seen.add(table.rows());
        }
        assertThat(seen)
                .containsExactly(
                        "(1,'a',1,true)",
                        "(1,'aaa',1,true)",
                        "(1,'bbb',222,true)",
                        "(1,NULL,NULL,true)",
                        "",
                        "(2,NULL,2,NULL)",
                        "(2,'n2',NULL,true)");
        table.assertRefuses("INSERT INTO @ (b) VALUES ('x')", "'a', which is part of the primary key");
        table.assertRefuses("UPDATE @ SET a = 3 WHERE 1", "key column 'a'");
    }

    @Test
    void aPrefixLookupGivesAllRowsOfItsBucketKey() {
        Table table = Table.create(
                "(a INT, b STRING, c BIGINT, PRIMARY KEY (a, b, c) NOT ENFORCED) WITH ('bucket.num' = '3', 'bucket.key' = 'a,b')");
        table.query("INSERT INTO @ VALUES (1, 's', 1), (1, 's', 2), (1, 's', 3), (2, 's', 4)"
                .replace("'s'", "'aaaaaaaaa'"));

        JsonArray rows = table.found(
                "{'prefixes': [{'a': 1, 'b': 'aaaaaaaaa'}, {'b': 'aaaaaaaaa', 'a': 2}, {'a': 3, 'b': 'a'}]}");

        assertThat(rows.stream().map(each -> ((JsonArray) each).size())).containsExactly(3, 1, 0);
        assertThat(rows.getJsonArray(1).encode()).isEqualTo("[{\"a\":2,\"b\":\"aaaaaaaaa\",\"c\":4}]");
        assertThat(table.query("SELECT uniqExact(_bucket) FROM @$changelog WHERE a = 1"))
                .isEqualTo("1");
        assertThat(table.lookUp("{'prefixes': [{'a': 1}]}").text()).contains("exactly the fields [a, b]");
    }

    private static final String MAPPING =
            "(user_id STRING, uid %s, note STRING, PRIMARY KEY (user_id) NOT ENFORCED) WITH ('auto-increment.fields' = 'uid'%s)";

    private static List<Long> ids(Table table, String... users) {
        String keys =
                Arrays.stream(users).map(user -> "{'user_id': '" + user + "'}").collect(joining(", "));
        return table.found("{'keys': [" + keys + "], 'insertIfNotExists': true}").stream()
                .map(row -> ((JsonObject) row).getLong("uid"))
                .toList();
    }

    @Test
    void aLookupThatInsertsGivesEachKeyOneId() {
        Table table = Table.create(MAPPING.formatted("BIGINT", ""));
        assertThat(table.found("{'keys': [{'user_id': 'user_c'}]}").encode()).isEqualTo("[null]");
        assertThat(ids(table, "user_a", "user_b", "user_a", "user_c")).containsExactly(1L, 2L, 1L, 3L);

        table.query("INSERT INTO @ VALUES ('user_b', 'updated'), ('user_d', 'new')");
        assertThat(table.rows())
                .isEqualTo("('user_a',1,NULL),('user_b',2,'updated'),('user_c',3,NULL),('user_d',4,'new')");
        table.assertRefuses("INSERT INTO @ (user_id, uid) VALUES ('x', 9)", "auto-increment column 'uid'");
        table.assertRefuses("UPDATE @ SET uid = 9 WHERE 1", "auto-increment column 'uid'");

        table.query("TRUNCATE TABLE @");
        assertThat(ids(table, "user_e", "user_a")).containsExactly(5L, 6L);
    }

    @Test
    void bucketsTakeRangesOfIdsUntilTheTypeRunsOut() {
        Table table = Table.create(MAPPING.formatted("BIGINT", ", 'bucket.num' = '2'"));
        Table narrow = Table.create(
                MAPPING.formatted("INT", ", 'bucket.num' = '2', 'table.auto-increment.cache-size' = '2147483647'"));
        String insert = "INSERT INTO @ (user_id) SELECT toString(number) FROM numbers(20)";
        table.query(insert);
        assertThat(table.query("SELECT min(uid) FROM @$changelog GROUP BY _bucket ORDER BY 1"))
                .isEqualTo("1\n100001");
        narrow.assertRefuses(insert, "'uid' has run out of ids");
    }

    @Test
    void anExpiredPartitionIsDroppedWithItsKeysAndStaysAway() {
        // In this zone it is about noon, so the day does not change during the test.
        ZoneOffset zone =
                ZoneOffset.ofHours(12 - LocalDateTime.now(ZoneOffset.UTC).getHour());
        IntFunction<String> day = ago -> LocalDate.now(zone).minusDays(ago).format(DateTimeFormatter.BASIC_ISO_DATE);
        Table table = Table.create(
                "(k INT, ds STRING, id BIGINT, PRIMARY KEY (k, ds) NOT ENFORCED) PARTITIONED BY (ds) WITH ("
                        + "'table.auto-partition.enabled' = 'true', 'table.auto-partition.num-precreate' = '3',"
                        + " 'auto-increment.fields' = 'id', 'table.auto-partition.time-zone' = '" + zone + "')");
        table.query(IntStream.of(5, 3, 4, 0, -2, 6)
                .mapToObj(ago -> "(1, '" + day.apply(ago) + "')")
                .collect(joining(", ", "INSERT INTO @ VALUES ", "")));

        table.query("ALTER TABLE @ SET ('table.auto-partition.num-retention' = '3')");

        assertThat(table.query("SELECT ds FROM @ ORDER BY ds").lines())
                .containsExactly(day.apply(3), day.apply(0), day.apply(-2));
        assertThat(table.keysKnown()).isEqualTo(3);
        assertThat(table.gateway()
                        .status(table.name())
                        .getJsonObject("activity")
                        .getInteger("rebuilds"))
                .isZero();
        table.assertRefuses("INSERT INTO @ VALUES (2, '" + day.apply(4) + "')", "has expired");
        table.assertRefuses("INSERT INTO @ VALUES (2, '20241301')", "malformed");
        table.query("INSERT INTO @ VALUES (1, '%1$s'), (2, '%1$s')".formatted(day.apply(0)));
        assertThat(table.query("SELECT id FROM @ ORDER BY id").lines()).containsExactly("2", "4", "5", "7");
    }
}
