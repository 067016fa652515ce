package io.hapax.upsert;

import static io.hapax.testing.GatewayCalls.patiently;
import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A DELETE removes the row or is refused, and the row's values leave the storage with its changes. */
class DeletedRowsTest {
    private static final String PEOPLE = "(id STRING, email STRING, version BIGINT, PRIMARY KEY (id) NOT ENFORCED)";

    @ParameterizedTest
    @ValueSource(
            strings = {
                "'first_row'",
                "'versioned', 'table.merge-engine.versioned.ver-column' = 'version'",
                "'aggregation'"
            })
    void underAMergeEngineADeleteIsRefusedUntilTheTableSaysWhatItMeans(String engine) {
        Table table = Table.create(PEOPLE + " WITH ('table.merge-engine' = " + engine + ")");
        table.query("INSERT INTO @ VALUES ('p', 'old', 2)");

        table.assertRefuses("DELETE FROM @ WHERE id = 'p'", "SET ('table.delete.behavior' = 'allow')");
        table.assertRefuses("ALTER TABLE @ DELETE WHERE id = 'p'", "takes no deletes");
        table.query("ALTER TABLE @ SET ('table.delete.behavior' = 'ignore')");
        table.query("DELETE FROM @ WHERE id = 'p'");
        assertThat(table.rows()).isEqualTo("('p','old',2)");

        table.query("ALTER TABLE @ SET ('table.delete.behavior' = 'allow')");
        table.query("DELETE FROM @ WHERE id = 'p'");
        assertThat(table.rows()).isEmpty();
        table.query("INSERT INTO @ VALUES ('p', 'new', 1)");
        assertThat(table.rows()).isEqualTo("('p','new',1)");
        assertThat(table.changes("email")).containsExactly("0 +I old", "1 -D old", "2 +I new");
    }

    @Test
    void theValuesLeaveUnaskedOnceTheChangelogHasExpired() {
        Table table = Table.create(PEOPLE);
        // ClickHouse itself merges neither these parts nor their expired changes.
        table.directly("ALTER TABLE @$storage MODIFY SETTING max_bytes_to_merge_at_max_space_in_pool = 0");
        table.query("INSERT INTO @ VALUES ('gone', 'secret', 1), ('kept', 'open', 1)");
        table.query("DELETE FROM @ WHERE id = 'gone'");
        assertThat(table.changes("email")).endsWith("2 -D secret");
        awaitOneSecondAfterTheLastChange(table);

        // This restarts the table's guard, which then purges at once.
        table.query("ALTER TABLE @ SET ('table.log.ttl' = '1 s')");

        patiently().until(() -> !everything(table).contains("secret"));
        assertThat(table.rows()).isEqualTo("('kept','open',1)");
        table.query("INSERT INTO @ (id) VALUES ('gone')");
        assertThat(table.rows()).isEqualTo("('gone',NULL,NULL),('kept','open',1)");
    }

    @Test
    void optimizeLeavesOnlyTheKeyAndIdOfADeletedRow() {
        Table table = Table.create("""
                (k INT, uid BIGINT, s String, a ARRAY<STRING>, e Enum8('x' = 3, 'secret' = 4), PRIMARY KEY (k) NOT ENFORCED)
                WITH ('auto-increment.fields' = 'uid', 'table.log.ttl' = '1 s')""");
        table.query("INSERT INTO @ VALUES (7, 'secret', ['secret'], 'secret')");
        table.query("DELETE FROM @ WHERE k = 7");
        awaitOneSecondAfterTheLastChange(table);

        table.query("OPTIMIZE TABLE @ FINAL");

        assertThat(table.directly("SELECT k, uid, s, a, e FROM @$storage FORMAT Values"))
                .isEqualTo("(7,1,'',[],'x')");
        table.query("INSERT INTO @ VALUES (8, '', [], 'x'), (7, '', [], 'x')");
        assertThat(table.directly("SELECT k, uid FROM @ ORDER BY k FORMAT Values"))
                .isEqualTo("(7,1),(8,2)");
    }

    private static void awaitOneSecondAfterTheLastChange(Table table) {
        patiently()
                .until(() -> table.directly("SELECT max(_commit_timestamp) < now64(3) - 1 FROM @$storage")
                        .equals("1"));
    }

    private static String everything(Table table) {
        return table.directly("SELECT * FROM @$storage");
    }
}
