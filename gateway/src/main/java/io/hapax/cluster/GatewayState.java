package io.hapax.cluster;

import io.hapax.api.GuardStatus;
import io.hapax.protocol.TableWriter;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * What a gateway tells the others of itself. Each one that they receive renews its leases.
 *
 * @param serial rises with each view of this gateway
 * @param version rises when anything but a figure has changed
 * @param informed whether it reaches the list of guards; one that does not lets no insert past unchecked
 */
public record GatewayState(
        String gateway, long serial, long version, boolean informed, boolean leaving, List<LeaseState> leases) {
    /** How far a gateway is the owner. */
    public enum Phase {
        FREE,
        RELEASING,
        HELD
    }

    /**
     * A gateway's part in one unit.
     *
     * @param configVersion changes with the guard's options and the table's layout
     * @param reach how many of the unit's servers have just answered it
     * @param status null unless it holds the unit
     */
    public record LeaseState(
            TableShard shard,
            String configVersion,
            Phase phase,
            int reach,
            TableWriter.Standing standing,
            @Nullable GuardStatus status) {}

    Optional<LeaseState> leaseOn(TableShard shard) {
        return leases.stream().filter(lease -> lease.shard.equals(shard)).findFirst();
    }
}
