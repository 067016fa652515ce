package io.hapax.dictionary;

import io.hapax.rows.Keys;
import java.io.Closeable;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Objects;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Gives every distinct key a {@linkplain KeyIds slot} of its own, exactly, and with a heap that does not grow with the
 * keys. Thread-safe: a key's hash picks its shard, and one thread at a time touches a shard.
 *
 * <p>The files are a cache. Nothing is forced to disk, and nothing in them is believed until it has been checked against
 * an {@link BucketEnd} that the caller kept elsewhere. After an {@link IOException}, close the dictionary and open it again.
 */
public final class KeyDictionary implements Closeable {
    private static final int EXPORT_CHUNK_BYTES = 256 << 10;

    /** Below this, waking other threads takes longer than checking the files. */
    private static final long PARALLEL_RECOVERY_BYTES = 4 << 20;

    private final KeyHasher hasher;
    private final List<LockedBucket> shards = new ArrayList<>();
    private final Resources resources = new Resources();

    private KeyDictionary(KeyHasher hasher) {
        this.hasher = hasher;
    }

    /**
     * Opens one shard for each extent, cut back to that extent. A shard whose keys are missing, short, damaged or from
     * another history comes back empty, which {@link #extent} shows. A bad index is rebuilt from the keys.
     */
    public static KeyDictionary open(Path directory, List<BucketEnd> expected) throws IOException {
        return open(directory, expected, KeyHasher.XXH3);
    }

    static KeyDictionary open(Path directory, List<BucketEnd> expected, KeyHasher hasher) throws IOException {
        if (expected.isEmpty()) {
            throw new IllegalArgumentException("A dictionary needs at least one shard");
        }
        Files.createDirectories(directory);
        var dictionary = new KeyDictionary(hasher);
        try {
            for (int number = 0; number < expected.size(); number++) {
                dictionary.shards.add(dictionary.resources.add(new LockedBucket(directory, number)));
            }
            dictionary.recover(expected);
            return dictionary;
        } catch (IOException | RuntimeException e) {
            dictionary.resources.closeAfter(e);
            throw e;
        }
    }

    private void recover(List<BucketEnd> expected) throws IOException {
        boolean large = expected.stream().mapToLong(BucketEnd::bytes).sum() >= PARALLEL_RECOVERY_BYTES;
        IntStream numbers = IntStream.range(0, shards());
        try {
            (large ? numbers.parallel() : numbers).forEach(number -> {
                try {
                    shards.get(number).run(shard -> shard.recover(expected.get(number), hasher));
                } catch (IOException e) {
                    throw new UncheckedIOException(e);
                }
            });
        } catch (UncheckedIOException e) {
            throw new IOException(e.getMessage(), e);
        }
    }

    public int shards() {
        return shards.size();
    }

    /** The shard as it is now. Once this returns, {@link #open} accepts the files for it even if the process is killed. */
    public BucketEnd extent(int shard) throws IOException {
        return shards.get(shard).with(DictionaryBucket::extent);
    }

    /** The {@link #extent} of each shard. */
    public List<BucketEnd> extents() throws IOException {
        var extents = new ArrayList<BucketEnd>();
        for (int shard = 0; shard < shards(); shard++) {
            extents.add(extent(shard));
        }
        return List.copyOf(extents);
    }

    /** Sizes the shard's index for that many keys in all, which spares it growing step by step while they are loaded. */
    public void reserve(int shard, int keys) throws IOException {
        shards.get(shard).with(one -> one.reserveIndex(keys));
    }

    /** The slot of each key. Keys that have none get their shard's next, in order. */
    public Resolved resolve(Keys keys) throws IOException {
        return resolve(keys, null);
    }

    /** Resolves each key in its chosen shard, which must always be the same for that key; null goes by the hash. */
    public Resolved resolve(Keys keys, int @Nullable [] chosen) throws IOException {
        var lookup = new Lookup(keys, shards(), hasher, chosen);
        return new Resolved(lookup.slots, look(lookup, true));
    }

    /** The slot of each key, or {@link KeyIds#NONE}. */
    public long[] find(Keys keys) throws IOException {
        return find(keys, null);
    }

    /** Finds each key in its chosen shard, as {@link #resolve(Keys, int[])} does. */
    public long[] find(Keys keys, int @Nullable [] chosen) throws IOException {
        var lookup = new Lookup(keys, shards(), hasher, chosen);
        look(lookup, false);
        return lookup.slots;
    }

    private int look(Lookup lookup, boolean adding) throws IOException {
        var waiting = new BitSet(shards());
        for (int number = 0; number < shards(); number++) {
            waiting.set(number, lookup.start(number) < lookup.end(number));
        }
        int added = 0;
        while (!waiting.isEmpty()) {
            int number = preferablyIdle(waiting);
            waiting.clear(number);
            added += shards.get(number).with(shard -> shard.look(lookup, adding));
        }
        return added;
    }

    private int preferablyIdle(BitSet numbers) {
        for (int number = numbers.nextSetBit(0); number >= 0; number = numbers.nextSetBit(number + 1)) {
            if (!shards.get(number).isBusy()) {
                return number;
            }
        }
        return numbers.nextSetBit(0);
    }

    /** The key in this slot. An unassigned slot is an illegal argument. */
    public byte[] key(long slot) throws IOException {
        if (slot < 0 || KeyIds.shard(slot) >= shards()) {
            throw unknown(slot);
        }
        return shards.get(KeyIds.shard(slot))
                .with(shard -> shard.key(KeyIds.ordinal(slot)))
                .orElseThrow(() -> unknown(slot));
    }

    private static IllegalArgumentException unknown(long slot) {
        return new IllegalArgumentException(
                "No key has ordinal " + KeyIds.ordinal(slot) + " in shard " + KeyIds.shard(slot));
    }

    /** Writes the keys with ordinals in {@code [from, to)} as a Native String column. A slow {@code out} holds no lock. */
    public void export(int shard, int from, int to, OutputStream out) throws IOException {
        Objects.checkFromToIndex(from, to, Integer.MAX_VALUE);
        LockedBucket source = shards.get(shard);
        DictionaryBucket.Records records =
                source.with(locked -> locked.records(from, to)).orElseThrow(() -> gone(shard, to));
        var chunk = new byte[(int) Math.min(EXPORT_CHUNK_BYTES, records.end() - records.start())];
        for (long at = records.start(); at < records.end(); at += chunk.length) {
            long offset = at;
            int length = (int) Math.min(chunk.length, records.end() - at);
            if (!source.with(locked -> locked.read(records, offset, chunk, length))) {
                throw gone(shard, to);
            }
            out.write(chunk, 0, length);
        }
    }

    private static IOException gone(int shard, int count) {
        return new IOException("Shard " + shard + " no longer holds its first " + count + " keys");
    }

    /** Forgets the shard's keys, and gives their memory and disk back at once. */
    public void clear(int shard) throws IOException {
        shards.get(shard).run(DictionaryBucket::clear);
    }

    /** Never blocks. */
    public long keyCount() {
        return shards.stream().mapToLong(LockedBucket::count).sum();
    }

    /** The most keys in one shard. Never blocks. */
    public int largestShard() {
        return shards.stream().mapToInt(LockedBucket::count).max().orElseThrow();
    }

    /** The size of the hash indexes, which is what should fit in memory. Never blocks. */
    public long indexBytes() {
        return shards.stream().mapToLong(LockedBucket::indexBytes).sum();
    }

    /** Waits for the steps under way; later ones fail. */
    @Override
    public void close() throws IOException {
        resources.close();
    }
}
