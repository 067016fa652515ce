package io.hapax.load.report;

import java.time.Duration;
import java.util.Collections;
import java.util.Locale;

/** One section's text, built from paragraphs and tables. */
public final class Markdown {
    private final StringBuilder text = new StringBuilder();

    public void paragraph(String paragraph) {
        text.append('\n').append(paragraph).append('\n');
    }

    /** Every column but the first holds figures. */
    public void table(String... headings) {
        text.append('\n').append(row(headings));
        text.append("|---|").append(String.join("", Collections.nCopies(headings.length - 1, "--:|")));
        text.append('\n');
    }

    public void add(String... cells) {
        text.append(row(cells));
    }

    static String row(String... cells) {
        return "| " + String.join(" | ", cells) + " |\n";
    }

    public static String whole(double value) {
        return String.format(Locale.ROOT, "%,.0f", value);
    }

    public static String decimal(double value) {
        return String.format(Locale.ROOT, value < 10 ? "%.2f" : "%,.1f", value);
    }

    public static String times(double ratio) {
        return decimal(ratio) + "x";
    }

    public static String millis(Duration duration) {
        return decimal(duration.toNanos() / 1e6) + " ms";
    }

    @Override
    public String toString() {
        return text.toString();
    }
}
