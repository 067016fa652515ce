package io.hapax.protocol;

import io.hapax.api.GuardFutures;
import io.hapax.api.RefusedException;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.function.Predicate;

/**
 * Tracks each epoch's writes that ClickHouse has not answered. A gateway may leave a replica that is down if its epoch has
 * none there, or only <em>late commits</em>: those that it has given up waiting for, and whose rows it knows. Checkpoints are
 * not tracked, since a late one is outranked by its successors. Thread-safe.
 */
public final class InFlightWrites {
    private final Map<WriterEpoch, Integer> unanswered = new HashMap<>();
    private final List<LateCommit> late = new ArrayList<>();

    /**
     * A commit that may still land.
     *
     * @param expiryNanos when its {@link Outcome.InDoubt#expiry} ends
     */
    public record LateCommit(WriterEpoch epoch, Commit commit, OptionalLong expiryNanos) {}

    public synchronized void begin(Session session) {
        unanswered.merge(session.epoch(), 1, Integer::sum);
    }

    synchronized void answered(Session session) {
        unanswered.computeIfPresent(session.epoch(), (epoch, count) -> count == 1 ? null : count - 1);
    }

    synchronized void add(LateCommit commit) {
        late.add(commit);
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

    /** Whether the epoch has unanswered writes other than late commits. */
    synchronized boolean hasOtherWrites(WriterEpoch epoch) {
        return unanswered.containsKey(epoch);
    }

    synchronized List<LateCommit> late(Predicate<LateCommit> wanted) {
        return late.stream().filter(wanted).toList();
    }

    /** The sendings of this commit that may still land. */
    public List<LateCommit> copiesOf(Commit commit) {
        return late(copy -> copy.commit.token().equals(commit.token()));
    }

    /** Stops tracking a commit whose late copies can no longer change anything. */
    public synchronized void dismiss(Commit commit) {
        late.removeIf(copy -> copy.commit.token().equals(commit.token()));
    }

    /** Forgets the writes of epochs that have been retired. */
    synchronized void retired(Predicate<WriterEpoch> epochs) {
        unanswered.keySet().removeIf(epochs);
        late.removeIf(commit -> epochs.test(commit.epoch));
    }
}
