package io.hapax.embedded;

import io.hapax.clickhouse.Credentials;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.regex.Pattern;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A ClickHouse that listens on loopback behind a generated password, and ends when this process does. Thread-safe.
 *
 * <p>The child is {@code clickhouse local}, and its last query reads a pipe that nobody writes to. However this
 * process ends, the system closes the pipe, the query returns, and the child shuts down cleanly.
 *
 * @param account may do everything but reach the host's files, and is the same at every start in one directory
 * @param emulated whether the engine is built for another CPU, and so runs many times slower
 */
public record EmbeddedClickHouse(Process process, URI url, Credentials account, boolean emulated)
        implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(EmbeddedClickHouse.class);

    /** A child whose parent was killed gives its open connections five seconds, and then closes its tables. */
    private static final Duration SHUTDOWN_TIMEOUT = Duration.ofSeconds(15);

    private static final Duration STARTUP_TIMEOUT = Duration.ofMinutes(10);
    private static final long POLL_MILLIS = 20;
    private static final String DIRECTORY_LOCKED = "Another server instance in same directory";

    /** Ctrl-C or SIGTERM may reach the whole process group, and the gateway still needs its ClickHouse while it stops. */
    private static final String PREAMBLE = "trap '' INT HUP TERM; umask 077; exec \"$@\"";

    /** The rest of the environment may hold secrets, or JVM options that are meant for the gateway. */
    private static final Pattern INHERITED_VARIABLES = Pattern.compile(
            "PATH|HOME|TZ|LANG|LC_.*|LD_LIBRARY_PATH|XDG_CACHE_HOME|SSL_CERT_.*|(https?|no)_proxy|" + Sandbox.SWITCH);

    /**
     * The configuration of one start.
     *
     * @param port the HTTP port, or 0 for any that is free
     * @param extraConfig XML elements to merge into {@code config.xml}
     * @param extraUsers XML elements, such as {@code <users>} and {@code <profiles>}, to merge into {@code users.xml}
     */
    public record Options(int port, String extraConfig, String extraUsers) {}

    /** Where the engine of that directory finds functions: executable ones in {@code *_function.xml}, SQL ones in {@code function_*.sql}. */
    public static Path functionsIn(Path directory) {
        return directory.resolve(EngineDirectory.FUNCTIONS);
    }

    public static EmbeddedClickHouse start(Path directory) {
        return start(directory, new Options(0, "", ""));
    }

    /**
     * Returns once the engine answers. The first start on a machine fetches it.
     *
     * @param directory holds the engine's data, password and log, and is made private to this user
     * @throws EngineException if it cannot be started
     */
    public static EmbeddedClickHouse start(Path directory, Options options) {
        try {
            EngineDirectory home = EngineDirectory.prepare(directory, options);
            return startWhenUnlocked(EngineProgram.locate(), home, options.port());
        } catch (IOException e) {
            throw new EngineException("Cannot start the embedded ClickHouse in " + directory + ": " + e, e);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new EngineException("Interrupted while starting the embedded ClickHouse", e);
        }
    }

    private static EmbeddedClickHouse startWhenUnlocked(EngineProgram program, EngineDirectory home, int port)
            throws IOException, InterruptedException {
        long began = System.nanoTime();
        while (true) {
            boolean lastAttempt = hasPassed(SHUTDOWN_TIMEOUT, began);
            long logStart = home.log().toFile().length();
            Optional<EmbeddedClickHouse> engine = launch(program, home, port);
            if (engine.isPresent()) {
                return engine.get();
            }
            String output = home.logFrom(logStart);
            if (!output.contains(DIRECTORY_LOCKED)) {
                throw new EngineException("The embedded ClickHouse did not start: " + output);
            }
            if (lastAttempt) {
                throw new EngineException(
                        "Another ClickHouse is using " + home.root() + ". Stop it, or choose another directory.");
            }
            LOG.info("Waiting for an earlier ClickHouse to leave {}", home.root());
            Thread.sleep(500);
        }
    }

    /** Empty if the child exited before it listened. */
    private static Optional<EmbeddedClickHouse> launch(EngineProgram program, EngineDirectory home, int port)
            throws IOException, InterruptedException {
        // A unique name, so that the port of an earlier child that is still starting is not taken for this one's.
        Path portFile = home.workingDirectory().resolve("port-" + UUID.randomUUID());
        ProcessBuilder builder = new ProcessBuilder(command(program, home, port, portFile))
                .directory(home.workingDirectory().toFile())
                .redirectErrorStream(true)
                .redirectOutput(ProcessBuilder.Redirect.appendTo(home.log().toFile()));
        builder.environment()
                .keySet()
                .removeIf(INHERITED_VARIABLES.asMatchPredicate().negate());
        if (program.emulated()) {
            // With GLib's own allocator, qemu can hang in the fork that starts a function.
            builder.environment().put("G_SLICE", "always-malloc");
        }
        Process process = builder.start();
        try {
            long began = System.nanoTime();
            while (!process.waitFor(POLL_MILLIS, TimeUnit.MILLISECONDS)) {
                String line = Files.exists(portFile) ? Files.readString(portFile) : "";
                if (line.endsWith("\n")) {
                    URI url = URI.create("http://127.0.0.1:" + line.strip());
                    var account = new Credentials(EngineDirectory.USER, home.password());
                    return Optional.of(new EmbeddedClickHouse(process, url, account, program.emulated()));
                }
                if (hasPassed(STARTUP_TIMEOUT, began)) {
                    throw new IOException(
                            "no answer in " + STARTUP_TIMEOUT.toMinutes() + " minutes; see " + home.log());
                }
            }
            Files.writeString(home.log(), "(exit status " + process.exitValue() + ")\n", StandardOpenOption.APPEND);
            return Optional.empty();
        } catch (IOException | InterruptedException | RuntimeException e) {
            process.destroyForcibly();
            throw e;
        } finally {
            Files.deleteIfExists(portFile);
        }
    }

    private static List<String> command(EngineProgram program, EngineDirectory home, int port, Path portFile) {
        List<String> command = new ArrayList<>(List.of("/bin/sh", "-c", PREAMBLE, "sh"));
        command.addAll(program.command());
        command.addAll(home.arguments());
        command.addAll(List.of(
                "--listen_host=127.0.0.1",
                "--http_port=" + port,
                // These two name standard input `table`.
                "--structure=line String",
                "--input-format=LineAsString",
                "--query=SYSTEM START LISTEN HTTP;"
                        + " SELECT getServerPort('http_port') FROM system.one"
                        + (" INTO OUTFILE '" + portFile.getFileName() + "' FORMAT TSV;")
                        + " SELECT count() FROM table FORMAT Null"));
        return command;
    }

    private static boolean hasPassed(Duration limit, long sinceNanos) {
        return System.nanoTime() - sinceNanos > limit.toNanos();
    }

    public String user() {
        return account.user();
    }

    public String password() {
        return account.password();
    }

    public long pid() {
        return process.pid();
    }

    public CompletableFuture<?> onExit() {
        return process.onExit();
    }

    /** Stops the engine and waits for it. Close connections to it first: an open one delays this by five seconds. */
    @Override
    public void close() {
        try {
            process.getOutputStream().close();
            if (!process.waitFor(SHUTDOWN_TIMEOUT.toSeconds(), TimeUnit.SECONDS)) {
                LOG.warn("The embedded ClickHouse did not stop in {} s and is killed", SHUTDOWN_TIMEOUT.toSeconds());
                process.destroyForcibly().waitFor();
            }
        } catch (IOException e) {
            process.destroyForcibly();
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }
}
