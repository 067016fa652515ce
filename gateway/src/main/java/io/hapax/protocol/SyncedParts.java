package io.hapax.protocol;

import com.fasterxml.jackson.annotation.JsonSetter;
import com.fasterxml.jackson.annotation.Nulls;
import io.hapax.parts.PartFilter;
import io.hapax.parts.PartList;
import io.hapax.parts.PartTracker;
import io.hapax.parts.ServerClock;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * The state of the table that a checkpoint accounts for. It is stored as JSON under these names.
 *
 * @param unread selects those of the parts whose keys may be missing from the checkpoint; null for none
 * @param needsScan whether rows have been removed, and no scan has yet found out which
 * @param duplicateRows rows whose key another row has too
 * @param viewsCompleteAt the second up to which every commit's views are known to have followed; 0 for the clock's
 * @param viewsBehind whether a view is known to lack rows of keys that are still pending
 * @param last whether its writer shut down cleanly, and wrote nothing afterwards
 * @param marks one for each bucket of a primary-key table
 */
public record SyncedParts(
        String tableUuid,
        String keyTypes,
        PartList parts,
        ServerClock clock,
        @Nullable PartFilter unread,
        boolean needsScan,
        long duplicateRows,
        long viewsCompleteAt,
        boolean viewsBehind,
        boolean last,
        @JsonSetter(nulls = Nulls.AS_EMPTY) List<BucketPosition> marks) {

    /** How far a bucket of a primary-key table has come. */
    public record BucketPosition(long offset, long idsBefore, long idsUsed) {}

    public PartTracker tracker() {
        return new PartTracker(parts, clock, Optional.ofNullable(unread));
    }
}
