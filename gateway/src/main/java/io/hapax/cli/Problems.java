package io.hapax.cli;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** What is wrong with a command's options, collected so that one run names it all. */
final class Problems {
    private final Terminal terminal;
    private final List<String> found = new ArrayList<>();
    private final Set<String> fromVariables = new HashSet<>();
    private final Set<String> faulty = new HashSet<>();

    /** After an unknown option, an argument may be that option's value, and so a password that must not be quoted. */
    boolean hasUnknownOption;

    Problems(Terminal terminal) {
        this.terminal = terminal;
    }

    void tookFromVariable(String flag) {
        fromVariables.add(flag);
    }

    /** Names the option as it was given. Only its first problem counts, since others would follow from that. */
    void add(String flag, String problem) {
        if (faulty.add(flag)) {
            found.add((fromVariables.contains(flag) ? Arguments.variableOf(flag) : flag) + ": " + problem);
        }
    }

    /** For an option that is suspicious, but may be intended. */
    void warn(String text) {
        terminal.complain("warning: " + text);
    }

    boolean has(String flag) {
        return faulty.contains(flag);
    }

    void requireWithin(String flag, @Nullable Integer value, int least, int most) {
        if (value != null && (value < least || value > most)) {
            add(flag, "give a number from " + least + " to " + most + ", not " + value);
        }
    }

    void requireTable(String flag, @Nullable String table) {
        if (table != null && !table.matches("(?s)[^.]+\\..+")) {
            add(flag, "name a table with its database, as in billing.usage");
        }
    }

    void requireKey(List<String> key) {
        if (key.isEmpty()) {
            add("--key", "missing; name the columns that identify a row, as in --key metric_id");
        }
    }

    void requireGatewayUrl(String flag, String url) {
        if (Endpoint.parseUrl(url).isEmpty() || url.matches(".*[@?#].*")) {
            add(flag, "give a URL of the form http://host:port, without credentials or parameters");
        }
    }

    /** Returns whether the option names a file that can be read. */
    boolean requireReadable(String flag, Path file) {
        if (!Files.exists(file)) {
            add(flag, "there is no file " + file + "; check the path");
        } else if (Files.isDirectory(file)) {
            add(flag, file + " is a directory; name a file");
        } else if (!Files.isReadable(file)) {
            add(flag, file + " cannot be read; let the user " + System.getProperty("user.name") + " read it");
        }
        return !has(flag);
    }

    /** Prints the problems, and returns whether there are any. */
    boolean report() {
        found.forEach(terminal::complain);
        return !found.isEmpty();
    }
}
