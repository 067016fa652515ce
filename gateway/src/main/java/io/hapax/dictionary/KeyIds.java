package io.hapax.dictionary;

/** A slot names a key by its shard and its ordinal, which counts that shard's keys from 0 in order of arrival. */
public final class KeyIds {
    /** Stands for a key that has no slot. */
    public static final long NONE = -1;

    public static final int DEFAULT_RANGE_SIZE = 100_000;

    private KeyIds() {}

    public static long of(int shard, int ordinal) {
        return (long) shard << 32 | Integer.toUnsignedLong(ordinal);
    }

    public static int shard(long slot) {
        return (int) (slot >> 32);
    }

    public static int ordinal(long slot) {
        return (int) slot;
    }

    /** The public auto-increment id. Ids start at 1, and the shards take turns at ranges of them. */
    public static long id(long slot, int shards, int rangeSize) {
        long range = (long) (ordinal(slot) / rangeSize) * shards + shard(slot);
        return range * rangeSize + ordinal(slot) % rangeSize + 1;
    }

    /** The inverse of {@link #id}, or {@link #NONE} for a number that no slot has as its id. */
    public static long fromId(long id, int shards, int rangeSize) {
        if (id < 1) {
            return NONE;
        }
        long range = (id - 1) / rangeSize;
        long ordinal = range / shards * rangeSize + (id - 1) % rangeSize;
        return ordinal > Integer.MAX_VALUE ? NONE : of((int) (range % shards), (int) ordinal);
    }
}
