package io.hapax.ingest;

import io.hapax.rows.Batch;
import io.hapax.rows.Keys;
import io.hapax.rows.KeysBuilder;
import io.hapax.rows.Shape;
import java.io.IOException;
import java.io.OutputStream;
import java.util.BitSet;
import java.util.List;

/** The rows of several records as one batch. Each record's own batch writes its rows, and ends the last of them. */
final class JoinedBatch implements Batch {
    private final Shape shape;
    private final List<Parcel> parcels;
    private final Keys keys;
    private final int sizeBytes;

    JoinedBatch(Shape shape, List<Parcel> parcels) {
        var joined = new KeysBuilder();
        long size = 0;
        for (Parcel parcel : parcels) {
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
    public Shape shape() {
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
        for (Parcel parcel : parcels) {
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
