package io.hapax.sharding;

import io.hapax.rows.Batch;
import io.hapax.rows.InsertFormat;
import io.hapax.rows.Keys;
import java.io.IOException;
import java.io.OutputStream;
import java.util.BitSet;

/** Some rows of a batch. Their keys may have fewer columns than the batch's own. */
final class RowSubset implements Batch {
    private final Batch whole;
    private final BitSet rows;
    private final Keys keys;

    /**
     * @param keys one for each row of the whole batch
     * @param chosen must not change afterwards
     */
    RowSubset(Batch whole, Keys keys, BitSet chosen) {
        this.whole = whole;
        this.rows = chosen;
        this.keys = keys.only(chosen);
    }

    @Override
    public InsertFormat format() {
        return whole.format();
    }

    @Override
    public Keys keys() {
        return keys;
    }

    @Override
    public int sizeBytes() {
        return (int) ((long) whole.sizeBytes() * keys.count() / whole.keys().count());
    }

    @Override
    public void write(BitSet chosen, OutputStream out) throws IOException {
        whole.write(inWhole(chosen), out);
    }

    /** Translates row numbers of this subset to those of the whole batch. */
    BitSet inWhole(BitSet chosen) {
        if (chosen.cardinality() == keys.count()) {
            return (BitSet) rows.clone();
        }
        var ofWhole = new BitSet();
        for (int index = 0, row = rows.nextSetBit(0);
                index < chosen.length();
                index++, row = rows.nextSetBit(row + 1)) {
            ofWhole.set(row, chosen.get(index));
        }
        return ofWhole;
    }
}
