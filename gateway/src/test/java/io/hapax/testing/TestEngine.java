package io.hapax.testing;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.engine.EmbeddedClickHouse;
import io.hapax.engine.EmbeddedClickHouse.Options;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.commons.io.FileUtils;
import org.apache.commons.io.IOUtils;

/** A real ClickHouse for tests, holding every {@link Account} and their database. Thread-safe. */
public final class TestEngine implements AutoCloseable {
    private static TestEngine shared;

    private final Path directory;
    private final String extraConfig;
    private final AtomicInteger databases = new AtomicInteger();
    private volatile EmbeddedClickHouse engine;

    private TestEngine(Path directory, String extraConfig) {
        this.directory = directory;
        this.extraConfig = extraConfig;
        start(0);
        query("CREATE DATABASE IF NOT EXISTS " + Account.DATABASE);
    }

    /** The one engine that this JVM's tests share, each in a {@link #newDatabase()}. It ends with the JVM. */
    public static synchronized TestEngine shared() {
        if (shared == null) {
            try {
                Path directory = Files.createTempDirectory("hapax-engine");
                TestEngine engine = new TestEngine(directory, "");
                Runtime.getRuntime().addShutdownHook(new Thread(() -> {
                    engine.destroy();
                    FileUtils.deleteQuietly(directory.toFile());
                }));
                shared = engine;
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }
        return shared;
    }

    /** An engine that the caller may kill, and must close. */
    public static TestEngine own(Path directory) {
        return own(directory, "");
    }

    /** The same, with XML elements merged into its {@code config.xml}. */
    public static TestEngine own(Path directory, String extraConfig) {
        return new TestEngine(directory, extraConfig);
    }

    public URI url() {
        return engine.url();
    }

    public String user() {
        return engine.user();
    }

    public String password() {
        return engine.password();
    }

    public boolean emulated() {
        return engine.emulated();
    }

    /** A request under the unrestricted account. */
    public Http http() {
        return Http.to(url()).as(user(), password());
    }

    /** See {@link Http#query}. */
    public String query(String sql) {
        return http().query(sql);
    }

    /** Creates an empty database, and returns a name that needs no quoting. */
    public String newDatabase() {
        String name = "test_" + databases.incrementAndGet();
        query("CREATE DATABASE " + name);
        return name;
    }

    /** Sends {@code kill -9}, and returns when the engine is gone. */
    public void kill() {
        if (this == shared) {
            throw new IllegalStateException("Other tests need the shared engine: use TestEngine.own");
        }
        destroy();
    }

    /** Kills the engine if it runs, and starts it again with the same port, password and data. */
    public void restart() {
        kill();
        start(url().getPort());
    }

    /** A clean stop would wait five seconds for the idle connections of the tests' clients. */
    @Override
    public void close() {
        kill();
    }

    private void start(int port) {
        try {
            String accounts = IOUtils.resourceToString("/io/hapax/testing/accounts.xml", UTF_8);
            engine = EmbeddedClickHouse.start(directory, new Options(port, extraConfig, accounts));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private void destroy() {
        if (!engine.onExit().isDone()) {
            ProcessHandle.of(engine.pid()).ifPresent(ProcessHandle::destroyForcibly);
        }
        engine.onExit().join();
    }
}
