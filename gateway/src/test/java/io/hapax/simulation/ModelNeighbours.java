package io.hapax.simulation;

import io.hapax.api.DedupTable;
import io.hapax.cluster.GatewayState;
import io.hapax.cluster.Lease;
import io.hapax.cluster.Membership;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;

/** The other gateways, as one hears them. It asks each for its view, at uneven intervals. */
final class ModelNeighbours implements Membership {
    private final World world;
    private final Fleet fleet;
    private final Gateway self;
    private final Map<String, ModelPeer> peers = new LinkedHashMap<>();

    ModelNeighbours(World world, Fleet fleet, Gateway self) {
        this.world = world;
        this.fleet = fleet;
        this.self = self;
    }

    void listen() {
        if (!self.process.isAlive()) {
            return;
        }
        if (!self.process.isFrozen()) {
            fleet.alive()
                    .filter(other -> other != self && !peers.containsKey(other.name))
                    .forEach(this::meet);
            peers.values().forEach(ModelPeer::ask);
            peers.values().removeIf(ModelPeer::isGone);
        }
        world.timeline.after(world.dice.upToMillis(world.healed ? 1_500 : 600), this::listen);
    }

    private void meet(Gateway other) {
        peerOf(other);
        if (world.strikes(Fault.PARTED_GATEWAYS, 0.3)) {
            partFrom(other);
        }
    }

    private ModelPeer peerOf(Gateway other) {
        return peers.computeIfAbsent(other.name, name -> new ModelPeer(world, self, other));
    }

    /** Cuts the way to the other for a while, and mostly the way back. */
    void partFrom(Gateway other) {
        if (other != self) {
            long until = world.seconds() + world.dice.oneOf(2, 8, 15, 60);
            peerOf(other).cutUntil = until;
            if (world.dice.chance(0.7)) {
                other.neighbours.peerOf(self).cutUntil = until;
            }
        }
    }

    /** Lets the leases of a gateway run out though it is well. */
    void giveUp(Gateway other) {
        if (other != self) {
            peerOf(other).lapse();
        }
    }

    @Override
    public List<GatewayState> states() {
        return peers.values().stream()
                .flatMap(peer -> Stream.ofNullable(peer.view))
                .toList();
    }

    @Override
    public boolean isComplete() {
        return peers.values().stream().allMatch(peer -> peer.accountedFor);
    }

    @Override
    public boolean isCurrent() {
        return peers.values().stream().allMatch(ModelPeer::isCurrent);
    }

    @Override
    public DedupTable guardIn(String gateway, Lease.Spec terms) {
        return Forwarding.to(Optional.ofNullable(peers.get(gateway)), terms);
    }
}
