package io.hapax.cli;

import java.io.PrintWriter;
import java.util.Locale;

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

    /** Names and rows come from others, and must not steer the terminal. */
    static String printable(String text) {
        return text.replaceAll("[\\p{Cc}&&[^\\n\\t]]", "?");
    }
}
