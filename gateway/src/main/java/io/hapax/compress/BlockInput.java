package io.hapax.compress;

import io.hapax.streams.BulkInput;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/** A stream that is decoded a block at a time, into buffers that it reuses. One thread. */
abstract class BlockInput extends BulkInput {
    private static final int FIRST_BUFFER_BYTES = 16 << 10;

    /** Supports {@code mark}. */
    final InputStream in;

    private final DecoderMemory memory;

    byte[] input = new byte[0];
    byte[] output = new byte[0];
    private int position;
    private int limit;

    BlockInput(InputStream in, DecoderMemory memory) {
        this.in = in;
        this.memory = memory;
    }

    static boolean isAtEnd(InputStream in) throws IOException {
        in.mark(1);
        boolean atEnd = in.read() < 0;
        in.reset();
        return atEnd;
    }

    static void require(boolean condition, String otherwise) throws IOException {
        if (!condition) {
            throw new IOException(otherwise);
        }
    }

    /** Decodes the next block, and calls {@link #publish} if that yields bytes. Returns false at a clean end. */
    abstract boolean nextBlock() throws IOException;

    final void publish(int from, int to) {
        position = from;
        limit = to;
    }

    /** Fills a range of {@link #input}, which grows as bytes arrive and not as a header claims. */
    final ByteBuffer fill(int from, int to) throws IOException {
        int filled = from;
        while (filled < to) {
            if (filled >= input.length) {
                input = memory.grow(input, Math.min(to, Math.max(FIRST_BUFFER_BYTES, 2 * filled)));
            }
            int read = in.read(input, filled, Math.min(to, input.length) - filled);
            if (read < 0) {
                throw new EOFException();
            }
            filled += read;
        }
        return ByteBuffer.wrap(input).order(ByteOrder.LITTLE_ENDIAN);
    }

    final int readInt() throws IOException {
        return fill(0, Integer.BYTES).getInt(0);
    }

    /** Makes room in {@link #output}. */
    final void reserve(int bytes) throws IOException {
        if (output.length < bytes) {
            output = memory.grow(output, bytes);
        }
    }

    @Override
    protected final int readSome(byte[] into, int offset, int length) throws IOException {
        while (position == limit) {
            if (!nextBlock()) {
                return -1;
            }
        }
        int count = Math.min(length, limit - position);
        System.arraycopy(output, position, into, offset, count);
        position += count;
        return count;
    }
}
