package io.hapax.guard.simulation;

/**
 * A row in a part.
 *
 * @param key the row's own, unless an UPDATE has changed it
 * @param exists false once a lightweight DELETE hides it
 * @param committed whether a gateway's commit put this key here
 * @param arrived the tick at which the key came to be here
 */
record StoredRow(Row row, int key, long block, boolean exists, boolean committed, long arrived) {
    StoredRow hidden() {
        return new StoredRow(row, key, block, false, committed, arrived);
    }

    StoredRow rekeyed(int newKey, long tick) {
        return new StoredRow(row, newKey, block, exists, false, tick);
    }

    StoredRow attached(long newBlock, long tick) {
        return new StoredRow(row, key, newBlock, exists, false, tick);
    }

    @Override
    public String toString() {
        return (exists ? "k" : "hidden") + key + "@" + block;
    }
}
