package io.hapax.sharding;

import com.dynatrace.hash4j.hashing.Hasher64;
import com.dynatrace.hash4j.hashing.Hashing;
import io.hapax.rows.Keys;
import java.security.SecureRandom;
import java.util.stream.IntStream;

/** A hash table over one batch's keys, without an object for each. Immutable. */
final class KeyIndex {
    /** Randomly seeded, so that a client cannot choose keys that collide. */
    private static final Hasher64 HASHER = Hashing.komihash5_0(new SecureRandom().nextLong());

    private final Keys keys;
    private final int[] hashes;
    private final int[] firstRows;

    /** Each holds the first row with some key, plus 1; 0 is empty. At most half are used, and probing is linear. */
    private final int[] slots;

    KeyIndex(Keys keys) {
        this.keys = keys;
        this.hashes = new int[keys.count()];
        this.firstRows = new int[keys.count()];
        this.slots = new int[4 * Integer.highestOneBit(keys.count() + 1)];
        for (int row = 0; row < hashes.length; row++) {
            hashes[row] = (int) HASHER.hashBytesToLong(keys.bytes(), keys.start(row), keys.end(row) - keys.start(row));
            int slot = slotOf(this, row);
            if (slots[slot] == 0) {
                slots[slot] = row + 1;
            }
            firstRows[row] = slots[slot] - 1;
        }
    }

    /** The first row that has the same key as this one. */
    int firstRowLike(int row) {
        return firstRows[row];
    }

    boolean sharesKeyWith(KeyIndex other) {
        if (other.hashes.length > hashes.length) {
            return other.sharesKeyWith(this);
        }
        return IntStream.range(0, other.hashes.length).anyMatch(row -> slots[slotOf(other, row)] != 0);
    }

    /** The slot that holds the key of the source's row, or else the empty slot where it belongs. */
    private int slotOf(KeyIndex source, int row) {
        int slot = source.hashes[row] & (slots.length - 1);
        while (slots[slot] != 0 && !isSameKey(slots[slot] - 1, source, row)) {
            slot = (slot + 1) & (slots.length - 1);
        }
        return slot;
    }

    private boolean isSameKey(int own, KeyIndex source, int row) {
        return hashes[own] == source.hashes[row] && keys.wrap(own).equals(source.keys.wrap(row));
    }
}
