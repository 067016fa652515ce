package io.hapax.load.benchmark;

import io.hapax.load.report.Markdown;
import io.hapax.load.report.Page;
import io.hapax.load.report.Target;
import io.hapax.load.rig.Endpoint;
import io.hapax.load.rig.Gateway;
import io.hapax.load.rig.Rig;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;

/** What a section works with, and where it puts what it finds. */
record Bench(Rig rig, Scale scale, Page page, Markdown text, List<Target> targets) {
    Gateway startGateway(Endpoint clickHouse) throws IOException, InterruptedException {
        return new Gateway(rig.newDirectory("gateway"), clickHouse);
    }

    void target(String measure, String goal, String result, Target.Verdict verdict) {
        targets.add(new Target(measure, goal, result, verdict));
    }

    /** Goes in the heading of every figure that ClickHouse's speed decides. */
    String engineLabel() {
        return rig.emulated() ? "emulated ClickHouse" : "ClickHouse";
    }

    static void progress(String message) {
        System.err.println("  " + message);
    }

    static double median(double[] values) {
        return Arrays.stream(values).sorted().toArray()[values.length / 2];
    }

    static void checkEqual(String what, Object found, Object expected) {
        if (!found.equals(expected)) {
            throw new IllegalStateException(what + " is " + found + ", not " + expected);
        }
    }

    /** For all clients together. An emulated engine's few would leave each client a single one. */
    int concurrentBatches() {
        return scale.engineBatches() * (rig.emulated() ? Traffic.CLIENTS : 1);
    }
}
