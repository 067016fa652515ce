package io.hapax.upsert;

import io.hapax.api.GuardFutures;
import io.hapax.api.UnavailableException;
import io.hapax.dictionary.KeyDictionary;
import io.hapax.dictionary.KeyIdSet;
import io.hapax.dictionary.KeyIds;
import io.hapax.protocol.Dictionaries;
import io.hapax.protocol.SyncedParts.BucketPosition;
import io.hapax.protocol.TableState;
import io.hapax.rows.Keys;
import io.hapax.upsert.merge.Changes;
import io.hapax.upsert.merge.UpsertSchema;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * What the gateway knows of a primary-key table: its keys, the hot rows, and how far each bucket has come. A dictionary
 * shard is a bucket, so a key's slot gives its auto-increment id; event ids have as many shards again. A key is live
 * while it has a row, and only then is its id shown.
 *
 * <p>One thread changes it at a time, the commit's or the coordinator's, and holds the write lock to do so. Any other thread
 * reads it under the read lock, and only while it is {@link #trusted}.
 */
final class UpsertCache {
    final UpsertSchema rules;
    final KeyDictionary dictionary;
    final KeyIdSet live;

    /** The keys and event ids that commits have written since the last sync. */
    final KeyIdSet recent;

    /** Counts changes, so that an idle table writes no checkpoints. */
    final AtomicLong revision = new AtomicLong();

    final RowCache.Section rows;
    final ReadWriteLock lock = new ReentrantReadWriteLock();

    /** The offset of each bucket's next change. */
    final long[] offsets;

    /** How many of each bucket's ids come before its shard's first. Their keys are gone, and they are never given again. */
    final long[] idsBefore;

    /** How many of each bucket's ids may have been seen. */
    final long[] idsUsed;

    /** False while a catch-up is changing it, and after one that broke off. */
    boolean trusted;

    private final Dictionaries dictionaries;

    /** Offsets and ids go on from where an earlier mirror was, even if the table has lost the rows that would tell. */
    UpsertCache(UpsertSchema rules, TableState.Restored restored, RowCache.Section rows, @Nullable UpsertCache earlier)
            throws IOException {
        this.rules = rules;
        dictionaries = restored.dictionaries();
        dictionary = dictionaries.of(0);
        live = newSet();
        recent = newSet();
        this.rows = rows;
        offsets = earlier == null ? new long[rules.buckets] : earlier.offsets.clone();
        idsUsed = earlier == null ? new long[rules.buckets] : earlier.idsUsed.clone();
        idsBefore = new long[rules.buckets];
        List<BucketPosition> marks =
                restored.checkpoint().map(last -> last.synced().marks()).orElse(List.of());
        for (int bucket = 0; bucket < marks.size(); bucket++) {
            offsets[bucket] = Math.max(offsets[bucket], marks.get(bucket).offset());
            idsUsed[bucket] = Math.max(idsUsed[bucket], marks.get(bucket).idsUsed());
            idsBefore[bucket] = marks.get(bucket).idsBefore();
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

    KeyIdSet newSet() {
        return new KeyIdSet(dictionary.buckets());
    }

    long liveCount() {
        return read(live::size);
    }

    boolean isTrusted() {
        return read(() -> trusted);
    }

    private <T> T read(Supplier<T> reading) {
        lock.readLock().lock();
        try {
            return reading.get();
        } finally {
            lock.readLock().unlock();
        }
    }

    /** The slot of each key. Unless keys may be added, that is {@link KeyIds#NONE} for an unknown one. */
    long[] slots(Keys keys, int[] shards, boolean adding) throws UnavailableException {
        return ask(() -> adding ? dictionary.resolve(keys, shards).ids() : dictionary.find(keys, shards));
    }

    byte[] key(long slot) throws UnavailableException {
        return ask(() -> dictionary.key(slot));
    }

    int keyCount(int shard) throws UnavailableException {
        return ask(() -> dictionary.end(shard)).count();
    }

    private <T> T ask(GuardFutures.Task<T> question) throws UnavailableException {
        try {
            return question.run();
        } catch (IOException failure) {
            throw dictionaries.failed(failure);
        }
    }

    long[] eventSlots(Keys events) throws UnavailableException {
        var shards = new int[events.count()];
        Arrays.setAll(shards, row -> rules.buckets + Changes.placeOfEvent(rules, events, row));
        return slots(events, shards, true);
    }

    /** The place of the slot's id among those of its bucket. */
    long rank(long slot) {
        return idsBefore[KeyIds.bucket(slot)] + KeyIds.ordinal(slot);
    }

    /** 0 if the bucket has run out of ids. */
    long id(long slot) {
        long rank = rank(slot);
        return rank > Integer.MAX_VALUE
                ? 0
                : KeyIds.id(KeyIds.of(KeyIds.bucket(slot), (int) rank), rules.buckets, rules.idRangeSize);
    }

    /** The inverse of {@link #id}, or {@link KeyIds#NONE}. */
    long slotOf(long id) {
        long ranked = KeyIds.fromId(id, rules.buckets, rules.idRangeSize);
        long before = ranked == KeyIds.NONE ? 0 : idsBefore[KeyIds.bucket(ranked)];
        return ranked == KeyIds.NONE || KeyIds.ordinal(ranked) < before ? KeyIds.NONE : ranked - before;
    }
}
