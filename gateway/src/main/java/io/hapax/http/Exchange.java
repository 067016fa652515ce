package io.hapax.http;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.api.GuardException;
import io.hapax.api.RefusedException;
import io.hapax.api.StoppedException;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.clickhouse.Reply;
import io.hapax.clickhouse.Request;
import io.hapax.clickhouse.UrlParameters;
import io.hapax.cluster.Peer;
import io.hapax.cluster.PeerCodec;
import io.hapax.compress.Compression;
import io.hapax.compress.CompressionException;
import io.hapax.streams.BlockingInput;
import io.hapax.streams.Futures;
import io.vertx.core.Context;
import io.vertx.core.MultiMap;
import io.vertx.core.Vertx;
import io.vertx.core.buffer.Buffer;
import io.vertx.core.http.HttpServerRequest;
import io.vertx.core.http.HttpServerResponse;
import java.io.IOException;
import java.io.OutputStream;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Objects;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ThreadLocalRandom;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One HTTP request and its response. It is created on the connection's event loop; from then on one thread at a time
 * works on it.
 */
public final class Exchange {
    private static final Logger LOG = LoggerFactory.getLogger(Exchange.class);
    private static final Pattern CONTROL = Pattern.compile("\\p{Cntrl}");

    public final HttpServerRequest request;
    final Context context = Objects.requireNonNull(Vertx.currentContext());
    final BlockingInput body;
    final Duration clientTimeout;
    public UrlParameters parameters = UrlParameters.NONE;

    private final ArrayDeque<AutoCloseable> held = new ArrayDeque<>();
    private @Nullable String queryId;

    Exchange(HttpServerRequest request, Duration clientTimeout) {
        this.request = request;
        this.clientTimeout = clientTimeout;
        this.body = new BlockingInput(request, clientTimeout);
    }

    /** Closes the resource just before the response ends, so that the client's next request finds it free. */
    synchronized <T extends AutoCloseable> T hold(T resource) {
        held.push(resource);
        return resource;
    }

    synchronized void release() {
        while (!held.isEmpty()) {
            try {
                held.pop().close();
            } catch (Exception e) {
                LOG.warn("Could not release what a request held", e);
            }
        }
    }

    /** Whether another gateway makes this request in its own name. */
    boolean isPeerCall() {
        return request.headers().contains(PeerCodec.CALL);
    }

    String clientAddress() {
        return request.remoteAddress().hostAddress();
    }

    /** The X-Forwarded-For header, by which ClickHouse logs and checks the client's address. */
    public String forwardedFor() {
        var hops = new ArrayList<>(request.headers().getAll("X-Forwarded-For"));
        // A forwarding gateway has already added its client.
        if (!request.headers().contains(Peer.TOKEN)) {
            hops.add(clientAddress());
        }
        return String.join(", ", hops);
    }

    /** The client's, or a new one. */
    String queryId() {
        if (queryId == null) {
            queryId = parameters.get("query_id").filter(id -> !id.isEmpty()).orElseGet(Exchange::newQueryId);
        }
        return queryId;
    }

    /** It need not be secret, and {@link UUID#randomUUID} takes a lock that all requests share. */
    private static String newQueryId() {
        var random = ThreadLocalRandom.current();
        return new UUID(random.nextLong(), random.nextLong()).toString();
    }

    void succeed(MultiMap headers) {
        succeed(headers.set("X-ClickHouse-Query-Id", headerText(queryId())), new byte[0]);
    }

    void succeed(MultiMap headers, byte[] content) {
        answer(200, headers, content);
    }

    /** Succeeds with a body of any size, which is written at the client's pace. For the worker thread. */
    void stream(MultiMap headers, Request.Body content) {
        release();
        body.close();
        HttpServerResponse response = request.response().setChunked(true);
        response.headers().addAll(headers).set("X-ClickHouse-Query-Id", headerText(queryId()));
        var out = new OutputStream() {
            @Override
            public void write(int value) throws IOException {
                write(new byte[] {(byte) value});
            }

            @Override
            public void write(byte[] bytes, int offset, int length) throws IOException {
                byte[] chunk = Arrays.copyOfRange(bytes, offset, offset + length);
                Futures.await(
                        response.write(Buffer.buffer(Compression.encode(chunk, null, parameters.isOn("compress")))),
                        clientTimeout);
            }
        };
        try {
            content.writeTo(out);
            response.end();
        } catch (IOException clientGone) {
            response.reset();
        }
    }

