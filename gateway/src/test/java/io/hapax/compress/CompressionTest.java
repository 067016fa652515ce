package io.hapax.compress;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.github.luben.zstd.Zstd;
import com.github.luben.zstd.ZstdOutputStream;
import io.hapax.compress.CompressionException.Kind;
import io.hapax.streams.BulkInput;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.FilterInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.SequenceInputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.Random;
import java.util.zip.CRC32;
import net.jpountz.lz4.LZ4FrameOutputStream;
import net.jpountz.lz4.LZ4FrameOutputStream.BLOCKSIZE;
import net.jpountz.lz4.LZ4FrameOutputStream.FLG.Bits;
import org.apache.commons.lang3.ArrayUtils;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class CompressionTest {
    private static final byte[] ROWS = "a,1\nb,2\n".repeat(20).getBytes(UTF_8);

    @ParameterizedTest
    @EnumSource
    void bothLayersDecodeHoweverTheBytesArrive(Encoding encoding) throws IOException {
        InputStream trickle =
                new FilterInputStream(new ByteArrayInputStream(Compression.encode(ROWS, encoding.header(), true))) {
                    @Override
                    public int read(byte[] into, int offset, int length) throws IOException {
                        return super.read(into, offset, 1);
                    }
                };
        assertThat(Compression.decode(trickle, encoding.name(), true)).hasBinaryContent(ROWS);
        assertThat(decode(new byte[0], encoding.header(), true)).isEmpty();
    }

    @ParameterizedTest
    @EnumSource(names = "BR", mode = EnumSource.Mode.EXCLUDE)
    void concatenatedStreamsAreOneBody(Encoding encoding) throws IOException {
        byte[] body = ArrayUtils.addAll(encoding.encode(ROWS), encoding.encode(new byte[0]));
        assertThat(decode(ArrayUtils.addAll(body, body), encoding.header(), false))
                .isEqualTo(ArrayUtils.addAll(ROWS, ROWS));
    }

    @ParameterizedTest
    @EnumSource
    void aBodyCutAnywhereInAStreamIsCorrupt(Encoding encoding) throws IOException {
        byte[] one = encoding.encode(ROWS);
        byte[] two = ArrayUtils.addAll(one, one);
        for (int length = 1; length < two.length; length++) {
            // Snappy has no end mark, so a cut just after its ten-byte signature leaves a whole, empty stream.
            if (length != one.length && !(encoding == Encoding.SNAPPY && length % one.length == 10)) {
                assertRefused(Kind.CORRUPT, Arrays.copyOf(two, length), encoding.header(), false);
            }
        }
        assertRefused(Kind.CORRUPT, ArrayUtils.addAll(one, ROWS), encoding.header(), false);
    }

    @ParameterizedTest
    @EnumSource
    void aFailureToReceiveIsNotBlamedOnTheBody(Encoding encoding) throws IOException {
        IOException reset = new IOException("connection reset");
        InputStream failing = new BulkInput() {
            @Override
            protected int readSome(byte[] into, int offset, int length) throws IOException {
                throw reset;
            }
        };
        byte[] whole = Compression.encode(ROWS, encoding.header(), true);
        for (int length : new int[] {0, 5, whole.length}) {
            InputStream body = new SequenceInputStream(new ByteArrayInputStream(whole, 0, length), failing);
            try (InputStream decoded = Compression.decode(body, encoding.header(), true)) {
                assertThatThrownBy(decoded::readAllBytes).isSameAs(reset);
                assertThatThrownBy(decoded::read).isSameAs(reset);
            }
        }
    }

    @Test
    void everyByteOfAChecksummedBlockIsChecked() {
        byte[] block = Compression.encode(ROWS, null, true);
        for (int i = 1; i < block.length; i++) {
            byte[] damaged = block.clone();
            damaged[i] ^= 1;
            assertThatThrownBy(() -> decode(damaged, null, true)).isInstanceOf(CompressionException.class);
            assertRefused(Kind.CORRUPT, Arrays.copyOf(block, i), null, true);
        }
    }

    @Test
    void blocksOfEveryMethodMayBeMixed() throws IOException {
        byte[] body = ArrayUtils.addAll(block(0x02, ROWS, ROWS.length), block(0x90, Zstd.compress(ROWS), ROWS.length));
        assertThat(decode(body, null, true)).isEqualTo(ArrayUtils.addAll(ROWS, ROWS));
        assertRefused(Kind.CORRUPT, block(0x02, ROWS, ROWS.length - 1), null, true);
        assertRefused(Kind.CORRUPT, block(0x90, Zstd.compress(ROWS), ROWS.length + 1), null, true);
    }

    @Test
    void everyByteOfAnLz4FrameWithChecksumsIsChecked() throws IOException {
        ByteArrayOutputStream frame = new ByteArrayOutputStream();
        Bits[] options = {Bits.BLOCK_INDEPENDENCE, Bits.BLOCK_CHECKSUM, Bits.CONTENT_SIZE, Bits.CONTENT_CHECKSUM};
        try (OutputStream out = new LZ4FrameOutputStream(frame, BLOCKSIZE.SIZE_4MB, ROWS.length, options)) {
            out.write(ROWS);
        }
        byte[] skippable = {0x5F, 0x2A, 0x4D, 0x18, 1, 0, 0, 0, 9};
        assertThat(decode(ArrayUtils.addAll(skippable, frame.toByteArray()), "lz4", false))
                .isEqualTo(ROWS);
        for (int i = 0; i < frame.size(); i++) {
            byte[] damaged = frame.toByteArray();
            damaged[i] ^= 4;
            assertRefused(Kind.CORRUPT, damaged, "lz4", false);
        }
    }

    @Test
    void aLinkedLz4BlockReachesIntoTheOneBefore() throws IOException {
        assertThat(decode(linkedLz4Blocks(), "lz4", false)).asString(UTF_8).isEqualTo("abcd" + "xbcdxbcdxabcde");
    }

    @Test
    void aBlockOrWindowPastItsLimitIsRefusedUnread() throws IOException {
        assertRefused(Kind.TOO_LARGE, block(0x82, ROWS, Compression.MAX_BLOCK_BYTES + 1), null, true);

        byte[] zstd = Encoding.ZSTD.encode(ROWS);
        zstd[5] = (byte) ((28 - 10) << 3);
        assertRefused(Kind.TOO_LARGE, zstd, "zstd", false);

        byte[] xz = Encoding.XZ.encode(ROWS);
        xz[16] = 32;
        CRC32 headerChecksum = new CRC32();
        headerChecksum.update(xz, 12, 8);
        ByteBuffer.wrap(xz).order(ByteOrder.LITTLE_ENDIAN).putInt(20, (int) headerChecksum.getValue());
        assertRefused(Kind.TOO_LARGE, xz, "xz", false);
    }

    @Test
    void anEndlessGzipHeaderIsRefused() {
        byte[] body = new byte[Compression.MAX_IDLE_BYTES + (1 << 20)];
        Arrays.fill(body, (byte) 'a');
        System.arraycopy(new byte[] {0x1F, (byte) 0x8B, 8, 8}, 0, body, 0, 4);
        assertRefused(Kind.TOO_LARGE, body, "gzip", false);
    }

    @Test
    void onlyImplausibleExpansionIsRefused() throws IOException {
        byte[] chunk = new byte[1 << 20];
        assertRefused(Kind.TOO_LARGE, zstdPastTheFreeSize(chunk, 0), "zstd", false);
        try (InputStream in =
                Compression.decode(new ByteArrayInputStream(zstdPastTheFreeSize(chunk, 200)), "zstd", false)) {
            assertThat(in.transferTo(OutputStream.nullOutputStream())).isGreaterThan(Compression.FREE_EXPANSION_BYTES);
        }
    }

    @Test
    void anUnknownEncodingIsNamed() {
        assertThatThrownBy(() -> decode(ROWS, "identity", false))
                .hasFieldOrPropertyWithValue("kind", Kind.UNKNOWN_ENCODING)
                .hasMessageContaining("identity");
    }

    private static byte[] zstdPastTheFreeSize(byte[] chunk, int randomBytesPerChunk) throws IOException {
        Random random = new Random(3);
        byte[] noise = new byte[randomBytesPerChunk];
        ByteArrayOutputStream body = new ByteArrayOutputStream();
        try (OutputStream out = new ZstdOutputStream(body, 1)) {
            for (long size = 0; size <= Compression.FREE_EXPANSION_BYTES; size += chunk.length) {
                random.nextBytes(noise);
                out.write(noise);
                out.write(chunk);
            }
        }
        return body.toByteArray();
    }

    /** A header, a stored block, a block whose first match starts in that one, and the end mark. */
    static byte[] linkedLz4Blocks() {
        return HexFormat.of()
                .parseHex("04224d184040c0" + "0400008061626364" + "0a00000014780400506162636465" + "00000000");
    }

    /** A block with a true checksum, whatever else it claims. */
    static byte[] block(int method, byte[] data, int decodedSize) {
        ByteBuffer block = ByteBuffer.allocate(25 + data.length).order(ByteOrder.LITTLE_ENDIAN);
        block.position(16)
                .put((byte) method)
                .putInt(9 + data.length)
                .putInt(decodedSize)
                .put(data);
        long[] checksum = ChecksummedBlocks.checksum(block.array(), block.capacity());
        return block.putLong(0, checksum[0]).putLong(8, checksum[1]).array();
    }

    static byte[] decode(byte[] body, String encoding, boolean blocks) throws IOException {
        try (InputStream in = Compression.decode(new ByteArrayInputStream(body), encoding, blocks)) {
            return in.readAllBytes();
        }
    }

    private static void assertRefused(Kind kind, byte[] body, String encoding, boolean blocks) {
        assertThatThrownBy(
                        () -> {
                            try (InputStream in =
                                    Compression.decode(new ByteArrayInputStream(body), encoding, blocks)) {
                                in.transferTo(OutputStream.nullOutputStream());
                            }
                        },
                        "%d bytes of %s",
                        body.length,
                        encoding)
                .hasFieldOrPropertyWithValue("kind", kind);
    }
}
