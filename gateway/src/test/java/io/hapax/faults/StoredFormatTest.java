package io.hapax.faults;

import static io.hapax.testing.Usage.range;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.hapax.store.server.Scripts;
import io.hapax.testing.TestEngine;
import io.hapax.testing.Usage;
import io.vertx.core.json.JsonObject;
import java.io.IOException;
import java.util.List;
import org.apache.commons.io.IOUtils;
import org.apache.commons.io.file.PathUtils;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Users' databases hold rows like these. If one no longer loads, the change needs a migration, not new literals. */
class StoredFormatTest {
    private static final String GUARD = """
            INSERT INTO hapax.guards (database, table, revision, id, options, released) VALUES
            ('archive', 'usage', 1, '3879cae3-1837-4c6e-a276-c9da0a0715ef',
             '{"key":["id"],"buckets":2,"remember":"forever","mode":"enforce"}', false)""";

    private static final String KEYS = """
            INSERT INTO hapax.dictionary (guard, shard, id, writer, key) VALUES
            ('3879cae3-1837-4c6e-a276-c9da0a0715ef', 0, 1, -1855036484665037851, '\\x03m-1'),
            ('3879cae3-1837-4c6e-a276-c9da0a0715ef', 0, 2, -1855036484665037851, '\\x03m-2'),
            ('3879cae3-1837-4c6e-a276-c9da0a0715ef', 1, 100001, -1855036484665037851, '\\x03m-0'),
            ('3879cae3-1837-4c6e-a276-c9da0a0715ef', 1, 100002, -1855036484665037851, '\\x03m-3')""";

    private static final String CHECKPOINT = """
            INSERT INTO hapax.checkpoints (guard, sequence, state, live) VALUES
            ('3879cae3-1837-4c6e-a276-c9da0a0715ef', 2, '{
              "lineage": {"stretches": [{"writer": -1855036484665037851, "ends": [
                {"count": 2, "bytes": 10, "checksum": 4161222776626092286},
                {"count": 2, "bytes": 10, "checksum": 2658331091194487515}]}]},
              "coverage": {
                "tableUuid": "7497ec24-8080-4a59-9943-18df856a576a", "keyTypes": "String",
                "parts": {"all": [{"name": "2027_1_1_0", "partition": "2027", "minBlock": 1, "maxBlock": 1, "version": 1,
                  "rows": 4, "hash": "40a56eb5f9a2cfd363655d3a51ea2ae7", "firstExpiry": 0, "lastExpiry": 0}]},
                "clock": {"time": 1798775479, "uptime": 62}, "duplicateRows": 0},
              "doubts": [{"id": "675526c1aed6ae5c", "view": {"database": "archive", "table": "totals"},
                "kind": "lacks_rows", "rows": 4, "blocks": [1], "time": 1798775478, "reason": "It threw"}]}',
            unhex('000000023A300000010000000000010010000000000001003A30000001000000000001001000000000000100'))""";

    /** It was killed, and names its server as that release did. */
    private static final String OWNER = """
            INSERT INTO hapax.owners (database, table, epoch, gateway, account, retired, server) VALUES
            ('archive', 'usage', 3, -1855036484665037854, 'hapax', 0, '0f6d3c1e-52a7-4b0c-9e55-7a1d2c3b4e5f')""";

    @RegisterExtension
    static final Rig rig = new Rig();

    private final TestEngine engine = rig.engine();

    private void createDatabaseOfVersion(int version) throws IOException {
        engine.query("DROP DATABASE IF EXISTS hapax");
        for (int step = 1; step <= version; step++) {
            Scripts.read("migrations/" + step + ".sql").orElseThrow().forEach(engine::query);
            engine.query("INSERT INTO hapax.migrations (version) VALUES (" + step + ")");
        }
    }

    /** Only the account that wrote a table last may take it over. */
    private String underOwnAccount(String sql) {
        return sql.replace("'hapax'", "'" + engine.user() + "'");
    }

    @Test
    void aDatabaseOfVersionOneIsMigratedAndReadAsItWasWritten() throws IOException {
        createDatabaseOfVersion(1);
        // The table is empty, so whatever the gateway knows comes from the literals.
        var usage = new Usage(engine, "archive");
        engine.query("CREATE DATABASE archive");
        engine.query("CREATE TABLE %s (%s) %s".formatted(usage.table(), Tables.COLUMNS, Tables.LAYOUT));
        engine.query(GUARD);
        engine.query(KEYS);
        engine.query(CHECKPOINT);
        engine.query(underOwnAccount(OWNER));

        rig.start();
        usage.store(rig, range(0, 6));

        assertThat(engine.query("SELECT groupArraySorted(9)(version) FROM hapax.migrations FINAL"))
                .isEqualTo("[1,2,3]");
        assertThat(engine.query("SELECT retired FROM hapax.owners FINAL WHERE epoch = 3"))
                .isEqualTo("1");
        assertThat(usage.stored()).containsExactly(4, 5);
        assertThat(rig.doubts(usage)).containsExactly(new JsonObject("""
                {"id": "675526c1aed6ae5c", "view": "archive.totals", "kind": "lacks_rows", "rows": 4,
                 "where": "_block_number IN [1]", "since": "2027-01-01T03:51:18Z", "reason": "It threw"}"""));
        rig.stop();

        // The keys of both releases are read back together, and none is stored a second time.
        PathUtils.deleteDirectory(rig.filesOf(usage));
        rig.start();
        assertThat(usage.store(rig, range(0, 7))).isOne();
        rig.stop();
        assertThat(engine.query(
                        "SELECT countSubstrings(arrayStringConcat(groupArray(key)), 'm-') FROM hapax.dictionary"))
                .isEqualTo("7");
    }

    @Test
    void aDatabaseOfVersionTwoOpensWholeAndItsDoubtIsRepairedByBlockNumber() throws IOException {
        createDatabaseOfVersion(2);
        String script = IOUtils.toString(getClass().getResource("version-2.sql"), UTF_8);
        List.of(underOwnAccount(script).split(";\n")).forEach(engine::query);
        var usage = new Usage(engine, "released");
        engine.query("OPTIMIZE TABLE released.usage FINAL");

        rig.start();
        rig.query("INSERT INTO released.archive VALUES ('a'), ('b'), ('c')");
        rig.query("INSERT INTO released.people VALUES ('ann', 100), ('dan', 4)");
        rig.repair(usage, rig.doubts(usage).get(0), "").orFail();

        assertThat(usage.store(rig, range(0, 7))).isOne();
        rig.assertExact(usage, range(0, 7));
        assertThat(engine.query("SELECT id FROM released.archive")).isEqualTo("c");
        assertThat(engine.query("SELECT * FROM released.people ORDER BY id FORMAT Values"))
                .isEqualTo("('ann',111),('bob',2),('cy',3),('dan',4)");
        assertThat(engine.query("SELECT groupArraySorted(9)(_log_offset) FROM released.`people$changelog`"))
                .isEqualTo("[0,1,2,3,4,5,6,7]");
        rig.stop();
    }

    @Test
    void aDatabaseOfANewerVersionIsRefused() throws IOException {
        createDatabaseOfVersion(1);
        engine.query("INSERT INTO hapax.migrations (version) VALUES (1000)");
        try {
            assertThatThrownBy(rig::start).hasMessageContainingAll("version 1000", "upgrade");
        } finally {
            engine.query("DELETE FROM hapax.migrations WHERE version = 1000");
        }
    }
}
