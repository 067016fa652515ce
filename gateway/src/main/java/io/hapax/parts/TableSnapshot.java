package io.hapax.parts;

import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * A table's definition, parts and mutations at one moment. If a mutation is done,
 * the parts show its whole effect.
 *
 * @param patches what the patch parts do, by their partition id
 * @param lacksPartsOf a replica that is down, and has parts which this one has not fetched
 */
public record TableSnapshot(
        Definition definition,
        PartList parts,
        List<Mutation> mutations,
        Map<String, Mutation.Effect> patches,
        ServerClock clock,
        Optional<String> lacksPartsOf) {

    public TableSnapshot(
            Definition definition,
            PartList parts,
            List<Mutation> mutations,
            Map<String, Mutation.Effect> patches,
            ServerClock clock) {
        this(definition, parts, mutations, patches, clock, Optional.empty());
    }

    /** The mutations that have been accepted, and have yet to remove keys that a read still finds. */
    public List<Mutation> pendingRemovals() {
        return mutations.stream()
                .filter(mutation -> !mutation.done() && mutation.effect().removesKeys())
                .toList();
    }

    /** The second up to which rows may have expired. The clock is read just before the parts are listed. */
    long expiredBy() {
        return clock.time() + 1;
    }
}
