package io.hapax.upsert;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatCode;

import io.hapax.testing.GatewayCalls;
import io.hapax.testing.Reply;
import io.hapax.testing.TestEngine;
import io.hapax.testing.TestGateway;
import io.hapax.upsert.ddl.StatementReader;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.Collectors;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** A statement on a primary-key table works or is refused. The database has the table {@code t}, and two ordinary ones. */
class UnsupportedStatementsTest {
    private static final String COLUMNS = "(k INT, v INT NOT NULL, PRIMARY KEY (k) NOT ENFORCED)";
    private static final String TABLES =
            "SELECT name, uuid FROM system.tables WHERE database = currentDatabase() ORDER BY name";

    private static Table table;

    @BeforeAll
    static void createTables() {
        table = new Table(TestGateway.shared(), TestEngine.shared().newDatabase(), "t").created(COLUMNS);
        table.query("INSERT INTO @ VALUES (1, 5)");
        send("CREATE TABLE plain (k Int32, v Int32) ENGINE = MergeTree ORDER BY k")
                .orFail();
        send("CREATE TABLE target AS plain").orFail();
        send("CREATE MATERIALIZED VIEW copy TO target AS SELECT k, v FROM plain")
                .orFail();
    }

    private static Reply send(String sql) {
        return table.gateway()
                .http()
                .parameter("database", table.database())
                .parameter("param_name", "t")
                .post(sql.replace("DB", table.database()));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            CREATE MATERIALIZED VIEW m TO target AS SELECT k, v FROM t                                   | never fires
            CREATE MATERIALIZED VIEW IF NOT EXISTS m ENGINE = Log POPULATE AS SELECT k, v FROM DB.`t`    | never fires
            CREATE MATERIALIZED VIEW m TO target AS SELECT k, v FROM `t$changelog`                       | never fires
            CREATE MATERIALIZED VIEW m TO target AS (SELECT k, v FROM (SELECT * FROM t) JOIN plain USING k) | never fires
            CREATE MATERIALIZED VIEW m TO target AS WITH c AS (SELECT * FROM t) SELECT k, v FROM c       | never fires
            CREATE MATERIALIZED VIEW m TO target AS SELECT (SELECT max(k) FROM plain) AS k, v FROM t     | never fires
            CREATE MATERIALIZED VIEW m TO target AS SELECT k IS DISTINCT FROM v AS k, v FROM {name:Identifier} | never fires
            ALTER TABLE copy MODIFY QUERY SELECT k, v FROM t                                             | never fires
            RENAME TABLE t TO u                                                                          | cannot be renamed
            RENAME t TO u                                                                                | cannot be renamed
            RENAME TABLE plain TO p, t TO u                                                              | cannot be renamed
            EXCHANGE TABLES plain AND t                                                                  | cannot be renamed
            RENAME DATABASE DB TO DB_renamed                                                             | cannot be renamed
            DROP TABLE target, t                                                                         | names it alone
            DROP TABLE IF EMPTY t                                                                        | names it alone
            DROP TABLE {name:Identifier}                                                                 | names it alone
            DROP VIEW `t$changelog`                                                                      | names it alone
            DROP TABLE IF EXISTS none PARALLEL WITH DROP TABLE t                                         | names it alone
            REPLACE TABLE t (k Int32) ENGINE = Log                                                       | cannot be replaced
            CREATE OR REPLACE VIEW t AS SELECT 1                                                         | cannot be replaced
            SYSTEM STOP TTL MERGES t                                                                     | $storage
            BACKUP TABLE plain, TABLE t TO Null                                                          | $storage
            BACKUP DATABASE DB TO Null                                                                   | DATABASE hapax
            TRUNCATE ALL TABLES FROM DB                                                                  | by itself
            DROP DATABASE DB ON CLUSTER none                                                             | by itself
            OPTIMIZE TABLE t DEDUPLICATE                                                                 | primary-key table
            ALTER TABLE t DROP COLUMN v                                                                  | primary-key table
            ALTER TABLE t DROP PARTITION 1                                                               | primary-key table
            ALTER TABLE t MODIFY TTL now()                                                               | primary-key table
            ALTER TABLE t ADD COLUMN c INT, DROP COLUMN v                                                | primary-key table
            ALTER TABLE t UPDATE v = 1 WHERE 1, DELETE WHERE 1                                           | Code:
            DELETE FROM t IN PARTITION 1 WHERE 1                                                         | primary-key table
            DELETE FROM {name:Identifier} WHERE 1                                                        | Code:
            DELETE FROM `t$changelog` WHERE 1                                                            | Code:
            TRUNCATE TABLE `t$changelog`                                                                 | Code:
            CREATE INDEX i ON t (v) TYPE minmax                                                          | Code:
            CREATE TABLE u CLONE AS t                                                                    | Code:
            ALTER TABLE plain ATTACH PARTITION tuple() FROM t                                            | Code:
            """)
    void aStatementThatWouldDoNothingOrBreakTheTableIsRefused(String sql, String reason) {
        String before = send(TABLES).text();

        Reply reply = send(sql);

        assertThat(reply.status()).as(reply.text()).isGreaterThanOrEqualTo(400).isNotEqualTo(503);
        assertThat(reply.text()).contains(reason);
        assertThat(send(TABLES).text()).isEqualTo(before);
        assertThat(table.rows()).isEqualTo("(1,5)");
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "MATERIALIZED VIEW m TO target AS SELECT k, t.v AS v FROM plain JOIN t USING k",
                "MATERIALIZED VIEW m TO target AS SELECT k, v FROM plain WHERE k IN (SELECT k FROM t)",
                "MATERIALIZED VIEW m TO target AS WITH t AS (SELECT * FROM plain) SELECT k, v FROM t",
                "MATERIALIZED VIEW m REFRESH EVERY 1 DAY APPEND TO target EMPTY AS SELECT k, v FROM t",
                "OR REPLACE VIEW m AS SELECT k, v FROM t"
            })
    void aViewThatOnlyReadsTheTableIsCreated(String view) {
        send("CREATE " + view).orFail();

        assertThat(send("SELECT dependencies_table FROM system.tables WHERE database = 'DB' AND name = 't'")
                        .text()
                        .strip())
                .isEqualTo("[]");
        send("DROP VIEW m").orFail();
    }

    @Test
    void aTableDoesNotTakeTheNameThatAViewWaitsOn() {
        send("CREATE TABLE old AS plain").orFail();
        send("CREATE MATERIALIZED VIEW waiting TO target AS SELECT k, v FROM old")
                .orFail();
        send("DROP TABLE old").orFail();

        assertThat(send("CREATE TABLE old " + COLUMNS).text()).contains("waiting", "never fires");
        assertThat(send("SHOW TABLES LIKE 'old%'").text()).isEmpty();
    }

    @Test
    void aViewThatWasCreatedDirectlyNeedsAttention() {
        Table source = Table.create(COLUMNS);
        String view = source.name() + "_view";

        source.directly("CREATE MATERIALIZED VIEW " + view + " ENGINE = Memory AS SELECT k FROM @");

        GatewayCalls.patiently()
                .untilAsserted(
                        () -> assertThat(source.gateway().status(source.name()).getJsonArray("attention"))
                                .singleElement()
                                .asString()
                                .contains(view, "never fires"));
    }

    @Test
    void aNewTableSparesTheRowsOfOneThatWasRenamedDirectly() {
        Table first = Table.create(COLUMNS);
        first.query("INSERT INTO @ VALUES (1, 5)");
        String renamed = first.name() + "_renamed";
        first.directly("RENAME TABLE @ TO " + renamed);

        first.assertRefuses("CREATE TABLE @ " + COLUMNS, "holds the rows of " + renamed);
        assertThat(first.directly("SELECT v FROM " + renamed)).isEqualTo("5");

        first.directly("DROP VIEW " + renamed);
        assertThat(first.created(COLUMNS).rows()).isEmpty();
    }

    @Test
    void anyTextIsReadToItsEnd() {
        List<String> words = List.of(("CREATE OR REPLACE MATERIALIZED VIEW AS WITH SELECT FROM ( ) t . , { } : PARALLEL"
                        + " DROP TABLE RENAME TO BACKUP ALTER MODIFY QUERY EXECUTE DISTINCT ' ;")
                .split(" "));
        var random = new Random(1);
        for (int i = 0; i < 20_000; i++) {
            String sql = (i % 2 == 0 ? "CREATE MATERIALIZED VIEW m AS " : "")
                    + random.ints(random.nextInt(20), 0, words.size())
                            .mapToObj(words::get)
                            .collect(Collectors.joining(" "));
            byte[] bytes = sql.getBytes(UTF_8);
            assertThatCode(() -> new StatementReader(bytes, bytes.length).unsupportedUses(Map.of()))
                    .as(sql)
                    .doesNotThrowAnyException();
        }
    }
}
