package io.hapax.simulation;

import io.hapax.api.Doubt;
import io.hapax.api.GuardException;
import io.hapax.sql.TableName;
import java.util.HashSet;
import java.util.Optional;
import java.util.Set;
import java.util.stream.IntStream;

/** Makes the admin calls. They block, so each needs a thread. */
final class Operator {
    private final World world;
    private final Promises promises;

    /** After a repair that may have been done in part, or whose record may be lost, only a rebuild is right. */
    private final Set<TableName> suspectViews = new HashSet<>();

    private final Set<String> filled = new HashSet<>();

    Operator(World world, Promises promises) {
        this.world = world;
        this.promises = promises;
    }

    void forget(Gateway gateway, int key) {
        long askedAt = world.timeline.tick();
        promises.forgetting(key);
        try {
            int count = gateway.guard()
                    .forget(Row.encode(IntStream.of(key), gateway.guard().schema()));
            world.timeline.note("%s forgets key %d: %d", gateway.name, key, count);
            promises.forgot(key, askedAt);
        } catch (GuardException failure) {
            world.timeline.note("%s cannot forget key %d: %s", gateway.name, key, failure.getMessage());
        }
    }

    /** Takes a doubt at its word: rows that a view is said to lack are filled in. */
    void repair(Gateway gateway, Doubt doubt) {
        boolean fill =
                doubt.kind() == Doubt.Kind.LACKS_ROWS && !suspectViews.contains(doubt.view()) && filled.add(doubt.id());
        if (!fill) {
            suspectViews.add(doubt.view());
        }
        try {
            gateway.guard().settleDoubt(doubt.id(), Optional.of(fill ? Doubt.Repair.FILL : Doubt.Repair.REBUILD));
            world.timeline.note("%s has settled %s", gateway.name, doubt);
        } catch (GuardException failure) {
            world.timeline.note("%s cannot settle %s: %s", gateway.name, doubt, failure.getMessage());
        }
    }
}
