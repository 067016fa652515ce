package io.hapax.compress;

import io.hapax.streams.BulkInput;
import java.io.IOException;
import java.io.InputStream;

/**
 * Returns the last byte of each read in a read of its own. zstd-jni resets its end-of-frame flag only when it reads
 * again, so it would take a truncated frame for a clean end if that came in one read with the frame before it.
 */
final class LastByteApart extends BulkInput {
    private final InputStream in;
    private int held = -1;

    LastByteApart(InputStream in) {
        this.in = in;
    }

    @Override
    protected int readSome(byte[] into, int offset, int length) throws IOException {
        if (held >= 0) {
            into[offset] = (byte) held;
            held = -1;
            return 1;
        }
        int read = in.read(into, offset, length);
        if (read > 1) {
            held = into[offset + --read] & 0xFF;
        }
        return read;
    }
}
