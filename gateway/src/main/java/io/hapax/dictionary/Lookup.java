package io.hapax.dictionary;

import io.hapax.rows.Keys;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** A slice of a batch's keys, hashed and grouped by bucket before any lock is taken. For one thread. */
final class Lookup {
    /** Each bucket reads keys from all over the slice, so the slice must stay in the processor's cache. */
    private static final int SLICE_KEYS = 8192;

    final Keys keys;

    /** The ids found for the whole batch. */
    final long[] ids;

    /** The slice's key numbers, bucket after bucket and in order within each. */
    final int[] order;

    /** Parallel to {@link #order}. */
    final int[] tags;

    private final KeyHasher hasher;
    private final int @Nullable [] chosen;
    private final int[] ends;
    private int sliceEnd;

    Lookup(Keys keys, int buckets, KeyHasher hasher, int @Nullable [] chosen) {
        this.keys = keys;
        this.hasher = hasher;
        this.chosen = chosen;
        ids = new long[keys.count()];
        order = new int[Math.min(keys.count(), SLICE_KEYS)];
        tags = new int[order.length];
        ends = new int[buckets];
    }

    /** Moves on to the next slice, or returns false after the last. */
    boolean nextSlice() {
        int first = sliceEnd;
        int end = first + Math.min(order.length, keys.count() - first);
        sliceEnd = end;
        Arrays.fill(ends, 0);

        long[] hashes = ids; // Not yet needed for ids.
        for (int i = first, start = keys.start(first); i < end; start = keys.end(i++)) {
            hashes[i] = hasher.hash(keys.bytes(), start, keys.end(i) - start);
            ends[bucketOf(i, hashes[i])]++;
        }
        for (int bucket = 0, start = 0; bucket < ends.length; bucket++) {
            int size = ends[bucket];
            ends[bucket] = start;
            start += size;
        }
        for (int i = first; i < end; i++) {
            int at = ends[bucketOf(i, hashes[i])]++;
            order[at] = i;
            tags[at] = KeyHasher.tag(hashes[i]);
        }
        return first < end;
    }

    private int bucketOf(int key, long hash) {
        return chosen == null ? KeyHasher.bucket(hash, ends.length) : chosen[key];
    }

    /** Where this bucket's part of {@link #order} starts. */
    int start(int bucket) {
        return bucket == 0 ? 0 : ends[bucket - 1];
    }

    int end(int bucket) {
        return ends[bucket];
    }
}
