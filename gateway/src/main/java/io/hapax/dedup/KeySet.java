package io.hapax.dedup;

import static java.util.Objects.requireNonNull;

import io.hapax.api.MovedException;
import io.hapax.api.UnavailableException;
import io.hapax.dictionary.KeyIds;
import io.hapax.parts.PartFilter;
import io.hapax.protocol.Checkpoint;
import io.hapax.protocol.CheckpointStore;
import io.hapax.protocol.Dictionaries;
import io.hapax.rows.Keys;
import io.hapax.rows.KeysBuilder;
import io.hapax.rows.RowSets;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Stream;
import org.roaringbitmap.RoaringBitmap;

/**
 * The keys of a guarded table: dictionaries that give each an id, and buckets that say what became of its row. Thread-safe.
 * Work on keys runs bucket by bucket under the read lock; a removal and a change of segments take the write lock, so
 * that no decision sees half of one.
 */
final class KeySet {
    /** A bucket's ids are 31-bit numbers. A new segment is opened well before they run out. */
    private static final int FULL_BUCKET = Integer.MAX_VALUE - (1 << 27);

    /** With three segments to a window, a key is forgotten a third of a window late at most. */
    private static final int SEGMENTS_PER_WINDOW = 3;

    private final Dictionaries dictionaries;
    private final ReadWriteLock lock = new ReentrantReadWriteLock();
    private final AtomicLong revision = new AtomicLong();
    private final AtomicReference<CompletableFuture<Void>> nextRelease =
            new AtomicReference<>(new CompletableFuture<>());
    private volatile List<Segment> segments;
    private final AtomicLong removals = new AtomicLong();
    private volatile boolean closed;

    KeySet(Dictionaries dictionaries, List<Checkpoint.Segment> saved) throws IOException {
        this.dictionaries = dictionaries;
        var restored = new ArrayList<Segment>();
        for (Checkpoint.Segment segment : saved) {
            restored.add(Segment.restore(segment, dictionaries.of(segment.number())));
        }
        segments = saved.isEmpty()
                ? List.of(new Segment(0, dictionaries.of(0), 0, PartFilter.ALL))
                : List.copyOf(restored);
    }

    /**
     * Visits each of the rows under its bucket's monitor. Returns those whose key has no id.
     *
     * @param adding whether such keys are given one
     */
    BitSet visit(Keys keys, BitSet rows, boolean adding, Function<Bucket, Segment.Visitor> visitors)
            throws UnavailableException {
        var left = (BitSet) rows.clone();
        lock.readLock().lock();
        try {
            for (int i = 0; i < segments.size() && !left.isEmpty(); i++) {
                segments.get(i).visit(keys, left, i == segments.size() - 1, adding, visitors);
            }
            return left;
        } catch (IOException failure) {
            // After close(), the files may belong to a newer KeySet, so the failure must not mark them as broken.
            throw closed ? new MovedException("The table has changed hands") : dictionaries.failed(failure);
        } finally {
            lock.readLock().unlock();
        }
    }

    interface Condition {
        boolean holds(Bucket bucket, int id);
    }

    /** Those of the rows whose key has an id that meets the condition. */
    BitSet select(Keys keys, BitSet rows, Condition condition) throws UnavailableException {
        var selected = new BitSet();
        visit(keys, rows, false, bucket -> (row, id) -> selected.set(row, condition.holds(bucket, id)));
        return selected;
    }

    Ids idsOf(Keys keys, BitSet rows) throws UnavailableException {
        var ids = new Ids();
        visit(keys, rows, false, bucket -> (row, id) -> ids.in(bucket).add(id));
        return ids;
    }

    /** The keys of the ids, in pieces. */
    void keysOf(Ids ids, CheckpointStore.KeySink sink) throws IOException {
        for (Segment segment : segments) {
            for (int number = 0; number < segment.buckets.size(); number++) {
                var piece = new KeysBuilder();
                for (int id : ids.in(segment.buckets.get(number)).toArray()) {
                    byte[] key = segment.dictionary.key(KeyIds.of(number, id));
                    piece.add(key, 0, key.length);
                }
                if (piece.count() > 0) {
                    sink.accept(piece.build());
                }
            }
        }
    }

    Decision decide(Keys keys, BitSet rows, Decision.Trust trust, boolean claiming) throws UnavailableException {
        return decide(keys, rows, trust, new Ids(), claiming);
    }

