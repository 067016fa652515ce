package io.hapax.dictionary;

import java.io.IOException;

/**
 * Finds the ordinals that were added under a tag, which is 32 bits of a key's hash. One thread at a time.
 *
 * <p>The file is an array of words. Word 0 holds the number of home positions; every other is zero or an entry: a tag
 * above an ordinal plus one. A tag's home rises with the tag, entries are kept sorted, and each lies at its home or
 * right behind the entry before it. The last word is always zero, so probes end without wrapping around.
 *
 * <p>The order lets one sequential pass, {@link #settle}, grow, cut back and verify the table in place and without the
 * keys. That makes growth cheap enough to take in small steps, which keeps the table under 12 bytes a key.
 */
final class HashIndex {
    private static final double MAX_LOAD = 0.87;
    private static final double LOAD_AFTER_GROWTH = 0.67;

    /** Up to here, a megabyte, the table trades room for fewer steps. */
    private static final long SMALL_HOMES = 1 << 17;

    /** Room behind the last home for the entries that are pushed past it. It is extended when they fill it. */
    private static final int OVERFLOW_WORDS = 64;

    private static final int WORDS_PER_CACHE_LINE = 8;

    private final MappedFile file;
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
        return file.mappedBytes();
    }

    void clear() throws IOException {
        file.truncate(0);
        homes = 0;
        count = 0;
        checksum = 0;
    }

    /** Takes up the file, less the entries past the extent. If that fails, the index must be cleared. */
    boolean recover(Extent extent) throws IOException {
        long words = file.fileBytes() / Long.BYTES;
        if (words == 0) {
            return false;
        }
        file.map(words * Long.BYTES);
        homes = file.getWord(0);
        return homes > 0
                && homes < words - OVERFLOW_WORDS
                && extent.count() <= homes * MAX_LOAD
                && file.getWord(words - 1) == 0
                && settle(1, extent.count())
                && count == extent.count()
                && checksum == extent.indexChecksum();
    }

    /** Makes room for {@code total} entries. Positions found before are void. */
    void reserve(long total) throws IOException {
        if (total <= homes * MAX_LOAD) {
            return;
        }
        long grown = Math.max((long) (total / LOAD_AFTER_GROWTH), Math.min(4 * total + 256, SMALL_HOMES));
        long distance = grown - homes;
        long words = Math.max(words(), 1 + OVERFLOW_WORDS);
        file.allocate((words + distance) * Long.BYTES);
        homes = grown;
        file.putWord(0, homes);
        if (count > 0) {
            // No home rises by more than the distance, so from there every entry settles towards the front.
            file.shift(Long.BYTES, words * Long.BYTES, distance * Long.BYTES);
            int before = checksum;
            if (!settle(1 + distance, count) || checksum != before) {
                throw new IOException("The dictionary's index was changed from outside");
            }
        }
    }

    /** Loads the memory that a probe for this tag needs. A run of these overlaps its cache misses; probes do not. */
    long touch(int tag) {
        long home = home(tag);
        return file.getWord(home) + file.getWord(home + WORDS_PER_CACHE_LINE);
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

    /** Adds the next ordinal at the position behind its tag's entries. There must be room {@linkplain #reserve reserved}. */
    void insert(long position, int tag) throws IOException {
        long free = position;
        while (file.getWord(free) != 0) {
            free++;
        }
        if (free == words() - 1) {
            file.allocate((2 * words() - homes) * Long.BYTES);
        }
        // Back to front, so that a process killed here leaves an entry twice rather than not at all.
        for (; free > position; free--) {
            file.putWord(free, file.getWord(free - 1));
        }
        long entry = (long) tag << 32 | ++count;
        file.putWord(position, entry);
        checksum += scramble(entry);
    }

    /**
     * Moves each entry from {@code start} on forward to its place, drops repeats and ordinals from {@code limit} on, and
     * counts the rest. It leaves a word that is right unwritten, so that checking a sound file dirties no page.
     *
     * @return false if an entry is out of order or ahead of its place
     */
    private boolean settle(long start, int limit) {
        long previous = 0;
        long free = 1;
        int kept = 0;
        int sum = 0;
        for (long position = start, end = words(); position < end; position++) {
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
        return file.mappedBytes() / Long.BYTES;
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
