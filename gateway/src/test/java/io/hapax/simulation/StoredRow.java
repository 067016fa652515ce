package io.hapax.simulation;

/**
 * A row in a part.
 *
 * @param key the row's own, unless an UPDATE has changed it
 * @param exists false once a lightweight DELETE hides it
 * @param committed whether a gateway's commit put this key here
 * @param arrived the tick at which the key came to be here
 * @param updates how often its other columns have been updated
 */
record StoredRow(Row row, int key, boolean exists, boolean committed, long arrived, int updates) {

    StoredRow(Row row, boolean committed) {
        this(row, row.key(), true, committed, 0, 0);
    }

    StoredRow hidden() {
        return new StoredRow(row, key, false, committed, arrived, updates);
    }

    StoredRow updated() {
        return new StoredRow(row, key, exists, committed, arrived, updates + 1);
    }

    StoredRow rekeyed(int newKey, long tick) {
        return new StoredRow(row, newKey, exists, false, tick, updates);
    }

    StoredRow attached(long tick) {
        return rekeyed(key, tick);
    }

    @Override
    public String toString() {
        return (exists ? "k" : "hidden") + key;
    }
}
