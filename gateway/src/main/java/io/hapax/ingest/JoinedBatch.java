package io.hapax.ingest;

import io.hapax.rows.Batch;
import io.hapax.rows.InsertFormat;
import io.hapax.rows.Keys;
import io.hapax.rows.KeysBuilder;
import java.io.IOException;
import java.io.OutputStream;
import java.util.BitSet;
import java.util.List;

/** Ranges of rows from several batches as one batch, in the format of the first. Each batch writes its own rows. */
record JoinedBatch(List<RecordRows> ranges, Keys keys) implements Batch {
    /** The rows of the records. If they are exactly the rows of one batch, that batch is returned. */
    static Batch of(List<RecordRows> records) {
        List<RecordRows> ranges = RecordRows.merged(records);
        RecordRows first = ranges.get(0);
        if (ranges.size() == 1 && first.count() == first.batch().keys().count()) {
            return first.batch();
        }
        var joined = new KeysBuilder();
        for (RecordRows range : ranges) {
            Keys own = range.batch().keys();
            for (int row = range.from(); row < range.to(); row++) {
                joined.add(own.bytes(), own.start(row), own.end(row));
            }
        }
        return new JoinedBatch(ranges, joined.build());
    }

    @Override
    public InsertFormat format() {
        return ranges.get(0).batch().format();
    }

    @Override
    public int sizeBytes() {
        return Math.toIntExact(ranges.stream()
                .mapToLong(rows -> (long) rows.batch().sizeBytes()
                        * rows.count()
                        / rows.batch().keys().count())
                .sum());
    }

    @Override
    public void write(BitSet rows, OutputStream out) throws IOException {
        var chosen = new BitSet();
        int joinedRow = 0;
        for (RecordRows range : ranges) {
            chosen.clear();
            for (int row = range.from(); row < range.to(); row++) {
                chosen.set(row, rows.get(joinedRow++));
            }
            if (!chosen.isEmpty()) {
                range.batch().write(chosen, out);
            }
        }
    }
}
