package io.hapax.cli;

import io.hapax.api.Remember;
import io.hapax.embedded.EngineException;
import java.io.IOException;
import java.io.PrintWriter;
import java.nio.charset.Charset;
import java.util.Map;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.ParseResult;
import picocli.CommandLine.ScopeType;

/** The entry point. */
@Command(
        name = "hapax",
        description = "A gateway in front of ClickHouse that stores each key exactly once.",
        footer = "%nEvery option can also be set as a variable: --data is HAPAX_DATA.",
        mixinStandardHelpOptions = true,
        versionProvider = Main.Version.class,
        scope = ScopeType.INHERIT,
        sortOptions = false,
        abbreviateSynopsis = true,
        usageHelpWidth = 110,
        subcommands = {
            ServeCommand.class,
            DoctorCommand.class,
            DemoCommand.class,
            GuardCommand.class,
            LoadCommand.class,
            StatusCommand.class,
            VerifyCommand.class,
            DeduplicateCommand.class,
            ExportCommand.class,
            ApplyCommand.class,
            UdfCommand.class
        })
public final class Main {
    static final int OK = 0;
    static final int FAILED = 1;
    static final int MISUSED = 2;

    /** The command ran, and found something that needs attention. */
    static final int NEEDS_ATTENTION = 3;

    private Main() {}

    @SuppressWarnings("SystemConsoleNull") // Java 17 has no other test, and 25 returns null again.
    public static void main(String[] arguments) {
        var terminal = new Terminal(
                new PrintWriter(System.out, true, Charset.defaultCharset()),
                new PrintWriter(System.err, true, Charset.defaultCharset()),
                System.console() != null);
        System.exit(run(terminal, System.getenv(), arguments));
    }

    /** Returns the exit status. */
    static int run(Terminal terminal, Map<String, String> environment, String... arguments) {
        CommandLine root = new CommandLine(new Main())
                .setOut(terminal.out())
                .setErr(terminal.err())
                .setCaseInsensitiveEnumValuesAllowed(true)
                .registerConverter(Remember.class, Remember::new)
                .setExpandAtFiles(false);
        var problems = new Problems(terminal);
        ParseResult parsed = new Arguments(root, environment, problems).parse(arguments);
        if (CommandLine.printHelpIfRequested(parsed)) {
            return OK;
        }
        try {
            if (parsed.hasSubcommand()) {
                var command = (Subcommand) parsed.subcommand().commandSpec().userObject();
                command.check(problems);
                return problems.report() ? MISUSED : command.run(terminal);
            }
            if (!problems.report()) {
                root.usage(terminal.err());
            }
            return MISUSED;
        } catch (IOException | EngineException | InterruptedException failure) {
            terminal.complain(String.valueOf(failure.getMessage()));
            return FAILED;
        }
    }

    static final class Version implements CommandLine.IVersionProvider {
        @Override
        public String[] getVersion() {
            return new String[] {"hapax " + Main.class.getPackage().getImplementationVersion()};
        }
    }
}
