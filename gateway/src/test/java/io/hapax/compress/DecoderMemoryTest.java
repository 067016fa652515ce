package io.hapax.compress;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.hapax.compress.CompressionException.Kind;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.util.concurrent.Semaphore;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class DecoderMemoryTest {
    private static final int TOTAL = 1 << 20;

    @ParameterizedTest
    @EnumSource(names = {"XZ", "LZ4", "SNAPPY"})
    void aBodyIsTurnedAwayWhileOthersHoldTheMemoryAndGivesAllOfItsOwnBack(Encoding encoding) throws IOException {
        var unused = new Semaphore(TOTAL);
        byte[] rows = new byte[50_000];
        byte[] body = encoding.encode(rows);

        try (var other = new DecoderMemory(unused, TOTAL)) {
            other.getByteArray(TOTAL - 1000, false);
            assertThatThrownBy(() -> decode(encoding, body, new DecoderMemory(unused, TOTAL)))
                    .hasFieldOrPropertyWithValue("kind", Kind.BUSY);
        }
        assertThatThrownBy(() -> decode(encoding, body, new DecoderMemory(unused, 1000)))
                .hasFieldOrPropertyWithValue("kind", Kind.TOO_LARGE);
        assertThat(decode(encoding, body, new DecoderMemory(unused, TOTAL))).isEqualTo(rows);
        assertThat(unused.availablePermits()).isEqualTo(TOTAL);
    }

    private static byte[] decode(Encoding encoding, byte[] body, DecoderMemory memory) throws IOException {
        var wire = new CountingSource(new ByteArrayInputStream(body), Long.MAX_VALUE);
        try (InputStream decoded = new DecodingStream(encoding.header(), encoding::decode, wire, wire, memory)) {
            return decoded.readAllBytes();
        }
    }
}
