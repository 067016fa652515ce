package io.hapax.load.rig;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.TimeUnit;

/** A process that writes to a log file, and ends when it is closed or this JVM exits. */
public final class Child implements AutoCloseable {
    private static final Duration PATIENCE = Duration.ofMinutes(4);
    private static final Duration SHUTDOWN_LIMIT = Duration.ofSeconds(60);
    private static final int LOG_TAIL_CHARACTERS = 3000;

    private final Process process;
    private final Path log;

    public Child(Path log, List<String> command, Map<String, String> environment) throws IOException {
        var builder = new ProcessBuilder(command)
                .directory(log.toAbsolutePath().resolveSibling(".").toFile())
                .redirectErrorStream(true)
                .redirectOutput(ProcessBuilder.Redirect.appendTo(log.toFile()));
        builder.environment().putAll(environment);
        this.log = log;
        this.process = builder.start();
        Runtime.getRuntime().addShutdownHook(new Thread(this::kill));
    }

    /** The command that runs a class of this module in a JVM of its own. */
    public static List<String> java(List<String> options, Class<?> main, Object... arguments) {
        var command = new ArrayList<String>();
        command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
        command.addAll(options);
        command.addAll(List.of("-cp", System.getProperty("java.class.path"), main.getName()));
        for (Object argument : arguments) {
            command.add(argument.toString());
        }
        return command;
    }

    /** Calls until it succeeds, for as long as the process lives. */
    public <T> T await(Callable<T> readiness) throws IOException, InterruptedException {
        long began = System.nanoTime();
        while (true) {
            try {
                return readiness.call();
            } catch (Exception notYet) {
                if (process.waitFor(25, TimeUnit.MILLISECONDS) || System.nanoTime() - began > PATIENCE.toNanos()) {
                    kill();
                    throw new IOException("Never ready: " + logTail(), notYet);
                }
            }
        }
    }

    /** Waits for the process to end well. */
    public void join() throws IOException, InterruptedException {
        if (!process.waitFor(PATIENCE.toSeconds(), TimeUnit.SECONDS) || process.exitValue() != 0) {
            kill();
            throw new IOException("Failed: " + logTail());
        }
    }

    public long pid() {
        return process.pid();
    }

    public String logTail() throws IOException {
        String text = Files.readString(log);
        return log.getFileName() + " ends with\n" + text.substring(Math.max(0, text.length() - LOG_TAIL_CHARACTERS));
    }

    /** Like {@code kill -9}, for the process and all that it started. */
    public void kill() {
        List<ProcessHandle> descendants = process.descendants().toList();
        process.destroyForcibly();
        descendants.forEach(ProcessHandle::destroyForcibly);
        process.onExit().join();
    }

    @Override
    public void close() {
        process.destroy();
        process.onExit()
                .completeOnTimeout(process, SHUTDOWN_LIMIT.toSeconds(), TimeUnit.SECONDS)
                .join();
        kill();
    }
}
