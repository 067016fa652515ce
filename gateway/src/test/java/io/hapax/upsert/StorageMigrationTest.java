package io.hapax.upsert;

import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.testing.GatewayCalls;
import java.util.UUID;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Formats 1 and 2 stored every primary-key table like this. If it no longer opens, the change needs a migration. */
class StorageMigrationTest {
    private static final String COLUMNS =
            "k String, p UInt8, id Nullable(Int64), n Nullable(Int64), e Nullable(String)";

    /** @param interrupted whether an earlier owner has left a copy behind, and died before it switched the views */
    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void rowsChangesEventsAndIdsAreCopied(boolean interrupted) {
        Table table = Table.unborn();
        String former =
                createFormerStorage(table, COLUMNS, "PARTITION BY (p) ORDER BY (_kind, _position, _event, k, p)", "");
        table.directly("""
                CREATE VIEW @ AS SELECT k, p, id, n, e FROM %s FINAL
                WHERE _kind = 'row' AND _position = 0 AND _event = '' AND _change_type != '-D'""".formatted(former));
        table.directly("""
                CREATE VIEW @$changelog AS (SELECT _change_type, _bucket, _position AS _log_offset, _commit_timestamp, k, p, id, n, e
                FROM %s WHERE _kind = 'change') COMMENT 'Part of a Hapax primary-key table'""".formatted(former));
        table.directly("""
                INSERT INTO %s SETTINGS async_insert = 0 VALUES
                ('event', '+I', 0, 0, 'c\\x01x', 'a', 1, NULL, NULL, NULL), ('change', '+I', 0, 0, '', 'a', 1, 1, 10, 'x'),
                ('event', '+I', 0, 1, 'c\\x01y', 'b', 2, NULL, NULL, NULL), ('change', '+I', 0, 1, '', 'b', 2, 2, 20, 'y'),
                ('row', '+I', 0, 0, '', 'a', 1, 1, 10, 'x'), ('row', '+I', 0, 1, '', 'b', 2, 2, 20, 'y')""".formatted(former));
        table.directly("""
                INSERT INTO %s SETTINGS async_insert = 0 VALUES
                ('event', '+I', 0, 2, 'c\\x01z', 'a', 1, NULL, NULL, NULL), ('change', '-U', 0, 2, '', 'a', 1, 1, 10, 'x'),
                ('change', '+U', 0, 3, '', 'a', 1, 1, 11, 'z'), ('row', '+U', 0, 3, '', 'a', 1, 1, 11, 'z')""".formatted(former));
        if (interrupted) {
            table.directly("CREATE TABLE @$storage ENGINE = MergeTree ORDER BY k AS SELECT 'stale' AS k");
        }
        String changelog = table.directly("SELECT * FROM @$changelog ORDER BY _log_offset");
        table.directly("""
                INSERT INTO hapax.guards (database, table, revision, id, options, released) VALUES ('%s', '%s', 1, '%s', '{
                  "key": ["k", "p"], "buckets": 1, "remember": "stored", "mode": "enforce", "primaryKey": {
                    "columns": [{"name": "k", "type": "String", "comment": ""}, {"name": "p", "type": "UInt8", "comment": ""},
                      {"name": "id", "type": "Nullable(Int64)", "comment": ""}, {"name": "n", "type": "Nullable(Int64)", "comment": ""},
                      {"name": "e", "type": "Nullable(String)", "comment": ""}],
                    "key": ["k", "p"], "partitionedBy": ["p"], "comment": "", "options": {"auto-increment.fields": "id",
                      "table.merge-engine": "aggregation", "fields.n.agg": "sum", "event-id.field": "e"}}}', false)""".formatted(table.database(), table.table(), UUID.randomUUID()));

        GatewayCalls.patiently()
                .until(() -> table.directly("EXISTS TABLE " + former).equals("0"));

        assertThat(table.directly("SELECT * FROM @$changelog ORDER BY _log_offset"))
                .isEqualTo(changelog);
        Clients.insist(
                        () -> table.send(
                                "INSERT INTO @ VALUES ('a', 1, 10, 'x'), ('a', 1, 1, 'z'), ('a', 1, 100, 'v'), ('c', 1, 5, 'w')"))
                .orFail();
        assertThat(table.rows()).isEqualTo("('a',1,1,111,'v'),('b',2,2,20,'y'),('c',1,3,5,'w')");
        assertThat(table.changes("k")).endsWith("3 +U a", "4 -U a", "5 +U a", "6 +I c");
        assertThat(table.directly("SELECT count() FROM @$storage FINAL WHERE _kind = 'event'"))
                .isEqualTo("5");
        assertThat(table.directly("SELECT count() FROM @$binlog")).isEqualTo("5");
    }

    @Test
    void tombstonesOfEarlierReleasesLoseTheirValues() {
        Table table = Table.unborn();
        String former = createFormerStorage(
                table,
                "id String, uid Nullable(Int64), email Nullable(String), seen AggregateFunction(groupBitmap, UInt32)",
                "PARTITION BY () ORDER BY (_kind, _position, _event, id)",
                "SETTINGS non_replicated_deduplication_window = 100, enable_block_number_column = 1");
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

        GatewayCalls.patiently()
                .until(() -> table.directly("EXISTS TABLE " + former).equals("0"));

        assertThat(table.directly(
                        "SELECT id, uid, email, bitmapToArray(seen) FROM @$storage ORDER BY id FORMAT Values"))
                .isEqualTo("('gone',1,NULL,[]),('kept',2,'open',[1])");
        Clients.insist(() -> table.send("INSERT INTO @ (id) VALUES ('new'), ('gone'), ('kept')"))
                .orFail();
        assertThat(table.directly("SELECT id, uid, email FROM @ ORDER BY id FORMAT Values"))
                .isEqualTo("('gone',1,NULL),('kept',2,'open'),('new',3,NULL)");
    }

    /** Every release up to 0.2.0 stored a table like this. If it no longer opens, the change needs a migration. */
    private static String createFormerStorage(Table table, String columns, String layout, String settings) {
        String former = table.database() + ".`" + table.table() + "$storage`";
        table.gateway().query("SELECT 1");
        table.directly("""
                CREATE TABLE %s (
                    _kind Enum8('row' = 0, 'change' = 1, 'event' = 2),
                    _change_type Enum8('+I' = 0, '-U' = 1, '+U' = 2, '-D' = 3),
                    _bucket UInt16, _log_offset UInt64 CODEC(Delta, LZ4), _event String,
                    _position UInt64 MATERIALIZED if(_kind = 'change', _log_offset, 0) CODEC(Delta, LZ4),
                    _commit_timestamp DateTime64(3) MATERIALIZED now64(3), %s)
                ENGINE = ReplacingMergeTree(_log_offset) %s
                TTL toDateTime(_commit_timestamp) + 604800 WHERE _kind = 'change' %s
                COMMENT 'Part of a Hapax primary-key table'""".formatted(former, columns, layout, settings));
        return former;
    }
}
