package io.hapax.load.benchmark;

import io.hapax.load.traffic.Workload;
import java.util.function.Function;
import java.util.stream.Stream;

/** The large-batch workloads, in the order in which every contender meets them. */
enum Traffic {
    FEW_DUPLICATES("New keys, 1% duplicates"),
    HALF_DUPLICATES("New keys, 50% duplicates"),
    IN_ORDER("Replay in order"),
    SHUFFLED("Replay shuffled");

    static final int CLIENTS = 4;

    final String title;

    Traffic(String title) {
        this.title = title;
    }

    Workload after(long stored) {
        return switch (this) {
            case FEW_DUPLICATES -> new Workload.Fresh(stored, Workload.BATCH_ROWS, 1);
            case HALF_DUPLICATES -> new Workload.Fresh(stored, Workload.BATCH_ROWS, 50);
            case IN_ORDER -> new Workload.Replay(stored, Workload.BATCH_ROWS, false);
            case SHUFFLED -> new Workload.Replay(stored, Workload.BATCH_ROWS, true);
        };
    }

    /** A table's line, with one cell for each workload. */
    static String[] line(String first, Function<Traffic, String> cell) {
        return Stream.concat(Stream.of(first), Stream.of(values()).map(cell)).toArray(String[]::new);
    }
}
