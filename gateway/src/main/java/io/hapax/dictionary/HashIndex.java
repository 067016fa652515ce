package io.hapax.dictionary;

import static io.hapax.dictionary.MappedFile.CACHE_LINE_BYTES;
import static io.hapax.dictionary.MappedFile.HUGE_PAGE_BYTES;

import java.io.IOException;

/**
 * A hash table with ordered linear probing. It maps a tag, which is 32 bits of a key's hash, to the ordinals that were
 * added under it. One thread at a time.
 *
 * <p>The file is an array of words. Word 0 holds the number of home positions; every other is zero or an entry: a tag
 * above an ordinal plus one. A tag's home rises with the tag, entries are kept sorted, and each lies at its home or
 * right behind the entry before it. The last word is always zero, so probes end without wrapping around.
 *
 * <p>The order lets a sequential pass grow, cut back or verify the table, in place and without the keys. That makes
 * growth cheap enough to take in small steps, which keeps a table past 8 MB under 12 bytes a key.
 */
final class HashIndex {
    private static final double MAX_LOAD = 0.83;
    private static final int MAX_BYTES_PER_KEY = 12;
    private static final int SMALLEST_BYTES = 4096;

    /** Room behind the last home for the entries that are pushed past it. It is extended when they fill it. */
    private static final int OVERFLOW_WORDS = 64;

    /** In a nearly full table, an insert moves about two lines of entries behind its home. */
    private static final int LINES_TOUCHED_PER_KEY = 3;

    private final MappedFile file;
    private final long[] touching = new long[LINES_TOUCHED_PER_KEY * DictionaryBucket.GROUP];
    private long homes;
    private int count;
    private int checksum;

    HashIndex(MappedFile file) {
        this.file = file;
    }

    /** Covers the entries whatever their positions. A lost entry would be a key that is taken for new. */
    int checksum() {
        return checksum;
    }

    long bytes() {
        return file.size();
    }

    void clear() throws IOException {
        file.clear();
        homes = 0;
        count = 0;
        checksum = 0;
    }

    /** Takes up the file, less the entries past the end. If that fails, the index must be cleared. */
    boolean recover(BucketEnd end) throws IOException {
        long words = file.fileBytes() / Long.BYTES;
        if (words == 0) {
            return false;
        }
        file.adopt(words * Long.BYTES);
        homes = file.getWord(0);
        return homes > 0
                && homes < words - OVERFLOW_WORDS
                && end.count() <= homes * MAX_LOAD
                && file.getWord(words - 1) == 0
                && settle(end.count())
                && count == end.count()
                && checksum == end.indexChecksum();
    }

    /** Makes room for {@code total} entries. Positions found before are void. */
    void reserve(long total) throws IOException {
        if (total <= homes * MAX_LOAD) {
            return;
        }
        long words = Math.max(words(), 1 + OVERFLOW_WORDS);
        long distance = Math.max(bytesFor(total) / Long.BYTES - words, (long) (total / MAX_LOAD) + 1 - homes);
        file.allocate((words + distance) * Long.BYTES);
        homes += distance;
        file.putWord(0, homes);
        if (count > 0) {
            // No home rises by more than the distance, so from there every entry settles towards the front.
            file.shift(Long.BYTES, words * Long.BYTES, distance * Long.BYTES);
            spread(1 + distance);
        }
    }

    /** Moves each entry from {@code start} on to its place. Empty words take the same steps, to spare a branch. */
    private void spread(long start) {
        long free = 1;
        for (long position = start, end = words(); position < end; position++) {
            long entry = file.getWord(position);
            long place = max(free, home((int) (entry >>> 32)));
            file.putWord(position, 0);
            file.putWord(place, entry);
            free = place + ((entry | -entry) >>> 63);
        }
    }

    /** A small table grows fourfold. A larger one is made of whole huge pages, and gains at least one. */
    private long bytesFor(long total) {
        long budget = total * MAX_BYTES_PER_KEY;
        if (budget < HUGE_PAGE_BYTES) {
            return Math.min(Math.max(4 * Long.highestOneBit(budget), SMALLEST_BYTES), HUGE_PAGE_BYTES);
        }
        return Math.max(budget, bytes() + HUGE_PAGE_BYTES) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES;
    }

    /** Loads the memory that probes for these tags, at most a {@link DictionaryBucket#GROUP}, will need. */
    void touch(int[] tags, int from, int to) {
        int lines = 0;
        for (int i = from; i < to; i++) {
            long position = home(tags[i]) * Long.BYTES;
            for (int line = 0; line < LINES_TOUCHED_PER_KEY; line++) {
                touching[lines++] = position + (long) line * CACHE_LINE_BYTES;
            }
        }
        file.touch(touching, lines);
    }

    /** The position of the first entry with this tag, or else where it would go. Others follow it directly. */
    long seek(int tag) {
        long position = home(tag);
        // Subtracting one turns an empty word into the greatest, so one comparison stops at both.
        long least = (long) tag << 32;
        while (Long.compareUnsigned(file.getWord(position) - 1, least) < 0) {
            position++;
        }
        return position;
    }

    /** The ordinal at this position, or a negative number if no entry with this tag is there. */
    int ordinalAt(long position, int tag) {
        long entry = file.getWord(position);
        return (int) (entry >>> 32) == tag ? (int) entry - 1 : -1;
    }

    /** Adds the next ordinal at the position behind its tag's entries. Room must have been reserved. */
    void insert(long position, int tag) throws IOException {
        if (file.openGap(position) == words() - 1) {
            file.allocate((2 * words() - homes) * Long.BYTES);
        }
        long entry = (long) tag << 32 | ++count;
        file.putWord(position, entry);
        checksum += scramble(entry);
    }

    /**
     * Drops repeats and ordinals from {@code limit} on, closes the gaps, and counts the rest. It leaves a word that is
     * right unwritten, so that checking a sound file dirties no page.
     *
     * @return false if an entry is out of order or ahead of its place
     */
    private boolean settle(int limit) {
        long previous = 0;
        long free = 1;
        int kept = 0;
        int sum = 0;
        for (long position = 1, end = words(); position < end; position++) {
            long entry = file.getWord(position);
            if (entry == 0) {
                continue;
            }
            if (entry == previous || Integer.compareUnsigned((int) entry - 1, limit) >= 0) {
                file.putWord(position, 0);
                continue;
            }
            long place = max(free, home((int) (entry >>> 32)));
            if (place > position || Long.compareUnsigned(entry, previous) < 0) {
                return false;
            }
            if (place < position) {
                file.putWord(place, entry);
                file.putWord(position, 0);
            }
            previous = entry;
            free = place + 1;
            kept++;
            sum += scramble(entry);
        }
        count = kept;
        checksum = sum;
        return true;
    }

    private long home(int tag) {
        return 1 + ((Integer.toUnsignedLong(tag) * homes) >>> 32);
    }

    private long words() {
        return file.size() / Long.BYTES;
    }

    /** Without a branch, which would be mispredicted every other time. */
    private static long max(long a, long b) {
        long difference = a - b;
        return a - (difference & (difference >> 63));
    }

    private static int scramble(long entry) {
        long mixed = entry * 0x9E37_79B9_7F4A_7C15L;
        return (int) (((mixed ^ (mixed >>> 32)) * 0xD6E8_FEB8_6659_FD93L) >>> 32);
    }
}
