package io.hapax.dedup;

import io.hapax.dictionary.KeyDictionary;
import io.hapax.dictionary.KeyIdSet;
import io.hapax.dictionary.KeyIds;
import io.hapax.parts.PartFilter;
import io.hapax.protocol.Checkpoint;
import io.hapax.protocol.DictionaryManifest;
import io.hapax.rows.Keys;
import java.io.IOException;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.TreeMap;
import java.util.function.Function;
import java.util.stream.Stream;
import org.roaringbitmap.RoaringBitmap;

/**
 * A dictionary with its buckets. Only a table's newest segment takes keys, so a window can forget keys by dropping whole
 * older ones. The mutable fields are those of {@link Checkpoint.Segment}, and belong to the coordinator's thread.
 */
final class Segment {
    final int number;
    final KeyDictionary dictionary;
    final List<Bucket> buckets;
    long openedAt;
    long closedAt;
    volatile PartFilter parts;

    /** Is called for each of a bucket's rows, under the bucket's monitor. */
    interface Visitor {
        void visit(int row, int id);

        default void end() {}
    }

    Segment(int number, KeyDictionary dictionary, long openedAt, PartFilter parts) {
        this.number = number;
        this.dictionary = dictionary;
        this.buckets = Stream.generate(Bucket::new).limit(dictionary.buckets()).toList();
        this.openedAt = openedAt;
        this.parts = parts;
    }

    static Segment restore(Checkpoint.Segment saved, KeyDictionary dictionary) throws IOException {
        var segment = new Segment(saved.number(), dictionary, saved.openedAt(), saved.parts());
        segment.closedAt = saved.closedAt();
        for (int number = 0; number < segment.buckets.size(); number++) {
            Bucket bucket = segment.buckets.get(number);
            for (var bitmap : bucket.durable().entrySet()) {
                KeyIdSet ids = saved.ids().get(bitmap.getKey());
                if (ids != null) {
                    bitmap.getValue().or(ids.of(number));
                }
            }
            bucket.restored(dictionary.end(number).count());
        }
        return segment;
    }

    Checkpoint.Segment capture() {
        var ids = new TreeMap<String, KeyIdSet>();
        for (int number = 0; number < buckets.size(); number++) {
            Bucket bucket = buckets.get(number);
            synchronized (bucket) {
                for (var bitmap : bucket.durable().entrySet()) {
                    bitmap.getValue().runOptimize();
                    ids.computeIfAbsent(bitmap.getKey(), name -> new KeyIdSet(buckets.size()))
                            .addAll(number, bitmap.getValue());
                }
            }
        }
        return new Checkpoint.Segment(number, DictionaryManifest.NONE, openedAt, closedAt, parts, ids);
    }

    /**
     * Visits the rows whose keys belong to this segment, in order within each bucket, and takes them out of the set.
     *
     * @param newest if so, a key belongs here once it has an id; otherwise only while it is stored or pending
     * @param adding whether the newest segment gives ids to keys that have none
     */
    void visit(Keys keys, BitSet rows, boolean newest, boolean adding, Function<Bucket, Visitor> visitors)
            throws IOException {
        boolean all = rows.cardinality() == keys.count();
        Keys chosen = all ? keys : keys.only(rows);
        long[] ids = newest && adding ? dictionary.resolve(chosen).ids() : dictionary.find(chosen);

        var ends = new int[buckets.size() + 1];
        for (long id : ids) {
            if (id != KeyIds.NONE) {
                ends[KeyIds.bucket(id) + 1]++;
            }
        }
        Arrays.parallelPrefix(ends, Integer::sum);
        var rowsAndIds = new long[ends[buckets.size()]];
        for (int i = 0, row = rows.nextSetBit(0); i < ids.length; i++, row = all ? i : rows.nextSetBit(row + 1)) {
            if (ids[i] != KeyIds.NONE) {
                rowsAndIds[ends[KeyIds.bucket(ids[i])]++] = (long) row << Integer.SIZE | KeyIds.ordinal(ids[i]);
            }
        }
        if (newest && adding) {
            rows.clear();
        }
        for (int number = 0, from = 0; number < buckets.size(); from = ends[number++]) {
            if (from < ends[number]) {
                visit(buckets.get(number), rowsAndIds, from, ends[number], newest, rows, visitors);
            }
        }
    }

    private static void visit(
            Bucket bucket,
            long[] rowsAndIds,
            int from,
            int to,
            boolean newest,
            BitSet rows,
            Function<Bucket, Visitor> visitors) {
        boolean tracksRows = !rows.isEmpty();
        synchronized (bucket) {
            Visitor visitor = visitors.apply(bucket);
            for (int i = from; i < to; i++) {
                int row = (int) (rowsAndIds[i] >>> Integer.SIZE);
                int id = (int) rowsAndIds[i];
                if (newest || bucket.knows(id)) {
                    visitor.visit(row, id);
                    if (tracksRows) {
                        rows.clear(row);
                    }
                }
            }
            visitor.end();
        }
    }

    long count(Function<Bucket, RoaringBitmap> bitmap) {
        long count = 0;
        for (Bucket bucket : buckets) {
            synchronized (bucket) {
                count += bitmap.apply(bucket).getLongCardinality();
            }
        }
        return count;
    }
}
