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
 * Gives every distinct key a {@linkplain KeyIds id} of its own, exactly, and with a heap that does not grow with the
 * keys. Thread-safe: a key's hash picks its bucket, and one thread at a time touches a bucket.
 *
 * <p>The files are a cache. Nothing is forced to disk, and nothing in them is believed until it has been checked against
 * a {@link BucketEnd} that the caller kept elsewhere. After an {@link IOException}, close the dictionary and open it again.
 */
public final class KeyDictionary implements Closeable {
    private static final int EXPORT_CHUNK_BYTES = 256 << 10;

    /** Below this, waking other threads takes longer than checking the files. */
    private static final long PARALLEL_RECOVERY_BYTES = 4 << 20;

    private final KeyHasher hasher;
    private final List<LockedBucket> buckets = new ArrayList<>();

    private KeyDictionary(KeyHasher hasher) {
        this.hasher = hasher;
    }

    /**
     * Opens one bucket for each end, cut back to that end. A bucket whose keys are missing, short, damaged or from
     * another history comes back empty, which {@link #end} shows. A bad index is rebuilt from the keys.
     */
    public static KeyDictionary open(Path directory, List<BucketEnd> expected) throws IOException {
        return open(directory, expected, KeyHasher.XXH3);
    }

    static KeyDictionary open(Path directory, List<BucketEnd> expected, KeyHasher hasher) throws IOException {
        if (expected.isEmpty()) {
            throw new IllegalArgumentException("A dictionary needs at least one bucket");
        }
        Files.createDirectories(directory);
        var dictionary = new KeyDictionary(hasher);
        try {
            for (int number = 0; number < expected.size(); number++) {
                dictionary.buckets.add(new LockedBucket(directory, number));
            }
            dictionary.recover(expected);
            return dictionary;
        } catch (IOException | RuntimeException e) {
            dictionary.close();
            throw e;
        }
    }

    private void recover(List<BucketEnd> expected) throws IOException {
        boolean large = expected.stream().mapToLong(BucketEnd::bytes).sum() >= PARALLEL_RECOVERY_BYTES;
        IntStream numbers = IntStream.range(0, buckets());
        try {
            (large ? numbers.parallel() : numbers).forEach(number -> {
                try {
                    buckets.get(number).run(bucket -> bucket.recover(expected.get(number), hasher));
                } catch (IOException e) {
                    throw new UncheckedIOException(e);
                }
            });
        } catch (UncheckedIOException e) {
            throw new IOException(e.getMessage(), e);
        }
    }

    public int buckets() {
        return buckets.size();
    }

    /** The bucket as it is now. Once this returns, {@link #open} accepts the files for it even if the process is killed. */
    public BucketEnd end(int bucket) throws IOException {
        return buckets.get(bucket).with(DictionaryBucket::end);
    }

    /** The {@link #end} of each bucket. */
    public List<BucketEnd> ends() throws IOException {
        var ends = new ArrayList<BucketEnd>();
        for (int bucket = 0; bucket < buckets(); bucket++) {
            ends.add(end(bucket));
        }
        return List.copyOf(ends);
    }

    /** Sizes the bucket's index for that many keys in all, which spares it growing step by step while they are loaded. */
    public void reserve(int bucket, int keys) throws IOException {
        buckets.get(bucket).with(one -> one.reserveIndex(keys));
    }

    /** The id of each key. Keys that have none get their bucket's next, in order. */
    public Resolved resolve(Keys keys) throws IOException {
        return resolve(keys, null);
    }

    /** Resolves each key in its chosen bucket, which must always be the same for that key; null goes by the hash. */
    public Resolved resolve(Keys keys, int @Nullable [] chosen) throws IOException {
        var lookup = new Lookup(keys, buckets(), hasher, chosen);
        return new Resolved(lookup.ids, lookUp(lookup, true));
    }

    /** The id of each key, or {@link KeyIds#NONE}. */
    public long[] find(Keys keys) throws IOException {
        return find(keys, null);
    }

