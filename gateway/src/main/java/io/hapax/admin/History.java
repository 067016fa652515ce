package io.hapax.admin;

import io.hapax.api.DedupTable;
import io.hapax.api.GuardStatus;
import io.hapax.api.UnavailableException;
import io.hapax.tables.Tables;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Samples each table's row counts for the status page's charts, and keeps 15 minutes of them. Thread-safe. */
final class History {
    static final Duration INTERVAL = Duration.ofSeconds(2);
    private static final int MAX_SAMPLES = 451;

    /** @param time milliseconds since 1970 */
    record Sample(long time, long received, long duplicates) {}

    private final Tables tables;
    private Map<DedupTable, Deque<Sample>> samples = Map.of();

    History(Tables tables) {
        this.tables = tables;
    }

    void addTo(Routes routes) {
        routes.get("/admin/tables/:table/history", this::show);
    }

    /** Never blocks. */
    synchronized void sample() {
        var next = new HashMap<DedupTable, Deque<Sample>>();
        for (DedupTable guard : running()) {
            GuardStatus.Activity activity = guard.status().activity();
            Deque<Sample> own = samples.getOrDefault(guard, new ArrayDeque<>());
            own.add(new Sample(System.currentTimeMillis(), activity.received(), activity.duplicates()));
            if (own.size() > MAX_SAMPLES) {
                own.remove();
            }
            next.put(guard, own);
        }
        samples = next;
    }

    private List<DedupTable> running() {
        try {
            return tables.all();
        } catch (UnavailableException notYetLoaded) {
            return List.of();
        }
    }

    private Response show(AdminCall call) throws IOException {
        call.caller().require("SHOW TABLES", call.table());
        return Response.ok(Map.of("samples", samplesOf(call.guard())));
    }

    private synchronized List<Sample> samplesOf(DedupTable guard) {
        return List.copyOf(samples.getOrDefault(guard, new ArrayDeque<>()));
    }
}
