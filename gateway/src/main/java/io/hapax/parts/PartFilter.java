package io.hapax.parts;

import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Selects the parts of each partition that reach past a block. A merge keeps its sources' blocks in its name, so the
 * filter goes on selecting a row however its part is merged or mutated. Checkpoints store it under these names.
 *
 * @param afterBlock by partition id; all parts of other partitions are selected
 */
public record PartFilter(Map<String, Long> afterBlock) {
    public static final PartFilter ALL = new PartFilter(Map.of());

    /** Replicated tables count blocks from 0. */
    public static final long BEFORE_FIRST_BLOCK = -1;

    static PartFilter after(Stream<Part> parts) {
        return new PartFilter(
                parts.collect(Collectors.toMap(Part::partition, Part::maxBlock, Math::max, TreeMap::new)));
    }

    public boolean selects(Part part) {
        return part.maxBlock() > afterBlock.getOrDefault(part.partition(), BEFORE_FIRST_BLOCK);
    }

    /** Selects what either does. */
    public PartFilter or(PartFilter other) {
        var both = new TreeMap<>(afterBlock);
        both.keySet().retainAll(other.afterBlock.keySet());
        both.replaceAll((partition, block) -> Math.min(block, other.afterBlock.getOrDefault(partition, block)));
        return new PartFilter(both);
    }

    /** Selects these parts too. */
    public PartFilter including(List<Part> parts) {
        if (parts.stream().allMatch(this::selects)) {
            return this;
        }
        var lowered = new TreeMap<>(afterBlock);
        parts.forEach(part ->
                lowered.computeIfPresent(part.partition(), (id, block) -> Math.min(block, part.maxBlock() - 1)));
        return new PartFilter(lowered);
    }
}
