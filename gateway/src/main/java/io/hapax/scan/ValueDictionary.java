package io.hapax.scan;

import io.hapax.rows.KeysBuilder;

/** Numbers the distinct values of a LowCardinality column in one block. For one thread. */
final class ValueDictionary {
    /** Past so many collisions a value is stored again, which ClickHouse accepts. So no input makes this slow. */
    private static final int MAX_PROBES = 8;

    private static final int SLOTS = 1 << 13;

    /** The caller puts a value here, and then calls {@link #intern}. */
    final KeysBuilder values = new KeysBuilder();

    /** A value's index plus one, or 0. */
    private final int[] slots = new int[SLOTS];

    /** Returns the index of the value that was just put, and takes it out again if it is known. */
    int intern() {
        int hash = values.hashOfOpenKey();
        for (int probe = 0; probe < MAX_PROBES; probe++) {
            int slot = (hash + probe) & (SLOTS - 1);
            if (slots[slot] == 0) {
                slots[slot] = values.count() + 1;
                break;
            }
            if (values.dropOpenKeyIfEqualTo(slots[slot] - 1)) {
                return slots[slot] - 1;
            }
        }
        values.endKey();
        return values.count() - 1;
    }
}
