package io.hapax.dictionary;

import com.dynatrace.hash4j.hashing.Hashing;

/** Hashes a key. The low half picks its bucket, and the high half its place in that bucket's index. */
@FunctionalInterface
interface KeyHasher {
    /** Part of the stored format: with another hash, stored keys would be looked for in the wrong bucket. */
    KeyHasher XXH3 = Hashing.xxh3_64()::hashBytesToLong;

    long hash(byte[] bytes, int from, int length);

    static int bucket(long hash, int buckets) {
        return (int) (((hash & 0xFFFF_FFFFL) * buckets) >>> 32);
    }

    static int tag(long hash) {
        return (int) (hash >>> 32);
    }
}
