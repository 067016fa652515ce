package io.hapax.streams;

import io.vertx.core.Future;
import io.vertx.core.buffer.Buffer;
import io.vertx.core.http.HttpClientRequest;
import java.io.IOException;
import java.io.OutputStream;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A request's body, written by one thread, which waits while the socket is behind. A body that fits one chunk
 * leaves with its headers in a single write. Only {@link #finish} ends the body; closing does not.
 */
public final class Upload extends OutputStream {
    /** Small enough that every connection can hold its chunks while it waits for a slow client. */
    private static final int CHUNK_BYTES = 64 << 10;

    private static final int CHUNKS_IN_FLIGHT = 2;

    private record Sent(Buffer chunk, Future<Void> written) {}

    private final Future<HttpClientRequest> request;
    private final Duration idleTimeout;
    private final ArrayDeque<Sent> inFlight = new ArrayDeque<>();
    private @Nullable HttpClientRequest opened;
    private Future<Void> passed = Future.succeededFuture();
    private Buffer chunk = Buffer.buffer(1024);

    /** The filled length of the chunk. A reused chunk still has its old length. */
    private int size;

    public Upload(Future<HttpClientRequest> request, Duration idleTimeout) {
        this.request = request;
        this.idleTimeout = idleTimeout;
    }

    @Override
    public void write(int value) throws IOException {
        chunk.setByte(size++, (byte) value);
        sendIfFull();
    }

    @Override
    public void write(byte[] bytes, int offset, int length) throws IOException {
        for (int written = 0; written < length; ) {
            int step = Math.min(length - written, CHUNK_BYTES - size);
            chunk.setBytes(size, bytes, offset + written, step);
            size += step;
            written += step;
            sendIfFull();
        }
    }

    private void sendIfFull() throws IOException {
        if (size == CHUNK_BYTES) {
            flush();
        }
    }

    @Override
    public void flush() throws IOException {
        if (size == 0) {
            return;
        }
        inFlight.add(new Sent(chunk, open().write(chunk.slice(0, size))));
        if (inFlight.size() > CHUNKS_IN_FLIGHT) {
            Sent oldest = inFlight.remove();
            Futures.await(oldest.written, idleTimeout);
            chunk = oldest.chunk;
        } else {
            chunk = Buffer.buffer(size);
        }
        size = 0;
    }

    /** Sends the buffers without copying, once those of the previous call have been written. */
    public void pass(List<Buffer> pieces) throws IOException {
        flush();
        Futures.await(passed, idleTimeout);
        for (Buffer piece : pieces) {
            passed = open().write(piece);
        }
    }

    private HttpClientRequest open() throws IOException {
        if (opened == null) {
            opened = Futures.await(request, idleTimeout);
            if (!opened.headers().contains("Content-Length")) {
                opened.setChunked(true);
            }
        }
        return opened;
    }

    public void finish() {
        request.onSuccess(open -> open.end(chunk.slice(0, size)));
    }
}
