package io.hapax.kafka;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import org.apache.commons.io.FileUtils;

/** Debian's PostgreSQL with logical decoding, on loopback. A test that needs it is skipped where it is not installed. */
final class TestPostgres implements AutoCloseable {
    private static final Path RELEASES = Path.of("/usr/lib/postgresql");

    final int port;
    private final Path programs;
    private final Path home;

    TestPostgres() throws IOException, InterruptedException {
        assumeTrue(Files.isDirectory(RELEASES), "Needs the package postgresql");
        try (var releases = Files.list(RELEASES);
                var free = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            programs = releases.max(Comparator.naturalOrder()).orElseThrow().resolve("bin");
            port = free.getLocalPort();
        }
        home = Files.createTempDirectory("hapax-postgres");
        Files.setPosixFilePermissions(home, PosixFilePermissions.fromString("rwxrwxrwx"));
        run("initdb", "--no-sync", "--auth=trust", "--username=postgres", "--encoding=UTF8");
        run(
                "pg_ctl",
                "start",
                "--log=log",
                "--options=-h 127.0.0.1 -k '' -c wal_level=logical -c fsync=off -p " + port);
    }

    /** PostgreSQL does not run as root. */
    private void run(String program, String... arguments) throws IOException, InterruptedException {
        var command = new ArrayList<String>(
                System.getProperty("user.name").equals("root")
                        ? List.of("runuser", "-u", "postgres", "--")
                        : List.of());
        command.addAll(List.of(programs.resolve(program).toString(), "-D", "data"));
        command.addAll(List.of(arguments));
        Path output = home.resolve("output");
        int status = new ProcessBuilder(command)
                .directory(home.toFile())
                .redirectErrorStream(true)
                .redirectOutput(output.toFile())
                .start()
                .waitFor();
        assertThat(status).as(Files.readString(output)).isZero();
    }

    Connection connect() throws SQLException {
        return DriverManager.getConnection("jdbc:postgresql://127.0.0.1:" + port + "/postgres", "postgres", "");
    }

    @Override
    public void close() throws IOException {
        try {
            run("pg_ctl", "stop", "--mode=immediate");
        } catch (InterruptedException interrupted) {
            Thread.currentThread().interrupt();
        }
        FileUtils.deleteQuietly(home.toFile());
    }
}
