package io.hapax.load.traffic;

import io.vertx.core.json.JsonObject;
import java.io.IOException;
import java.time.Duration;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/** Hands out a load's batches and notes how each fared. Thread-safe. */
final class Recorder {
    private final Load load;
    private final LongStream.Builder latencies = LongStream.builder();
    private long taken;
    private long written;
    private long beganAt;
    private long endedAt;
    private @Nullable String failure;

    Recorder(Load load) {
        this.load = load;
    }

    Load load() {
        return load;
    }

    /** The next batch's number, or -1 when the run is over. */
    synchronized long takeBatch() {
        long now = System.nanoTime();
        if (taken == 0) {
            beganAt = now;
        }
        boolean over = failure != null
                || taken == load.batches()
                || now - beganAt > load.limit().toNanos();
        return over ? -1 : taken++;
    }

    synchronized void answered(long sentAt, long answeredAt, @Nullable String summary) {
        latencies.add(answeredAt - sentAt);
        endedAt = answeredAt;
        written += summary == null ? 0 : new JsonObject(summary).getLong("written");
    }

    synchronized void failed(@Nullable String answer) {
        failure = answer == null ? "no answer" : answer;
    }

    synchronized Outcome outcome() throws IOException {
        long[] sorted = latencies.build().sorted().toArray();
        if (failure != null || taken == 0 || sorted.length != taken) {
            throw new IOException("%d of %d inserts succeeded: %s".formatted(sorted.length, taken, failure));
        }
        return new Outcome(
                taken * load.workload().rows(),
                load.workload().storedAfter(taken),
                written,
                Duration.ofNanos(endedAt - beganAt),
                Duration.ofNanos(sorted[sorted.length / 2]),
                Duration.ofNanos(sorted[(int) (sorted.length * 0.99)]));
    }
}
