package io.hapax.api;

import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A guard, as an operator sees it.
 *
 * @param message why inserts are not being served
 * @param failures null unless inserts have failed of late
 * @param audit null without one
 */
public record GuardStatus(
        State state,
        @Nullable String message,
        @Nullable Progress progress,
        Contents contents,
        Activity activity,
        InsertFailures.@Nullable Recent failures,
        AuditTrail.@Nullable Status audit) {

    private static final List<State> SEVERITY =
            List.of(State.READY, State.STANDING_BY, State.STARTING, State.READING, State.UNAVAILABLE, State.STOPPED);

    /** A status without figures. */
    public static GuardStatus of(State state, @Nullable String message) {
        return new GuardStatus(state, message, null, Contents.NONE, new Counters().snapshot(), null, null);
    }

    /** This status, with the name of a shard before its message. */
    public GuardStatus forShard(String shard) {
        return new GuardStatus(
                state, message == null ? null : shard + ": " + message, progress, contents, activity, failures, audit);
    }

    /** Combines two shards: the worse state, and the sums of the figures. */
    public GuardStatus plus(GuardStatus other) {
        GuardStatus worse = SEVERITY.indexOf(other.state) > SEVERITY.indexOf(state) ? other : this;
        return new GuardStatus(
                worse.state,
                worse.message,
                worse.progress,
                contents.plus(other.contents),
                activity.plus(other.activity),
                failures == null ? other.failures : failures,
                audit);
    }

    public enum State {
        STARTING,
        /** Loading the dictionary or reading the table's keys. */
        READING,
        READY,
        /** Will serve again by itself. */
        UNAVAILABLE,
        /** Another gateway writes the table. */
        STANDING_BY,
        /** An operator must fix the table or the guard. */
        STOPPED
    }

    public record Progress(long rowsRead, long rowsExpected) {}

    /**
     * What is known of the table now.
     *
     * @param duplicateRows rows in the table whose key another row has too; they were inserted directly
     * @param unfinishedCommits requests whose rows are in the table, but not yet in all views
     * @param attention what a person should look into, though inserts are served; a sentence each
     */
    public record Contents(
            long keys,
            long indexBytes,
            long duplicateRows,
            int unfinishedCommits,
            List<Doubt> doubts,
            List<String> attention) {
        public static final Contents NONE = new Contents(0, 0, 0, 0, List.of(), List.of());

        Contents plus(Contents other) {
            return new Contents(
                    keys + other.keys,
                    indexBytes + other.indexBytes,
                    duplicateRows + other.duplicateRows,
                    unfinishedCommits + other.unfinishedCommits,
                    Stream.concat(doubts.stream(), other.doubts.stream()).toList(),
                    Stream.concat(attention.stream(), other.attention.stream())
                            .distinct()
                            .toList());
        }
    }

    /**
     * Counts since the gateway started.
     *
     * @param removed rows that were refused, as in {@link InsertResult}
     * @param fences take-overs, the one at the start included
     * @param catchUps reads of the table's new rows
     * @param rebuilds reads of the whole table
     */
    public record Activity(
            long received,
            long written,
            long duplicates,
            long removed,
            long failedInserts,
            long queuedBytes,
            long fences,
            long catchUps,
            long rebuilds) {

        Activity plus(Activity other) {
            return new Activity(
                    received + other.received,
                    written + other.written,
                    duplicates + other.duplicates,
                    removed + other.removed,
                    failedInserts + other.failedInserts,
                    queuedBytes + other.queuedBytes,
                    fences + other.fences,
                    catchUps + other.catchUps,
                    rebuilds + other.rebuilds);
        }
    }
}
