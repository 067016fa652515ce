package io.hapax.load;

import io.hapax.load.benchmark.BenchmarkCommand;
import io.hapax.load.soak.SoakCommand;
import picocli.CommandLine;
import picocli.CommandLine.Command;

@Command(
        name = "load-tests/run",
        mixinStandardHelpOptions = true,
        subcommands = {BenchmarkCommand.class, SoakCommand.class})
public final class Main {
    private Main() {}

    public static void main(String[] arguments) {
        System.exit(new CommandLine(new Main()).execute(arguments));
    }
}
