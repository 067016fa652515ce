package io.hapax.dictionary;

import io.hapax.rows.Keys;
import org.jspecify.annotations.Nullable;

/** A batch of keys, hashed and grouped by bucket before any lock is taken, and the ids found for them. */
final class Lookup {
    final Keys keys;
    final long[] ids;

    /** The keys' numbers, bucket after bucket and in order within each. */
    final int[] order;

    /** Parallel to {@link #order}. */
    final int[] tags;

    private final int[] ends;

    Lookup(Keys keys, int buckets, KeyHasher hasher, int @Nullable [] chosen) {
        this.keys = keys;
        int count = keys.count();
        ids = new long[count];
        order = new int[count];
        tags = new int[count];
        ends = new int[buckets];

        long[] hashes = ids; // Not yet needed for ids.
        for (int i = 0, start = 0; i < count; start = keys.end(i++)) {
            hashes[i] = hasher.hash(keys.bytes(), start, keys.end(i) - start);
            ends[chosen == null ? KeyHasher.bucket(hashes[i], buckets) : chosen[i]]++;
        }
        for (int bucket = 0, start = 0; bucket < buckets; bucket++) {
            int size = ends[bucket];
            ends[bucket] = start;
            start += size;
        }
        for (int i = 0; i < count; i++) {
            int at = ends[chosen == null ? KeyHasher.bucket(hashes[i], buckets) : chosen[i]]++;
            order[at] = i;
            tags[at] = KeyHasher.tag(hashes[i]);
        }
    }

    /** Where this bucket's part of {@link #order} starts. */
    int start(int bucket) {
        return bucket == 0 ? 0 : ends[bucket - 1];
    }

    int end(int bucket) {
        return ends[bucket];
    }
}
