package io.hapax.dedup;

import io.hapax.parts.PartFilter;
import io.hapax.protocol.Checkpoint;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.roaringbitmap.IntConsumer;
import org.roaringbitmap.RoaringBitmap;

/**
 * What is known of the ids of one dictionary bucket. A removal never takes an id out of {@link #stored}, since a key may lie
 * in two partitions, and a commit's answer may come after its row was deleted. It only makes every id unverified.
 *
 * <p>One thread at a time: callers hold its monitor.
 */
final class Bucket {
    /** So many ids are cheaper added one by one, since a union rewrites each array container that it meets. */
    private static final int FEW = 32;

    private static final int SNAPSHOTS_KEPT = 32;

    /** Ids whose row is, or once was, in the table. */
    final RoaringBitmap stored = new RoaringBitmap();

    /** Stored ids whose row has not been seen in a snapshot's parts since the last removal. */
    final RoaringBitmap unverified = new RoaringBitmap();

    /** Unverified ids whose row has been looked for in the whole table, in vain. */
    final RoaringBitmap absent = new RoaringBitmap();

    /** Unverified ids whose row, if it is absent, was lost by ClickHouse and not removed by a person. */
    final RoaringBitmap lost = new RoaringBitmap();

    /** Ids of a commit whose outcome is not known yet, or that a view is still waiting for. */
    final RoaringBitmap pending = new RoaringBitmap();

    /** Pending ids whose row a removal may have taken before anyone saw it. */
    final RoaringBitmap pendingAtRemoval = new RoaringBitmap();

    /** Unverified ids that commits have stored since the table's rows were last counted. */
    final RoaringBitmap recent = new RoaringBitmap();

    /** Ids that a request is looking for in the table, and that nobody else may decide meanwhile. */
    final RoaringBitmap reserved = new RoaringBitmap();

    /** Reserved ids whose row a background read has found. They are not absent, even if the lookup misses them. */
    final RoaringBitmap foundByRead = new RoaringBitmap();

    /** Unverified ids that the running rescan has not found yet. */
    final RoaringBitmap unscanned = new RoaringBitmap();

    /** Ids that are duplicates for good, whatever the other bitmaps say. They come from {@code hapax.erased}, not from checkpoints. */
    final RoaringBitmap erased = new RoaringBitmap();

    /** No id in a bitmap is greater. New keys have the highest ids, so they need no bitmap lookup. */
    private int highest = -1;

    /** By the highest id at each recent snapshot: the parts that came after it, where the rows of higher ids must be. */
    private final NavigableMap<Integer, PartFilter> partsAbove = new TreeMap<>();

    static void addAll(RoaringBitmap to, RoaringBitmap more) {
        if (more.cardinalityExceeds(FEW)) {
            to.or(more);
        } else {
            more.forEach((IntConsumer) to::add);
        }
    }

    /** Whether the id is above all earlier ones, and so in no bitmap. Only the first call for an id says so. */
    boolean isFirstSeen(int id) {
        boolean first = id > highest;
        highest = Math.max(highest, id);
        return first;
    }

    /** Records that ids which are given out from now on get their rows in these parts. */
    void expectNewIdsIn(PartFilter later) {
        partsAbove.put(highest, later);
        if (partsAbove.size() > SNAPSHOTS_KEPT) {
            partsAbove.pollFirstEntry();
        }
    }

    /** The parts in which a recent id's row probably is; empty for any other id. */
    Optional<PartFilter> likelyPartsOf(int id) {
        return Optional.ofNullable(recent.contains(id) ? partsAbove.lowerEntry(id) : null)
                .map(Map.Entry::getValue);
    }

    boolean knows(int id) {
        return id <= highest && (stored.contains(id) || pending.contains(id) || erased.contains(id));
    }

    void erase(int id) {
        highest = Math.max(highest, id);
        erased.add(id);
    }

    /** Notes that the ids' rows have landed. Returns those that were not stored before. */
    RoaringBitmap store(RoaringBitmap ids) {
        RoaringBitmap added = RoaringBitmap.andNot(ids, stored);
        addAll(stored, added);
        addAll(unverified, added);
        return added;
    }

    /** Records that a read has found a row of this stored id. */
    void see(int id, boolean verifying) {
        if (!reserved.isEmpty() && reserved.contains(id)) {
            foundByRead.add(id);
        }
        if (verifying ? unverified.checkedRemove(id) : unverified.contains(id)) {
            unscanned.remove(id);
            absent.remove(id);
            if (verifying) {
                lost.remove(id);
            }
        }
    }

    void unverifyAll() {
        unverified.or(stored);
        pendingAtRemoval.or(pending);
        Stream.of(absent, recent, unscanned).forEach(RoaringBitmap::clear);
    }

    /** Makes the keys new again. */
    void forget(RoaringBitmap ids) {
        Stream.of(stored, unverified, absent, lost, recent, unscanned).forEach(bitmap -> bitmap.andNot(ids));
    }

    /** The bitmaps that checkpoints hold, by name. */
    Map<String, RoaringBitmap> durable() {
        return Map.of(
                Checkpoint.Segment.STORED,
                stored,
                Checkpoint.Segment.UNVERIFIED,
                unverified,
                "absent",
                absent,
                "lost",
                lost,
                "pending",
                pending,
                "pendingAtRemoval",
                pendingAtRemoval);
    }

    /** To be called once {@link #durable} has been filled. Ids from that count on are not in the dictionary. */
    void restored(int keyCount) {
        durable().values().forEach(bitmap -> bitmap.remove(keyCount, 1L << Integer.SIZE));
        highest = keyCount - 1;
    }
}
