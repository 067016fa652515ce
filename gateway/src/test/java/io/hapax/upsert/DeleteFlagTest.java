package io.hapax.upsert;

import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.testing.Account;
import io.hapax.testing.GatewayCalls;
import io.hapax.testing.Http;
import io.hapax.testing.Reply;
import io.hapax.testing.TestEngine;
import io.hapax.testing.TestGateway;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The column {@code _deleted} marks deletes among upserts. */
class DeleteFlagTest {
    private static final String PEOPLE = "(id INT, name STRING, PRIMARY KEY (id) NOT ENFORCED)";

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            JSONEachRow                |
            JSON                       |
            CSVWithNames               |
            RowBinaryWithNamesAndTypes |
            Native                     |
            Parquet                    |
            TSV                        | (id, name, _deleted)
            RowBinary                  | (id, name, _deleted)
            Values                     | (id, name, _deleted)
            """)
    void rowsAndDeletesApplyInOrderInEveryFormat(String format, String list) {
        Table table = Table.create(PEOPLE);
        String rows = "SELECT * FROM values('id Int32, name Nullable(String), _deleted Nullable(UInt8)',"
                + " (1, 'a', 0), (2, 'b', NULL), (1, NULL, 1), (3, NULL, 1), (2, 'x', 1), (2, 'c', 0))";

        Reply reply = insert(table, list == null ? "" : list, format, rows);

        assertThat(GatewayCalls.summary(reply).getInteger("written")).isEqualTo(5);
        assertThat(table.changes("name")).containsExactly("0 +I a", "1 +I b", "2 -D a", "3 -D b", "4 +I c");
        if (list == null) {
            insert(table, "", format, "SELECT * FROM values('id Int32, name Nullable(String)', (2, 'c'))");
        }
        assertThat(table.rows()).isEqualTo("(2,'c')");
    }

    private static Reply insert(Table table, String list, String format, String query) {
        byte[] body = table.gateway()
                .engine()
                .http()
                .post(query + " FORMAT " + format)
                .orFail()
                .body();
        return table.gateway()
                .http()
                .parameter("query", table.sql("INSERT INTO @ " + list + " FORMAT " + format))
                .post(body)
                .orFail();
    }

    @Test
    void aDeleteNeedsOnlyItsKey() {
        Table table = Table.create(
                "(id INT, name String, n Int64, PRIMARY KEY (id) NOT ENFORCED) WITH ('table.changelog.image' = 'WAL')");
        table.query("INSERT INTO @ VALUES (1, 'a', 1), (2, 'b', 2), (3, 'c', 3)");

        table.query("INSERT INTO @ (id, _deleted) SELECT 1, 1");
        table.query(
                "INSERT INTO @ FORMAT JSONEachRow {\"id\": 2, \"_deleted\": true} {\"id\": 4, \"name\": \"d\", \"n\": 4}");

        table.assertRefuses("INSERT INTO @ (id, _deleted) VALUES (3, 1), (5, 0)", "leaves out column 'name'");
        table.assertRefuses(
                "INSERT INTO @ FORMAT JSONEachRow {\"id\": 3, \"_deleted\": 1} {\"id\": 5, \"n\": 4}", "name", "row 2");
        table.assertRefuses("INSERT INTO @ FORMAT JSONEachRow {\"name\": \"c\", \"_deleted\": 1}", "column id");
        table.assertRefuses("INSERT INTO @ (id, _deleted) VALUES (3, 2)", "must be 0 or 1");
        assertThat(table.rows()).isEqualTo("(3,'c',3),(4,'d',4)");
        assertThat(table.changes("name")).contains("3 -D a", "4 -D b");
    }

    @Test
    void aDeleteLeavesOutArraysToo() {
        Table table = Table.create("(id INT, tags ARRAY<STRING>, PRIMARY KEY (id) NOT ENFORCED)");

        table.query(
                "INSERT INTO @ FORMAT JSONEachRow {\"id\": 1, \"tags\": [\"a\"]} {\"id\": 2} {\"id\": 1, \"_deleted\": 1}");

        assertThat(table.rows()).isEqualTo("(2,[])");
    }

    @Test
    void theTablesDeleteBehaviorHolds() {
        Table table = Table.create(PEOPLE + " WITH ('table.merge-engine' = 'first_row')");
        String insert = "INSERT INTO @ (id, name, _deleted) VALUES (1, 'a', 0), (1, NULL, 1), (1, 'b', 0)";

        table.assertRefuses(insert, "takes no deletes");
        assertThat(table.rows()).isEmpty();
        table.query("ALTER TABLE @ SET ('table.delete.behavior' = 'ignore')");
        table.query(insert);
        assertThat(table.rows()).isEqualTo("(1,'a')");
        table.query("ALTER TABLE @ SET ('table.delete.behavior' = 'allow')");
        table.query(insert);
        assertThat(table.rows()).isEqualTo("(1,'b')");
    }

    @Test
    void aColumnOfThatNameIsAnOrdinaryOne() {
        Table table = Table.create("(id INT, _deleted INT, PRIMARY KEY (id) NOT ENFORCED)");

        table.query("INSERT INTO @ FORMAT JSONEachRow {\"id\": 1, \"_deleted\": 1}");

        assertThat(table.rows()).isEqualTo("(1,1)");
    }

    @Test
    void aDeleteTakesItsOwnGrant() {
        TestEngine.shared().query("CREATE DATABASE IF NOT EXISTS " + Account.DATABASE);
        Table table = Table.unborn(TestGateway.shared(), Account.DATABASE).created(PEOPLE);
        Http inserter = table.gateway().http().as(Account.INSERTER);
        String json = table.sql("INSERT INTO @ FORMAT JSONEachRow {\"id\": 1, \"_deleted\": %d}");

        inserter.query(json.formatted(0));
        assertThat(inserter.post(json.formatted(1)).text()).contains("ALTER DELETE");
        assertThat(inserter.post(table.sql("INSERT INTO @ (id, _deleted) VALUES (1, 1)"))
                        .text())
                .contains("ALTER DELETE");
        assertThat(table.rows()).isEqualTo("(1,NULL)");

        table.gateway().http().as(Account.OWNER).query(json.formatted(1));
        assertThat(table.rows()).isEmpty();
    }
}
