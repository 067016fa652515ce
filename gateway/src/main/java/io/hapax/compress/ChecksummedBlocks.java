package io.hapax.compress;

import com.github.luben.zstd.Zstd;
import io.hapax.compress.CompressionException.Kind;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import net.jpountz.lz4.LZ4Compressor;
import net.jpountz.lz4.LZ4Factory;

/**
 * ClickHouse's own blocks. Each is a CityHash of all that follows it, a method, its size from the method on, its
 * decoded size, and the data.
 */
final class ChecksummedBlocks extends BlockInput {
    private static final int METHOD_AT = 16;
    private static final int SIZE_AT = 17;
    private static final int DECODED_SIZE_AT = 21;
    private static final int DATA_AT = 25;

    private static final int NONE = 0x02;
    private static final int LZ4 = 0x82;
    private static final int ZSTD = 0x90;

    /** More than zstd can reach, so that a few bytes cannot claim a large buffer. */
    private static final long IMPOSSIBLE_RATIO = 1 << 16;

    private static final int REPLY_BLOCK_BYTES = 1 << 20;

    ChecksummedBlocks(InputStream in, DecoderMemory memory) {
        super(in, memory);
    }

    static byte[] encode(byte[] bytes, int size) {
        LZ4Compressor compressor = LZ4Factory.fastestInstance().fastCompressor();
        ByteArrayOutputStream out = new ByteArrayOutputStream();
        for (int from = 0; from < size; from += REPLY_BLOCK_BYTES) {
            int length = Math.min(REPLY_BLOCK_BYTES, size - from);
            byte[] block = new byte[DATA_AT + compressor.maxCompressedLength(length)];
            int end = DATA_AT + compressor.compress(bytes, from, length, block, DATA_AT);
            ByteBuffer header = ByteBuffer.wrap(block).order(ByteOrder.LITTLE_ENDIAN);
            header.put(METHOD_AT, (byte) LZ4).putInt(SIZE_AT, end - METHOD_AT).putInt(DECODED_SIZE_AT, length);
            long[] checksum = checksum(block, end);
            header.putLong(checksum[0]).putLong(checksum[1]);
            out.write(block, 0, end);
        }
        return out.toByteArray();
    }

    @SuppressWarnings("deprecation") // The current client still hashes its own blocks with this class.
    static long[] checksum(byte[] block, int end) {
        return com.clickhouse.data.ClickHouseCityHash.cityHash128(block, METHOD_AT, end - METHOD_AT);
    }

    @Override
    boolean nextBlock() throws IOException {
        if (isAtEnd(in)) {
            return false;
        }
        ByteBuffer header = fill(0, DATA_AT);
        int method = header.get(METHOD_AT) & 0xFF;
        require(method == NONE || method == LZ4 || method == ZSTD, "a block's method is not LZ4, ZSTD or NONE");
        int end = METHOD_AT + bounded(header.getInt(SIZE_AT));
        int decodedSize = bounded(header.getInt(DECODED_SIZE_AT));
        int dataSize = end - DATA_AT;
        require(dataSize >= 0 && decodedSize <= dataSize * IMPOSSIBLE_RATIO, "a block's sizes are impossible");

        ByteBuffer block = fill(DATA_AT, end);
        long[] checksum = checksum(input, end);
        require(block.getLong() == checksum[0] && block.getLong() == checksum[1], "a block's checksum is wrong");

        reserve(decodedSize);
        require(decode(method, dataSize, decodedSize) == decodedSize, "a block is not as long as it says");
        publish(0, decodedSize);
        return true;
    }

    private long decode(int method, int dataSize, int decodedSize) {
        if (method == NONE) {
            System.arraycopy(input, DATA_AT, output, 0, Math.min(dataSize, decodedSize));
            return dataSize;
        }
        return method == LZ4
                ? Lz4Frames.BLOCKS.decompress(input, DATA_AT, dataSize, output, 0, decodedSize)
                : Zstd.decompressByteArray(output, 0, decodedSize, input, DATA_AT, dataSize);
    }

    private static int bounded(int size) throws CompressionException {
        if (Integer.toUnsignedLong(size) > Compression.MAX_BLOCK_BYTES) {
            throw new CompressionException(
                    Kind.TOO_LARGE,
                    "a block of " + Integer.toUnsignedString(size) + " bytes is larger than "
                            + (Compression.MAX_BLOCK_BYTES >> 20) + " MiB");
        }
        return size;
    }
}
