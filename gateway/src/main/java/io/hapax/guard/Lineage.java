package io.hapax.guard;

import io.hapax.dictionary.Extent;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/**
 * Which rows of the dictionary table make up a dictionary. An id given out after the last checkpoint may go to
 * another key after a crash, so each stretch of ids counts only as written by the owner named here.
 */
public record Lineage(List<Stretch> stretches) {
    static final Lineage NONE = new Lineage(List.of());

    /** One owner's keys, from where the stretch before it ends up to these extents, one for each shard. */
    public record Stretch(long writer, List<Extent> ends) {}

    List<Extent> extents(int shards) {
        return stretches.isEmpty()
                ? Collections.nCopies(shards, Extent.EMPTY)
                : stretches.get(stretches.size() - 1).ends();
    }

    long keyCount() {
        return extents(0).stream().mapToLong(Extent::count).sum();
    }

    Lineage extendedBy(Owner owner, List<Extent> ends) {
        var extended = new ArrayList<>(stretches);
        extended.removeIf(stretch -> stretch.writer() == owner.writer());
        extended.add(new Stretch(owner.writer(), ends));
        return new Lineage(List.copyOf(extended));
    }
}
