package io.hapax.protocol;

import io.hapax.api.GuardFutures;
import io.hapax.api.RefusedException;
import java.io.IOException;
import java.util.HashMap;
import java.util.Map;

/**
 * Counts each epoch's writes that ClickHouse has not answered. A gateway may leave a replica that is down if its epoch has
 * none, since nothing can still land there. Thread-safe.
 */
public final class InFlightWrites {
    private final Map<WriterEpoch, Integer> unanswered = new HashMap<>();

    public synchronized void begin(Session session) {
        unanswered.merge(session.epoch(), 1, Integer::sum);
    }

    synchronized void answered(Session session) {
        unanswered.computeIfPresent(session.epoch(), (epoch, count) -> count == 1 ? null : count - 1);
    }

    /** Runs the write. Any failure but ClickHouse's refusal leaves it unanswered. */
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

    synchronized boolean areAnswered(WriterEpoch epoch) {
        return !unanswered.containsKey(epoch);
    }

    synchronized void retired(WriterEpoch epoch) {
        unanswered.remove(epoch);
    }
}
