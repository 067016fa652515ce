package io.hapax.dedup;

import io.hapax.parts.Definition;
import io.hapax.parts.PartFilter;
import io.hapax.parts.TableSnapshot;

/**
 * What the last snapshot showed of the table. A request reads this before it decides any key.
 *
 * @param unsynced selects the parts that may hold keys which are not known, or not verified
 * @param hasForeignRows whether those parts may hold rows that did not come through the gateway. New keys are then looked
 *     for in them before they are stored.
 * @param epoch rises whenever a key that counted as verified may have lost its row, or is about to
 */
record SyncStatus(TableSnapshot snapshot, PartFilter unsynced, boolean hasForeignRows, long epoch) {

    /** Among 2 million rows a key is found in some tens of milliseconds. */
    private static final long NEWEST_ROWS = 2_000_000;

    Definition definition() {
        return snapshot.definition();
    }

    /** Selects the parts in which a retry's keys most likely are. */
    PartFilter newest() {
        return snapshot.parts().newest(NEWEST_ROWS).or(unsynced);
    }

    /** Whether the second filter selects a part that the first does not. */
    boolean reachesFurther(PartFilter first, PartFilter second) {
        return snapshot.parts().data().anyMatch(part -> second.selects(part) && !first.selects(part));
    }
}
