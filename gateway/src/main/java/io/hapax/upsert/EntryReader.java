package io.hapax.upsert;

import static java.util.Objects.requireNonNull;

import io.hapax.api.StoppedException;
import io.hapax.dictionary.KeyIdSet;
import io.hapax.dictionary.KeyIds;
import io.hapax.protocol.OutdatedKeysException;
import io.hapax.protocol.TableState;
import io.hapax.rows.Keys;
import io.hapax.upsert.UpsertBackend.Entry;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.LongConsumer;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Reads entries of a primary-key table's storage into its mirror, so that every key gets the slot that its auto-increment id
 * stands for. Used once, with no commit in flight.
 */
final class EntryReader {
    private static final int CHUNK_KEYS = 8192;

    private final UpsertCache mirror;
    private final TableState.Progress progress;
    private final @Nullable UpsertBatch inDoubt;
    private final KeyIdSet seen;
    private final List<Entry> chunk = new ArrayList<>();

    /** The number of keys in each bucket's shard, once the chunk is in. Kept only for tables with ids. */
    private final long[] counts;

    private final boolean rebuilding;
    private final long expectedEntries;
    private long entriesRead;

    interface Source {
        void readInto(UpsertBackend.Sink<Entry> sink) throws IOException;
    }

    /**
     * @param rebuilding whether the dictionary is empty, and all entries follow
     * @param inDoubt a commit that is to be told which of its rows have landed
     */
    EntryReader(
            UpsertCache mirror,
            boolean rebuilding,
            long expectedEntries,
            TableState.Progress progress,
            @Nullable UpsertBatch inDoubt) {
        this.mirror = mirror;
        this.rebuilding = rebuilding;
        this.expectedEntries = expectedEntries;
        this.progress = progress;
        this.inDoubt = inDoubt;
        seen = mirror.newSet();
        counts = new long[mirror.rules.buckets];
    }

    /** @throws OutdatedKeysException if rows that commits have stored are missing, or a key has another id */
    void read(Source source) throws IOException {
        for (int bucket = 0; bucket < counts.length; bucket++) {
            counts[bucket] = mirror.keyCount(bucket);
        }
        source.readInto(entry -> {
            add(entry);
            return true;
        });
        for (int bucket = 0; bucket < counts.length; bucket++) {
            padUpTo(bucket, mirror.idsUsed[bucket]);
        }
        flush();
        if (seen.and(mirror.recent).size() < mirror.recent.size()) {
            throw new OutdatedKeysException();
        }
        mirror.revision.incrementAndGet();
    }

    /** Finds the entries' slots, and changes nothing. */
    static void slotsOf(UpsertCache mirror, Source source, LongConsumer slots) throws IOException {
        source.readInto(entry -> {
            Keys key = Keys.of(entry.key());
            long slot = entry.kind() == UpsertBackend.Kind.EVENT
                    ? mirror.eventSlots(key)[0]
                    : mirror.slots(key, new int[] {entry.bucket()}, false)[0];
            if (slot != KeyIds.NONE) {
                slots.accept(slot);
            }
            return true;
        });
    }

    private void add(Entry entry) throws IOException {
        if (entry.bucket() >= counts.length) {
            throw new StoppedException("The table's storage holds rows that the gateway did not write");
        }
        if (entry.id() > 0) {
            long rank = KeyIds.ordinal(KeyIds.fromId(entry.id(), counts.length, mirror.rules.idRangeSize));
            padUpTo(entry.bucket(), rank);
            counts[entry.bucket()] = Math.max(counts[entry.bucket()], rank + 1 - mirror.idsBefore[entry.bucket()]);
            mirror.idsUsed[entry.bucket()] = Math.max(mirror.idsUsed[entry.bucket()], rank + 1);
        }
        enqueue(entry);
    }

    /** Fills the slots whose ids no stored key has, so that the next key gets the id of that rank. */
    private void padUpTo(int bucket, long rank) throws IOException {
        if (rebuilding && counts[bucket] == 0) {
            mirror.idsBefore[bucket] = rank;
        }
        while (mirror.idsBefore[bucket] + counts[bucket] < rank) {
            byte[] filler = mirror.rules.nonKey((int) counts[bucket]++);
            enqueue(new Entry(UpsertBackend.Kind.ROW, UpsertBackend.Change.DELETE, bucket, -1, 0, filler));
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
        Map<Boolean, List<Entry>> isEvent =
                chunk.stream().collect(Collectors.partitioningBy(entry -> entry.kind() == UpsertBackend.Kind.EVENT));
        List<Entry> rows = requireNonNull(isEvent.get(false));
        long[] slots =
                mirror.slots(keysOf(rows), rows.stream().mapToInt(Entry::bucket).toArray(), true);
        long[] events = mirror.eventSlots(keysOf(requireNonNull(isEvent.get(true))));
        mirror.lock.writeLock().lock();
        try {
            for (int i = 0; i < slots.length; i++) {
                restore(rows.get(i), slots[i]);
            }
            for (long slot : events) {
                seen.add(slot);
                mirror.live.add(slot);
            }
        } finally {
            mirror.lock.writeLock().unlock();
        }
        entriesRead += chunk.size();
        chunk.clear();
    }

    private void restore(Entry row, long slot) throws IOException {
        if (row.id() > 0 && row.id() != mirror.id(slot)) {
            throw rebuilding
                    ? new StoppedException("The table's storage gives the id " + row.id() + " to two keys")
                    : new OutdatedKeysException();
        }
        seen.add(slot);
        var unused = row.change() == UpsertBackend.Change.DELETE ? mirror.live.remove(slot) : mirror.live.add(slot);
        mirror.offsets[row.bucket()] = Math.max(mirror.offsets[row.bucket()], row.offset() + 1);
        if (inDoubt != null) {
            inDoubt.found(row.bucket(), row.offset());
        }
    }

    private static Keys keysOf(List<Entry> entries) {
        return Keys.of(entries.stream().map(Entry::key).toArray(byte[][]::new));
    }
}
