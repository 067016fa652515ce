package io.hapax.cli;

import java.util.Arrays;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import org.apache.commons.text.similarity.LevenshteinDistance;
import picocli.CommandLine;
import picocli.CommandLine.MissingParameterException;
import picocli.CommandLine.Model.ArgSpec;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Model.OptionSpec;
import picocli.CommandLine.OverwrittenOptionException;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.ParseResult;

/**
 * Fills a command's options from its arguments, and the rest from variables: {@code --data} is {@code HAPAX_DATA}. No
 * problem quotes a value, since a misplaced one may be a password.
 */
record Arguments(CommandLine root, Map<String, String> environment, Problems problems) {
    private static final String PREFIX = "HAPAX_";

    /** Read by the launcher and the embedded engine. */
    private static final Set<String> WITHOUT_FLAG =
            Set.of("HAPAX_JAVA_OPTS", "HAPAX_NPM_REGISTRY", "HAPAX_ENGINE_SANDBOX");

    private static final String SECRETS = "HAPAX_SECRET_";
    private static final int MAX_TYPOS = 2;

    static String variableOf(String flag) {
        return PREFIX + flag.substring(2).replace('-', '_').toUpperCase(Locale.ROOT);
    }

    ParseResult parse(String... arguments) {
        root.setUnmatchedArgumentsAllowed(true).getCommandSpec().parser().collectErrors(true);
        root.getSubcommands()
                .values()
                .forEach(command -> command.getCommandSpec().parser().collectErrors(true));
        ParseResult parsed = root.parseArgs(arguments);
        for (ParseResult level = parsed; level != null; level = level.subcommand()) {
            level.errors().forEach(this::explain);
            explainUnmatched(level);
            for (OptionSpec option : settable(level.commandSpec())) {
                if (!level.hasMatchedOption(option.longestName())) {
                    fillFromVariable(option);
                }
            }
        }
        findMisspeltVariables();
        return parsed;
    }

    private static List<OptionSpec> settable(CommandSpec command) {
        return command.options().stream()
                .filter(option -> !option.usageHelp() && !option.versionHelp())
                .toList();
    }

    private void fillFromVariable(OptionSpec option) {
        String flag = option.longestName();
        String value = environment.getOrDefault(variableOf(flag), "");
        if (value.isEmpty()) {
            return;
        }
        problems.tookFromVariable(flag);
        try {
            // The copy writes to the same field.
            new CommandLine(CommandSpec.create().addOption(option.toBuilder().build()))
                    .setCaseInsensitiveEnumValuesAllowed(true)
                    .setAllowOptionsAsOptionParameters(true)
                    .parseArgs(flag + "=" + value);
        } catch (ParameterException malformed) {
            problems.add(flag, "give " + expectation(option));
        }
    }

    private void explain(Exception error) {
        if (error instanceof OverwrittenOptionException twice) {
            problems.add(nameOf(twice.getOverwritten()), "given twice; keep one");
        } else if (error instanceof MissingParameterException missing) {
            missing.getMissing()
                    .forEach(lacking -> problems.add(nameOf(lacking), "missing; give " + expectation(lacking)));
        } else if (error instanceof ParameterException wrong && wrong.getArgSpec() != null) {
            problems.add(nameOf(wrong.getArgSpec()), "give " + expectation(wrong.getArgSpec()));
        } else {
            problems.add("The arguments", "they cannot be read; see --help");
        }
    }

    private static String nameOf(ArgSpec argument) {
        return argument instanceof OptionSpec option ? option.longestName() : argument.paramLabel();
    }

    private static String expectation(ArgSpec argument) {
        Class<?> type = argument.type();
        if (type.isEnum()) {
            return "one of " + Arrays.toString(type.getEnumConstants()).toLowerCase(Locale.ROOT);
        }
        if (type == int.class || type == Integer.class) {
            return "a whole number";
        }
        if (type == boolean.class) {
            return "true or false";
        }
        return (argument.isOption() ? "a " + argument.paramLabel() : "one") + " (see --help)";
    }

    private void explainUnmatched(ParseResult level) {
        CommandSpec command = level.commandSpec();
        String help = "see " + command.qualifiedName() + " --help";
        List<String> flags =
                command.options().stream().map(OptionSpec::longestName).toList();
        boolean mayBeValue = false;
        for (String argument : level.unmatched()) {
            if (argument.matches("(?s)--[\\w-]+(=.*)?|-\\w")) {
                String flag = argument.split("=", 2)[0];
                problems.add(flag, "no such option; " + suggestion(flag, flags).orElse(help));
                problems.hasUnknownOption = true;
                mayBeValue = !argument.contains("=");
            } else if (!command.subcommands().isEmpty() && !mayBeValue) {
                Set<String> names = command.subcommands().keySet();
                problems.add(
                        "The command", "unknown; " + suggestion(argument, names).orElse("give one of " + names));
                return;
            } else if (!mayBeValue) {
                problems.add("The arguments", "there are too many; " + help);
            }
        }
    }

    /** A name that resembles none may be another program's, or a secret that a source refers to. */
    private void findMisspeltVariables() {
        var known = new TreeSet<>(WITHOUT_FLAG);
        for (CommandLine command : root.getSubcommands().values()) {
            settable(command.getCommandSpec()).forEach(option -> known.add(variableOf(option.longestName())));
        }
        for (String name : new TreeSet<>(environment.keySet())) {
            if (name.startsWith(PREFIX) && !name.startsWith(SECRETS) && !known.contains(name)) {
                suggestion(name, known)
                        .ifPresentOrElse(
                                meant -> problems.add(name, "no such variable; " + meant),
                                () -> problems.warn(name + " sets no option; --help lists them"));
            }
        }
    }

    /** Ignores a common suffix, so that {@code HAPAX_CLICKHOUSE_URL} suggests {@code HAPAX_CLICKHOUSE}. */
    private static Optional<String> suggestion(String given, Collection<String> names) {
        String bare = given.replaceFirst("(?i)[-_](url|dir|file|path)$", "");
        Comparator<String> byDistance = Comparator.comparing(name -> typos(bare, name));
        return names.stream()
                .min(byDistance)
                .filter(name -> typos(bare, name) <= MAX_TYPOS)
                .map(name -> "did you mean " + name + "?");
    }

    private static int typos(String given, String name) {
        return LevenshteinDistance.getDefaultInstance().apply(given, name);
    }
}
