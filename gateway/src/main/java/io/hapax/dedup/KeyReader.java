package io.hapax.dedup;

import io.hapax.parts.Part;
import io.hapax.parts.PartFilter;
import io.hapax.parts.TableSnapshot;
import io.hapax.protocol.TableBackend.Origin;
import io.hapax.protocol.TableContext;
import io.hapax.protocol.TableState;
import io.hapax.rows.RowSets;
import java.io.IOException;

/**
 * One read of some parts' keys into a {@link KeySet}. It only sets bits, so it runs beside the commits and can be repeated.
 * A row verifies its key only if its part is in the snapshot, since only then will a later snapshot show its removal.
 */
final class KeyReader {
    private final TableContext context;
    private final KeySet keys;
    private final TableSnapshot snapshot;
    private final long removals;
    private final TableState.Progress progress;

    /** The keys that were not known to have a row. */
    final Ids learnt = new Ids();

    /** Whether a merge had joined rows of the snapshot with later ones, so that some keys stay unverified. */
    boolean metMixedPart;

    private final Ids distinct = new Ids();
    private long knownRows;
    private long rowsRead;

    private volatile boolean abandoned;

    /** No removal may have been noted since the snapshot. */
    KeyReader(TableContext context, KeySet keys, TableSnapshot snapshot, TableState.Progress progress) {
        this.context = context;
        this.keys = keys;
        this.snapshot = snapshot;
        this.removals = keys.removals();
        this.progress = progress;
    }

    /** Whether rows have been removed since the snapshot, so that this read verifies nothing. */
    boolean isOutdated() {
        return keys.removals() != removals;
    }

    /**
     * Stores the keys that are new, and verifies all.
     *
     * @param awaitingScan whether an unverified key may be one whose row was removed
     */
    void learn(PartFilter parts, boolean awaitingScan) throws IOException {
        read(parts, true, (bucket, id, origin) -> {
            boolean isNew = bucket.isFirstSeen(id) || !bucket.stored.contains(id);
            // A commit's own answer must be the one to store its keys, or the next count would not verify them.
            if (abandoned
                    || (isNew && (origin == Origin.LATER || (origin == Origin.MIXED && bucket.pending.contains(id))))) {
                return;
            }
            if (isNew
                    || bucket.absent.contains(id)
                    || (awaitingScan && bucket.unverified.contains(id) && !bucket.recent.contains(id))) {
                learnt.in(bucket).add(id);
            }
            boolean verifying = origin == Origin.SNAPSHOT && !isOutdated();
            if (isNew) {
                bucket.stored.add(id);
                if (!verifying) {
                    bucket.unverified.add(id);
                }
            }
            see(bucket, id, origin);
        });
    }

    /** Verifies the keys that are stored, and adds none. */
    void scan(PartFilter parts) throws IOException {
        read(parts, false, (bucket, id, origin) -> {
            if (bucket.stored.contains(id)) {
                see(bucket, id, origin);
            }
        });
    }

    private void see(Bucket bucket, int id, Origin origin) {
        bucket.see(id, origin == Origin.SNAPSHOT && !isOutdated());
        if (origin != Origin.LATER) {
            knownRows++;
            distinct.in(bucket).add(id);
        }
        metMixedPart |= origin == Origin.MIXED && bucket.unverified.contains(id) && !bucket.recent.contains(id);
    }

    /** From now on it stores no key. Any thread may call this. */
    void abandon() {
        abandoned = true;
    }

    /** How many of the rows had the key of another. */
    long duplicateRows() {
        return knownRows - distinct.size();
    }

    private interface RowAction {
        void apply(Bucket bucket, int id, Origin origin);
    }

    private void read(PartFilter parts, boolean adding, RowAction action) throws IOException {
        long expected = snapshot.parts()
                .data()
                .filter(parts::selects)
                .mapToLong(Part::rows)
                .sum();

        progress.advanced(0, expected);
        context.store.table().read(snapshot, parts, (chunk, origins) -> {
            keys.visit(
                    chunk, RowSets.all(chunk), adding, bucket -> (row, id) -> action.apply(bucket, id, origins[row]));
            keys.changed();
            rowsRead += chunk.count();
            progress.advanced(rowsRead, Math.max(rowsRead, expected));
        });
    }
}
