package io.hapax.ingest;

import io.hapax.rows.Batch;
import io.hapax.rows.InsertFormat;
import io.hapax.rows.Keys;
import io.hapax.rows.KeysBuilder;
import java.io.IOException;
import java.io.OutputStream;
import java.util.BitSet;
import java.util.List;

/** The rows of several records as one batch, in the format of the first. Each record's own batch writes its rows. */
record JoinedBatch(List<RecordRows> records, Keys keys) implements Batch {
    JoinedBatch(List<RecordRows> records) {
        this(records, keysOf(records));
    }

    private static Keys keysOf(List<RecordRows> records) {
        var joined = new KeysBuilder();
        for (RecordRows record : records) {
            Keys own = record.batch().keys();
            for (int row = record.from(); row < record.to(); row++) {
                joined.add(own.bytes(), own.start(row), own.end(row));
            }
        }
        return joined.build();
    }

    @Override
    public InsertFormat format() {
        return records.get(0).batch().format();
    }

    @Override
    public int sizeBytes() {
        return Math.toIntExact(records.stream()
                .mapToLong(rows -> (long) rows.batch().sizeBytes()
                        * rows.count()
                        / rows.batch().keys().count())
                .sum());
    }

    @Override
    public void write(BitSet rows, OutputStream out) throws IOException {
        var chosen = new BitSet();
        int joinedRow = 0;
        for (RecordRows record : records) {
            chosen.clear();
            for (int row = record.from(); row < record.to(); row++) {
                chosen.set(row, rows.get(joinedRow++));
            }
            if (!chosen.isEmpty()) {
                record.batch().write(chosen, out);
            }
        }
    }
}
