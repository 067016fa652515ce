package io.hapax.upsert;

import io.hapax.api.UnavailableException;
import io.hapax.dictionary.BucketEnd;
import io.hapax.dictionary.KeyDictionary;
import io.hapax.dictionary.KeyIdSet;
import io.hapax.dictionary.KeyIds;
import io.hapax.protocol.Dictionaries;
import io.hapax.protocol.SyncedParts.BucketPosition;
import io.hapax.protocol.TableState;
import io.hapax.rows.Keys;
import io.hapax.upsert.merge.Changes;
import io.hapax.upsert.merge.KeyRow;
import io.hapax.upsert.merge.UpsertSchema;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * What the gateway holds in memory of a primary-key table: its keys, its hot rows, and each bucket's next offset and id.
 * The dictionary has one bucket for each of the table's, so a key's ordinal there gives its auto-increment id. Event ids
 * have as many buckets again.
 *
 * <p>Commits and the coordinator change it through {@link #change}. A commit reads its own buckets without a lock, and other
 * threads use {@link #read}.
 */
final class UpsertCache {
    final UpsertSchema schema;
    final KeyDictionary dictionary;

    /** The keys that have a row, and the event ids that have been applied. */
    final KeyIdSet live;

    /** The keys and event ids that commits have written since the last sync. */
    final KeyIdSet recent;

    /** The keys that have a version, whether or not they have a row. Every write must read it first. */
    final KeyIdSet versioned;

    /** Counts changes, so that an idle table writes no checkpoints. */
    final AtomicLong revision = new AtomicLong();

    /** Each entry is a row or tombstone, followed by the key's version. */
    final RowCache.Section rows;

    /** The offset of each bucket's next change. */
    final long[] offsets;

    /** How many of each bucket's ids come before the dictionary's first. Their keys are gone, and they are never reused. */
    final long[] idsBefore;

    /** How many of each bucket's ids a user may have seen. */
    final long[] idsUsed;

    /** Which ids a replicated table may show before their rows have reached a quorum. */
    final IdReservation reservation;

    /** Negative until the first event id is written. Commits with event ids never overlap. */
    long nextEventNumber = -1;

    /** Whether it agrees with the table: false during a catch-up, and after one that failed. */
    volatile boolean trusted;

    private final ReadWriteLock lock = new ReentrantReadWriteLock();
    private final Dictionaries dictionaries;

    interface Query<T, E extends Exception> {
        T run() throws E;
    }

    /** Offsets and ids continue from the earlier cache, even if the table has lost the rows that used them. */
    UpsertCache(UpsertSchema schema, TableState.Restored restored, RowCache.Section rows, @Nullable UpsertCache earlier)
            throws IOException {
        this.schema = schema;
        this.rows = rows;
        dictionaries = restored.dictionaries();
        dictionary = dictionaries.of(0);
        live = newSet();
        recent = newSet();
        versioned = newSet();
        offsets = earlier == null ? new long[schema.buckets] : earlier.offsets.clone();
        idsUsed = earlier == null ? new long[schema.buckets] : earlier.idsUsed.clone();
        idsBefore = new long[schema.buckets];
        reservation = new IdReservation(schema);
        List<BucketPosition> saved =
                restored.checkpoint().map(last -> last.synced().marks()).orElse(List.of());
        for (int bucket = 0; bucket < saved.size(); bucket++) {
            offsets[bucket] = Math.max(offsets[bucket], saved.get(bucket).offset());
            idsUsed[bucket] = Math.max(idsUsed[bucket], saved.get(bucket).idsUsed());
            idsBefore[bucket] = saved.get(bucket).idsBefore();
        }
    }

    /** Makes a change that readers must not see half done. */
    void change(Runnable change) {
        lock.writeLock().lock();
        try {
            change.run();
        } finally {
            lock.writeLock().unlock();
        }
    }

    <T, E extends Exception> T read(Query<T, E> query) throws E {
        lock.readLock().lock();
        try {
            return query.run();
        } finally {
            lock.readLock().unlock();
        }
    }

    /** To be called within {@link #change}. */
    void putRow(long keyId, byte[] row, byte[] version) {
        byte[] entry = row;
        if (version.length > 0) {
            versioned.add(keyId);
            entry = Arrays.copyOf(row, row.length + version.length);
            System.arraycopy(version, 0, entry, row.length, version.length);
        }
        rows.put(keyId, entry);
    }

    byte[] rowIn(long keyId, byte[] entry) {
        return versioned.contains(keyId) ? Arrays.copyOf(entry, schema.layout.skipRow(entry, 0, entry.length)) : entry;
    }

    byte[] versionIn(byte[] entry, byte[] row) {
        return entry.length == row.length ? KeyRow.NO_VERSION : Arrays.copyOfRange(entry, row.length, entry.length);
    }

    /** How many keys have a row. */
    long rowCount() {
        return read(() -> IntStream.range(0, schema.buckets)
                .mapToLong(bucket -> live.of(bucket).getLongCardinality())
                .sum());
    }

    KeyIdSet newSet() {
        return new KeyIdSet(dictionary.buckets());
    }

    /** The dictionary id of each key. Unless keys may be added, that is {@link KeyIds#NONE} for an unknown one. */
    long[] keyIds(Keys keys, int[] buckets, boolean adding) throws UnavailableException {
        return ask(() -> adding ? dictionary.resolve(keys, buckets).ids() : dictionary.find(keys, buckets));
    }

    long[] eventIds(Keys events) throws UnavailableException {
        var buckets = new int[events.count()];
        Arrays.setAll(buckets, row -> schema.buckets + Changes.bucketOfEvent(schema, events, row));
        return keyIds(events, buckets, true);
    }

    /** Runs a query on the dictionary, and has the table recovered if its files fail. */
    <T> T ask(Query<T, IOException> query) throws UnavailableException {
        try {
            return query.run();
        } catch (IOException failure) {
            throw dictionaries.failed(failure);
        }
    }

    /** How many of each bucket's auto-increment ids have been given to keys, or skipped. */
    long[] idsAssigned() throws UnavailableException {
        List<BucketEnd> ends = ask(dictionary::ends);
        var assigned = new long[schema.buckets];
        Arrays.setAll(assigned, bucket -> idsBefore[bucket] + ends.get(bucket).count());
        return assigned;
    }

    /** Whether the dictionary would give a new key an id that counts as used. */
    boolean hasIdsToSkip() throws UnavailableException {
        long[] assigned = idsAssigned();
        return IntStream.range(0, schema.buckets).anyMatch(bucket -> assigned[bucket] < idsUsed[bucket]);
    }

    /** How many of its bucket's auto-increment ids come before the key's. */
    long rank(long keyId) {
        return idsBefore[KeyIds.bucket(keyId)] + KeyIds.ordinal(keyId);
    }

    /** The key's auto-increment id; 0 if its bucket has run out of them. */
    long autoId(long keyId) {
        long rank = rank(keyId);
        return rank > Integer.MAX_VALUE
                ? 0
                : KeyIds.id(KeyIds.of(KeyIds.bucket(keyId), (int) rank), schema.buckets, schema.idRangeSize);
    }

    /** The inverse of {@link #autoId}, or {@link KeyIds#NONE}. */
    long keyIdOf(long autoId) {
        long ranked = KeyIds.fromId(autoId, schema.buckets, schema.idRangeSize);
        long before = ranked == KeyIds.NONE ? 0 : idsBefore[KeyIds.bucket(ranked)];
        return ranked == KeyIds.NONE || KeyIds.ordinal(ranked) < before ? KeyIds.NONE : ranked - before;
    }
}
