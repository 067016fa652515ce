package io.hapax.simulation;

import java.util.EnumSet;
import java.util.Set;

/** What a run's gateways stand in front of. */
enum Setting {
    /** One server, and one gateway unless a fault adds more. */
    ONE_SERVER(EnumSet.of(Fault.LOST_KEEPER_ANSWER, Fault.DROPPED_REPLICA, Fault.STOPPED_REPLICA, Fault.ADDED_SHARD)),
    /** One server, and two or three gateways from the start. */
    GATEWAYS(ONE_SERVER.impossible),
    /** A replica fetches again what its disk has lost, so rows go missing only with the whole replica. */
    REPLICAS(EnumSet.of(
            Fault.LOST_PARTS,
            Fault.LOST_TOKENS,
            Fault.LOST_DICTIONARY_ROWS,
            Fault.LOST_CHECKPOINTS,
            Fault.LOST_OWNERS,
            Fault.RECREATE,
            Fault.PATCH,
            Fault.PATCH_KEY,
            Fault.DROP_PART,
            Fault.DEDUPLICATE,
            Fault.RETYPE_KEY,
            Fault.ADDED_SHARD)),
    /** A Distributed table whose key determines the shard. */
    SPLIT(EnumSet.of(Fault.LOST_KEEPER_ANSWER, Fault.DROPPED_REPLICA, Fault.STOPPED_REPLICA, Fault.RETYPE_KEY)),
    /** A Distributed table that spreads its rows at random. */
    SPANNING(SPLIT.impossible);

    @SuppressWarnings("ImmutableEnumChecker") // An unmodifiable copy.
    final Set<Fault> impossible;

    Setting(Set<Fault> impossible) {
        this.impossible = Set.copyOf(impossible);
    }

    boolean isSharded() {
        return this == SPLIT || this == SPANNING;
    }
}
