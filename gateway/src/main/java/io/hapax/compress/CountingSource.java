package io.hapax.compress;

import io.hapax.compress.CompressionException.Kind;
import io.hapax.streams.BulkInput;
import java.io.IOException;
import java.io.InputStream;
import org.jspecify.annotations.Nullable;

/**
 * The input of a decoder. It counts the bytes and remembers its own failure, which a library may wrap or swallow and
 * which must not be reported as a corrupt body. One thread.
 */
final class CountingSource extends BulkInput {
    private final InputStream in;
    private final long maxIdleBytes;
    private long count;
    private long countAtOutput;
    private @Nullable Exception failure;

    CountingSource(InputStream in, long maxIdleBytes) {
        this.in = in;
        this.maxIdleBytes = maxIdleBytes;
    }

    long count() {
        return count;
    }

    void yieldedOutput() {
        countAtOutput = count;
    }

    void rethrowFailure() throws IOException {
        if (failure instanceof IOException checked) {
            throw checked;
        }
        if (failure instanceof RuntimeException unchecked) {
            throw unchecked;
        }
    }

    @Override
    protected int readSome(byte[] into, int offset, int length) throws IOException {
        try {
            if (count - countAtOutput > maxIdleBytes) {
                throw new CompressionException(
                        Kind.TOO_LARGE,
                        "more than " + (maxIdleBytes >> 20) + " MiB of the compressed body decode to nothing");
            }
            int read = in.read(into, offset, length);
            count += Math.max(read, 0);
            return read;
        } catch (IOException | RuntimeException e) {
            failure = e;
            throw e;
        }
    }

    @Override
    public void close() throws IOException {
        in.close();
    }
}
