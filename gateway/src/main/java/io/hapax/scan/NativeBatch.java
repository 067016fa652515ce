package io.hapax.scan;

import io.hapax.rows.Batch;
import io.hapax.rows.BinaryBuffer;
import io.hapax.rows.InsertFormat;
import io.hapax.rows.Keys;
import java.io.IOException;
import java.io.OutputStream;
import java.util.BitSet;
import java.util.List;

/** Consecutive Native blocks. A block that keeps all its rows is copied; any other is rewritten column by column. */
record NativeBatch(InsertFormat format, Keys keys, Input in, List<Block> blocks) implements Batch {
    /** The block at {@code [from, to)}. */
    record Block(int from, int to, int rows, List<Part> parts) {}

    /** A column, whose name, type and prefix are at {@code [from, values)}. */
    record Part(int from, int values, NativeColumn column) {}

    @Override
    public int sizeBytes() {
        return blocks.get(blocks.size() - 1).to() - blocks.get(0).from();
    }

    @Override
    public void write(BitSet rows, OutputStream out) throws IOException {
        int first = 0;
        for (Block block : blocks) {
            BitSet chosen = rows.get(first, first + block.rows());
            if (chosen.cardinality() == block.rows()) {
                out.write(in.bytes, block.from(), block.to() - block.from());
            } else if (!chosen.isEmpty()) {
                writeFiltered(block, chosen, out);
            }
            first += block.rows();
        }
    }

    private void writeFiltered(Block block, BitSet rows, OutputStream out) throws IOException {
        var counts = new BinaryBuffer();
        counts.putVarint(block.parts().size());
        counts.putVarint(rows.cardinality());
        counts.writeTo(out);
        for (Part part : block.parts()) {
            out.write(in.bytes, part.from(), part.values() - part.from());
            part.column().write(in, rows, out);
        }
    }
}
