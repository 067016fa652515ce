package io.hapax.embedded;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.security.auth.module.UnixSystem;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Finds, runs and installs the machine's own programs. */
final class Programs {
    private static final Logger LOG = LoggerFactory.getLogger(Programs.class);

    /** The output holds standard error too. */
    record Result(boolean succeeded, String output) {}

    private Programs() {}

    /** Looks in the absolute directories of the PATH. */
    static Optional<Path> find(String name) {
        String path = Objects.requireNonNullElse(System.getenv("PATH"), "");
        return Arrays.stream(path.split(File.pathSeparator))
                .map(directory -> Path.of(directory, name))
                .filter(file -> file.isAbsolute() && Files.isRegularFile(file) && Files.isExecutable(file))
                .findFirst();
    }

    static Result run(List<String> command) throws IOException, InterruptedException {
        Process process = new ProcessBuilder(command).redirectErrorStream(true).start();
        try {
            process.getOutputStream().close();
            String output = new String(process.getInputStream().readAllBytes(), UTF_8);
            return new Result(process.waitFor() == 0, output.strip());
        } finally {
            process.destroy();
        }
    }

    static void runOrFail(List<String> command) throws IOException, InterruptedException {
        Result result = run(command);
        if (!result.succeeded()) {
            throw new EngineException("`" + String.join(" ", command) + "` failed:\n" + result.output());
        }
    }

    /**
     * Installs Debian packages when run as root, and otherwise fails with the command that would.
     *
     * @param need a sentence that says what is missing and why it is needed
     */
    static void install(String need, List<String> packages) throws IOException, InterruptedException {
        if (find("apt-get").isEmpty()) {
            throw new EngineException(need + " Install what Debian calls " + String.join(", ", packages) + ".");
        }
        List<String> command = new ArrayList<>(List.of("apt-get", "install", "-y", "--no-install-recommends"));
        command.addAll(packages);
        if (new UnixSystem().getUid() != 0) {
            throw new EngineException(need + " Run:\n  sudo " + String.join(" ", command));
        }
        LOG.info("{} Installing {}", need, String.join(", ", packages));
        // One unreachable source fails the update, and need not fail the installation.
        run(List.of("apt-get", "update"));
        command.addAll(0, List.of("env", "DEBIAN_FRONTEND=noninteractive"));
        runOrFail(command);
    }
}
