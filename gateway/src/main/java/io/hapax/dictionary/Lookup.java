package io.hapax.dictionary;

import io.hapax.rows.Keys;
import org.jspecify.annotations.Nullable;

/** A batch of keys, hashed and grouped by shard before any lock is taken, and the slots found for them. */
final class Lookup {
    final Keys keys;
    final long[] slots;

    /** The keys' numbers, shard after shard and in order within each. */
    final int[] order;

    /** Parallel to {@link #order}. */
    final int[] tags;

    private final int[] ends;

    Lookup(Keys keys, int shards, KeyHasher hasher, int @Nullable [] chosen) {
        this.keys = keys;
        int count = keys.count();
        slots = new long[count];
        order = new int[count];
        tags = new int[count];
        ends = new int[shards];

        long[] hashes = slots; // Not yet needed for slots.
        for (int i = 0, start = 0; i < count; start = keys.end(i++)) {
            hashes[i] = hasher.hash(keys.bytes(), start, keys.end(i) - start);
            ends[chosen == null ? KeyHasher.shard(hashes[i], shards) : chosen[i]]++;
        }
        for (int shard = 0, start = 0; shard < shards; shard++) {
            int size = ends[shard];
            ends[shard] = start;
            start += size;
        }
        for (int i = 0; i < count; i++) {
            int at = ends[chosen == null ? KeyHasher.shard(hashes[i], shards) : chosen[i]]++;
            order[at] = i;
            tags[at] = KeyHasher.tag(hashes[i]);
        }
    }

    /** Where this shard's part of {@link #order} starts. */
    int start(int shard) {
        return shard == 0 ? 0 : ends[shard - 1];
    }

    int end(int shard) {
        return ends[shard];
    }
}
