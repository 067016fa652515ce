package io.hapax.guard;

/**
 * The table at one moment.
 *
 * @param mutating whether a DELETE or UPDATE has been accepted and is not yet done
 */
public record Look(Definition definition, Parts parts, boolean mutating, ServerClock clock) {
    /** The second up to which rows may have expired. The clock is read before the parts are listed. */
    long expiredBy() {
        return clock.time() + 1;
    }

    /** Whether a read of all rows, begun just after this look, can have met that many with only a TTL at work. */
    boolean isMatchedBy(long physicalRows) {
        return physicalRows == parts.rows() || (physicalRows < parts.rows() && parts.mayShrinkBy(expiredBy()));
    }
}
