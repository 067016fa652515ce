package io.hapax.ingest;

import io.hapax.rows.Batch;
import io.hapax.rows.InsertFormat;
import io.hapax.rows.Keys;
import io.hapax.rows.KeysBuilder;
import java.io.IOException;
import java.io.OutputStream;
import java.util.BitSet;
import java.util.List;

/** The rows of several records as one batch. Each record's own batch writes its rows, and ends the last of them. */
final class JoinedBatch implements Batch {
    private final InsertFormat shape;
    private final List<RecordRows> parcels;
    private final Keys keys;
    private final int sizeBytes;

    JoinedBatch(InsertFormat shape, List<RecordRows> parcels) {
        var joined = new KeysBuilder();
        long size = 0;
        for (RecordRows parcel : parcels) {
            Keys own = parcel.batch().keys();
            for (int row = parcel.from(); row < parcel.to(); row++) {
                joined.add(own.bytes(), own.start(row), own.end(row));
            }
            size += (long) parcel.batch().sizeBytes() * (parcel.to() - parcel.from()) / own.count();
        }
        this.shape = shape;
        this.parcels = parcels;
        this.keys = joined.build();
        this.sizeBytes = Math.toIntExact(size);
    }

    @Override
    public InsertFormat format() {
        return shape;
    }

    @Override
    public Keys keys() {
        return keys;
    }

    @Override
    public int sizeBytes() {
        return sizeBytes;
    }

    @Override
    public void write(BitSet rows, OutputStream out) throws IOException {
        var chosen = new BitSet();
        int joinedRow = 0;
        for (RecordRows parcel : parcels) {
            chosen.clear();
            for (int row = parcel.from(); row < parcel.to(); row++) {
                chosen.set(row, rows.get(joinedRow++));
            }
            if (!chosen.isEmpty()) {
                parcel.batch().write(chosen, out);
            }
        }
    }
}
