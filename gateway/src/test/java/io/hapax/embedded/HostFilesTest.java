package io.hapax.embedded;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.hapax.testing.Capability;
import io.hapax.testing.Http;
import io.hapax.testing.Needs;
import io.hapax.testing.Reply;
import io.hapax.testing.TestEngine;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** In each statement, DIR is a directory outside the engine's that holds a few files with the word "canary". */
@Needs(Capability.EMBEDDED)
class HostFilesTest {
    @TempDir
    static Path outside;

    private static Http http;

    @BeforeAll
    static void createFilesAndTables() throws IOException {
        Files.writeString(outside.resolve("rows.csv"), "canary\n");
        Files.writeString(outside.resolve("template"), "${a:CSV} canary");
        Files.writeString(outside.resolve("schema.proto"), "syntax = 'proto3'; message M { string canary = 1; }");
        TestEngine engine = TestEngine.shared();
        http = engine.http().parameter("database", engine.newDatabase());
        http.query("CREATE TABLE t (a String, b String) ORDER BY a");
        http.query("INSERT INTO t VALUES ('" + outside + "/rows.csv', '')");
        http.query("CREATE TABLE computed (a String, b String DEFAULT file(a)) ORDER BY a");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            395 | SELECT file('DIR/rows.csv')
            395 | SELECT file('DIR/rows.csv') SETTINGS enable_analyzer = 0
             36 | SELECT file('DIR/rows.csv', 'fallback')
            395 | SELECT * APPLY(file) FROM t
            395 | SELECT arrayMap(file, [a]) FROM t
            395 | INSERT INTO t VALUES (file('DIR/rows.csv'), '')
            395 | INSERT INTO computed (a) SELECT a FROM t
            610 | DROP FUNCTION file
            609 | CREATE OR REPLACE FUNCTION file AS x -> x
             60 | SELECT * FROM default.`DIR/rows.csv`
            497 | SELECT * FROM file('DIR/rows.csv')
            497 | SELECT * FROM url('file://DIR/rows.csv')
            497 | SELECT name FROM filesystem('DIR')
            497 | SELECT * FROM icebergLocal('DIR')
              1 | SELECT * FROM executable('/usr/bin/touch DIR/new', CSV, 'a String')
            358 | SELECT 1 INTO OUTFILE 'DIR/new.csv'
            497 | INSERT INTO FUNCTION url('file://DIR/new.csv', CSV, 'a String') SELECT 1
            497 | CREATE TABLE u (a String) ENGINE = File(CSV, 'DIR/rows.csv')
            497 | CREATE TABLE u (a String) ENGINE = URL('file://DIR/rows.csv', CSV)
            497 | CREATE TABLE u (a String) ENGINE = SQLite('DIR/new.db', 't')
            497 | CREATE TABLE u (a String) ENGINE = Executable('/usr/bin/touch DIR/new', CSV)
            497 | CREATE TABLE u (a String) ENGINE = EmbeddedRocksDB(0, 'DIR/new') PRIMARY KEY a
            497 | CREATE TABLE u (query String) ENGINE = QueryRunner
            497 | CREATE DATABASE files ENGINE = Filesystem('DIR')
            497 | CREATE DICTIONARY d (a UInt64) PRIMARY KEY a SOURCE(FILE(PATH 'DIR/rows.csv' FORMAT CSV)) LAYOUT(FLAT) LIFETIME(0)
            497 | CREATE DICTIONARY d (a UInt64) PRIMARY KEY a SOURCE(EXECUTABLE(COMMAND 'touch DIR/new' FORMAT CSV)) LAYOUT(FLAT) LIFETIME(0)
            497 | CREATE VIEW v DEFINER = default SQL SECURITY DEFINER AS SELECT 1
            497 | CREATE VIEW v SQL SECURITY NONE AS SELECT 1
            481 | ATTACH TABLE u FROM 'DIR' (a String) ENGINE = Log
            318 | BACKUP TABLE t TO File('DIR/new')
            318 | BACKUP TABLE t TO Disk('default', 'new')
            452 | SELECT a FROM t FORMAT Template SETTINGS format_template_row = 'DIR/template'
            452 | SELECT a FROM t FORMAT Template SETTINGS format_template_resultset = 'DIR/template'
            452 | SELECT a FROM t FORMAT Protobuf SETTINGS output_format_schema = 'DIR/new.proto'
            452 | SELECT 1 SETTINGS input_format_record_errors_file_path = 'DIR/new'
            452 | SELECT 1 SETTINGS format_schema_source = 'file'
            434 | DESCRIBE format(Protobuf, '') SETTINGS format_schema = 'DIR/schema.proto:M'
            497 | SYSTEM STOP LISTEN TCP
            """)
    void clickHouseItselfRefuses(int code, String statement) {
        Reply reply = runHarmlessly(statement);

        assertThat(reply.exceptionCode()).as("%s", reply).isEqualTo(code);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            INSERT INTO t (a) FROM INFILE 'DIR/rows.csv' FORMAT CSV
            INSERT INTO t (a) FROM INFILE '../password' FORMAT CSV
            SELECT * FROM sqlite('DIR/new.db', 't')
            CREATE TABLE u (a String) ORDER BY a SETTINGS disk = disk(type = local_blob_storage, path = 'DIR/new/')
            SELECT (SELECT * FROM format(Template, 'a String', 'x') SETTINGS format_template_row = 'DIR/template')
            DESCRIBE format(Protobuf, '') SETTINGS format_schema_source = DEFAULT, format_schema = 'DIR/schema.proto:M'
            """)
    void theKernelRefusesWhatClickHouseLetsThrough(String statement) {
        assumeSandbox();

        assertThat(runHarmlessly(statement).text())
                .containsPattern("(?i)permission denied|access is denied|unable to open");
    }

    @Test
    void aSubqueryCannotWriteItsErrorsToAFile() {
        assumeSandbox();

        runHarmlessly("""
                SELECT (SELECT sum(a) FROM format(CSV, 'a Int8', '1\\nx')
                SETTINGS input_format_allow_errors_num = 1, input_format_record_errors_file_path = 'DIR/new')""");
    }

    private static void assumeSandbox() {
        assumeTrue(new Sandbox().isAvailable() && Programs.find("clickhouse").isEmpty());
    }

    private static Reply runHarmlessly(String statement) {
        Reply reply = http.post(statement.replace("DIR", outside.toString()));

        assertThat(reply.text()).doesNotContain("canary");
        assertThat(outside.toFile().list()).containsExactlyInAnyOrder("rows.csv", "template", "schema.proto");
        return reply;
    }
}
