package io.hapax.cli;

import java.io.PrintWriter;
import java.util.List;
import java.util.Locale;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/**
 * Where a command writes: results to {@code out}, progress and problems to {@code err}.
 *
 * @param interactive whether a person is watching, so that a line may be redrawn
 */
record Terminal(PrintWriter out, PrintWriter err, boolean interactive) {
    void say(String line) {
        out.println(printable(line));
    }

    void complain(String line) {
        err.println((interactive ? Progress.CLEAR_LINE : "") + "hapax: " + printable(line));
    }

    static String count(long number) {
        return String.format(Locale.ROOT, "%,d", number);
    }

    /** Replaces control characters, so that names and rows cannot send escape sequences to the terminal. */
    static String printable(String text) {
        return text.replaceAll("[\\p{Cc}&&[^\\n\\t]]", "?");
    }

    /** Prints aligned columns: the first ones hold text, and the rest numbers. */
    void list(int textColumns, List<List<String>> rows) {
        String layout = IntStream.range(0, rows.get(0).size())
                .mapToObj(i -> (i < textColumns ? "%-" : "%")
                        + rows.stream().mapToInt(row -> row.get(i).length()).reduce(1, Math::max) + "s")
                .collect(Collectors.joining("  "));
        rows.forEach(row -> say(String.format(layout, row.toArray())));
    }
}
