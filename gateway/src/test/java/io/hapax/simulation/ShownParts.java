package io.hapax.simulation;

import io.hapax.parts.Part;
import io.hapax.parts.PartFilter;
import io.hapax.parts.PartList;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/** The parts of a table, as one server's queries and {@code system.parts} show them. */
class ShownParts {
    final List<ModelPart> parts = new ArrayList<>();
    final List<Part> patches = new ArrayList<>();

    /** Parts that have been replaced, and the empty ones that drops have left. A restart forgets them. */
    final List<Inactive> inactive = new ArrayList<>();

    final World world;
    private final boolean replicated;

    private record Inactive(Part part, long since) {}

    ShownParts(World world, boolean replicated) {
        this.world = world;
        this.replicated = replicated;
    }

    /** The sequence in which the partition's blocks are numbered. */
    final String seriesOf(String partition) {
        return replicated ? partition : "";
    }

    final long blockBeforeFirst() {
        return replicated ? -1 : 0;
    }

    final PartList listed() {
        return new PartList(
                Stream.concat(parts.stream().map(ModelPart::listed), patches.stream())
                        .toList(),
                replicated,
                0);
    }

    final List<Part> inactiveSince(long second) {
        return inactive.stream()
                .filter(old -> old.since >= second)
                .map(Inactive::part)
                .toList();
    }

    final Stream<ModelPart> selected(PartFilter filter) {
        return parts.stream().filter(part -> filter.selects(part.listed()));
    }

    final Stream<StoredRow> visibleRows() {
        return parts.stream().flatMap(ModelPart::visibleRows);
    }

    /** Puts the part in the place of those that it was made from. */
    final void activate(ModelPart result) {
        parts.stream().filter(result::covers).map(ModelPart::listed).forEach(this::deactivate);
        parts.removeIf(result::covers);
        parts.add(result);
    }

    /** Nothing is assumed of what a replica lists after a drop. */
    final void remove(BlockSpan span) {
        for (ModelPart part : parts) {
            if (span.contains(part.listed()) && !replicated) {
                deactivate((part.rows().isEmpty() ? part : part.emptied()).listed());
            }
        }
        parts.removeIf(part -> span.contains(part.listed()));
    }

    final void deactivate(Part part) {
        inactive.add(new Inactive(part, world.seconds()));
    }
}
