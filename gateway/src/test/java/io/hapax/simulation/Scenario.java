package io.hapax.simulation;

import io.hapax.api.GuardOptions;
import io.hapax.api.GuardOptions.Mode;
import io.hapax.api.Remember;
import java.util.Collections;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;

/**
 * What one run is made of. A few faults at a time reach states that all of them together would never leave alone.
 *
 * @param gateways how many there are at first
 * @param shards how many there are at first
 * @param replicationRate the chance that a replica does some of its queue between two steps
 * @param suddenness the chance of a sudden fault between two steps
 * @param mergeRate the chance of a merge, or of a mutation's next part, between two steps
 * @param partitionsByClock whether the partition comes from a {@code DEFAULT now()}
 * @param window how many parts' tokens a table keeps; 0 unless it is replicated, or its owner has set that
 * @param quorum whether an insert waits for a second replica
 */
record Scenario(
        Setting setting,
        int gateways,
        int replicas,
        int shards,
        double replicationRate,
        Set<Fault> faults,
        double suddenness,
        double viewFailureRate,
        double mergeRate,
        GuardOptions options,
        int views,
        boolean ttl,
        int partitions,
        boolean partitionsByClock,
        int window,
        boolean quorum) {

    static Scenario draw(Setting setting, Dice dice) {
        Set<Fault> faults = EnumSet.noneOf(Fault.class);
        double share = dice.chance(0.05) ? 0 : dice.oneOf(0.1, 0.25, 0.5, 0.9);
        boolean changes = dice.chance(0.55);
        for (Fault fault : Fault.values()) {
            if (dice.chance(share) && (changes || !Fault.CHANGES.contains(fault))) {
                faults.add(fault);
            }
        }
        if (dice.chance(0.15)) {
            // Nothing but upkeep, under which inserts must keep flowing.
            Set<Fault> upkeep = dice.chance(0.3) ? Fault.HARMLESS : Fault.CHANGES;
            faults.clear();
            upkeep.stream().filter(fault -> dice.chance(0.6)).forEach(faults::add);
        }
        faults.removeAll(setting.impossible);
        return draw(setting, faults, dice);
    }

    /** Takes out of the faults those that do not go with the rest. */
    static Scenario draw(Setting setting, Set<Fault> faults, Dice dice) {
        // The rows that one merge leaves out for two reasons cannot be told apart.
        boolean ttl = dice.chance(0.2);
        if (ttl || !Collections.disjoint(faults, Set.of(Fault.LIGHTWEIGHT_DELETE, Fault.PATCH, Fault.PATCH_KEY))) {
            faults.remove(Fault.DEDUPLICATE);
        }
        var options = new GuardOptions(
                List.of("key"),
                dice.between(1, 2),
                dice.chance(0.15)
                        ? Remember.FOREVER
                        : dice.chance(0.15) ? new Remember(dice.oneOf("6s", "30s")) : Remember.STORED,
                dice.chance(0.03) ? Mode.OBSERVE : Mode.ENFORCE);
        // A resend needs half the window to be left between its check and its landing.
        boolean mayBeNarrow = !faults.contains(Fault.DIRECT_INSERT) && !faults.contains(Fault.SWAP_FRESH_ROWS);
        return new Scenario(
                setting,
                setting == Setting.ONE_SERVER ? 1 : dice.between(setting == Setting.GATEWAYS ? 2 : 1, 3),
                setting == Setting.REPLICAS ? dice.between(2, 3) : 1,
                setting.isSharded()
                        ? dice.between(
                                faults.contains(Fault.ADDED_SHARD) ? 1 : 2, faults.contains(Fault.ADDED_SHARD) ? 2 : 3)
                        : 1,
                dice.oneOf(0.03, 0.2, 0.7),
                faults,
                dice.oneOf(0.002, 0.006, 0.02, 0.05),
                dice.oneOf(0.1, 0.3, 0.6),
                dice.oneOf(0.01, 0.05, 0.2),
                options,
                dice.between(0, 2),
                ttl,
                dice.oneOf(1, 3, 3),
                dice.chance(0.15),
                setting != Setting.REPLICAS && dice.chance(0.6) ? 0 : mayBeNarrow && dice.chance(0.5) ? 12 : 10_000,
                setting == Setting.REPLICAS && dice.chance(0.5));
    }

    /** One gateway, and replicas that do only what they are asked to sync until the world is healed. */
    static Scenario ofReplicas(Set<Fault> faults, Remember remember, int views, int window, boolean quorum) {
        var options = new GuardOptions(List.of("key"), 1, remember, Mode.ENFORCE);
        return new Scenario(
                Setting.REPLICAS,
                1,
                quorum ? 3 : 2,
                1,
                0,
                faults,
                0,
                0,
                0,
                options,
                views,
                false,
                1,
                false,
                window,
                quorum);
    }

    /** A primary-key table's storage has no views, and its own partitions. */
    Scenario forPrimaryKeyTable() {
        return new Scenario(
                setting,
                gateways,
                replicas,
                shards,
                replicationRate,
                faults,
                suddenness,
                viewFailureRate,
                mergeRate,
                options,
                0,
                false,
                3,
                false,
                window,
                quorum);
    }

    /** Whether one guard at a time has the whole table, and never hands it over. */
    boolean hasOneGuard() {
        return gateways == 1 && !faults.contains(Fault.ADDED_GATEWAY) && !setting.isSharded();
    }

    boolean enforces() {
        return options.mode() == Mode.ENFORCE;
    }

    /** Whether nothing is amiss but that, on one server with one gateway, people change the table in these ways. */
    boolean hasOnly(Set<Fault> changes) {
        return hasOneGuard() && replicas == 1 && changes.containsAll(faults);
    }

    boolean forgets() {
        return options.remember().window().isPresent();
    }
}
