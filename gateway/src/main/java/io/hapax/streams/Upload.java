package io.hapax.streams;

import io.vertx.core.Future;
import io.vertx.core.buffer.Buffer;
import io.vertx.core.http.HttpClientRequest;
import java.io.IOException;
import java.io.OutputStream;
import java.time.Duration;
import java.util.ArrayDeque;

/**
 * A request's body, written by one thread, which waits while the socket is behind. A body that fits one chunk
 * leaves with its headers in a single write. Only {@link #finish} ends the body; closing does not.
 */
public final class Upload extends OutputStream {
    private static final int CHUNK_BYTES = 64 << 10;
    private static final int CHUNKS_IN_FLIGHT = 4;

    private final Future<HttpClientRequest> request;
    private final Duration idleTimeout;
    private final ArrayDeque<Future<Void>> inFlight = new ArrayDeque<>();
    private Buffer chunk = Buffer.buffer(1024);

    public Upload(Future<HttpClientRequest> request, Duration idleTimeout) {
        this.request = request;
        this.idleTimeout = idleTimeout;
    }

    @Override
    public void write(int value) throws IOException {
        chunk.appendByte((byte) value);
        sendIfFull();
    }

    @Override
    public void write(byte[] bytes, int offset, int length) throws IOException {
        for (int written = 0; written < length; ) {
            int step = Math.min(length - written, CHUNK_BYTES - chunk.length());
            chunk.appendBytes(bytes, offset + written, step);
            written += step;
            sendIfFull();
        }
    }

    private void sendIfFull() throws IOException {
        if (chunk.length() == CHUNK_BYTES) {
            flush();
        }
    }

    @Override
    public void flush() throws IOException {
        if (chunk.length() == 0) {
            return;
        }
        HttpClientRequest open = Futures.await(request, idleTimeout);
        if (inFlight.isEmpty() && !open.headers().contains("Content-Length")) {
            open.setChunked(true);
        }
        inFlight.add(open.write(chunk));
        chunk = Buffer.buffer(chunk.length());
        if (inFlight.size() > CHUNKS_IN_FLIGHT) {
            Futures.await(inFlight.remove(), idleTimeout);
        }
    }

    public void finish() {
        request.onSuccess(open -> open.end(chunk));
    }
}