    /**
     * @param present ids that count as verified for this request
     * @param claiming whether new keys are given ids and become pending, or are only listed
     */
    Decision decide(Keys keys, BitSet rows, Decision.Trust trust, Ids present, boolean claiming)
            throws UnavailableException {
        var decision = new Decision();
        decision.claimed.or(
                visit(keys, rows, claiming, bucket -> decision.visitor(bucket, trust, present.in(bucket), claiming)));
        return decision;
    }

    /**
     * Notes that the rows of pending ids have landed. Returns how many of the keys were not stored before.
     *
     * @param counted whether the next count of the table's rows includes them, and so may verify them
     */
    long store(Ids ids, boolean counted) {
        long[] added = {0};
        withReadLock(() -> ids.forEach((bucket, landed) -> {
            RoaringBitmap fresh = bucket.store(landed);
            added[0] += fresh.getLongCardinality();
            if (counted) {
                Bucket.addAll(bucket.recent, fresh);
            }
        }));
        changed();
        return added[0];
    }

    void releaseClaims(Ids ids) {
        release(ids, (bucket, claimed) -> {
            bucket.pending.andNot(claimed);
            bucket.pendingAtRemoval.andNot(claimed);
        });
    }

    void releaseReservations(Ids ids) {
        release(ids, (bucket, reserved) -> {
            bucket.reserved.andNot(reserved);
            bucket.foundByRead.andNot(reserved);
        });
    }

    private void release(Ids ids, BiConsumer<Bucket, RoaringBitmap> action) {
        if (ids.size() > 0) {
            ids.forEach(action);
            wakeDeferred();
        }
    }

    /** Completes when ids are next released. Ask before deciding, or the release may come in between. */
    CompletableFuture<Void> nextRelease() {
        return requireNonNull(nextRelease.get());
    }

    private void wakeDeferred() {
        requireNonNull(nextRelease.getAndSet(new CompletableFuture<>())).complete(null);
    }

    /** Notes that the reserved ids have no row in the whole table, unless a read has just come across one. */
    void markAbsent(Ids ids) {
        withReadLock(() -> ids.forEach((bucket, missing) -> bucket.absent.or(
                RoaringBitmap.andNot(RoaringBitmap.and(missing, bucket.unverified), bucket.foundByRead))));
    }

    /** Makes those of the reserved ids new again that are still absent. Returns how many. */
    long forgetAbsent(Ids ids) {
        long[] forgotten = {0};
        withReadLock(() -> ids.forEach((bucket, unwanted) -> {
            RoaringBitmap absent = RoaringBitmap.and(unwanted, bucket.absent);
            forgotten[0] += absent.getLongCardinality();
            bucket.forget(absent);
        }));
        changed();
        return forgotten[0];
    }

    /** Keeps others from deciding these ids, which are pending already. */
    void reserve(Ids ids) {
        ids.forEach((bucket, some) -> bucket.reserved.or(some));
    }

    /** Makes the ids unverified, though nothing was removed. */
    void unverify(Ids ids) {
        withReadLock(() -> ids.forEach((bucket, some) -> bucket.unverified.or(RoaringBitmap.and(some, bucket.stored))));
    }

    /** Runs the action on every bucket, with no other work on any meanwhile. Returns the ids that it gives. */
    Ids collect(Function<Bucket, RoaringBitmap> action) {
        var ids = new Ids();
        forEachBucket(bucket -> ids.in(bucket).or(action.apply(bucket)));
        return ids;
    }

    /** Runs the action on every bucket, with no other work on any meanwhile. */
    void forEachBucket(Consumer<Bucket> action) {
        lock.writeLock().lock();
        try {
            for (Segment segment : segments) {
                for (Bucket bucket : segment.buckets) {
                    synchronized (bucket) {
                        action.accept(bucket);
                    }
                }
            }
        } finally {
            lock.writeLock().unlock();
        }
    }

    /** Leaves the recent ids to a read, since no count will verify them. */
    void clearRecent() {
        forEachBucket(bucket -> bucket.recent.clear());
    }

    /** For recent ids, whose rows a count has just accounted for. */
    void verify(Ids counted) {
        counted.forEach((bucket, ids) -> {
            Stream.of(bucket.unverified, bucket.absent, bucket.lost, bucket.recent)
                    .forEach(bitmap -> bitmap.andNot(ids));
            changed();
        });
    }

    /** Rows may have been removed, so nothing that was seen before counts, nor will a read that is under way. */
    void unverifyAll() {
        lock.writeLock().lock();
        try {
            forEachBucket(Bucket::unverifyAll);
            removals.incrementAndGet();
        } finally {
            lock.writeLock().unlock();
        }
        changed();
    }

