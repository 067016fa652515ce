package io.hapax.testing;

import io.hapax.clickhouse.Credentials;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;

/** {@code hapax serve} in a JVM of its own, so that it can be killed. */
public final class GatewayProcess implements AutoCloseable, GatewayCalls {
    private static final String LISTENING = "Hapax is listening on ";
    public static final Path LOG = Path.of("target", "gateway-processes.log");

    private final TestEngine engine;
    private final Process process;
    private final URI url;

    /**
     * Options that start with {@code -X} or {@code -D} go to the JVM, {@code NAME=value} to the environment, and all
     * others to the command.
     */
    public GatewayProcess(TestEngine engine, URI upstream, Path data, String... options) {
        this(engine, new Credentials(engine.user(), engine.password()), upstream.toString(), data, options);
    }

    /** In front of servers that are no {@link TestEngine}, so only its URL and its process are of use. */
    public GatewayProcess(Credentials account, List<URI> replicas, Path data, String... options) {
        this(null, account, replicas.stream().map(URI::toString).collect(Collectors.joining(",")), data, options);
    }

    private GatewayProcess(TestEngine engine, Credentials account, String upstream, Path data, String... options) {
        this.engine = engine;
        if (engine != null) {
            engine.takeTurn();
        }
        var command = new ArrayList<>(List.of(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-XX:TieredStopAtLevel=1",
                "-XX:+UseSerialGC",
                "-XX:+ExitOnOutOfMemoryError",
                "-cp",
                System.getProperty("java.class.path"),
                "io.hapax.cli.Main",
                "serve",
                "--data=" + data,
                "--clickhouse=" + upstream));
        var builder = new ProcessBuilder(command).redirectError(ProcessBuilder.Redirect.appendTo(LOG.toFile()));
        builder.environment().keySet().removeIf(name -> name.startsWith("HAPAX_"));
        builder.environment().put("HAPAX_PORT", "0");
        for (String option : options) {
            if (option.matches("[A-Z][A-Z0-9_]*=.*")) {
                String[] variable = option.split("=", 2);
                builder.environment().put(variable[0], variable[1]);
            } else {
                command.add(option.matches("-[XD].*") ? command.indexOf("-cp") : command.size(), option);
            }
        }
        builder.environment().put("HAPAX_CLICKHOUSE_USER", account.user());
        builder.environment().put("HAPAX_CLICKHOUSE_PASSWORD", account.password());
        try {
            Files.createDirectories(LOG.getParent());
            process = builder.start();
            String line = process.inputReader().readLine();
            if (line == null || !line.startsWith(LISTENING)) {
                process.destroyForcibly();
                throw new AssertionError("The gateway did not start; see " + LOG);
            }
            url = URI.create(line.substring(LISTENING.length()));
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    @Override
    public URI url() {
        return url;
    }

    @Override
    public TestEngine engine() {
        return engine;
    }

    public long pid() {
        return process.pid();
    }

    public void signal(Signal signal) throws IOException {
        signal.sendTo(pid());
    }

    /** Sends SIGTERM and waits for the end. */
    public void stop() {
        process.destroy();
        process.onExit().join();
    }

    /** Sends {@code kill -9} and waits for the end. */
    public void kill() {
        process.destroyForcibly().onExit().join();
    }

    @Override
    public void close() {
        kill();
    }
}
