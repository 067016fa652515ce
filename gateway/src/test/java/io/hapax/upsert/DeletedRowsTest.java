package io.hapax.upsert;

import static io.hapax.testing.GatewayCalls.patiently;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.UUID;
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

    /** Every release up to 0.2.0 stored a table like this. If it no longer opens, the change needs a migration. */
    @Test
    void tombstonesOfEarlierReleasesLoseTheirValues() {
        Table table = Table.unborn();
        String former = table.database() + ".`" + table.table() + "$storage`";
        table.gateway().query("SELECT 1");
        table.directly("""
                CREATE TABLE %s (
                    _kind Enum8('row' = 0, 'change' = 1, 'event' = 2),
                    _change_type Enum8('+I' = 0, '-U' = 1, '+U' = 2, '-D' = 3),
                    _bucket UInt16, _log_offset UInt64 CODEC(Delta, LZ4), _event String,
                    _position UInt64 MATERIALIZED if(_kind = 'change', _log_offset, 0) CODEC(Delta, LZ4),
                    _commit_timestamp DateTime64(3) MATERIALIZED now64(3),
                    id String, uid Nullable(Int64), email Nullable(String), seen AggregateFunction(groupBitmap, UInt32))
                ENGINE = ReplacingMergeTree(_log_offset) PARTITION BY () ORDER BY (_kind, _position, _event, id)
                TTL toDateTime(_commit_timestamp) + 604800 WHERE _kind = 'change'
                SETTINGS non_replicated_deduplication_window = 100, enable_block_number_column = 1
                COMMENT 'Part of a Hapax primary-key table'""".formatted(former));
        table.directly("""
                CREATE VIEW @ AS SELECT id, uid, email, seen FROM %s FINAL
                WHERE _kind = 'row' AND _position = 0 AND _event = '' AND _change_type != '-D'""".formatted(former));
        table.directly("""
                INSERT INTO %s SETTINGS async_insert = 0 VALUES
                ('row', '+I', 0, 1, '', 'kept', 2, 'open', bitmapBuild([1]::Array(UInt32))),
                ('row', '-D', 0, 2, '', 'gone', 1, 'secret', bitmapBuild([2]::Array(UInt32)))""".formatted(former));
        table.directly("""
                INSERT INTO hapax.guards (database, table, revision, id, options, released) VALUES ('%s', '%s', 1, '%s', '{
                  "key": ["id"], "buckets": 1, "remember": "stored", "mode": "enforce", "auditDays": 0, "primaryKey": {
                    "columns": [{"name": "id", "type": "String", "comment": ""},
                      {"name": "uid", "type": "Nullable(Int64)", "comment": ""},
                      {"name": "email", "type": "Nullable(String)", "comment": ""},
                      {"name": "seen", "type": "AggregateFunction(groupBitmap, UInt32)", "comment": ""}],
                    "key": ["id"], "partitionedBy": [], "options": {"auto-increment.fields": "uid"}, "comment": ""}}', false)""".formatted(table.database(), table.table(), UUID.randomUUID()));

        patiently().until(() -> table.directly("EXISTS TABLE " + former).equals("0"));

        assertThat(table.directly(
                        "SELECT id, uid, email, bitmapToArray(seen) FROM @$storage ORDER BY id FORMAT Values"))
                .isEqualTo("('gone',1,NULL,[]),('kept',2,'open',[1])");
        Clients.insist(() -> table.send("INSERT INTO @ (id) VALUES ('new'), ('gone'), ('kept')"))
                .orFail();
        assertThat(table.directly("SELECT id, uid, email FROM @ ORDER BY id FORMAT Values"))
                .isEqualTo("('gone',1,NULL),('kept',2,'open'),('new',3,NULL)");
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
