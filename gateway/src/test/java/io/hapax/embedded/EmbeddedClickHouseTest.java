package io.hapax.embedded;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.hapax.embedded.EmbeddedClickHouse.Options;
import io.hapax.testing.Capability;
import io.hapax.testing.Http;
import io.hapax.testing.Needs;
import io.hapax.testing.TestEngine;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

@Needs(Capability.EMBEDDED)
class EmbeddedClickHouseTest {
    @TempDir
    Path directory;

    /** Starts an engine, says how to reach it, and waits to be killed. */
    static final class Parent {
        public static void main(String[] arguments) throws IOException {
            EmbeddedClickHouse engine = EmbeddedClickHouse.start(Path.of(arguments[0]));
            System.out.println(engine.url() + " " + engine.password());
            System.in.readAllBytes();
        }
    }

    @Test
    void endsWithAKilledParentAndItsSuccessorFindsTheData() throws Exception {
        String java = ProcessHandle.current().info().command().orElseThrow();
        Process parent = new ProcessBuilder(
                        java,
                        "-cp",
                        System.getProperty("java.class.path"),
                        Parent.class.getName(),
                        directory.toString())
                .redirectError(ProcessBuilder.Redirect.DISCARD)
                .start();
        List<String> access;
        try {
            access = List.of(parent.inputReader(UTF_8).readLine().split(" "));
            // This client keeps its connection open, so the orphan holds the directory for five more seconds.
            Http.to(URI.create(access.get(0)))
                    .as("hapax", access.get(1))
                    .query("CREATE TABLE kept ORDER BY id AS SELECT 7 AS id");
        } finally {
            parent.destroyForcibly().waitFor();
        }

        EmbeddedClickHouse successor = EmbeddedClickHouse.start(directory);
        try (successor) {
            Programs.runOrFail(List.of("sh", "-c", "kill -INT " + successor.pid()));

            Http http = Http.to(successor.url()).as(successor.user(), access.get(1));
            assertThat(http.query("SELECT * FROM default.kept")).isEqualTo("7");
            assertThat(permissionsOf(directory)).isEqualTo("rwx------");
            assertThat(permissionsOf(directory.resolve("password"))).isEqualTo("rw-------");
        }
        assertThat(successor.onExit()).succeedsWithin(Duration.ofMinutes(1));
        assertThat(directory.resolve("engine.log")).content().doesNotContain(access.get(1));
    }

    @Test
    void saysWhyItDidNotStart() throws IOException {
        try (var taken = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            assertThatThrownBy(() -> EmbeddedClickHouse.start(directory, new Options(taken.getLocalPort(), "", "")))
                    .isInstanceOf(EngineException.class)
                    .hasMessageContaining("Address already in use");
        }
    }

    @Test
    void admitsNobodyWithoutThePassword() {
        TestEngine engine = TestEngine.shared();
        Http anonymous = Http.to(engine.url());

        assertThat(anonymous.post("SELECT 1").text()).contains("USER_SESSION_LIMIT_EXCEEDED");
        assertThat(anonymous
                        .parameter("session_id", "s")
                        .parameter("max_sessions_for_user", 0)
                        .post("SELECT 1")
                        .text())
                .contains("USER_SESSION_LIMIT_EXCEEDED");
        assertThat(anonymous.as(engine.user(), "wrong").post("SELECT 1").text()).contains("AUTHENTICATION_FAILED");
    }

    @Test
    void mergesExpiresMutatesAndFlushesInTheBackground() {
        TestEngine engine = TestEngine.shared();
        Http http = engine.http().parameter("database", engine.newDatabase()).parameter("async_insert", 0);
        http.query(
                "CREATE TABLE t (id UInt64, day Date, n UInt8) ORDER BY id TTL day + INTERVAL 1 YEAR SETTINGS merge_with_ttl_timeout = 0");
        http.query("CREATE TABLE buffer AS t ENGINE = Buffer(currentDatabase(), t, 1, 0, 0, 0, 1000, 0, 1000000)");

        http.query("""
                INSERT INTO t SELECT number, if(number < 2, toDate('2000-01-01'), today()), 0 FROM numbers(12)
                SETTINGS max_block_size = 1, min_insert_block_size_rows = 1, optimize_on_insert = 0""");
        http.query("ALTER TABLE t UPDATE n = 1 WHERE 1");
        http.query("INSERT INTO buffer VALUES (100, today(), 1)");

        await().atMost(Duration.ofMinutes(1))
                .untilAsserted(() -> assertThat(http.query("SELECT count(), sum(n), uniqExact(_part) < 10 FROM t"))
                        .isEqualTo("11\t11\t1"));
        http.query("DROP TABLE buffer SYNC");
    }

    @Test
    void hasTheDefaultsOfAServer() {
        assertThat(TestEngine.shared().query("""
                SELECT getSetting('mutations_sync'), getSetting('implicit_select'),
                    getMergeTreeSetting('old_parts_lifetime')""")).isEqualTo("0\tfalse\t480");
    }

    @Test
    void takesAnInstalledClickHouseOnlyIfItIsRecent() throws Exception {
        assertThat(isRecent("ClickHouse local version 26.7.2.1.")).isTrue();
        assertThat(isRecent("ClickHouse local version 26.10.1.5 (official build)."))
                .isTrue();
        assertThat(isRecent("ClickHouse local version 25.8.3.66.")).isFalse();
        assertThat(isRecent("unknown option")).isFalse();
    }

    private boolean isRecent(String versionOutput) throws IOException, InterruptedException {
        Path program = Files.writeString(directory.resolve("clickhouse"), "#!/bin/sh\necho '" + versionOutput + "'\n");
        Files.setPosixFilePermissions(program, PosixFilePermissions.fromString("rwx------"));
        return EngineProgram.isRecent(program);
    }

    private static String permissionsOf(Path file) throws IOException {
        return PosixFilePermissions.toString(Files.getPosixFilePermissions(file));
    }
}
