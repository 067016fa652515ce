package io.hapax.cluster;

import io.hapax.api.GuardStatus;
import io.hapax.protocol.TableWriter;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * What a gateway tells its peers in each heartbeat.
 *
 * @param serial rises with each state that this gateway sends
 * @param version rises when anything but a guard's status has changed
 * @param knowsGuards whether it can read the list of guards; if not, it relays no insert
 */
public record GatewayState(
        String gateway, long serial, long version, boolean knowsGuards, boolean leaving, List<LeaseState> leases) {
    public enum Phase {
        FREE,
        RELEASING,
        HELD
    }

    /**
     * A gateway's lease on one shard.
     *
     * @param configVersion changes with the guard's options and the table's topology
     * @param reachableServers how many of the shard's servers have just answered the gateway
     * @param status null unless the lease is held
     */
    public record LeaseState(
            TableShard shard,
            String configVersion,
            Phase phase,
            int reachableServers,
            TableWriter.Standing standing,
            @Nullable GuardStatus status) {}

    Optional<LeaseState> leaseOn(TableShard shard) {
        return leases.stream().filter(lease -> lease.shard.equals(shard)).findFirst();
    }
}
