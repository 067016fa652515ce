package io.hapax.sharding;

import io.hapax.rows.Batch;
import io.hapax.rows.InsertFormat;
import io.hapax.rows.Keys;
import java.io.IOException;
import java.io.OutputStream;
import java.util.BitSet;

/** Some rows of a batch, under keys that may be shorter than the batch's own. */
final class ChosenRows implements Batch {
    private final Batch whole;
    private final int[] rows;
    private final Keys keys;

    /** @param keys one for each row of the whole batch */
    ChosenRows(Batch whole, Keys keys, BitSet chosen) {
        this.whole = whole;
        this.rows = chosen.stream().toArray();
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
        return (int) ((long) whole.sizeBytes() * rows.length / whole.keys().count());
    }

    @Override
    public void write(BitSet chosen, OutputStream out) throws IOException {
        whole.write(inWhole(chosen), out);
    }

    /** Some of these rows, as the whole batch counts them. */
    BitSet inWhole(BitSet chosen) {
        var ofWhole = new BitSet();
        chosen.stream().forEach(row -> ofWhole.set(rows[row]));
        return ofWhole;
    }
}
