package io.hapax.parts;

import java.util.Comparator;
import java.util.List;
import java.util.stream.Stream;

/**
 * A table's active parts at one moment. Checkpoints store it under these names.
 *
 * @param replicated whether blocks are numbered in each partition apart, and may arrive out of order
 * @param partitionDrops Keeper's count of the statements that have removed partitions; 0 unless the table is replicated
 *     and has views
 */
public record PartList(List<Part> all, boolean replicated, long partitionDrops) {
    public static final PartList NONE = new PartList(List.of(), false, 0);

    /** All parts but patches. */
    public Stream<Part> data() {
        return all.stream().filter(part -> !part.isPatch());
    }

    public long rows() {
        return data().mapToLong(Part::rows).sum();
    }

    /** The highest block number in any part, or 0. */
    long lastBlock() {
        return data().mapToLong(Part::maxBlock).max().orElse(0);
    }

    /** Selects the parts that come after all of these. */
    public PartFilter later() {
        return PartFilter.after(data());
    }

    /** Selects later parts, and the newest of these that together have at most so many rows. */
    public PartFilter newest(long maxRows) {
        Comparator<Part> byBlock = Comparator.comparingLong(Part::maxBlock);
        Comparator<Part> byAge =
                replicated ? Comparator.comparingLong(Part::modified).thenComparing(byBlock) : byBlock;
        long[] rows = {0};
        return PartFilter.after(data().sorted(byAge.reversed()).dropWhile(part -> (rows[0] += part.rows()) <= maxRows));
    }

    /** Selects later parts, and those of these that were written at or after that second. */
    public PartFilter writtenSince(long time) {
        return later().including(data().filter(part -> part.modified() >= time).toList());
    }
}
