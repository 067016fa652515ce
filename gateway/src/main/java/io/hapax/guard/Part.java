package io.hapax.guard;

/**
 * An active part of a MergeTree table.
 *
 * @param version the last mutation applied to it, or else its first block
 * @param rows physical rows: a lightweight DELETE leaves the number alone
 * @param hash of its files, since names come round again after TRUNCATE and a restart
 * @param firstExpiry the second at which a TTL may first delete one of its rows; 0 for never
 * @param lastExpiry the second by which a TTL may have deleted them all; 0 for never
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
        long lastExpiry) {

    /** A patch holds a lightweight UPDATE or DELETE of other parts' rows. */
    boolean isPatch() {
        return partition.startsWith("patch-");
    }

    boolean isMutated() {
        return version != minBlock;
    }

    public boolean covers(Part other) {
        return partition.equals(other.partition) && minBlock <= other.minBlock && other.maxBlock <= maxBlock;
    }

    boolean mayShrinkBy(long time) {
        return firstExpiry != 0 && firstExpiry <= time;
    }

    boolean mayVanishBy(long time) {
        return rows == 0 || (lastExpiry != 0 && lastExpiry <= time);
    }
}
