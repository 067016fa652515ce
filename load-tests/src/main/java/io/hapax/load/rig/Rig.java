package io.hapax.load.rig;

import io.hapax.clickhouse.Credentials;
import io.hapax.embedded.EmbeddedClickHouse;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.List;
import org.apache.commons.io.FileUtils;

/** A scratch directory and an embedded ClickHouse in it, both gone once it is closed. */
public final class Rig implements AutoCloseable {
    private final Path root;
    private final EmbeddedClickHouse engine;
    private int names;

    public Rig() throws IOException {
        root = Files.createTempDirectory("hapax-load-");
        // PostgreSQL may run under its own account, and must reach its directory.
        Files.setPosixFilePermissions(root, PosixFilePermissions.fromString("rwx--x--x"));
        engine = EmbeddedClickHouse.start(root.resolve("engine"));
    }

    /** The checkout. */
    public static Path home() {
        return Path.of(System.getProperty("hapax.home", ".")).toAbsolutePath().normalize();
    }

    public Endpoint engine() {
        return new Endpoint(engine.url(), new Credentials(engine.user(), engine.password()));
    }

    public Cpu engineCpu() {
        return new Cpu(List.of(engine.pid()));
    }

    /** Where the engine finds executable functions. */
    public Path functions() {
        return EmbeddedClickHouse.functionsIn(root.resolve("engine"));
    }

    public boolean emulated() {
        return engine.emulated();
    }

    /** A name that nothing else in this rig has. */
    public String newName(String purpose) {
        return purpose + "_" + ++names;
    }

    public Path newDirectory(String purpose) throws IOException {
        return Files.createDirectory(root.resolve(newName(purpose)));
    }

    @Override
    public void close() throws IOException {
        // A clean stop would wait for idle connections, to save data that is about to be deleted.
        ProcessHandle.of(engine.pid()).ifPresent(ProcessHandle::destroyForcibly);
        engine.close();
        FileUtils.deleteDirectory(root.toFile());
    }
}
