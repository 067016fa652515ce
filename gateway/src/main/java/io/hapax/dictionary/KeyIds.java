package io.hapax.dictionary;

/** An id names a key by its bucket and its ordinal, which counts that bucket's keys from 0 in order of arrival. */
public final class KeyIds {
    /** Stands for a key that has no id. */
    public static final long NONE = -1;

    public static final int DEFAULT_RANGE_SIZE = 100_000;

    private KeyIds() {}

    public static long of(int bucket, int ordinal) {
        return (long) bucket << 32 | Integer.toUnsignedLong(ordinal);
    }

    public static int bucket(long id) {
        return (int) (id >> 32);
    }

    public static int ordinal(long id) {
        return (int) id;
    }

    /** The public auto-increment id. Ids start at 1, and the buckets take turns at ranges of them. */
    public static long id(long id, int buckets, int rangeSize) {
        long range = (long) (ordinal(id) / rangeSize) * buckets + bucket(id);
        return range * rangeSize + ordinal(id) % rangeSize + 1;
    }

    /** The inverse of {@link #id}, or {@link #NONE} for a number that no id has as its id. */
    public static long fromId(long id, int buckets, int rangeSize) {
        if (id < 1) {
            return NONE;
        }
        long range = (id - 1) / rangeSize;
        long ordinal = range / buckets * rangeSize + (id - 1) % rangeSize;
        return ordinal > Integer.MAX_VALUE ? NONE : of((int) (range % buckets), (int) ordinal);
    }
}
