package io.hapax.guard;

import io.hapax.dictionary.SlotSet;
import io.hapax.dictionary.Slots;
import java.io.IOException;

/**
 * A table compared, key by key, with what its guard knows.
 *
 * @param duplicateRows rows whose key an earlier row has too
 * @param unknownRows rows whose key the guard would let through again; always a fault
 * @param keysWithoutRow keys that the guard would drop though no row has them; a fault unless a TTL or
 *     {@code "remember": "forever"} explains them
 */
public record Audit(long rows, long keys, long duplicateRows, long unknownRows, long keysWithoutRow) {
    /** The state that an audit starts from, taken during a pause. The reading runs beside the commits. */
    record Baseline(Ledger ledger, SlotSet live, Look look) {}

    static Audit of(Store.Table table, Baseline baseline) throws IOException {
        var counts = new Counts(baseline);
        for (RowRange range : RowRange.allOf(baseline.look.parts())) {
            table.read(baseline.look.definition(), range, (keys, blocks, exists) -> {
                long[] slots = baseline.ledger.dictionary.find(keys);
                for (int row = 0; row < slots.length; row++) {
                    counts.add(slots[row], exists[row]);
                }
            });
        }

        if (!baseline.look.isMatchedBy(counts.physicalRows)) {
            throw new UnavailableException("Rows were removed while the table was being verified; try again");
        }
        long keys = counts.seen.size();
        return new Audit(
                counts.rows, keys, counts.rows - counts.unknown - keys, counts.unknown, baseline.live.size() - keys);
    }

    private static final class Counts {
        final SlotSet live;
        final SlotSet seen;
        long physicalRows;
        long rows;
        long unknown;

        Counts(Baseline baseline) {
            live = baseline.live;
            seen = baseline.ledger.newSet();
        }

        void add(long slot, boolean exists) {
            physicalRows++;
            if (exists) {
                rows++;
                if (slot != Slots.NONE && live.contains(slot)) {
                    seen.add(slot);
                } else {
                    unknown++;
                }
            }
        }
    }
}
