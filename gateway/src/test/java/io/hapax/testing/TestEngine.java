package io.hapax.testing;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.embedded.EmbeddedClickHouse;
import io.hapax.embedded.EmbeddedClickHouse.Options;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.commons.io.FileUtils;
import org.apache.commons.io.IOUtils;

/**
 * A real ClickHouse for tests: an embedded one that holds every {@link Account}, or the {@link ExternalServer}.
 * Thread-safe.
 */
public abstract class TestEngine implements AutoCloseable {
    private static TestEngine shared;

    private TestEngine() {}

    /** The one engine that this JVM's tests share, each in a {@link #newDatabase()}. It ends with the JVM. */
    public static synchronized TestEngine shared() {
        if (shared == null) {
            shared = ExternalServer.configured()
                    .<TestEngine>map(server -> new External(server, false))
                    .orElseGet(Embedded::untilExit);
        }
        return shared;
    }

    /**
     * An engine for gateways of the caller's own, who must close it. A test that kills it, or that puts files in its
     * directory, {@link Needs} {@link Capability#EMBEDDED}.
     */
    public static TestEngine own(Path directory) {
        return ExternalServer.configured()
                .<TestEngine>map(server -> new External(server, true))
                .orElseGet(() -> new Embedded(directory, ""));
    }

    /** An embedded one, with XML elements merged into its {@code config.xml}. Skips the test on an external server. */
    public static TestEngine own(Path directory, String extraConfig) {
        Capability.EMBEDDED.assume();
        return new Embedded(directory, extraConfig);
    }

    public abstract URI url();

    public abstract String user();

    public abstract String password();

    public abstract boolean emulated();

    /** Sends {@code kill -9}, and returns when the engine is gone. Skips the test on an external server. */
    public abstract void kill();

    /** Kills the engine if it runs, and starts it again with the same port, password and data. */
    public abstract void restart();

    @Override
    public abstract void close();

    abstract String newDatabaseName();

    /** Called before a gateway starts, which will then see only what this engine's gateways have stored. */
    abstract void takeTurn();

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
        String name = newDatabaseName();
        query("CREATE DATABASE " + name);
        return name;
    }

    /** Whether the server is of that release, such as 26.7, or a later one. */
    public boolean isAtLeast(int year, int month) {
        return query("SELECT arrayMap(n -> toUInt32OrZero(n), splitByChar('.', version())) >= [%d, %d]"
                        .formatted(year, month))
                .equals("1");
    }

    private static final class Embedded extends TestEngine {
        private final Path directory;
        private final String extraConfig;
        private final AtomicInteger databases = new AtomicInteger();
        private volatile EmbeddedClickHouse engine;

        Embedded(Path directory, String extraConfig) {
            this.directory = directory;
            this.extraConfig = extraConfig;
            start(0);
            query("CREATE DATABASE IF NOT EXISTS " + Account.DATABASE);
        }

        static Embedded untilExit() {
            try {
                Path directory = Files.createTempDirectory("hapax-engine");
                var engine = new Embedded(directory, "");
                Runtime.getRuntime().addShutdownHook(new Thread(() -> {
                    engine.destroy();
                    FileUtils.deleteQuietly(directory.toFile());
                }));
                return engine;
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }

        @Override
        public URI url() {
            return engine.url();
        }

        @Override
        public String user() {
            return engine.user();
        }

        @Override
        public String password() {
            return engine.password();
        }

        @Override
        public boolean emulated() {
            return engine.emulated();
        }

        @Override
        public void kill() {
            if (this == shared) {
                throw new IllegalStateException("Other tests need the shared engine: use TestEngine.own");
            }
            destroy();
        }

        @Override
        public void restart() {
            kill();
            start(url().getPort());
        }

        /** A clean stop would wait five seconds for the idle connections of the tests' clients. */
        @Override
        public void close() {
            kill();
        }

        @Override
        String newDatabaseName() {
            return "test_" + databases.incrementAndGet();
        }

        @Override
        void takeTurn() {}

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

    private static final class External extends TestEngine {
        private final ExternalServer server;
        private final boolean own;

        External(ExternalServer server, boolean own) {
            this.server = server;
            this.own = own;
            if (own) {
                takeTurn();
                server.emptyAccountsDatabase();
            }
        }

        /** Tests read and write the {@code hapax} database of their own engine also while no gateway runs. */
        @Override
        public URI url() {
            if (own) {
                takeTurn();
            }
            return server.url();
        }

        @Override
        public String user() {
            return ExternalServer.ACCOUNT.user();
        }

        @Override
        public String password() {
            return ExternalServer.ACCOUNT.password();
        }

        @Override
        public boolean emulated() {
            return false;
        }

        @Override
        public void kill() {
            Capability.EMBEDDED.assume();
        }

        @Override
        public void restart() {
            kill();
        }

        /** The next turn, or the end of the JVM, drops the {@code hapax} database. */
        @Override
        public void close() {}

        @Override
        String newDatabaseName() {
            return server.newDatabaseName();
        }

        @Override
        void takeTurn() {
            server.giveTurnTo(this);
        }
    }
}
