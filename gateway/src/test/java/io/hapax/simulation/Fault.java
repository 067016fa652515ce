package io.hapax.simulation;

import java.util.EnumSet;
import java.util.Set;

/** All that can disturb a guard. Each seed allows some of these. */
enum Fault {
    // On the link.
    LOST_REQUEST,
    LOST_REPLY,
    /** The caller gives up, and the request arrives up to a quarter of a minute later. */
    DELAYED_REQUEST,
    SLOW_CALL,
    /** A gateway goes on under a layout that has been replaced. */
    MISSED_LAYOUT,

    // Between gateways.
    LATE_VIEW,
    LOST_VIEW,

    // In an insert.
    BAD_ROW,
    /** A row at which a view always throws. */
    POISON_ROW,
    /** A request asks for removed keys to be stored again. */
    RELOAD,
    VIEW_THROWS,
    PARTIAL_LANDING,
    /** An error after the table and the views have taken every row. */
    LATE_ERROR,
    /** The replica shows the part, which Keeper may have taken, may yet take, or never will. */
    LOST_KEEPER_ANSWER,

    // When ClickHouse or a gateway starts again.
    LOST_PARTS,
    LOST_TOKENS,
    LOST_DICTIONARY_ROWS,
    LOST_CHECKPOINTS,
    LOST_OWNERS,
    DAMAGED_FILES,

    // From here on, each may strike between any two steps.
    KILLED_GATEWAY,
    CLOSED_GATEWAY,
    ADDED_GATEWAY,
    FROZEN_GATEWAY,
    PARTED_GATEWAYS,
    WRONG_LAPSE,
    /** It reaches the other gateways and no ClickHouse. */
    CUT_OFF_GATEWAY,
    FAILING_FILES,
    RESTARTED_SERVER,
    EXPIRED_SESSION,
    OUTAGE,
    /** SIGSTOP: its statements go on where they were when it wakes. */
    STOPPED_REPLICA,
    READ_ONLY,
    DROPPED_REPLICA,
    ADDED_SHARD,
    FORGET,
    REPAIR,

    // Changes to the table.
    TRUNCATE,
    /** The table and its views. */
    TRUNCATE_ALL,
    DROP_PART,
    DEDUPLICATE,
    PATCH_KEY,
    RECREATE,
    DROP_PARTITION,
    DETACH_PARTITION,
    REPLACE_PARTITION,
    DELETE,
    LIGHTWEIGHT_DELETE,
    PATCH,
    UPDATE_KEY,
    RETYPE_KEY,
    ADD_VIEW,
    DIRECT_INSERT,
    /** The newest part's partition is dropped, and as many other rows are inserted. */
    SWAP_FRESH_ROWS,

    // Changes that leave every key where it is.
    DELETE_NOTHING,
    UPDATE_OTHER_COLUMN,
    STUCK_MUTATION;

    static final Set<Fault> SUDDEN = EnumSet.range(KILLED_GATEWAY, STUCK_MUTATION);
    static final Set<Fault> OF_GATEWAYS = EnumSet.range(KILLED_GATEWAY, FAILING_FILES);
    static final Set<Fault> OF_SERVER = EnumSet.range(RESTARTED_SERVER, READ_ONLY);
    static final Set<Fault> CHANGES = EnumSet.range(TRUNCATE, STUCK_MUTATION);

    static final Set<Fault> HARMLESS = EnumSet.range(DELETE_NOTHING, STUCK_MUTATION);
}
