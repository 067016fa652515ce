package io.hapax.cli;

import io.hapax.engine.EngineException;
import java.io.IOException;
import java.util.Locale;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Model.ArgSpec;
import picocli.CommandLine.Model.OptionSpec;
import picocli.CommandLine.ParseResult;
import picocli.CommandLine.ScopeType;

/** The entry point. Every option can also be given as a variable: {@code --data} is {@code HAPAX_DATA}. */
@Command(
        name = "hapax",
        description = "A gateway in front of ClickHouse that stores each key exactly once.",
        footer = "%nEvery option can also be set as a variable: --data is HAPAX_DATA.",
        mixinStandardHelpOptions = true,
        versionProvider = Main.Version.class,
        scope = ScopeType.INHERIT,
        subcommands = {Serve.class, Demo.class})
public final class Main {
    private Main() {}

    public static void main(String[] arguments) {
        System.exit(new CommandLine(new Main())
                .setCaseInsensitiveEnumValuesAllowed(true)
                .setDefaultValueProvider(Main::fromEnvironment)
                .setExecutionExceptionHandler(Main::report)
                .execute(arguments));
    }

    private static @Nullable String fromEnvironment(ArgSpec argument) {
        return argument instanceof OptionSpec option && !option.usageHelp() && !option.versionHelp()
                ? System.getenv("HAPAX_"
                        + option.longestName().substring(2).replace('-', '_').toUpperCase(Locale.ROOT))
                : null;
    }

    /** A stack trace is for bugs alone. */
    private static int report(Exception failure, CommandLine command, ParseResult parsed) throws Exception {
        if (failure instanceof IOException
                || failure instanceof EngineException
                || failure instanceof IllegalArgumentException) {
            command.getErr().println("hapax: " + failure.getMessage());
            return 1;
        }
        throw failure;
    }

    static final class Version implements CommandLine.IVersionProvider {
        @Override
        public String[] getVersion() {
            return new String[] {"hapax " + Main.class.getPackage().getImplementationVersion()};
        }
    }
}
