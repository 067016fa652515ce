package io.hapax.load.benchmark;

import io.hapax.load.report.Markdown;
import io.hapax.load.report.Page;
import io.hapax.load.report.Target;
import io.hapax.load.rig.Endpoint;
import io.hapax.load.rig.Gateway;
import io.hapax.load.rig.Rig;
import io.hapax.load.traffic.Outcome;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.Callable;

/** What a section works with, and where it puts what it finds. */
record Bench(Rig rig, Scale scale, Page page, Markdown text, List<Target> targets) {
    Gateway startGateway(Endpoint clickHouse) throws IOException, InterruptedException {
        return new Gateway(rig.newDirectory("gateway"), clickHouse);
    }

    void target(String measure, String goal, String result, boolean met) {
        targets.add(new Target(measure, goal, result, met));
    }

    void atLeast(String measure, double goal, double ratio) {
        target(measure, "≥ " + goal + "x", Markdown.times(ratio), ratio >= goal);
    }

    void atMost(String measure, double goal, double ratio) {
        target(measure, "≤ " + goal + "x", Markdown.times(ratio), ratio <= goal);
    }

    /** Adds a line to the section's table, and shows it at once. */
    void add(String... cells) {
        text.add(cells);
        progress(String.join("  ", cells));
    }

    /** It waits for a checkpoint afterwards, so that a run pays for storing its keys. */
    Cost cost(Gateway gateway, Callable<Outcome> inserts) throws Exception {

        return Cost.of(rig.engineCpu(), gateway.cpu(), () -> {
            Outcome outcome = inserts.call();
            Thread.sleep(scale.checkpoint().toMillis());
            return outcome;
        });
    }

    static void progress(String message) {
        System.err.println("  " + message);
    }

    static double median(double[] values) {
        return Arrays.stream(values).sorted().toArray()[values.length / 2];
    }

    interface Measurement<T> {
        double of(T subject) throws Exception;
    }

    /** The subjects take turns, so that none is measured on colder code or a smaller table than the others. */
    static <T> double[] mediansInTurns(List<T> subjects, int warmUpRounds, int rounds, Measurement<T> measurement)
            throws Exception {
        var values = new double[subjects.size()][warmUpRounds + rounds];
        for (int round = 0; round < warmUpRounds + rounds; round++) {
            for (int i = 0; i < subjects.size(); i++) {
                values[i][round] = measurement.of(subjects.get(i));
            }
        }
        return Arrays.stream(values)
                .mapToDouble(all -> median(Arrays.copyOfRange(all, warmUpRounds, all.length)))
                .toArray();
    }

    static void checkEqual(String what, Object found, Object expected) {
        if (!found.equals(expected)) {
            throw new IllegalStateException(what + " is " + found + ", not " + expected);
        }
    }
}
