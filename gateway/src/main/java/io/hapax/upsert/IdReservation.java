package io.hapax.upsert;

import io.hapax.upsert.merge.UpsertSchema;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.stream.IntStream;

/**
 * A replica shows a row before its quorum, and may then be lost together with the gateway. So a replicated table writes
 * only auto-increment ids that a checkpoint counts as used, and a successor starts after them. Ids are counted from 0
 * in each bucket. Thread-safe.
 */
final class IdReservation {
    /** So many ids of each bucket are skipped after a crash. */
    private static final long AHEAD = 32_768;

    private final boolean needed;
    private final AtomicLongArray wanted;
    private final AtomicLongArray stored;

    IdReservation(UpsertSchema schema) {
        needed = schema.reservesIds();
        wanted = new AtomicLongArray(schema.buckets);
        stored = new AtomicLongArray(schema.buckets);
    }

    boolean covers(int bucket, long rank) {
        return !needed || rank < stored.get(bucket);
    }

    /** How many ids the next checkpoint must count as used. */
    long wanted(int bucket) {
        return wanted.get(bucket);
    }

    /** Asks for more than are assigned in each bucket, and returns what to {@link #confirm}. */
    long[] request(long[] assigned) {
        return IntStream.range(0, wanted.length())
                .mapToLong(bucket -> wanted.accumulateAndGet(bucket, assigned[bucket] + AHEAD, Math::max))
                .toArray();
    }

    /** To be called once a checkpoint from after the request is stored. */
    void confirm(long[] requested) {
        for (int bucket = 0; bucket < requested.length; bucket++) {
            stored.accumulateAndGet(bucket, requested[bucket], Math::max);
        }
    }
}
