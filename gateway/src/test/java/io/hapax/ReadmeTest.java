package io.hapax;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.testing.Capability;
import io.hapax.testing.Needs;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * Runs the commands of the README's first screen in Bash. Two things differ from a reader's terminal: {@code ./hapax} starts the
 * classes under test without a build, and the gateway takes a free port.
 */
@Needs(Capability.EMBEDDED)
class ReadmeTest {
    private static final Pattern SHELL_BLOCK = Pattern.compile("(?s)```sh\n(.*?)```");
    private static final Pattern PROMISED_HEADER = Pattern.compile("`(X-Hapax-Summary: .*?)`");
    private static final Pattern ADDRESS = Pattern.compile("listening on (http://\\S+:(\\d+))");

    @TempDir
    private Path checkout;

    private final Map<String, String> environment = new HashMap<>(Map.of("HAPAX_PORT", "0", "no_proxy", "localhost"));
    private final List<Process> servers = new ArrayList<>();
    private String port = "8124";

    @BeforeEach
    void writeLauncher() throws IOException {
        Path launcher = Files.writeString(checkout.resolve("hapax"), """
                #!/bin/sh
                exec "$JAVA_HOME/bin/java" -XX:TieredStopAtLevel=1 -XX:+UseSerialGC io.hapax.cli.Main "$@"
                """);
        Files.setPosixFilePermissions(launcher, PosixFilePermissions.fromString("rwx------"));
        environment.put("JAVA_HOME", System.getProperty("java.home"));
        environment.put("CLASSPATH", System.getProperty("java.class.path"));
    }

    @AfterEach
    void stopServers() throws InterruptedException {
        for (Process server : servers) {
            server.destroy();
            server.waitFor();
        }
    }

    @Test
    void theFirstScreenDoesWhatItSays() throws Exception {
        String readme = Files.readString(Path.of("../README.md"));
        String firstScreen = readme.substring(0, readme.indexOf("\n## "));
        List<String> commands = SHELL_BLOCK
                .matcher(firstScreen)
                .results()
                .flatMap(block -> block.group(1).lines())
                .toList();

        var outputs = new ArrayList<String>();
        for (String command : commands) {
            outputs.add(command.startsWith("./hapax serve") ? serve(command) : run(command));
        }

        String promised = PROMISED_HEADER
                .matcher(firstScreen)
                .results()
                .findFirst()
                .orElseThrow()
                .group(1);
        assertThat(outputs).last().asString().contains(promised);
        assertThat(run(commands.get(commands.size() - 1))).contains("\"written\":0");
    }

    private String serve(String command) throws IOException {
        Path errors = checkout.resolve("serve.log");
        Process server = start(command, errors);
        servers.add(server);
        String line = String.valueOf(server.inputReader().readLine());
        Matcher address = ADDRESS.matcher(line);
        assertThat(address.find()).as("%s%n%s", line, Files.readString(errors)).isTrue();
        environment.put("HAPAX_URL", address.group(1));
        port = address.group(2);
        return line;
    }

    private String run(String command) throws IOException, InterruptedException {
        Path errors = checkout.resolve("command.log");
        Process process = start(command, errors);
        String output = new String(process.getInputStream().readAllBytes(), UTF_8);
        assertThat(process.waitFor())
                .as("%s%n%s%s", command, output, Files.readString(errors))
                .isZero();
        return output;
    }

    private Process start(String command, Path errors) throws IOException {
        var builder = new ProcessBuilder("bash", "-c", "exec " + command.replace("8124", port));
        builder.environment().putAll(environment);
        return builder.directory(checkout.toFile())
                .redirectError(errors.toFile())
                .start();
    }
}
