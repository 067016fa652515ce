package io.hapax.upsert;

import io.hapax.api.StoppedException;
import io.hapax.api.UnavailableException;
import io.hapax.dictionary.BucketEnd;
import io.hapax.dictionary.KeyIdSet;
import io.hapax.dictionary.KeyIds;
import io.hapax.protocol.TableState;
import io.hapax.rows.Keys;
import io.hapax.upsert.UpsertBackend.Entry;
import io.hapax.upsert.UpsertBackend.Kind;
import io.hapax.upsert.merge.Change;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;

/**
 * Loads entries of a primary-key table's storage into its cache. They come in the order of their auto-increment ids, and
 * filler keys close the gaps, so that each key gets the ordinal that its id stands for. Used once, with no commit in flight.
 */
final class EntryReader implements UpsertBackend.Sink<Entry> {
    private static final int CHUNK_KEYS = 8192;

    private final UpsertCache cache;
    private final TableState.Progress progress;
    private final List<UpsertBatch> inDoubt;
    private final KeyIdSet seen;
    private final List<Entry> chunk = new ArrayList<>();

    /** The number of keys in each bucket, the pending chunk's included. Kept only for tables with ids. */
    private final long[] counts;

    private final boolean rebuilding;
    private final long expectedEntries;
    private long entriesRead;
    private boolean idsAgree = true;

    /**
     * @param rebuilding whether the dictionary is empty, and all entries follow
     * @param inDoubt the commits that are to be told which of their rows have landed
     */
    EntryReader(
            UpsertCache cache,
            boolean rebuilding,
            long expectedEntries,
            TableState.Progress progress,
            List<UpsertBatch> inDoubt)
            throws UnavailableException {
        this.cache = cache;
        this.rebuilding = rebuilding;
        this.expectedEntries = expectedEntries;
        this.progress = progress;
        this.inDoubt = inDoubt;
        seen = cache.newSet();
        counts = cache.ask(cache.dictionary::ends).stream()
                .limit(cache.schema.buckets)
                .mapToLong(BucketEnd::count)
                .toArray();
    }

    /** Returns false if rows that commits have stored are missing, or a key has another id than in the dictionary. */
    boolean finish() throws IOException {
        for (int bucket = 0; bucket < counts.length; bucket++) {
            padUpTo(bucket, cache.idsUsed[bucket]);
        }
        flush();
        if (rebuilding && !idsAgree) {
            throw new StoppedException("The table's storage gives one auto-increment id to two keys");
        }
        cache.revision.incrementAndGet();
        return idsAgree && seen.and(cache.recent).size() == cache.recent.size();
    }

    @Override
    public boolean accept(Entry entry) throws IOException {
        if (entry.bucket() >= counts.length) {
            throw new StoppedException("The table's storage holds rows that the gateway did not write");
        }
        if (entry.id() > 0) {
            long rank = KeyIds.ordinal(KeyIds.fromId(entry.id(), counts.length, cache.schema.idRangeSize));
            padUpTo(entry.bucket(), rank);
            counts[entry.bucket()] = Math.max(counts[entry.bucket()], rank + 1 - cache.idsBefore[entry.bucket()]);
            cache.idsUsed[entry.bucket()] = Math.max(cache.idsUsed[entry.bucket()], rank + 1);
        }
        enqueue(entry);
        return true;
    }

    /** Adds fillers for the ids that no stored key has, so that the next key gets the id of that rank. */
    private void padUpTo(int bucket, long rank) throws IOException {
        if (rebuilding && counts[bucket] == 0) {
            cache.idsBefore[bucket] = rank;
        }
        while (cache.idsBefore[bucket] + counts[bucket] < rank) {
            byte[] filler = cache.schema.fillerKey((int) counts[bucket]++);
            enqueue(new Entry(Kind.ROW, Change.DELETE, bucket, -1, 0, false, filler));
        }
    }

    private void enqueue(Entry entry) throws IOException {
        chunk.add(entry);
        if (chunk.size() == CHUNK_KEYS) {
            flush();
            progress.advanced(entriesRead, Math.max(entriesRead, expectedEntries));
        }
    }

    private void flush() throws IOException {
        List<Entry> rows = entries(Kind.ROW);
        long[] keyIds =
                cache.keyIds(keysOf(rows), rows.stream().mapToInt(Entry::bucket).toArray(), true);
        long[] events = cache.eventIds(keysOf(entries(Kind.EVENT)));
        cache.change(() -> {
            IntStream.range(0, keyIds.length).forEach(i -> restore(rows.get(i), keyIds[i]));
            Arrays.stream(events).forEach(seen::add);
            Arrays.stream(events).forEach(cache.live::add);
        });
        entriesRead += chunk.size();
        chunk.clear();
    }

    private List<Entry> entries(Kind kind) {
        return chunk.stream().filter(entry -> entry.kind() == kind).toList();
    }

    private void restore(Entry row, long keyId) {
        idsAgree &= row.id() == 0 || row.id() == cache.autoId(keyId);
        seen.add(keyId);
        var unused = row.change() == Change.DELETE ? cache.live.remove(keyId) : cache.live.add(keyId);
        cache.offsets[row.bucket()] = Math.max(cache.offsets[row.bucket()], row.offset() + 1);
        inDoubt.forEach(batch -> batch.found(row.bucket(), row.offset()));
        if (row.versioned()) {
            cache.versioned.add(keyId);
        }
    }

    private static Keys keysOf(List<Entry> entries) {
        return Keys.of(entries.stream().map(Entry::key).toArray(byte[][]::new));
    }
}
