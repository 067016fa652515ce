package io.hapax.guard;

import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A guard, as an operator sees it.
 *
 * @param message why inserts are not being served
 */
public record GuardStatus(
        State state, @Nullable String message, @Nullable Progress progress, Contents contents, Activity activity) {

    public enum State {
        STARTING,
        /** Loading the dictionary or reading the table's keys. */
        READING,
        READY,
        /** Will serve again by itself. */
        UNAVAILABLE,
        /** Another gateway writes the table. */
        STANDING_BY,
        /** Needs someone to mend the table or the guard. */
        STOPPED
    }

    public record Progress(long rowsRead, long rowsExpected) {}

    /**
     * As of the last look at the table.
     *
     * @param duplicateRows rows in the table whose key another row has too; they came around the gateway
     * @param unfinishedCommits commits that the table has taken and a view has not
     */
    public record Contents(long keys, long indexBytes, long duplicateRows, int unfinishedCommits, List<Doubt> doubts) {
        static final Contents NONE = new Contents(0, 0, 0, 0, List.of());
    }

    /**
     * Since the gateway started.
     *
     * @param fences take-overs, the one at the start included
     * @param catchUps reads of the table's new rows
     * @param rebuilds reads of the whole table
     */
    public record Activity(
            long received,
            long written,
            long duplicates,
            long queuedBytes,
            long fences,
            long catchUps,
            long rebuilds) {}
}