    /** Counts the calls of {@link #unverifyAll}. It cannot change during a {@link #visit}. */
    long removals() {
        return removals.get();
    }

    /** Opens a segment when the newest is old or full, and drops those whose keys have all left the window. */
    void rotate(Optional<Duration> window, long now, PartFilter unsynced) throws IOException {
        var next = new ArrayList<>(segments);
        Segment newest = next.get(next.size() - 1);
        long seconds = window.map(Duration::toSeconds).orElse(Long.MAX_VALUE);
        if (newest.dictionary.keyCount() == 0) {
            newest.openedAt = now;
        } else if ((now - newest.openedAt) * SEGMENTS_PER_WINDOW >= seconds
                || newest.dictionary.largestBucket() > FULL_BUCKET) {
            next.add(new Segment(
                    newest.number + 1,
                    dictionaries.of(newest.number + 1),
                    now,
                    window.isPresent() ? unsynced : PartFilter.ALL));
        }
        widenHorizon(unsynced);
        for (Segment segment : segments) {
            // A commit that was on its way when the segment was closed stores its keys later.
            if (!segment.equals(newest) && segment.closedAt == 0 && segment.count(bucket -> bucket.pending) == 0) {
                segment.closedAt = now + 1;
            }
        }
        while (next.get(0).closedAt != 0 && now - next.get(0).closedAt >= seconds) {
            next.remove(0);
        }
        if (!next.equals(segments)) {
            lock.writeLock().lock();
            try {
                carryErasedKeysTo(next);
                segments = List.copyOf(next);
            } finally {
                lock.writeLock().unlock();
            }
            changed();
        }
    }

    /** Erased keys outlast the window, so they move from the segments that are dropped to the newest. */
    private void carryErasedKeysTo(List<Segment> next) throws IOException {
        var erased = new Ids();
        segments.stream()
                .filter(segment -> !next.contains(segment))
                .flatMap(segment -> segment.buckets.stream())
                .forEach(bucket -> erased.in(bucket).or(bucket.erased));
        keysOf(
                erased,
                some -> next.get(next.size() - 1)
                        .visit(some, RowSets.all(some), true, true, bucket -> (row, id) -> bucket.erase(id)));
    }

    void markErased(Keys keys) throws UnavailableException {
        visit(keys, RowSets.all(keys), true, bucket -> (row, id) -> bucket.erase(id));
    }

    /** As {@link Bucket#expectNewIdsIn}. */
    void expectNewIdsIn(PartFilter later) {
        for (Bucket bucket : segments.get(segments.size() - 1).buckets) {
            synchronized (bucket) {
                bucket.expectNewIdsIn(later);
            }
        }
    }

    /** Selects all parts that can hold a row of a known key. Without a window, that is every part. */
    PartFilter horizon() {
        return segments.stream()
                .map(segment -> segment.parts)
                .reduce(PartFilter::or)
                .orElseThrow();
    }

    /** The keys of these parts are about to be stored, in whichever segment. */
    void widenHorizon(PartFilter parts) {
        segments.forEach(segment -> segment.parts = segment.parts.or(parts));
    }

    void setHorizon(PartFilter parts) {
        segments.forEach(segment -> segment.parts = parts);
    }

    /** The segments are captured one after another, which is safe because no id depends on another. */
    List<Checkpoint.Segment> capture() {
        return segments.stream().map(Segment::capture).toList();
    }

    long count(Function<Bucket, RoaringBitmap> bitmap) {
        return segments.stream().mapToLong(segment -> segment.count(bitmap)).sum();
    }

    /** Oldest first. */
    List<Segment> segments() {
        return segments;
    }

    boolean isEmpty() {
        return segments.size() == 1 && segments.get(0).dictionary.keyCount() == 0;
    }

    long indexBytes() {
        return segments.stream()
                .mapToLong(segment -> segment.dictionary.indexBytes())
                .sum();
    }

    /** Has all keys loaded again, since some would otherwise stay pending for ever. */
    void giveUp(Throwable cause) {
        if (!closed) {
            var unused = dictionaries.failed(new IOException(cause));
        }
    }

    void close() {
        closed = true;
        wakeDeferred();
    }

    /** Notes a change that the next checkpoint must have. */
    void changed() {
        revision.incrementAndGet();
    }

    long revision() {
        return revision.get();
    }

    private void withReadLock(Runnable action) {
        lock.readLock().lock();
        try {
            action.run();
        } finally {
            lock.readLock().unlock();
        }
    }
}
