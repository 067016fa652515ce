package io.hapax.parts;

import java.io.IOException;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;

/**
 * Follows a table's parts from one snapshot to the next, and sums up what has come since its keys were last accounted for.
 * For one thread.
 */
public final class PartTracker {
    private PartList parts;
    private ServerClock clock;

    /** The second from which inactive parts have not been asked for. */
    private long retracedUpTo;

    private PartFilter unsynced;
    private long addedRows;
    private boolean exact;
    private boolean gapless;
    private long inactiveParts;

    public interface History {
        /**
         * Lists the parts that became inactive at or after that second.
         *
         * @param withHashes without them, no two parts seem to have the same files, and none seems masked
         */
        InactiveParts inactiveSince(long time, boolean withHashes) throws IOException;
    }

    /** For a table that has never been seen. */
    public PartTracker() {
        this(PartList.NONE, new ServerClock(0, 0), Optional.empty());
    }

    /** @param unsynced selects the parts whose keys are not accounted for, if there are any */
    public PartTracker(PartList parts, ServerClock clock, Optional<PartFilter> unsynced) {
        this.parts = parts;
        this.clock = clock;
        this.retracedUpTo = clock.time();
        this.unsynced = unsynced.orElseGet(parts::later);
        this.exact = unsynced.isEmpty();
    }

    /**
     * Moves on to the snapshot. If it throws, nothing has changed.
     *
     * @param counting whether the caller will take equal row counts as proof that only its own rows came. Rows that were
     *     dropped unseen, and replaced by as many others, then show only in the empty part that a drop leaves.
     */
    public PartChanges advance(TableSnapshot now, History history, boolean counting) throws IOException {
        var changes = new PartChanges(parts, now, List.of());
        if (counting
                || changes.isAmbiguous()
                || !changes.isExact()
                || !changes.rewritten().isEmpty()) {
            InactiveParts inactive = history.inactiveSince(retracedUpTo - 1, hasNewVersions(now.parts()));
            changes = new PartChanges(parts, now, inactive.recent());
            inactiveParts = inactive.total();
            retracedUpTo = now.clock().time();
        }
        unsynced = unsynced.including(changes.unread()).or(now.parts().later());
        addedRows += changes.addedRows();
        exact &= changes.isExact();
        gapless &= changes.isGapless();
        if (now.clock().restartedSince(clock)) {
            // Block numbers may have been given out again, so only its hash identifies a part.
            Set<String> hashes = parts.data().map(Part::hash).collect(Collectors.toSet());
            distrust(now.parts()
                    .data()
                    .filter(part -> !hashes.contains(part.hash()))
                    .toList());
        }
        parts = now.parts();
        clock = now.clock();
        return changes;
    }

    /** Only a mutation can mask rows, or give a part another name and leave its files alone, which a hash then shows. */
    private boolean hasNewVersions(PartList now) {
        var known = new HashSet<>(parts.all());
        return now.all().stream().anyMatch(part -> part.version() != part.minBlock() && !known.contains(part));
    }

    /** Starts again, for another table under the same name. The filter selects what is to be read of it. */
    public void startOver(TableSnapshot now, PartFilter unread) {
        parts = now.parts();
        clock = now.clock();
        retracedUpTo = clock.time();
        unsynced = unread;
        addedRows = 0;
        exact = false;
    }

    /** Makes these parts count as unread again. */
    public void distrust(PartFilter filter) {
        unsynced = unsynced.or(filter);
        exact = false;
    }

    public void distrust(List<Part> changed) {
        distrust(unsynced.including(changed));
    }

    /** Starts the sums anew. The caller must read or count the keys of the {@link #unsynced} parts. */
    public void markSynced() {
        unsynced = parts.later();
        addedRows = 0;
        exact = true;
        gapless = !parts.replicated();
    }

    /** Selects the parts that have come or changed since {@link #markSynced}, and all that come later. */
    public PartFilter unsynced() {
        return unsynced;
    }

    /** Whether {@link #unsynced} selects any part. */
    public boolean hasUnsynced() {
        return parts.data().anyMatch(unsynced::selects);
    }

    public long addedRows() {
        return addedRows;
    }

    /** As {@link PartChanges#isExact}. */
    public boolean isExact() {
        return exact;
    }

    /** Whether {@link PartChanges#isGapless} has held since {@link #markSynced}. */
    public boolean isGapless() {
        return gapless;
    }

    /** How many inactive parts the table had when they were last listed. */
    public long inactiveParts() {
        return inactiveParts;
    }

    public PartList parts() {
        return parts;
    }

    public ServerClock clock() {
        return clock;
    }
}
