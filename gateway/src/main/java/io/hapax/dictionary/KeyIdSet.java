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

/** A set of {@linkplain KeyIds slots}: one RoaringBitmap of ordinals for each shard. Not thread-safe. */
public final class KeyIdSet {
    /** So many slots are cheaper added one by one, since a union rewrites each array container that it meets. */
    private static final int FEW = 32;

    private final RoaringBitmap[] shards;

    /** No ordinal in a shard is greater. New keys have the highest ordinals, so most questions end here. */
    private final int[] ceilings;

    public KeyIdSet(int shards) {
        this.shards = new RoaringBitmap[shards];
        this.ceilings = new int[shards];
        Arrays.setAll(this.shards, shard -> new RoaringBitmap());
    }

    /** Returns whether the slot was absent. */
    public boolean add(long slot) {
        int shard = KeyIds.shard(slot);
        int ordinal = KeyIds.ordinal(slot);
        if (ordinal <= ceilings[shard]) {
            return shards[shard].checkedAdd(ordinal);
        }
        ceilings[shard] = ordinal;
        shards[shard].add(ordinal);
        return true;
    }

    /** Returns whether the slot was present. */
    public boolean remove(long slot) {
        return shards[KeyIds.shard(slot)].checkedRemove(KeyIds.ordinal(slot));
    }

    /** False for {@link KeyIds#NONE}. */
    public boolean contains(long slot) {
        return slot != KeyIds.NONE
                && KeyIds.ordinal(slot) <= ceilings[KeyIds.shard(slot)]
                && shards[KeyIds.shard(slot)].contains(KeyIds.ordinal(slot));
    }

    public void addAll(KeyIdSet other) {
        for (int shard = 0; shard < shards.length; shard++) {
            RoaringBitmap into = shards[shard];
            RoaringBitmap more = other.shards[shard];
            if (more.cardinalityExceeds(FEW)) {
                into.or(more);
            } else {
                more.forEach((IntConsumer) into::add);
            }
            ceilings[shard] = Math.max(ceilings[shard], other.ceilings[shard]);
        }
    }

    public void removeAll(KeyIdSet other) {
        for (int shard = 0; shard < shards.length; shard++) {
            shards[shard].andNot(other.shards[shard]);
        }
    }

    public boolean intersects(KeyIdSet other) {
        for (int shard = 0; shard < shards.length; shard++) {
            if (RoaringBitmap.intersects(shards[shard], other.shards[shard])) {
                return true;
            }
        }
        return false;
    }

    /** A new set of the slots that are in both. */
    public KeyIdSet and(KeyIdSet other) {
        var both = new KeyIdSet(shards.length);
        Arrays.setAll(both.shards, shard -> RoaringBitmap.and(shards[shard], other.shards[shard]));
        return both.withCeilings();
    }

    public boolean isEmpty() {
        return Arrays.stream(shards).allMatch(RoaringBitmap::isEmpty);
    }

    public void clear() {
        Arrays.stream(shards).forEach(RoaringBitmap::clear);
    }

    public long size() {
        return Arrays.stream(shards)
                .mapToLong(RoaringBitmap::getLongCardinality)
                .sum();
    }

    public KeyIdSet copy() {
        var copy = new KeyIdSet(shards.length);
        Arrays.setAll(copy.shards, shard -> shards[shard].clone());
        return copy.withCeilings();
    }

    /** In ascending order. */
    public void forEach(LongConsumer action) {
        for (int shard = 0; shard < shards.length; shard++) {
            long first = KeyIds.of(shard, 0);
            shards[shard].forEach((IntConsumer) ordinal -> action.accept(first + ordinal));
        }
    }

    /** The number of shards, then each bitmap in Roaring's portable format. This also compacts the set into runs. */
    @JsonValue
    public byte[] serialize() {
        int size = Integer.BYTES;
        for (RoaringBitmap bitmap : shards) {
            bitmap.runOptimize();
            size += bitmap.serializedSizeInBytes();
        }
        ByteBuffer buffer = ByteBuffer.allocate(size).putInt(shards.length);
        for (RoaringBitmap bitmap : shards) {
            bitmap.serialize(buffer);
        }
        return buffer.array();
    }

    @JsonCreator(mode = JsonCreator.Mode.DELEGATING)
    public static KeyIdSet deserialize(byte[] bytes) throws IOException {
        try (var in = new DataInputStream(new ByteArrayInputStream(bytes))) {
            int shards = in.readInt();
            if (shards < 0 || shards > bytes.length) {
                throw new IOException("A stored bitmap claims " + shards + " shards");
            }
            var set = new KeyIdSet(shards);
            var scratch = new byte[Math.min(bytes.length, 1024) * Long.BYTES];
            for (RoaringBitmap bitmap : set.shards) {
                bitmap.deserialize(in, scratch);
            }
            if (in.available() > 0) {
                throw new IOException("A stored bitmap is followed by other bytes");
            }
            return set.withCeilings();
        }
    }

    private KeyIdSet withCeilings() {
        Arrays.setAll(ceilings, shard -> shards[shard].isEmpty() ? 0 : shards[shard].last());
        return this;
    }

    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof KeyIdSet set && Arrays.equals(shards, set.shards);
    }

    /** Not the bitmaps' own, which differ between equal sets when only one is compacted. */
    @Override
    public int hashCode() {
        return Long.hashCode(size());
    }

    @Override
    public String toString() {
        return Arrays.toString(shards);
    }

    /** One shard's ordinals, which the caller must not change. */
    public RoaringBitmap of(int shard) {
        return shards[shard];
    }

    public void addAll(int shard, RoaringBitmap ordinals) {
        shards[shard].or(ordinals);
        ceilings[shard] = Math.max(ceilings[shard], ordinals.isEmpty() ? 0 : ordinals.last());
    }
}
