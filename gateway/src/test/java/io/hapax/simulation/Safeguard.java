package io.hapax.simulation;

/** What exactness rests on. The model of ClickHouse can leave each out, to show that the simulation would notice. */
enum Safeguard {
    /** Closing a session stops a late insert. */
    FENCE,
    /** A snapshot shows the parts as they are now. */
    SNAPSHOT,
    /** A lookup finds only the keys that the table holds. */
    LOOKUP,
    /** A snapshot lists the mutations that have not ended. */
    MUTATIONS,
    /** ClickHouse lists the parts that were merged or dropped a moment ago. */
    INACTIVE_PARTS,
    SYNC,
    BLOCKS_IN_FLIGHT,
    PARTS_IN_KEEPER,
    /** A snapshot tells which dead replica has parts that this one lacks. */
    UNFETCHED_PARTS,
    /** A quorum insert stops at its time limit. */
    TIME_LIMIT,
    /** Keeper shows that a partition without parts has had some. */
    BLOCK_COUNTERS,
    /** Keeper counts the statements that drop partitions. */
    PARTITION_DROPS,
    SURVEYS,
    LAYOUT
}
