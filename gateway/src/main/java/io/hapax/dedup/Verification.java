package io.hapax.dedup;

import io.hapax.api.UnavailableException;
import io.hapax.api.VerifyReport;
import io.hapax.concurrent.LogicalClock;
import io.hapax.parts.TableSnapshot;
import io.hapax.protocol.TableBackend.Origin;
import io.hapax.rows.Keys;
import io.hapax.rows.RowSets;
import java.io.IOException;
import java.util.BitSet;
import org.roaringbitmap.RoaringBitmap;

/** Compares every key of the table with what is known of it. It runs beside the commits. */
final class Verification {
    private final DedupState state;
    private final Ids seen = new Ids();
    private long rows;
    private long unknown;

    private Verification(DedupState state) {
        this.state = state;
    }

    /** The snapshot's parts must have been synced. */
    static VerifyReport of(DedupState state, TableSnapshot snapshot) throws IOException {
        return new Verification(state).run(snapshot);
    }

    private VerifyReport run(TableSnapshot snapshot) throws IOException {
        KeySet keys = state.keys;
        long removals = keys.removals();
        Ids expected = keys.collect(
                state.context.options.forever()
                        ? bucket -> bucket.stored
                        : bucket -> RoaringBitmap.andNot(bucket.stored, bucket.unverified));
        state.context.store.table().read(snapshot, keys.horizon(), this::compare);
        state.servingAfter(LogicalClock.next());
        if (keys.removals() != removals) {
            throw new UnavailableException("Rows were removed while the table was being verified; try again");
        }
        expected.removeAll(seen);
        expected.removeAll(keys.collect(bucket -> bucket.erased));
        long duplicates = rows - unknown - seen.size();
        state.counts.recounted(duplicates);
        // Under a window, old rows outlast their keys.
        boolean forgets = state.context.options.remember().window().isPresent();
        return new VerifyReport(rows, seen.size(), duplicates, forgets ? 0 : unknown, expected.size());
    }

    /** A row that came after the snapshot counts only if its key is known by now. */
    private void compare(Keys chunk, Origin[] origins) throws UnavailableException {
        BitSet unknownRows = RowSets.all(chunk);
        state.keys.visit(chunk, unknownRows, false, bucket -> (row, id) -> {
            if (bucket.stored.contains(id)) {
                unknownRows.clear(row);
                seen.in(bucket).add(id);
                rows++;
            }
        });
        long old = unknownRows.stream()
                .filter(row -> origins[row] == Origin.SNAPSHOT)
                .count();
        rows += old;
        unknown += old;
    }
}
