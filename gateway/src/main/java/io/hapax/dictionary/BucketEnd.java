package io.hapax.dictionary;

/**
 * A point in one bucket's history. It depends on nothing but the keys so far and their order, so two buckets with equal
 * ends number their keys alike.
 *
 * @param count the number of keys
 * @param bytes their size as plain {@link KeyRecords}
 */
public record BucketEnd(int count, long bytes, long checksum) {
    public static final BucketEnd EMPTY = new BucketEnd(0, 0, 0);

    static BucketEnd of(int count, long bytes, int keyChecksum, int indexChecksum) {
        return new BucketEnd(count, bytes, (long) keyChecksum << 32 | Integer.toUnsignedLong(indexChecksum));
    }

    int keyChecksum() {
        return (int) (checksum >>> 32);
    }

    int indexChecksum() {
        return (int) checksum;
    }
}
