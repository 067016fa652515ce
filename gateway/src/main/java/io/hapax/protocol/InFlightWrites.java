package io.hapax.protocol;

import io.hapax.api.GuardFutures;
import io.hapax.api.RefusedException;
import java.io.IOException;
import java.util.HashMap;
import java.util.Map;

/**
 * Counts each owner's writes that ClickHouse has not answered. An owner with none can leave a replica that it no longer
 * reaches, since nothing of its own can still land there. Thread-safe.
 */
public final class InFlightWrites {
    private final Map<WriterEpoch, Integer> unanswered = new HashMap<>();

    public synchronized void begin(Session session) {
        unanswered.merge(session.owner(), 1, Integer::sum);
    }

    synchronized void answered(Session session) {
        unanswered.computeIfPresent(session.owner(), (owner, count) -> count == 1 ? null : count - 1);
    }

    /** Any failure but a refusal leaves it unanswered. */
    public <T> T run(Session session, GuardFutures.Task<T> write) throws IOException {
        begin(session);
        try {
            T result = write.run();
            answered(session);
            return result;
        } catch (RefusedException refusal) {
            answered(session);
            throw refusal;
        }
    }

    synchronized boolean areAnswered(WriterEpoch owner) {
        return !unanswered.containsKey(owner);
    }

    synchronized void retired(WriterEpoch owner) {
        unanswered.remove(owner);
    }
}
