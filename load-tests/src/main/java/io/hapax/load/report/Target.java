package io.hapax.load.report;

/** A goal of the project, and how one run fared against it. */
public record Target(String measure, String goal, String result, Verdict verdict) {
    public enum Verdict {
        MET("met"),
        MISSED("**missed**"),
        /** An emulated engine decides the figure, so it says nothing about the gateway. */
        EMULATED("emulated, not judged");

        private final String text;

        Verdict(String text) {
            this.text = text;
        }

        public static Verdict of(boolean met) {
            return met ? MET : MISSED;
        }

        public Verdict unless(boolean emulated) {
            return emulated ? EMULATED : this;
        }
    }

    String row() {
        return Markdown.row(measure, goal, result, verdict.text);
    }
}
