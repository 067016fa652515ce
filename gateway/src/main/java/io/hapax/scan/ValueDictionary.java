package io.hapax.scan;

import io.hapax.rows.KeysBuilder;

/**
 * Numbers the distinct values of a LowCardinality column in one block, by their spelling. So a value is read only once,
 * and may get several numbers, which ClickHouse accepts. Number 0 is reserved. For one thread.
 */
final class ValueDictionary {
    static final int ABSENT = 0;

    /** Past so many collisions a value is numbered again, so that no input makes this slow. */
    private static final int MAX_PROBES = 8;

    private static final int SLOT_BITS = 12;
    private static final int SLOTS = 1 << SLOT_BITS;

    /** A slot has a spelling's first and last eight bytes, and then its length above its number. */
    private static final int SLOT_WORDS = 3;

    final KeysBuilder spellings = new KeysBuilder();
    private final long[] slots = new long[SLOT_WORDS * SLOTS];

    ValueDictionary() {
        spellings.endKey();
    }

    /** How many numbers are taken. */
    int size() {
        return spellings.count();
    }

    /** The number of the value that is spelled {@code text[from, to)}, or {@link #ABSENT}. */
    int find(byte[] text, int from, int to) {
        int slot = slotOf(text, from, to, head(text, from, to), tail(text, from, to));
        return slot < 0 ? ABSENT : (int) slots[slot + 2];
    }

    /** Gives an absent value the next number. */
    int add(byte[] text, int from, int to) {
        long head = head(text, from, to);
        long tail = tail(text, from, to);
        int slot = slotOf(text, from, to, head, tail);
        if (slot >= 0) {
            slots[slot] = head;
            slots[slot + 1] = tail;
            slots[slot + 2] = (long) (to - from) << Integer.SIZE | size();
            spellings.put(text, from, to);
        }
        return addUnlisted();
    }

    /** Takes the next number, for a value that {@link #find} need not know. */
    int addUnlisted() {
        spellings.endKey();
        return size() - 1;
    }

    /** The slot that has the spelling, or else a free one for it; negative if there is neither. */
    private int slotOf(byte[] text, int from, int to, long head, long tail) {
        long bits = 31 * head + tail;
        int home = (int) (((bits ^ (bits >>> 32)) * 0x9E37_79B9_7F4A_7C15L) >>> (Long.SIZE - SLOT_BITS));
        for (long probe = 0; probe < MAX_PROBES; probe++) {
            int slot = SLOT_WORDS * ((home + (int) probe) & (SLOTS - 1));
            long entry = slots[slot + 2];
            boolean alike = slots[slot] == head && slots[slot + 1] == tail && entry >>> Integer.SIZE == to - from;
            if (alike ? to - from <= 2 * Long.BYTES || spellings.holds((int) entry, text, from, to) : entry == 0) {
                return slot;
            }
        }
        return -1;
    }

    /** The first eight bytes, filled up with zeros. */
    private static long head(byte[] text, int from, int to) {
        return Input.paddedWord(text, from) & Input.firstBytes(to - from);
    }

    private static long tail(byte[] text, int from, int to) {
        return to - from > Long.BYTES ? Input.word(text, to - Long.BYTES) : 0;
    }
}
