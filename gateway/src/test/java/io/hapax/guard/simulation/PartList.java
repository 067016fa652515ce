package io.hapax.guard.simulation;

import io.hapax.guard.Part;
import io.hapax.guard.Parts;
import io.hapax.guard.RowRange;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/** The parts of a table, as one server's queries and {@code system.parts} show them. */
class PartList {
    final List<ModelPart> parts = new ArrayList<>();
    final List<Part> patches = new ArrayList<>();

    /** Inserted parts that a merge or mutation has replaced, and that are still listed as inactive. */
    final List<Part> outdated = new ArrayList<>();

    private final boolean replicated;

    PartList(boolean replicated) {
        this.replicated = replicated;
    }

    /** The series in which the partition's blocks are numbered. */
    final String seriesOf(String partition) {
        return replicated ? partition : "";
    }

    final long blockBeforeFirst() {
        return replicated ? -1 : 0;
    }

    final Parts listed() {
        return new Parts(
                Stream.concat(parts.stream().map(ModelPart::listed), patches.stream())
                        .toList(),
                replicated);
    }

    final List<StoredRow> rowsIn(RowRange range) {
        return parts.stream()
                .filter(part -> seriesOf(part.partition()).equals(range.series()))
                .flatMap(part -> part.rowsIn(range))
                .toList();
    }

    final Stream<StoredRow> visibleRows() {
        return parts.stream().flatMap(ModelPart::visibleRows);
    }

    /** Puts the part in the place of those that it was made from. */
    final void activate(ModelPart result) {
        parts.stream()
                .filter(part -> result.covers(part) && part.level() == 0)
                .forEach(part -> outdated.add(part.listed()));
        parts.removeIf(result::covers);
        parts.add(result);
    }

    final void remove(BlockSpan span) {
        parts.removeIf(part -> span.contains(part.listed()));
        if (span.isFromStart()) {
            outdated.removeIf(span::contains);
        }
    }
}
