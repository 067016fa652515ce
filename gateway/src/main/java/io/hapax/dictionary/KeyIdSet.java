package io.hapax.dictionary;

import com.fasterxml.jackson.annotation.JsonCreator;
import com.fasterxml.jackson.annotation.JsonValue;
import java.io.ByteArrayInputStream;
import java.io.DataInputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;
import org.roaringbitmap.IntConsumer;
import org.roaringbitmap.RoaringBitmap;

/** A set of {@linkplain KeyIds ids}: one RoaringBitmap of ordinals for each bucket. Not thread-safe. */
public final class KeyIdSet {
    /** So many ids are cheaper added one by one, since a union rewrites each array container that it meets. */
    private static final int FEW = 32;

    private final RoaringBitmap[] buckets;

    /** No ordinal in a bucket is greater. New keys have the highest ordinals, so they need no bitmap lookup. */
    private final int[] ceilings;

    public KeyIdSet(int buckets) {
        this.buckets = new RoaringBitmap[buckets];
        this.ceilings = new int[buckets];
        Arrays.setAll(this.buckets, bucket -> new RoaringBitmap());
    }

    /** Returns whether the id was absent. */
    public boolean add(long id) {
        int bucket = KeyIds.bucket(id);
        int ordinal = KeyIds.ordinal(id);
        if (ordinal <= ceilings[bucket]) {
            return buckets[bucket].checkedAdd(ordinal);
        }
        ceilings[bucket] = ordinal;
        buckets[bucket].add(ordinal);
        return true;
    }

    /** Returns whether the id was present. */
    public boolean remove(long id) {
        return buckets[KeyIds.bucket(id)].checkedRemove(KeyIds.ordinal(id));
    }

    /** False for {@link KeyIds#NONE}. */
    public boolean contains(long id) {
        return id != KeyIds.NONE
                && KeyIds.ordinal(id) <= ceilings[KeyIds.bucket(id)]
                && buckets[KeyIds.bucket(id)].contains(KeyIds.ordinal(id));
    }

    public void addAll(KeyIdSet other) {
        for (int bucket = 0; bucket < buckets.length; bucket++) {
            RoaringBitmap into = buckets[bucket];
            RoaringBitmap more = other.buckets[bucket];
            if (more.cardinalityExceeds(FEW)) {
                into.or(more);
            } else {
                more.forEach((IntConsumer) into::add);
            }
            ceilings[bucket] = Math.max(ceilings[bucket], other.ceilings[bucket]);
        }
    }

    public void removeAll(KeyIdSet other) {
        for (int bucket = 0; bucket < buckets.length; bucket++) {
            buckets[bucket].andNot(other.buckets[bucket]);
        }
    }

    /** A new set of the ids that are in both. */
    public KeyIdSet and(KeyIdSet other) {
        var both = new KeyIdSet(buckets.length);
        Arrays.setAll(both.buckets, bucket -> RoaringBitmap.and(buckets[bucket], other.buckets[bucket]));
        return both.withCeilings();
    }

    public boolean isEmpty() {
        return Arrays.stream(buckets).allMatch(RoaringBitmap::isEmpty);
    }

    public void clear() {
        Arrays.stream(buckets).forEach(RoaringBitmap::clear);
    }

    public long size() {
        return Arrays.stream(buckets)
                .mapToLong(RoaringBitmap::getLongCardinality)
                .sum();
    }

    public KeyIdSet copy() {
        var copy = new KeyIdSet(buckets.length);
        Arrays.setAll(copy.buckets, bucket -> buckets[bucket].clone());
        return copy.withCeilings();
    }

    /** In ascending order. */
    public void forEach(LongConsumer action) {
        for (int bucket = 0; bucket < buckets.length; bucket++) {
            long first = KeyIds.of(bucket, 0);
            buckets[bucket].forEach((IntConsumer) ordinal -> action.accept(first + ordinal));
        }
    }

    /** The number of buckets, then each bitmap in Roaring's portable format. This also compacts the set into runs. */
    @JsonValue
    public byte[] serialize() {
        int size = Integer.BYTES;
        for (RoaringBitmap bitmap : buckets) {
            bitmap.runOptimize();
            size += bitmap.serializedSizeInBytes();
        }
        ByteBuffer buffer = ByteBuffer.allocate(size).putInt(buckets.length);
        for (RoaringBitmap bitmap : buckets) {
            bitmap.serialize(buffer);
        }
        return buffer.array();
    }

    @JsonCreator(mode = JsonCreator.Mode.DELEGATING)
    public static KeyIdSet deserialize(byte[] bytes) throws IOException {
        try (var in = new DataInputStream(new ByteArrayInputStream(bytes))) {
            int buckets = in.readInt();
            if (buckets < 0 || buckets > bytes.length) {
                throw new IOException("A stored bitmap claims " + buckets + " buckets");
            }
            var set = new KeyIdSet(buckets);
            var scratch = new byte[Math.min(bytes.length, 1024) * Long.BYTES];
            for (RoaringBitmap bitmap : set.buckets) {
                bitmap.deserialize(in, scratch);
            }
            if (in.available() > 0) {
                throw new IOException("A stored bitmap is followed by other bytes");
            }
            return set.withCeilings();
        }
    }

    private KeyIdSet withCeilings() {
        Arrays.setAll(ceilings, bucket -> buckets[bucket].isEmpty() ? 0 : buckets[bucket].last());
        return this;
    }

    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof KeyIdSet set && Arrays.equals(buckets, set.buckets);
    }

    /** Not the bitmaps' own, which differ between equal sets when only one is compacted. */
    @Override
    public int hashCode() {
        return Long.hashCode(size());
    }

    @Override
    public String toString() {
        return Arrays.toString(buckets);
    }

    /** One bucket's ordinals, which the caller must not change. */
    public RoaringBitmap of(int bucket) {
        return buckets[bucket];
    }

    public void addAll(int bucket, RoaringBitmap ordinals) {
        buckets[bucket].or(ordinals);
        ceilings[bucket] = Math.max(ceilings[bucket], ordinals.isEmpty() ? 0 : ordinals.last());
    }
}
