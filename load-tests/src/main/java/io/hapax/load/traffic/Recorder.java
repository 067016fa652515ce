package io.hapax.load.traffic;

import io.vertx.core.json.JsonObject;
import java.io.IOException;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/** Hands out a load's batches and notes how each fared. Thread-safe. */
final class Recorder {
    private final Load load;
    private long taken;
    private long answered;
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

    synchronized void answered(@Nullable String summary) {
        answered++;
        endedAt = System.nanoTime();
        written += summary == null ? 0 : new JsonObject(summary).getLong("written");
    }

    synchronized void failed(@Nullable String answer) {
        failure = answer == null ? "no answer" : answer;
    }

    synchronized Outcome outcome() throws IOException {
        if (failure != null || taken == 0 || answered != taken) {
            throw new IOException("%d of %d inserts succeeded: %s".formatted(answered, taken, failure));
        }
        return new Outcome(
                taken * load.workload().rows(),
                load.workload().storedAfter(taken),
                written,
                Duration.ofNanos(endedAt - beganAt));
    }
}
