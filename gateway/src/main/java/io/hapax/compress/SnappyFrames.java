package io.hapax.compress;

import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.zip.CRC32C;
import org.xerial.snappy.Snappy;

/** Snappy's framing format. snappy-java's own reader allocates whatever size a chunk claims. */
final class SnappyFrames extends BlockInput {
    private static final int COMPRESSED = 0x00;
    private static final int STORED = 0x01;
    private static final int FIRST_SKIPPABLE = 0x80;
    private static final int IDENTIFIER = 0xFF;
    private static final byte[] SIGNATURE = "sNaPpY".getBytes(StandardCharsets.US_ASCII);
    private static final int MAX_CHUNK_BYTES = 64 << 10;
    private static final int DATA_AT = Integer.BYTES;
    private static final int CHECKSUM_MASK = 0xA282EAD8;

    private boolean identified;

    SnappyFrames(InputStream in, DecoderMemory memory) {
        super(in, memory);
    }

    @Override
    boolean nextBlock() throws IOException {
        if (isAtEnd(in)) {
            return false;
        }
        int header = readInt();
        int type = header & 0xFF;
        int size = header >>> 8;
        require(identified || type == IDENTIFIER, "it is not in Snappy's framing format");
        if (type == IDENTIFIER) {
            fill(0, size);
            identified = Arrays.equals(input, 0, size, SIGNATURE, 0, SIGNATURE.length);
            require(identified, "its signature is wrong");
        } else if (type >= FIRST_SKIPPABLE) {
            in.skipNBytes(size);
        } else {
            require((type == COMPRESSED || type == STORED) && size >= DATA_AT, "a chunk's header is damaged");
            readChunk(type == STORED, size - DATA_AT);
        }
        return true;
    }

    private void readChunk(boolean stored, int size) throws IOException {
        int checksum = fill(0, DATA_AT + size).getInt(0);
        int length = stored ? size : Snappy.uncompressedLength(input, DATA_AT, size);
        require(length >= 0 && length <= MAX_CHUNK_BYTES, "a chunk is larger than the format allows");
        reserve(length);
        if (stored) {
            System.arraycopy(input, DATA_AT, output, 0, size);
        } else {
            Snappy.uncompress(input, DATA_AT, size, output, 0);
        }
        CRC32C crc = new CRC32C();
        crc.update(output, 0, length);
        require(
                checksum == Integer.rotateRight((int) crc.getValue(), 15) + CHECKSUM_MASK,
                "a chunk's checksum is wrong");
        publish(0, length);
    }
}
