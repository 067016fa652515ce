package io.hapax.compress;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.github.luben.zstd.Zstd;
import io.hapax.testing.Capability;
import io.hapax.testing.Http;
import io.hapax.testing.Needs;
import io.hapax.testing.Reply;
import io.hapax.testing.TestEngine;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The embedded build has no bz2. */
@Needs(Capability.HTTP_HANDLER)
class CompressionAgainstClickHouseTest {
    /** Several blocks of each format: repetitive ones, then incompressible ones, then repetitive ones again. */
    private static final String ROWS = """
            SELECT if(number BETWEEN 8000 AND 44000, sipHash128(number), toFixedString(toString(number % 999), 16))
            FROM numbers(70000) SETTINGS max_threads = 1 FORMAT RowBinary""";

    private static final byte[] PLAIN = http().post(ROWS).body();

    @ParameterizedTest
    @EnumSource(names = "BZ2", mode = EnumSource.Mode.EXCLUDE)
    void whatClickHouseWritesIsDecoded(Encoding encoding) throws IOException {
        Reply reply = http().parameter("http_zlib_compression_level", 1)
                .header("Accept-Encoding", encoding.header())
                .post(ROWS);
        assertThat(reply.header("Content-Encoding")).isEqualTo(encoding.header());
        assertThat(CompressionTest.decode(reply.body(), encoding.header(), false))
                .isEqualTo(PLAIN);
    }

    @Test
    void clickHousesBlocksAreDecoded() throws IOException {
        byte[] body = http().parameter("compress", 1).post(ROWS).body();
        assertThat(CompressionTest.decode(body, null, true))
                .hasSize(70_000 * 16)
                .isEqualTo(PLAIN);
    }

    @ParameterizedTest
    @EnumSource(names = "BZ2", mode = EnumSource.Mode.EXCLUDE)
    void clickHouseReadsBothLayers(Encoding encoding) {
        byte[] body = Compression.encode("SELECT 42".getBytes(UTF_8), encoding.header(), true);
        assertThat(http().parameter("decompress", 1)
                        .header("Content-Encoding", encoding.header())
                        .post(body)
                        .text())
                .isEqualTo("42");
    }

    @Test
    void aZstdBlockMeansTheSameToBoth() throws IOException {
        byte[] sql = "SELECT 42".getBytes(UTF_8);
        byte[] body = CompressionTest.block(0x90, Zstd.compress(sql), sql.length);
        assertThat(http().parameter("decompress", 1).post(body).text()).isEqualTo("42");
        assertThat(CompressionTest.decode(body, null, true)).isEqualTo(sql);
    }

    /** CityHash takes a different path for nearly every short length. */
    @Test
    void checksumsAgreeForEveryLength() throws IOException {
        ByteArrayOutputStream body = new ByteArrayOutputStream();
        for (int length = 1; length <= 400; length++) {
            body.write(CompressionTest.block(0x02, " ".repeat(length).getBytes(UTF_8), length));
        }
        body.write(CompressionTest.block(0x02, "SELECT 42".getBytes(UTF_8), 9));
        assertThat(http().parameter("decompress", 1).post(body.toByteArray()).text())
                .isEqualTo("42");
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "gzip, deflate, br, zstd", "deflate,GZIP", "xz, snappy, lz4", "gzip, snappy", "xz, deflate", "identity",
                "x-gzip", "*", "zstd;q=0, *", "gzip;q=1, zstd;q=0.1", "gzip; q=0.0", "gzip, *;q=0"
            })
    void theReplysEncodingIsChosenAsClickHouseChoosesIt(String accepted) {
        Reply reply = http().header("Accept-Encoding", accepted).post("SELECT 1");
        assertThat(Compression.negotiate(accepted))
                .isEqualTo(reply.headers().firstValue("Content-Encoding").orElse(null));
    }

    private static Http http() {
        return TestEngine.shared().http().parameter("enable_http_compression", 1);
    }
}
