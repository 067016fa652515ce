package io.hapax.load.traffic;

import io.gatling.app.Gatling$;
import io.hapax.load.rig.Endpoint;
import io.hapax.load.rig.Rig;
import java.io.IOException;
import java.time.Duration;

/**
 * One run of the {@linkplain InsertSimulation simulation}: each client sends the workload's next batch as soon as its
 * last is answered and the pace allows, until the batches or the time run out.
 */
public record Load(
        Endpoint target,
        String path,
        Workload workload,
        int clients,
        long batches,
        Duration limit,
        Duration pace,
        boolean keepsConnections) {

    private static final Duration NO_LIMIT = Duration.ofDays(1);

    public static Load ofBatches(Endpoint target, String path, Workload workload, int clients, long batches) {
        return new Load(target, path, workload, clients, batches, NO_LIMIT, Duration.ZERO, true);
    }

    public static Load lasting(Endpoint target, String path, Workload workload, int clients, Duration limit) {
        return new Load(target, path, workload, clients, Long.MAX_VALUE, limit, Duration.ZERO, true);
    }

    public Load paced(Duration interval) {
        return new Load(target, path, workload, clients, batches, limit, interval, keepsConnections);
    }

    public Load reconnecting() {
        return new Load(target, path, workload, clients, batches, limit, pace, false);
    }

    /** Throws if any request fails. */
    public Outcome run() throws IOException {
        var recorder = new Recorder(this);
        String results = Rig.home().resolve("load-tests/target/gatling").toString();
        // Gatling makes the simulation itself, from a class name.
        synchronized (Load.class) {
            InsertSimulation.NEXT.set(recorder);
            Gatling$.MODULE$.fromArgs(new String[] {
                "--simulation", InsertSimulation.class.getName(), "--results-folder", results, "--no-reports"
            });
        }
        return recorder.outcome();
    }
}
