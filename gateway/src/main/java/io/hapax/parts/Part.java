package io.hapax.parts;

import com.fasterxml.jackson.annotation.JsonIgnore;
import java.util.Comparator;

/**
 * A part of a MergeTree table. Checkpoints store it under these names.
 *
 * @param version the last mutation applied to it, or else its first block
 * @param rows physical rows: a lightweight DELETE leaves the number alone
 * @param hash of its files, since names repeat after TRUNCATE and a restart
 * @param firstExpiry the second at which a TTL may first delete one of its rows; 0 for never
 * @param lastExpiry the second by which a TTL may have deleted them all; 0 for never
 * @param masked whether a lightweight DELETE hides some of its rows
 * @param modified the second at which it was written
 */
public record Part(
        String name,
        String partition,
        long minBlock,
        long maxBlock,
        long version,
        long rows,
        String hash,
        long firstExpiry,
        long lastExpiry,
        boolean masked,
        long modified) {

    /** A part comes after those that it was made from. */
    static final Comparator<Part> SOURCES_FIRST = Comparator.<Part>comparingLong(part -> part.maxBlock - part.minBlock)
            .thenComparingInt(Part::level)
            .thenComparingLong(Part::version);

    private static final String PATCH = "patch-";

    /** A patch holds a lightweight UPDATE or DELETE of other parts' rows. */
    @JsonIgnore
    public boolean isPatch() {
        return partition.startsWith(PATCH);
    }

    /** A patch's partition is named {@code patch-<hash of its columns>-<the partition that it changes>}. */
    String patchedPartition() {
        return partition.substring(partition.indexOf('-', PATCH.length()) + 1);
    }

    /** How many rounds of merges made it. */
    int level() {
        return Integer.parseInt(name.split("_", -1)[3]);
    }

    boolean isSameAs(Part other) {
        return name.equals(other.name) && hash.equals(other.hash);
    }

    boolean spansSameBlocks(Part other) {
        return minBlock == other.minBlock && maxBlock == other.maxBlock;
    }

    /** Whether it is the other part, or has taken its place through merges and mutations. */
    public boolean covers(Part other) {
        return partition.equals(other.partition)
                && minBlock <= other.minBlock
                && other.maxBlock <= maxBlock
                && (!spansSameBlocks(other) || (level() >= other.level() && version >= other.version));
    }

    boolean mayShrinkBy(long time) {
        return firstExpiry != 0 && firstExpiry <= time;
    }

    boolean mayVanishBy(long time) {
        return lastExpiry != 0 && lastExpiry <= time;
    }
}
