package io.hapax.dedup;

import io.hapax.protocol.Commit;
import io.hapax.rows.Batch;
import java.io.IOException;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;

/** The rows of a commit, still in their senders' batches. */
record ClaimedRows(List<Selection> selections) implements Commit.Payload {
    record Selection(Batch batch, BitSet rows) {}

    static ClaimedRows of(List<Claim> claims) {
        return new ClaimedRows(claims.stream()
                .map(claim -> new Selection(claim.batch(), claim.rows()))
                .toList());
    }

    int count() {
        return selections.stream().mapToInt(some -> some.rows.cardinality()).sum();
    }

    @Override
    public void writeTo(OutputStream out) throws IOException {
        for (Selection some : selections) {
            some.batch.write(some.rows, out);
        }
    }

    @Override
    public List<Commit.Payload> slices(int rowsEach) {
        var slices = new ArrayList<Commit.Payload>();
        var slice = new ArrayList<Selection>();
        int room = rowsEach;
        for (Selection some : selections) {
            for (int row = some.rows.nextSetBit(0); row >= 0; ) {
                var taken = new BitSet();
                while (row >= 0 && room > 0) {
                    int run = Math.min(room, some.rows.nextClearBit(row) - row);
                    taken.set(row, row + run);
                    room -= run;
                    row = some.rows.nextSetBit(row + run);
                }
                slice.add(new Selection(some.batch, taken));
                if (room == 0) {
                    slices.add(new ClaimedRows(slice));
                    slice = new ArrayList<>();
                    room = rowsEach;
                }
            }
        }
        if (!slice.isEmpty()) {
            slices.add(new ClaimedRows(slice));
        }
        return slices;
    }
}
