package io.hapax.compress;

import io.hapax.compress.CompressionException.Kind;
import io.hapax.streams.BulkInput;
import java.io.BufferedInputStream;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import org.jspecify.annotations.Nullable;
import org.tukaani.xz.MemoryLimitException;

/**
 * One layer of compression, which behaves the same whichever library decodes it: an empty body is empty, no bytes may
 * follow the end, expansion is bounded, and a failure is permanent and tells a bad body from a broken connection. One
 * thread.
 */
final class DecodingStream extends BulkInput {
    interface Decoder {
        InputStream open(InputStream compressed, DecoderMemory memory) throws IOException;
    }

    private static final int BUFFER_BYTES = 16 << 10;

    private final String name;
    private final Decoder decoder;
    private final CountingSource source;
    private final CountingSource wire;
    private final DecoderMemory memory;
    private final InputStream compressed;
    private @Nullable InputStream decoded;
    private @Nullable IOException failure;
    private long count;

    /** Expansion is measured against {@code wire}, so that two layers do not multiply their allowances. */
    DecodingStream(String name, Decoder decoder, CountingSource source, CountingSource wire, DecoderMemory memory) {
        this.memory = memory;
        this.name = name;
        this.decoder = decoder;
        this.source = source;
        this.wire = wire;
        this.compressed = new BufferedInputStream(source, BUFFER_BYTES);
    }

    @Override
    protected int readSome(byte[] into, int offset, int length) throws IOException {
        if (failure == null) {
            try {
                return decode(into, offset, length);
            } catch (IOException | RuntimeException e) {
                failure = classify(e);
            }
        }
        source.rethrowFailure();
        throw failure;
    }

    private int decode(byte[] into, int offset, int length) throws IOException {
        if (decoded == null) {
            if (BlockInput.isAtEnd(compressed)) {
                return -1;
            }
            decoded = decoder.open(compressed, memory);
        }
        int read;
        do {
            read = decoded.read(into, offset, length);
        } while (read == 0);
        source.rethrowFailure();
        if (read < 0) {
            if (!BlockInput.isAtEnd(compressed)) {
                throw new IOException("bytes follow the end of the stream");
            }
            return -1;
        }
        source.yieldedOutput();
        count += read;
        if (count > Compression.FREE_EXPANSION_BYTES && count / Compression.MAX_EXPANSION > wire.count()) {
            throw new CompressionException(
                    Kind.TOO_LARGE, "the body decodes to more than " + Compression.MAX_EXPANSION + " times its size");
        }
        return read;
    }

    private IOException classify(Exception e) {
        Exception reason = e instanceof UncheckedIOException wrapper ? wrapper.getCause() : e;
        if (reason instanceof CompressionException known && known.kind != Kind.CORRUPT) {
            return known;
        }
        String cause = e instanceof EOFException || e.getMessage() == null ? "it is cut short" : e.getMessage();
        if (e instanceof MemoryLimitException || cause.contains("too much memory")) {
            return new CompressionException(
                    Kind.TOO_LARGE,
                    "the " + name + " body needs a window of more than " + (Compression.MAX_WINDOW_BYTES >> 20)
                            + " MiB");
        }
        return (IOException)
                new CompressionException(Kind.CORRUPT, "cannot decode the " + name + " body: " + cause).initCause(e);
    }

    @Override
    public void close() throws IOException {
        // Native decoders must not be read once they are freed.
        failure = new IOException("the body is closed");
        try (memory;
                compressed) {
            if (decoded != null) {
                decoded.close();
            }
        }
    }
}
