package io.hapax.dedup;

import io.hapax.parts.PartTracker;
import java.util.concurrent.atomic.AtomicLong;

/**
 * Counts the rows that the gateway's own commits have put in the table, and compares them with the rows that have come.
 * Equal counts spare a read. A surplus of rows over new keys is the number of duplicates that came directly. Thread-safe.
 */
final class RowCounts {
    /** Rows of commits that are stored or on their way. */
    final AtomicLong sentRows = new AtomicLong();

    final AtomicLong storedRows = new AtomicLong();

    /** Keys that became stored through requests, and not through reads. */
    final AtomicLong storedKeys = new AtomicLong();

    private long rowsAtSync;
    private long keysAtSync;

    /** Whether no commit in flight had rows in the table at the last sync, so that none is counted on both sides of it. */
    private boolean cleanStart = true;

    /** Rows that have come, less the keys that have. It is negative while keys are known whose rows have yet to be counted. */
    private long surplus;

    private long duplicateRows;

    /** The totals of stored rows and keys at one moment. */
    record Totals(long rows, long keys) {}

    RowCounts(long duplicateRows) {
        this.duplicateRows = duplicateRows;
    }

    Totals totals() {
        return new Totals(storedRows.get(), storedKeys.get());
    }

    /** Whether the table's new rows and those of the commits are both counted exactly, and from the same moment. */
    synchronized boolean isComparable(PartTracker parts) {
        return cleanStart && parts.isExact();
    }

    /** Whether just the rows of the commits up to those totals have come. */
    synchronized boolean explain(PartTracker parts, Totals own) {
        return isComparable(parts) && parts.addedRows() == own.rows - rowsAtSync;
    }

    /** Whether the rows of those commits have come, and at most those of the commits in flight. */
    synchronized boolean mayExplainLater(PartTracker parts, Totals own) {
        return isComparable(parts) && !areMissing(parts, own) && !areExceeded(parts);
    }

    /** Whether fewer rows have come than commits had stored before the snapshot. */
    synchronized boolean areMissing(PartTracker parts, Totals before) {
        return isComparable(parts) && parts.addedRows() < before.rows - rowsAtSync;
    }

    /** Whether more rows have come than all commits so far can have stored. */
    synchronized boolean areExceeded(PartTracker parts) {
        return parts.addedRows() > sentRows.get() - rowsAtSync;
    }

    synchronized boolean hasNewRows(Totals own) {
        return own.rows != rowsAtSync;
    }

    synchronized boolean hasUnsynced() {
        return storedRows.get() != rowsAtSync || !cleanStart;
    }

    /** Starts the counts anew. Call it before {@link PartTracker#markSynced}. */
    synchronized void synced(PartTracker parts, Totals own, boolean clean) {
        surplus += parts.addedRows() - (own.keys - keysAtSync);
        rowsAtSync = own.rows;
        keysAtSync = own.keys;
        cleanStart = clean;
    }

    /** Makes the next sync read. */
    synchronized void distrust() {
        cleanStart = false;
    }

    /**
     * Takes in the keys that a sync has found.
     *
     * @param complete whether every row counted so far has had its key counted too
     * @param exact whether every key counted so far has had its row counted, or will have
     */
    synchronized void learnt(long keys, boolean complete, boolean exact) {
        surplus -= keys;
        if (complete && surplus > 0) {
            duplicateRows += surplus;
        }
        if (surplus > 0 ? complete : !exact) {
            surplus = 0;
        }
    }

    synchronized long duplicateRows() {
        return duplicateRows;
    }

    /** Takes the number that a read of the whole table has found. */
    synchronized void recounted(long duplicates) {
        duplicateRows = duplicates;
        surplus = 0;
    }
}
