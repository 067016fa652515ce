package io.hapax.guard;

import java.io.IOException;
import java.util.HashMap;
import java.util.Map;

/**
 * Counts each owner's writes that ClickHouse has not answered. An owner with none can leave a replica that it no longer
 * reaches, since nothing of its own can still land there. Thread-safe.
 */
final class Writes {
    private final Map<Owner, Integer> unanswered = new HashMap<>();

    interface Write {
        void run() throws IOException;
    }

    synchronized void begin(Session session) {
        unanswered.merge(session.owner(), 1, Integer::sum);
    }

    synchronized void answered(Session session) {
        unanswered.computeIfPresent(session.owner(), (owner, count) -> count == 1 ? null : count - 1);
    }

    /** Any failure but a refusal leaves it unanswered. */
    void run(Session session, Write write) throws IOException {
        begin(session);
        try {
            write.run();
        } catch (RefusedException refusal) {
            answered(session);
            throw refusal;
        }
        answered(session);
    }

    synchronized boolean areAnswered(Owner owner) {
        return !unanswered.containsKey(owner);
    }

    synchronized void retired(Owner owner) {
        unanswered.remove(owner);
    }
}