    void fail(Throwable failure) {
        fail(failure, MultiMap.caseInsensitiveMultiMap());
    }

    void fail(Throwable failure, MultiMap headers) {
        ClickHouseException error = asError(failure);
        headers.set("Content-Type", "text/plain; charset=UTF-8")
                .add(Reply.EXCEPTION_CODE, Integer.toString(error.code()));
        parameters.get("query_id").ifPresent(id -> headers.set("X-ClickHouse-Query-Id", headerText(id)));
        if (error.status() == 401) {
            headers.add("WWW-Authenticate", "Basic realm=\"ClickHouse server HTTP API\"");
        }
        if (error.status() == 503) {
            headers.add("Retry-After", "1");
        }
        boolean mayEncode = !"0".equals(parameters.settings().get("enable_http_compression"));
        String encoding = mayEncode ? Compression.negotiate(request.getHeader("Accept-Encoding")) : null;
        if (encoding != null) {
            headers.add("Content-Encoding", encoding);
        }
        byte[] text = (error.getMessage() + "\n").getBytes(UTF_8);
        answer(error.status(), headers, Compression.encode(text, encoding, parameters.isOn("compress")));
    }

    /** The rest of the body is discarded, since most clients read the response only after sending all of it. */
    private void answer(int status, MultiMap headers, byte[] content) {
        release();
        body.close();
        context.runOnContext(nothing -> {
            HttpServerResponse response = request.response();
            if (!response.closed() && !response.headWritten()) {
                response.setStatusCode(status).headers().addAll(headers);
                response.end(Buffer.buffer(content));
            }
        });
    }

    /** Text as a header's value: UTF-8, on one line. */
    static String headerText(String text) {
        return new String(CONTROL.matcher(text).replaceAll(" ").strip().getBytes(UTF_8), ISO_8859_1);
    }

    /** Some log shippers discard a batch on any 4xx, so a temporary failure never gets one. */
    private static ClickHouseException asError(Throwable failure) {
        String reason = String.valueOf(failure.getMessage()).replaceFirst("\\.$", "");
        if (failure instanceof ClickHouseException error) {
            return new ClickHouseException(
                    error.code(), error.status() == 408 ? 503 : error.status(), error.getMessage());
        }
        if (failure instanceof RefusedException refusal) {
            // The client has logged in, so a refused login is the service account's.
            int status = Set.of(401, 403, 408).contains(refusal.status()) ? 503 : refusal.status();
            return new ClickHouseException(refusal.code(), status, refusal.getMessage());
        }
        if (failure instanceof StoppedException) {
            return ErrorCode.TABLE_IS_READ_ONLY.because(reason);
        }
        if (failure instanceof GuardException) {
            return ErrorCode.NETWORK_ERROR.because(reason);
        }
        if (failure instanceof CompressionException undecodable) {
            return switch (undecodable.kind) {
                case UNKNOWN_ENCODING -> ErrorCode.NOT_IMPLEMENTED.because(reason);
                case CORRUPT -> ErrorCode.CANNOT_DECOMPRESS.because(reason);
                case BUSY -> ErrorCode.TOO_MANY_SIMULTANEOUS_QUERIES.because(reason);
                case TOO_LARGE -> ErrorCode.LIMIT_EXCEEDED.because(reason);
            };
        }
        if (failure instanceof IOException) {
            return ErrorCode.NETWORK_ERROR.because("the request did not get through: " + reason);
        }
        LOG.error("A request failed unexpectedly", failure);
        return ErrorCode.LOGICAL_ERROR.because("the request failed unexpectedly; the gateway's log has the cause");
    }
}
