package io.hapax.compress;

import java.io.IOException;
import java.io.OutputStream;

/**
 * Writes checksummed blocks that never end inside a time of day. ClickHouse cannot parse a {@code Time} that lies across
 * two of its read buffers, and under {@code decompress=1} each block is one buffer. For one thread.
 */
public final class TextBlockOutput extends OutputStream {
    private static final int BLOCK_BYTES = 256 << 10;

    private final OutputStream out;
    private final byte[] pending = new byte[BLOCK_BYTES];
    private int size;

    public TextBlockOutput(OutputStream out) {
        this.out = out;
    }

    @Override
    public void write(int value) throws IOException {
        write(new byte[] {(byte) value}, 0, 1);
    }

    @Override
    public void write(byte[] bytes, int offset, int length) throws IOException {
        for (int done = 0; done < length; ) {
            int taken = Math.min(length - done, BLOCK_BYTES - size);
            System.arraycopy(bytes, offset + done, pending, size, taken);
            size += taken;
            done += taken;
            if (size == BLOCK_BYTES) {
                writeBlock(endOutsideTime());
            }
        }
    }

    /** Ends a block here, wherever that is. */
    @Override
    public void flush() throws IOException {
        writeBlock(size);
        out.flush();
    }

    private int endOutsideTime() {
        for (int end = size; end > 0; end--) {
            if (pending[end - 1] < '0' || pending[end - 1] > ':') {
                return end;
            }
        }
        return size;
    }

    private void writeBlock(int length) throws IOException {
        out.write(ChecksummedBlocks.encode(pending, length));
        size -= length;
        System.arraycopy(pending, length, pending, 0, size);
    }
}
