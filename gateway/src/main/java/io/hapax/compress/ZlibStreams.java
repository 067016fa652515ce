package io.hapax.compress;

import io.hapax.streams.BulkInput;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.util.zip.DataFormatException;
import java.util.zip.Inflater;

/** Concatenated zlib streams. The JDK's reader stops silently after the first. One thread. */
final class ZlibStreams extends BulkInput {
    private final InputStream in;
    private final Inflater inflater = new Inflater();
    private final byte[] buffer = new byte[16 << 10];
    private int buffered;

    ZlibStreams(InputStream in) {
        this.in = in;
    }

    @Override
    protected int readSome(byte[] into, int offset, int length) throws IOException {
        while (true) {
            int inflated = inflate(into, offset, length);
            if (inflated > 0) {
                return inflated;
            }
            BlockInput.require(!inflater.needsDictionary(), "it needs a preset dictionary");
            int remaining = inflater.getRemaining();
            if (remaining == 0) {
                remaining = in.read(buffer);
                if (remaining < 0) {
                    if (!inflater.finished()) {
                        throw new EOFException();
                    }
                    return -1;
                }
                buffered = remaining;
            }
            if (inflater.finished()) {
                inflater.reset();
            }
            inflater.setInput(buffer, buffered - remaining, remaining);
        }
    }

    private int inflate(byte[] into, int offset, int length) throws IOException {
        try {
            return inflater.inflate(into, offset, length);
        } catch (DataFormatException e) {
            throw new IOException(e.getMessage(), e);
        }
    }

    @Override
    public void close() {
        inflater.end();
    }
}
