package io.hapax.compress;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.code_intelligence.jazzer.junit.FuzzTest;
import com.github.luben.zstd.Zstd;
import com.github.luben.zstd.ZstdException;
import java.io.IOException;
import java.util.Arrays;
import java.util.stream.Stream;
import net.jpountz.lz4.LZ4Exception;
import org.junit.jupiter.params.provider.MethodSource;

class CompressionFuzzTest {
    private static final byte[] ROWS = "a,1\n".repeat(20).getBytes(UTF_8);

    static Stream<byte[]> seeds() throws IOException {
        return Stream.of(
                Compression.encode(ROWS, null, true),
                Zstd.compress(ROWS),
                Encoding.LZ4.encode(ROWS),
                Encoding.SNAPPY.encode(ROWS),
                Encoding.DEFLATE.encode(ROWS),
                CompressionTest.linkedLz4Blocks());
    }

    /** The bytes are also wrapped in a block with a true checksum, which a fuzzer would never find. */
    @MethodSource("seeds")
    @FuzzTest(maxDuration = "30s")
    void anyBodyIsDecodedOrRefusedForAReason(byte[] body) throws IOException {
        if (body == null || body.length == 0) {
            return;
        }
        decode(body, null, true);
        for (String encoding : Arrays.asList("lz4", "snappy", "deflate")) {
            decode(body, encoding, false);
        }
        for (int method : new int[] {0x02, 0x82, 0x90}) {
            decode(CompressionTest.block(method, body, body[body.length - 1] & 0xFF), null, true);
        }
        assertThat(CompressionTest.decode(Compression.encode(body, null, true), null, true))
                .isEqualTo(body);
    }

    private static void decode(byte[] body, String encoding, boolean blocks) throws IOException {
        try {
            CompressionTest.decode(body, encoding, blocks);
        } catch (CompressionException e) {
            // Any other unchecked cause is a missing check that happened to be caught.
            if (e.getCause() instanceof RuntimeException cause) {
                assertThat(cause).isInstanceOfAny(LZ4Exception.class, ZstdException.class);
            }
        }
    }
}
