package io.hapax.clickhouse;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import io.vertx.core.MultiMap;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.CodingErrorAction;
import java.util.Map;
import org.apache.commons.io.output.CloseShieldOutputStream;
import org.apache.hc.core5.http.ClassicHttpResponse;
import org.apache.hc.core5.http.ContentLengthStrategy;
import org.apache.hc.core5.http.HttpException;
import org.apache.hc.core5.http.config.Http1Config;
import org.apache.hc.core5.http.impl.DefaultConnectionReuseStrategy;
import org.apache.hc.core5.http.impl.DefaultContentLengthStrategy;
import org.apache.hc.core5.http.impl.io.ChunkedInputStream;
import org.apache.hc.core5.http.impl.io.ChunkedOutputStream;
import org.apache.hc.core5.http.impl.io.ContentLengthInputStream;
import org.apache.hc.core5.http.impl.io.DefaultHttpRequestWriter;
import org.apache.hc.core5.http.impl.io.DefaultHttpResponseParser;
import org.apache.hc.core5.http.impl.io.IdentityInputStream;
import org.apache.hc.core5.http.impl.io.SessionInputBufferImpl;
import org.apache.hc.core5.http.impl.io.SessionOutputBufferImpl;
import org.apache.hc.core5.http.message.BasicClassicHttpRequest;
import org.apache.hc.core5.http.message.MessageSupport;
import org.apache.hc.core5.http.protocol.HttpCoreContext;

/**
 * HTTP/1.1 on the caller's own thread, which spares a statement the hand-offs to an event loop and back. It is made of
 * HttpCore's parts, because HttpCore's own connection ends a body whose writer has failed as if it were whole. For one thread
 * at a time.
 */
final class Connection {
    private static final int CHUNK_BYTES = 16 << 10;

    /** With room for the progress headers of a long query. */
    private static final Http1Config LIMITS = Http1Config.custom()
            .setMaxLineLength(1 << 20)
            .setMaxHeaderCount(100_000)
            .build();

    /** The start of a response, and the stream of its body, which is not to be closed. */
    record Response(int status, MultiMap headers, InputStream body) {}

    final Transport transport;

    private final SessionInputBufferImpl input = new SessionInputBufferImpl(CHUNK_BYTES, LIMITS.getMaxLineLength());
    private final SessionOutputBufferImpl output = new SessionOutputBufferImpl(
            Transport.MAX_WRITE_BYTES, ISO_8859_1.newEncoder().onUnmappableCharacter(CodingErrorAction.REPLACE));
    private final byte[] chunk = new byte[CHUNK_BYTES];
    private final DefaultHttpRequestWriter writer = new DefaultHttpRequestWriter();
    private final DefaultHttpResponseParser parser = new DefaultHttpResponseParser(LIMITS);
    private boolean keptAlive;
    private long idleDeadlineNanos;

    Connection(Transport transport) {
        this.transport = transport;
    }

    /** If the body throws, it is left without its last chunk. A small request leaves in a single write. */
    void post(String uri, Map<String, String> headers, Request.Body body) throws IOException {
        var request = new BasicClassicHttpRequest("POST", null, null, uri);
        headers.forEach(request::addHeader);
        request.setHeader("Host", transport.server.getRawAuthority());
        request.setHeader("Transfer-Encoding", "chunked");
        try {
            writer.write(request, output, transport.out);
        } catch (HttpException malformed) {
            throw new IOException(malformed.getMessage(), malformed);
        }
        var chunks = new ChunkedOutputStream(output, transport.out, chunk, null);
        body.writeTo(CloseShieldOutputStream.wrap(chunks));
        chunks.close();
    }

    Response receive() throws IOException {
        try {
            ClassicHttpResponse response;
            do {
                response = parser.parse(input, transport.in);
            } while (response.getCode() < 200);
            MultiMap headers = MultiMap.caseInsensitiveMultiMap();
            response.headerIterator().forEachRemaining(header -> headers.add(header.getName(), header.getValue()));
            keptAlive = !transport.hasWriteFailed()
                    && DefaultConnectionReuseStrategy.INSTANCE.keepAlive(null, response, HttpCoreContext.create());
            idleDeadlineNanos = KeepAlive.deadlineNanos(headers.get(KeepAlive.HEADER));
            return new Response(response.getCode(), headers, bodyOf(response));
        } catch (HttpException malformed) {
            throw new IOException("The answer is not HTTP: " + malformed.getMessage(), malformed);
        }
    }

    private InputStream bodyOf(ClassicHttpResponse response) throws HttpException {
        if (!MessageSupport.canResponseHaveBody("POST", response)) {
            return InputStream.nullInputStream();
        }
        long length = DefaultContentLengthStrategy.INSTANCE.determineLength(response);
        if (length == ContentLengthStrategy.CHUNKED) {
            return new ChunkedInputStream(input, transport.in, LIMITS);
        }
        if (length >= 0) {
            return new ContentLengthInputStream(input, transport.in, length);
        }
        transport.expectEnd();
        return new IdentityInputStream(input, transport.in);
    }

    /** Whether another request may follow, once the last response has been read to its end. */
    boolean isReusable() {
        return keptAlive && !input.hasBufferedData() && System.nanoTime() - idleDeadlineNanos < 0;
    }
}
