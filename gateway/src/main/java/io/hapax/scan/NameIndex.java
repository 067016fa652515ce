package io.hapax.scan;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Arrays;
import java.util.List;

/** Finds a name's place in a fixed list, from its bytes and without allocating. Immutable. */
final class NameIndex {
    static final int ABSENT = -1;

    private final byte[][] names;
    private final int[] slots;

    NameIndex(List<String> list) {
        names = list.stream().map(name -> name.getBytes(UTF_8)).toArray(byte[][]::new);
        slots = new int[8 * Integer.highestOneBit(names.length + 1)];
        Arrays.fill(slots, ABSENT);
        for (int i = 0; i < names.length; i++) {
            int slot = firstSlot(names[i], 0, names[i].length);
            while (slots[slot] != ABSENT) {
                slot = nextSlot(slot);
            }
            slots[slot] = i;
        }
    }

    int find(byte[] bytes, int from, int to) {
        for (int slot = firstSlot(bytes, from, to); slots[slot] != ABSENT; slot = nextSlot(slot)) {
            byte[] name = names[slots[slot]];
            if (Arrays.equals(name, 0, name.length, bytes, from, to)) {
                return slots[slot];
            }
        }
        return ABSENT;
    }

    /** The first name that differs at most in the case of ASCII letters. */
    int findIgnoringCase(byte[] bytes, int from, int to) {
        for (int slot = firstSlot(bytes, from, to); slots[slot] != ABSENT; slot = nextSlot(slot)) {
            byte[] name = names[slots[slot]];
            int same = 0;
            while (name.length == to - from && same < name.length && lower(name[same]) == lower(bytes[from + same])) {
                same++;
            }
            if (name.length == to - from && same == name.length) {
                return slots[slot];
            }
        }
        return ABSENT;
    }

    private static int lower(byte b) {
        return b >= 'A' && b <= 'Z' ? b | 0x20 : b;
    }

    private int firstSlot(byte[] bytes, int from, int to) {
        return hash(bytes, from, to) & (slots.length - 1);
    }

    /** Ignores case, so that both searches walk the same slots. */
    static int hash(byte[] bytes, int from, int to) {
        long hash = 0;
        int at = from;
        for (; at <= to - Long.BYTES; at += Long.BYTES) {
            hash = Long.rotateLeft(hash * 31, 5) + (Input.word(bytes, at) | 0x2020202020202020L);
        }
        for (; at < to; at++) {
            hash = hash * 31 + (bytes[at] | 0x20);
        }
        return (int) (((hash ^ (hash >>> 32)) * 0x9E3779B97F4A7C15L) >>> 32);
    }

    private int nextSlot(int slot) {
        return (slot + 1) & (slots.length - 1);
    }
}
