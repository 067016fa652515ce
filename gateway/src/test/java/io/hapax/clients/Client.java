package io.hapax.clients;

import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.testing.TestEngine;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.EnumSet;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import org.apache.commons.io.file.PathUtils;

/** A program under {@code src/test/clients} that uses a client library of ClickHouse, Confluent or Debezium. */
public enum Client {
    PYTHON("python3 -m venv venv && venv/bin/pip install --quiet -r requirements.txt", "venv/bin/python client.py"),
    CONFLUENT("python3 -m venv venv && venv/bin/pip install --quiet -r requirements.txt", "venv/bin/python produce.py"),
    DEBEZIUM(
            "mvn --batch-mode --quiet dependency:copy-dependencies -DoutputDirectory=lib",
            "exec java -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Dfile.encoding=UTF-8 -cp 'lib/*' Capture.java"),
    GO("go build -buildvcs=false -o client .", "./client"),
    RUST("cargo build --quiet --locked --target-dir target", "target/debug/client"),
    NODE("npm install --no-audit --no-fund --ignore-scripts", "node client.mjs");

    private static final Set<Client> BUILT = EnumSet.noneOf(Client.class);

    private final String build;
    private final String command;

    Client(String build, String command) {
        this.build = build;
        this.command = command;
    }

    /** Returns what the program printed. Its first run copies it to {@code target/clients} and builds it there. */
    public String run(TestEngine engine, List<String> arguments) throws IOException, InterruptedException {
        String folder = name().toLowerCase(Locale.ROOT);
        Path home = Files.createDirectories(Path.of("target", "clients", folder));
        if (!BUILT.contains(this)) {
            PathUtils.copyDirectory(
                    Path.of("src", "test", "clients", folder), home, StandardCopyOption.REPLACE_EXISTING);
            outputOf(new ProcessBuilder("sh", "-c", build), home);
            BUILT.add(this);
        }
        var program = new ProcessBuilder("sh", "-c", command + " \"$@\"", "sh");
        program.command().addAll(arguments);
        program.environment().put("CLICKHOUSE_USER", engine.user());
        program.environment().put("CLICKHOUSE_PASSWORD", engine.password());
        return outputOf(program, home);
    }

    private static String outputOf(ProcessBuilder program, Path home) throws IOException, InterruptedException {
        Path out = home.resolve("stdout");
        Path err = home.resolve("stderr");
        Process process = program.directory(home.toFile())
                .redirectOutput(out.toFile())
                .redirectError(err.toFile())
                .start();
        try {
            int status = process.waitFor();
            assertThat(status)
                    .as("%s said: %s", program.command(), Files.readString(err))
                    .isZero();
        } finally {
            process.destroyForcibly();
        }
        return Files.readString(out).strip();
    }
}
