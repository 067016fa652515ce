package io.hapax.protocol;

import io.hapax.api.Doubt;
import io.hapax.api.GuardException;
import io.hapax.api.GuardStatus;
import io.hapax.parts.TableSnapshot;
import java.io.IOException;
import java.util.List;
import java.util.Optional;

/**
 * What the owner keeps in memory of its table; each kind of table has its own. It lasts as long as no other gateway writes
 * the table. Only the coordinator's thread calls it, unless a method says otherwise.
 */
public interface TableState {

    /** What a state starts from. */
    record Restored(Dictionaries dictionaries, Optional<Checkpoint> checkpoint, boolean keysLost, List<Doubt> doubts) {}

    /** Why a snapshot is taken. */
    enum Reason {
        /** A request needs to know that no row has been removed. */
        REQUEST,
        /** The table seems to have changed, so new rows are to be accounted for. */
        POLL,
        /** A statement may have changed the table, and requests wait to see its effect. */
        STATEMENT
    }

    /** What recovery does about commits that may still land on a replica that is down. */
    enum LateCommits {
        /** The state serves meanwhile, also while only that replica has some parts. */
        TOLERATED,
        /** They are idempotent, so they are sent again. Then recovery waits for every part. */
        RESENT,
        /** Recovery waits for that replica or its drop, and for every part. */
        AWAITED
    }

    /** Is told the progress of a long read, and may cancel it by throwing. */
    interface Progress {
        void advanced(long read, long expected) throws IOException;
    }

    /** How many commits may be in flight; at most {@link Session#FOR_COMMITS}. */
    int parallelCommits();

    LateCommits lateCommits();

    /**
     * Catches up with the table. No write is in flight, and none can still land unless it is {@link LateCommits#TOLERATED}.
     *
     * @throws OutdatedKeysException if a new state must take this one's place
     */
    TableSnapshot recover(Session session, Progress progress) throws IOException;

    /** Takes a snapshot and applies it while commits go on. It may close the queue, to have {@link #recover} called. */
    TableSnapshot follow(Session session, CommitQueue commits, Reason reason) throws IOException;

    /** Whether {@link #follow} is due even if no request waits for a snapshot. */
    boolean isDue();

    /** Rises with every change that a checkpoint would record. */
    long revision();

    /**
     * The state as it is now. The manifests and the sequence are left for the caller to fill in.
     *
     * @param last whether nothing will be written afterwards
     */
    Checkpoint capture(boolean last);

    /** Any thread may ask. */
    GuardStatus.Contents contents();

    /** Ends its background work, and fails those who wait for that. */
    void close(GuardException error);
}
