package io.hapax.admin;

import io.hapax.api.DedupTable;
import io.hapax.api.GuardStatus;
import io.hapax.api.UnavailableException;
import io.hapax.tables.Tables;
import io.vertx.core.http.HttpMethod;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Each guard's counts over the last quarter of an hour, so that the charts have a past when the page opens. Thread-safe. */
final class History {
    static final Duration INTERVAL = Duration.ofSeconds(2);
    private static final int MAX_SAMPLES = 451;

    /** @param time milliseconds since 1970 */
    record Sample(long time, long received, long duplicates) {}

    private final Tables guards;
    private Map<DedupTable, Deque<Sample>> samples = Map.of();

    History(Tables guards) {
        this.guards = guards;
    }

    List<Endpoint> endpoints() {
        return List.of(new Endpoint(HttpMethod.GET, "/admin/tables/{table}/history", this::show));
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
            return guards.all();
        } catch (UnavailableException notYetLoaded) {
            return List.of();
        }
    }

    private Answer show(AdminCall call) throws IOException {
        call.caller().require("SHOW TABLES", call.table());
        return Answer.json(200, Map.of("samples", samplesOf(TableCalls.guardOf(guards, call))));
    }

    private synchronized List<Sample> samplesOf(DedupTable guard) {
        return List.copyOf(samples.getOrDefault(guard, new ArrayDeque<>()));
    }
}
