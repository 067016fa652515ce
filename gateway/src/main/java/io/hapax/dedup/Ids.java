package io.hapax.dedup;

import java.util.LinkedHashMap;
import java.util.Map;
import java.util.function.BiConsumer;
import org.roaringbitmap.RoaringBitmap;

/** Some ids of a {@link KeySet}, bucket by bucket. Not thread-safe. */
final class Ids {
    private final Map<Bucket, RoaringBitmap> byBucket = new LinkedHashMap<>();

    RoaringBitmap in(Bucket bucket) {
        return byBucket.computeIfAbsent(bucket, any -> new RoaringBitmap());
    }

    /** Runs the action under each bucket's monitor in turn. */
    void forEach(BiConsumer<Bucket, RoaringBitmap> action) {
        byBucket.forEach((bucket, ids) -> {
            if (!ids.isEmpty()) {
                synchronized (bucket) {
                    action.accept(bucket, ids);
                }
            }
        });
    }

    void addAll(Ids other) {
        other.byBucket.forEach((bucket, ids) -> in(bucket).or(ids));
    }

    void removeAll(Ids other) {
        other.byBucket.forEach((bucket, ids) -> in(bucket).andNot(ids));
    }

    long size() {
        long size = 0;
        for (RoaringBitmap ids : byBucket.values()) {
            size += ids.getLongCardinality();
        }
        return size;
    }
}
