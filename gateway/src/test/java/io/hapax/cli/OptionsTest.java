package io.hapax.cli;

import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.testing.Capability;
import io.hapax.testing.Needs;
import io.hapax.testing.TestEngine;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import picocli.CommandLine;

class OptionsTest {
    private static final String SECRET = "s3cr3t";

    @Test
    @Needs(Capability.ACCOUNTS)
    void allProblemsAreNamedAtOnceAsTheyWereGiven(@TempDir Path directory) throws IOException {
        Path notPem = Files.writeString(directory.resolve("key.pem"), SECRET);
        try (var busy = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            Run run = Run.of(
                    Map.of(
                            "HAPAX_PORT",
                            "" + busy.getLocalPort(),
                            "HAPAX_COMMIT_TIMEOUT",
                            "1m",
                            "HAPAX_CLICKHOUSE_PASWORD",
                            SECRET,
                            "HAPAX_CLICKHOUSE_URL",
                            "",
                            "HAPAX_CLICKHOUSE_PASSWORD",
                            SECRET,
                            "HAPAX_CLICKHOUSE_USER",
                            "stranger",
                            "HAPAX_SECRET_KAFKA",
                            SECRET),
                    "serve",
                    "--clickhouse=" + TestEngine.shared().url(),
                    "--hots",
                    SECRET,
                    "--data=" + notPem,
                    "--tls-certificate=" + directory.resolve("absent.pem"),
                    "--tls-key=" + notPem);

            assertThat(run.status()).isEqualTo(Main.MISUSED);
            assertThat(run.err())
                    .doesNotContain(SECRET, "Exception")
                    .hasLineCount(9)
                    .contains(
                            "--hots: no such option; did you mean --host?",
                            "HAPAX_COMMIT_TIMEOUT: give a whole number",
                            "HAPAX_CLICKHOUSE_PASWORD: no such variable; did you mean HAPAX_CLICKHOUSE_PASSWORD?",
                            "HAPAX_CLICKHOUSE_URL: no such variable; did you mean HAPAX_CLICKHOUSE?",
                            "HAPAX_PORT: " + busy.getLocalPort() + " is in use",
                            "--data: " + notPem + " is not a directory",
                            "--tls-certificate: there is no file",
                            "--tls-key: " + notPem + " holds no usable key",
                            "HAPAX_CLICKHOUSE_PASSWORD: the account 'stranger' cannot log in");
        }
    }

    /** Each has a malformed URL or port as well, so that nothing is started or asked. */
    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            serve --port=-1 --clickhouse=http://me:s3cr3t@127.0.0.1 | --clickhouse: leave credentials
            serve --port=-1 --clickhouse=localhost:8123             | --clickhouse: give a URL of the form
            serve --port=99999                                      | --port: give a number from 0 to 65535
            serve --port=-1 --port=-2                               | --port: given twice
            serve --port=-1 --clickhouse-pasword=s3cr3t             | did you mean --clickhouse-password?
            serve --port=-1 s3cr3t                                  | too many
            serve --port=-1 --data                                  | --data: missing
            serve --port=-1 --tls-key=pom.xml                       | --tls-certificate: missing
            serv                                                    | did you mean serve?
            doctor                                                  | --clickhouse: missing
            doctor a.b --clickhouse=x                               | --key: missing
            verify --url=x                                          | TABLE: missing
            guard usage --url=x                                     | TABLE: name a table with its database
            guard a.b --url=x                                       | --key: missing
            guard a.b --url=x --mode=watch                          | --mode: give one of [enforce, observe]
            guard a.b --url=x --ca=pom.xml                          | --ca: pom.xml holds no certificate
            load --url=x --pasword s3cr3t                           | did you mean --password?
            load pom.xml --url=x --table=a.b                        | --format: name the file's format
            load absent.csv --url=x --table=a.b                     | FILE: there is no file absent.csv
            load - --url=x --setting=x                              | --setting: give a NAME=VALUE
            """, quoteCharacter = '~')
    void aWrongArgumentIsNamedWithItsRemedy(String arguments, String message) {
        Run run = Run.of(Map.of(), arguments.split(" ", -1));

        assertThat(run.err()).contains(message).doesNotContain(SECRET);
        assertThat(run.status()).isEqualTo(Main.MISUSED);
    }

    @Test
    @Needs(Capability.HTTP_HANDLER)
    void aUrlThatLeadsToSomethingElseIsNamed() {
        String engine = TestEngine.shared().url().toString().replaceFirst("/$", "");

        assertThat(Run.of(Map.of(), "serve", "--port=-1", "--clickhouse=" + engine + "/wrong/path")
                        .err())
                .contains("--clickhouse: ", "is not an HTTP interface");
        assertThat(Run.of(
                                Map.of("HAPAX_PASSWORD", TestEngine.shared().password()),
                                "status",
                                "--user=" + TestEngine.shared().user(),
                                "--url=" + engine)
                        .err())
                .contains("--url must name Hapax, not ClickHouse");
    }

    @Test
    void aFlagOutweighsItsVariableAndHelpShowsNoSecret() {
        assertThat(Run.of(Map.of("HAPAX_PORT", "many"), "serve", "--port=-1").err())
                .isEqualTo("hapax: --port: give a number from 0 to 65535, not -1\n");

        var secrets = Map.of("HAPAX_CLICKHOUSE_PASSWORD", SECRET, "HAPAX_PASSWORD", SECRET, "HAPAX_URL", SECRET);
        for (String command : new CommandLine(Main.class).getSubcommands().keySet()) {
            Run help = Run.of(secrets, command, "--help");
            assertThat(help.out()).contains("Usage: hapax " + command).doesNotContain(SECRET);
            assertThat(help.status()).isZero();
        }
    }

    @Test
    void theManualNamesEveryOption() throws IOException {
        String manual = Files.readString(Path.of("../docs/operations.md"));

        assertThat(new CommandLine(Main.class)
                        .getSubcommands().values().stream()
                                .flatMap(command -> command.getCommandSpec().options().stream())
                                .map(option -> option.longestName())
                                .filter(flag -> !manual.contains("`" + flag)))
                .as("options missing from docs/operations.md")
                .isEmpty();
    }

    @Test
    void progressIsABarOnATerminalAndPlainLinesElsewhere() {
        assertThat(progress(true)).contains("\r", "Reading [======                  ] 25% of 4,000");
        assertThat(progress(false)).startsWith("Reading: 25% of 4,000, ").doesNotContain("\r", "\033");
    }

    private static String progress(boolean interactive) {
        var text = new StringWriter();
        var terminal = new Terminal(new PrintWriter(text), new PrintWriter(text), interactive);
        try (var progress = new Progress(terminal, "Reading", Terminal::count)) {
            progress.update(1000, 4000);
            progress.show();
        }
        return text.toString();
    }
}
