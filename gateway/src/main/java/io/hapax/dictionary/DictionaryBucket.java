package io.hapax.dictionary;

import io.hapax.rows.Keys;
import java.io.IOException;
import java.util.Arrays;
import java.util.Optional;

/**
 * Numbers one bucket's keys from 0 in order of arrival. The index only names candidates: every hit is confirmed against
 * the key file, byte for byte. One thread at a time.
 */
final class DictionaryBucket {
    /** How many keys have their memory loaded together, ahead of their probes. */
    static final int GROUP = 64;

    /** A range of the key file, which stays as it is until the bucket is next cleared. */
    record Records(long start, long end, int clearings) {}

    private final int number;
    private final KeyFile keys;
    private final HashIndex index;
    private final int[] candidates = new int[GROUP];

    private int clearings;

    DictionaryBucket(int number, KeyFile keys, HashIndex index) {
        this.number = number;
        this.keys = keys;
        this.index = index;
    }

    int count() {
        return keys.count();
    }

    long indexBytes() {
        return index.bytes();
    }

    BucketEnd end() {
        return BucketEnd.of(keys.count(), keys.plainBytes(), keys.checksum(), index.checksum());
    }

    void clear() throws IOException {
        keys.clear();
        index.clear();
        clearings++;
    }

    /** Ends at the expected end, or else empty. */
    void recover(BucketEnd expected, KeyHasher hasher) throws IOException {
        if (!keys.recover(expected)) {
            clear();
        } else if (!index.recover(expected)) {
            rebuildIndex(hasher);
            if (index.checksum() != expected.indexChecksum()) {
                clear();
            }
        }
    }

    private void rebuildIndex(KeyHasher hasher) throws IOException {
        index.clear();
        index.reserve(count());
        var tags = new int[GROUP];
        for (int done = 0; done < count(); ) {
            int size = Math.min(GROUP, count() - done);
            for (int i = 0; i < size; i++) {
                byte[] key = keys.get(done++);
                tags[i] = KeyHasher.tag(hasher.hash(key, 0, key.length));
            }
            index.touch(tags, 0, size);
            for (int i = 0; i < size; i++) {
                long position = index.seek(tags[i]);
                while (index.ordinalAt(position, tags[i]) >= 0) {
                    position++;
                }
                index.insert(position, tags[i]);
            }
        }
    }

    /** Fills in the ids of this bucket's part of the lookup, and returns how many keys it added. */
    int lookUp(Lookup lookup, boolean adding) throws IOException {
        int before = count();
        int at = lookup.start(number);
        int end = lookup.end(number);
        if (before == 0 && !adding) {
            Arrays.stream(lookup.order, at, end).forEach(key -> lookup.ids[key] = KeyIds.NONE);
            return 0;
        }
        // The first group is just large enough to tell whether this is a replay in order.
        int size = 2;
        boolean expectingHits = false;
        while (at < end) {
            int to = Math.min(end, at + size);
            int known = count();
            if (adding) {
                reserve(to - at);
            }
            index.touch(lookup.tags, at, to);
            if (expectingHits) {
                touchCandidates(lookup.tags, at, to);
            }
            int hits = probe(lookup, at, to, adding);
            expectingHits = 4 * hits > to - at;
            at = count() == known && to - at >= 2 ? followRun(lookup, to, end) : to;
            size = at - to > GROUP ? 4 : GROUP;
        }
        return count() - before;
    }

    private void reserve(int more) throws IOException {
        if (count() > Integer.MAX_VALUE - more) {
            throw new IOException(
                    "Bucket " + number + " is full at " + count() + " keys; the table needs more buckets");
        }
        index.reserve(count() + more);
    }

    private void touchCandidates(int[] tags, int from, int to) {
        int found = 0;
        for (int i = from; i < to; i++) {
            int ordinal = index.ordinalAt(index.seek(tags[i]), tags[i]);
            if (ordinal >= 0) {
                candidates[found++] = ordinal;
            }
        }
        keys.touch(candidates, found);
    }

    /** Returns how many of the keys were there already. */
    private int probe(Lookup lookup, int from, int to, boolean adding) throws IOException {
        Keys batch = lookup.keys;
        int hits = 0;
        for (int i = from; i < to; i++) {
            int key = lookup.order[i];
            int tag = lookup.tags[i];
            int start = batch.start(key);
            int length = batch.end(key) - start;
            long position = index.seek(tag);
            int ordinal = index.ordinalAt(position, tag);
            while (ordinal >= 0 && !keys.matches(ordinal, batch.bytes(), start, length)) {
                ordinal = index.ordinalAt(++position, tag);
            }
            if (ordinal >= 0) {
                hits++;
            } else if (adding) {
                ordinal = count();
                keys.append(batch.bytes(), start, length);
                index.insert(position, tag);
            }
            lookup.ids[key] = ordinal < 0 ? KeyIds.NONE : KeyIds.of(number, ordinal);
        }
        return hits;
    }

    /**
     * If the two keys before {@code from} were neighbours in the key file, reads on there for as long as the keys keep
     * that order. So a replay in order leaves the index alone. Returns where the run ends.
     */
    private int followRun(Lookup lookup, int from, int to) {
        long id = lookup.ids[lookup.order[from - 1]];
        if (id != lookup.ids[lookup.order[from - 2]] + 1) {
            return from;
        }
        Keys batch = lookup.keys;
        int at = from;
        for (; at < to && KeyIds.ordinal(++id) < count(); at++) {
            int key = lookup.order[at];
            int start = batch.start(key);
            if (!keys.matches(KeyIds.ordinal(id), batch.bytes(), start, batch.end(key) - start)) {
                break;
            }
            lookup.ids[key] = id;
        }
        return at;
    }

    Optional<byte[]> key(int ordinal) {
        return ordinal >= 0 && ordinal < count() ? Optional.of(keys.get(ordinal)) : Optional.empty();
    }

    Optional<Records> records(int from, int to) {
        return to > count()
                ? Optional.empty()
                : Optional.of(new Records(keys.offsetOf(from), keys.offsetOf(to), clearings));
    }

    /** Copies a piece of the records, or returns false if they are gone. */
    boolean read(Records records, long offset, byte[] target, int length) {
        if (records.clearings != clearings) {
            return false;
        }
        keys.read(offset, target, length);
        return true;
    }

    /** Returns the index's size in bytes. */
    long reserveIndex(int total) throws IOException {
        index.reserve(total);
        return index.bytes();
    }
}
