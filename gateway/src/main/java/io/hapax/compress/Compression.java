package io.hapax.compress;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import org.jspecify.annotations.Nullable;

/**
 * ClickHouse's two layers of compression over HTTP: a Content-Encoding outside, and its own checksummed blocks
 * ({@code decompress=1}, {@code compress=1}) inside.
 */
public final class Compression {
    /** The largest checksummed block, before or after decoding. Clients write blocks of about 1 MiB. */
    public static final int MAX_BLOCK_BYTES = 128 << 20;

    /** The largest zstd window or xz dictionary: what the strongest standard level of either needs. */
    public static final int MAX_WINDOW_BYTES = 128 << 20;

    /** The most input that a Content-Encoding may take without yielding a byte, as in a gzip header. */
    public static final int MAX_IDLE_BYTES = 32 << 20;

    /** How many times its size a body may decode to, once it is past {@link #FREE_EXPANSION_BYTES}. */
    public static final int MAX_EXPANSION = 10_000;

    /** The size that any body may decode to, however small it is. */
    public static final int FREE_EXPANSION_BYTES = 256 << 20;

    private Compression() {}

    /**
     * The decoded body; nothing is read until the result is. It ends only where a whole body ends. Otherwise reading
     * throws a {@link CompressionException}, or whatever reading {@code body} threw. Close it to free native memory.
     */
    public static InputStream decode(InputStream body, @Nullable String contentEncoding, boolean checksummedBlocks)
            throws CompressionException {
        Encoding encoding = Encoding.named(contentEncoding);
        if (encoding == null && !checksummedBlocks) {
            return body;
        }
        CountingSource wire = new CountingSource(body, encoding == null ? Long.MAX_VALUE : MAX_IDLE_BYTES);
        CountingSource blocks = wire;
        if (encoding != null) {
            InputStream decoded =
                    new DecodingStream(encoding.header(), encoding::decode, wire, wire, new DecoderMemory());
            if (!checksummedBlocks) {
                return decoded;
            }
            blocks = new CountingSource(decoded, Long.MAX_VALUE);
        }
        return new DecodingStream("decompress=1", ChecksummedBlocks::new, blocks, wire, new DecoderMemory());
    }

    /**
     * The Content-Encoding that ClickHouse would answer this Accept-Encoding with, or null for none. It does so only
     * under {@code enable_http_compression}.
     */
    public static @Nullable String negotiate(@Nullable String acceptEncoding) {
        Encoding encoding = acceptEncoding == null ? null : Encoding.preferred(acceptEncoding);
        return encoding == null ? null : encoding.header();
    }

    /** Encodes a short reply. The encoding is one that {@link #negotiate} gave. */
    public static byte[] encode(byte[] reply, @Nullable String contentEncoding, boolean checksummedBlocks) {
        try {
            Encoding encoding = Encoding.named(contentEncoding);
            byte[] inner = checksummedBlocks ? ChecksummedBlocks.encode(reply, reply.length) : reply;
            return encoding == null ? inner : encoding.encode(inner);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
