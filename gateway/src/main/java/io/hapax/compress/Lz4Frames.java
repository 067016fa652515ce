package io.hapax.compress;

import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.util.Arrays;
import net.jpountz.lz4.LZ4Factory;
import net.jpountz.lz4.LZ4SafeDecompressor;
import net.jpountz.xxhash.StreamingXXHash32;
import net.jpountz.xxhash.XXHash32;
import net.jpountz.xxhash.XXHashFactory;

/**
 * Concatenated LZ4 frames. lz4-java's own reader refuses linked blocks, which ClickHouse and Python write by default,
 * so the framing is read here and only the blocks are left to the library.
 */
final class Lz4Frames extends BlockInput {
    static final LZ4SafeDecompressor BLOCKS = LZ4Factory.fastestInstance().safeDecompressor();

    private static final XXHash32 HASH = XXHashFactory.fastestInstance().hash32();
    private static final int MAGIC = 0x184D2204;
    private static final int SKIPPABLE_MAGIC = 0x184D2A50;

    private static final int VERSION_1 = 0x40;
    private static final int INDEPENDENT_BLOCKS = 0x20;
    private static final int BLOCK_CHECKSUMS = 0x10;
    private static final int CONTENT_SIZE = 0x08;
    private static final int CONTENT_CHECKSUM = 0x04;
    private static final int OPTIONS = INDEPENDENT_BLOCKS | BLOCK_CHECKSUMS | CONTENT_SIZE | CONTENT_CHECKSUM;

    private static final int WINDOW_BYTES = 64 << 10;
    private static final int MAX_RATIO = 256;

    /** Room before a block for the window and for a count of literals that includes it. */
    private static final int BLOCK_AT = WINDOW_BYTES + 512;

    /** A token counts up to this many literals; further bytes add up to 255 each. */
    private static final int TOKEN_LITERALS = 15;

    private final StreamingXXHash32 content =
            XXHashFactory.fastestJavaInstance().newStreamingHash32(0);
    private boolean inFrame;
    private int flags;
    private int maxBlockBytes;
    private long undeliveredBytes;

    /** The frame's latest bytes end here in {@link #output}. */
    private int historyEnd;

    Lz4Frames(InputStream in, DecoderMemory memory) {
        super(in, memory);
    }

    @Override
    boolean nextBlock() throws IOException {
        if (!inFrame) {
            if (isAtEnd(in)) {
                return false;
            }
            startFrame();
            return true;
        }
        int header = readInt();
        if (header == 0) {
            endFrame();
        } else {
            readBlock(header & Integer.MAX_VALUE, header < 0);
        }
        return true;
    }

    private void startFrame() throws IOException {
        int magic = readInt();
        if ((magic & ~0xF) == SKIPPABLE_MAGIC) {
            in.skipNBytes(Integer.toUnsignedLong(readInt()));
            return;
        }
        require(magic == MAGIC, "it does not start like an LZ4 frame");
        flags = fill(0, 1).get(0) & 0xFF;
        int checksumAt = has(CONTENT_SIZE) ? 2 + Long.BYTES : 2;
        ByteBuffer header = fill(1, checksumAt + 1);
        int sizeCode = header.get(1);
        require((flags & ~OPTIONS) == VERSION_1 && (sizeCode & ~0x30) == 0x40, "a frame has unknown options");
        require(
                header.get(checksumAt) == (byte) (HASH.hash(input, 0, checksumAt, 0) >> 8),
                "a frame's header is damaged");
        maxBlockBytes = 1 << (8 + 2 * (sizeCode >> 4));
        undeliveredBytes = has(CONTENT_SIZE) ? header.getLong(2) : 0;
        historyEnd = 0;
        content.reset();
        inFrame = true;
    }

    private void endFrame() throws IOException {
        require(!has(CONTENT_SIZE) || undeliveredBytes == 0, "a frame is not as long as it says");
        require(!has(CONTENT_CHECKSUM) || readInt() == content.getValue(), "a frame's checksum is wrong");
        inFrame = false;
    }

    private void readBlock(int size, boolean stored) throws IOException {
        require(size <= maxBlockBytes, "a block is larger than its frame allows");
        int history = has(INDEPENDENT_BLOCKS) ? 0 : Math.min(historyEnd, WINDOW_BYTES);
        int at = history == 0 ? 0 : BLOCK_AT;
        int end = at + size;
        ByteBuffer block = fill(at, has(BLOCK_CHECKSUMS) ? end + Integer.BYTES : end);
        require(
                !has(BLOCK_CHECKSUMS) || block.getInt(end) == HASH.hash(input, at, size, 0),
                "a block's checksum is wrong");
        if (size == 0) {
            return;
        }
        if (stored) {
            System.arraycopy(output, historyEnd - history, input, at - history, history);
            historyEnd = history + size;
            reserve(historyEnd);
            System.arraycopy(input, at - history, output, 0, historyEnd);
        } else {
            int from = history == 0 ? 0 : prependHistory(history, end);
            int room = history + Math.min(maxBlockBytes, size * MAX_RATIO);
            reserve(room);
            historyEnd = BLOCKS.decompress(input, from, end - from, output, 0, room);
        }
        if (has(CONTENT_CHECKSUM)) {
            content.update(output, history, historyEnd - history);
        }
        undeliveredBytes -= historyEnd - history;
        publish(history, historyEnd);
    }

    /**
     * Makes a linked block stand alone, by putting the bytes that it may refer to in front of its first literals.
     * Returns where the block now starts.
     */
    private int prependHistory(int history, int end) throws IOException {
        int token = input[BLOCK_AT] & 0xFF;
        int literalsAt = BLOCK_AT + 1;
        int literals = token >> 4;
        for (boolean more = literals == TOKEN_LITERALS; more; literalsAt++) {
            require(literalsAt < end, "a block is damaged");
            literals += input[literalsAt] & 0xFF;
            more = input[literalsAt] == (byte) 0xFF;
        }
        int start = literalsAt - history;
        System.arraycopy(output, historyEnd - history, input, start, history);
        literals += history;
        if (literals >= TOKEN_LITERALS) {
            int rest = literals - TOKEN_LITERALS;
            input[--start] = (byte) (rest % 0xFF);
            Arrays.fill(input, start - rest / 0xFF, start, (byte) 0xFF);
            start -= rest / 0xFF;
        }
        input[--start] = (byte) (Math.min(literals, TOKEN_LITERALS) << 4 | (token & 0xF));
        return start;
    }

    private boolean has(int flag) {
        return (flags & flag) != 0;
    }
}