    /** Finds each key in its chosen bucket, as {@link #resolve(Keys, int[])} does. */
    public long[] find(Keys keys, int @Nullable [] chosen) throws IOException {
        var lookup = new Lookup(keys, buckets(), hasher, chosen);
        lookUp(lookup, false);
        return lookup.ids;
    }

    private int lookUp(Lookup lookup, boolean adding) throws IOException {
        int added = 0;
        while (lookup.nextSlice()) {
            added += lookUpSlice(lookup, adding);
        }
        return added;
    }

    private int lookUpSlice(Lookup lookup, boolean adding) throws IOException {
        var waiting = new BitSet(buckets());
        for (int number = 0; number < buckets(); number++) {
            waiting.set(number, lookup.start(number) < lookup.end(number));
        }
        int added = 0;
        while (!waiting.isEmpty()) {
            int number = preferablyIdle(waiting);
            waiting.clear(number);
            added += buckets.get(number).with(bucket -> bucket.lookUp(lookup, adding));
        }
        return added;
    }

    private int preferablyIdle(BitSet numbers) {
        for (int number = numbers.nextSetBit(0); number >= 0; number = numbers.nextSetBit(number + 1)) {
            if (!buckets.get(number).isBusy()) {
                return number;
            }
        }
        return numbers.nextSetBit(0);
    }

    /** The key in this id. An unassigned id is an illegal argument. */
    public byte[] key(long id) throws IOException {
        if (id < 0 || KeyIds.bucket(id) >= buckets()) {
            throw unknown(id);
        }
        return buckets.get(KeyIds.bucket(id))
                .with(bucket -> bucket.key(KeyIds.ordinal(id)))
                .orElseThrow(() -> unknown(id));
    }

    private static IllegalArgumentException unknown(long id) {
        return new IllegalArgumentException(
                "No key has ordinal " + KeyIds.ordinal(id) + " in bucket " + KeyIds.bucket(id));
    }

    /** Writes the {@link KeyRecords} with ordinals in {@code [from, to)}. A slow {@code out} holds no lock. */
    public void export(int bucket, int from, int to, OutputStream out) throws IOException {
        LockedBucket source = buckets.get(bucket);
        DictionaryBucket.Records records = records(bucket, from, to);
        var chunk = new byte[(int) Math.min(EXPORT_CHUNK_BYTES, records.end() - records.start())];
        for (long at = records.start(); at < records.end(); at += chunk.length) {
            long offset = at;
            int length = (int) Math.min(chunk.length, records.end() - at);
            if (!source.with(locked -> locked.read(records, offset, chunk, length))) {
                throw gone(bucket, to);
            }
            out.write(chunk, 0, length);
        }
    }

    /** The size of what {@link #export} writes. */
    public long exportBytes(int bucket, int from, int to) throws IOException {
        DictionaryBucket.Records records = records(bucket, from, to);
        return records.end() - records.start();
    }

    private DictionaryBucket.Records records(int bucket, int from, int to) throws IOException {
        Objects.checkFromToIndex(from, to, Integer.MAX_VALUE);
        return buckets.get(bucket).with(locked -> locked.records(from, to)).orElseThrow(() -> gone(bucket, to));
    }

    private static IOException gone(int bucket, int count) {
        return new IOException("Bucket " + bucket + " no longer holds its first " + count + " keys");
    }

    /** Forgets the bucket's keys, and gives their memory and disk back at once. */
    public void clear(int bucket) throws IOException {
        buckets.get(bucket).run(DictionaryBucket::clear);
    }

    /** Never blocks. */
    public long keyCount() {
        return buckets.stream().mapToLong(LockedBucket::count).sum();
    }

    /** The most keys in one bucket. Never blocks. */
    public int largestBucket() {
        return buckets.stream().mapToInt(LockedBucket::count).max().orElseThrow();
    }

    /** The size of the hash indexes, which is what should fit in memory. Never blocks. */
    public long indexBytes() {
        return buckets.stream().mapToLong(LockedBucket::indexBytes).sum();
    }

    /** Waits for the steps under way; later ones fail. */
    @Override
    public void close() {
        buckets.forEach(LockedBucket::close);
    }
}
