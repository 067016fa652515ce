package io.hapax.load.report;

/** A goal of the project, and how one run fared against it. */
public record Target(String measure, String goal, String result, boolean met) {
    String row() {
        return Markdown.row(measure, goal, result + (met ? "" : ", **missed**"));
    }
}
