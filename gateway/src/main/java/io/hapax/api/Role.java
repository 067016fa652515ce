package io.hapax.api;

/** A gateway's role for one table, as assigned by a lease. Correctness rests on the fence, not on the role. */
public enum Role {
    /** Takes the table over and writes it. */
    OWNER,
    /** Follows the owner's dictionary. */
    STANDBY,
    /** Holds nothing in memory. */
    IDLE
}
