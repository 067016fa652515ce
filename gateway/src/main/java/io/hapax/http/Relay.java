package io.hapax.http;

import io.hapax.auth.Caller;
import io.hapax.clickhouse.ClickHouse;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.clickhouse.Reply;
import io.hapax.clickhouse.UrlParameters;
import io.hapax.cluster.Peer;
import io.hapax.cluster.PeerCodec;
import io.hapax.rows.InsertFormat;
import io.hapax.streams.BlockingInput;
import io.hapax.streams.Futures;
import io.hapax.streams.Upload;
import io.vertx.core.Future;
import io.vertx.core.MultiMap;
import io.vertx.core.Promise;
import io.vertx.core.Vertx;
import io.vertx.core.buffer.Buffer;
import io.vertx.core.http.HttpClientRequest;
import io.vertx.core.http.HttpClientResponse;
import io.vertx.core.http.HttpServerResponse;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Semaphore;
import org.apache.commons.io.function.IOConsumer;
import org.jspecify.annotations.Nullable;

/**
 * Proxies one request to ClickHouse or to another gateway. The worker thread sends the body; the response streams back
 * on the client's event loop, which alone touches the fields from then on. If either connection breaks, the other is
 * reset, so that half a message never looks whole.
 */
final class Relay {
    /** ClickHouse may stop reading for a long time while it waits for merges. */
    private static final Duration UPLOAD_TIMEOUT = Duration.ofMinutes(30);

    private static final int SMALL_STEP_BYTES = 32 << 10;
    private static final int LARGE_STEP_BYTES = 512 << 10;
    private static final Duration GATHER_TIMEOUT = Duration.ofMillis(2);

    /**
     * Each step costs hand-offs between threads, so long bodies move in large steps. Such a relay buffers up to six,
     * which exceeds the heap share of a connection. Together they get a sixteenth of the heap; other relays use small
     * steps.
     */
    private static final Semaphore LARGE_STEPS =
            new Semaphore((int) (Runtime.getRuntime().maxMemory() / 16 / (6L * LARGE_STEP_BYTES)));

    private static final List<String> HOP_BY_HOP =
            List.of("Connection", "Keep-Alive", "Transfer-Encoding", "TE", "Upgrade", "Proxy-Connection", "Expect");

    private static final List<String> NOT_FORWARDED = List.of(
            "Host",
            "Authorization",
            "X-ClickHouse-User",
            "X-ClickHouse-Key",
            "X-ClickHouse-SSL-Certificate-Auth",
            Peer.TOKEN,
            Peer.HOPS,
            PeerCodec.CALL);

    /** The gateway has acted on the first value of each, so ClickHouse must see no other. */
    private static final List<String> FIRST_VALUE_ONLY =
            List.of("Content-Type", "Content-Encoding", "X-ClickHouse-Database");

    private final Upstream upstream;
    private final String upstreamName;
    private final Exchange exchange;
    private final HttpServerResponse response;
    final MultiMap headers;
    private ChangeListener listener = ChangeListener.NONE;
    private Future<Void> lastWrite = Future.succeededFuture();
    private long stallTimer = -1;
    private boolean broken;
    private UrlParameters parameters;
    private @Nullable ClickHouseException ifItWrites;

    private interface Upstream {
        Future<HttpClientRequest> open(String uri, MultiMap headers);
    }

    /** Told of a statement that may have changed tables, before its client can see it end. Called on the event loop. */
    interface ChangeListener {
        ChangeListener NONE = new ChangeListener() {};

        /** Runs before the response begins, and again before it ends. */
        default void invalidate() {}

        /** The response ends once this has completed. */
        default CompletableFuture<?> notifyPeers() {
            return CompletableFuture.completedFuture(null);
        }
    }

    Relay(Peer owner, Exchange exchange) {
        this(
                (uri, headers) -> owner.forward(exchange.request, uri, headers),
                "the gateway that owns the table",
                exchange);
    }

    Relay(ClickHouse clickHouse, Exchange exchange) {
        this((uri, headers) -> clickHouse.open(exchange.request.method(), uri, headers), "ClickHouse", exchange);
        parameters = parameters.without(InsertFormat.RELOAD).without(Caller.REPORT);
    }

    private Relay(Upstream upstream, String upstreamName, Exchange exchange) {
        this.upstreamName = upstreamName;

        this.upstream = upstream;
        this.exchange = exchange;
        this.response = exchange.request.response();
        this.parameters = exchange.parameters;
        this.headers = endToEnd(exchange.request.headers());
        NOT_FORWARDED.forEach(headers::remove);
        FIRST_VALUE_ONLY.stream()
                .filter(headers::contains)
                .forEach(name -> headers.set(name, exchange.request.getHeader(name)));
        headers.set("X-Forwarded-For", exchange.forwardedFor());
    }

    static MultiMap endToEnd(MultiMap all) {
        MultiMap kept = MultiMap.caseInsensitiveMultiMap().addAll(all);
        HOP_BY_HOP.forEach(kept::remove);
        return kept;
    }

    Relay notifying(ChangeListener changes) {
        listener = changes;
        return this;
    }

    /** Has ClickHouse run the request read-only. If that stops it, the client gets the given error. */
    Relay readOnly(ClickHouseException refusal) {
        parameters = parameters.withSetting("readonly", "2");
        ifItWrites = refusal;
        return this;
    }

    /** As {@link #send}, for the client's own body: first the part that was read, then the rest as it arrives. */
    void sendStreaming(IOConsumer<Upload> alreadyRead) {
        boolean large = !exchange.body.ended() && LARGE_STEPS.tryAcquire();
        try {
            send(upload -> {
                alreadyRead.accept(upload);
                passRest(upload, large ? LARGE_STEP_BYTES : SMALL_STEP_BYTES);
            });
        } finally {
            if (large) {
                LARGE_STEPS.release();
            }
        }
    }

    /** Returns once the body is sent. The exchange is answered and released later, whatever happens. */
    void send(IOConsumer<Upload> body) {
        Promise<HttpClientRequest> opened = Promise.promise();
        String path = exchange.request.path();
        String uri = (path.startsWith("/") ? path : "/" + path).replaceFirst("#.*", "") + parameters.relayed();
        exchange.context.runOnContext(nothing -> upstream.open(uri, headers)
                .onFailure(this::failBeforeAnswer)
                .onSuccess(this::awaitAnswer)
                .onComplete(opened));
        try {
            var upload = new Upload(opened.future(), UPLOAD_TIMEOUT);
            body.accept(upload);
            upload.finish();
        } catch (IOException | RuntimeException e) {
            exchange.body.close();
            opened.future().onSuccess(sent -> exchange.context.runOnContext(nothing -> abort(sent, e)));
        }
    }

    private void abort(HttpClientRequest sent, Exception cause) {
        if (sent.response().succeeded()) {
            // A response that came before the end of the body may still be complete.
            sent.response().result().end().onComplete(answered -> sent.reset());
        } else {
            sent.reset();
            exchange.fail(cause);
        }
    }

    /** Forwards the body as it arrives, and holds nothing back while the client pauses. */
    private void passRest(Upload upload, int stepBytes) throws IOException {
        BlockingInput wire = exchange.body;
        while (!wire.ended() || wire.available() > 0) {
            upload.pass(wire.takeChunks(stepBytes, GATHER_TIMEOUT));
            wire.awaitEndOrBytes();
        }
    }

    private void awaitAnswer(HttpClientRequest upstream) {
        upstream.response().onSuccess(this::stream).onFailure(this::failBeforeAnswer);
        if (response.closed()) {
            upstream.reset();
        } else {
            response.closeHandler(nothing -> upstream.reset());
        }
    }

    private void failBeforeAnswer(Throwable cause) {
        listener.invalidate();
        exchange.fail(new IOException("no answer from " + upstreamName + " (" + cause.getMessage() + ")", cause));
    }

    private void stream(HttpClientResponse answer) {
        Optional<ClickHouseException> error = Reply.errorOf(answer.statusCode(), answer.headers(), "");
        if (ifItWrites != null && error.isPresent() && error.get().is(ErrorCode.READONLY)) {
            exchange.fail(ifItWrites);
            return;
        }
        if (error.isPresent() && error.get().neverRan()) {
            listener = ChangeListener.NONE;
        }
        listener.invalidate();
        response.setStatusCode(answer.statusCode()).headers().addAll(endToEnd(answer.headers()));
        boolean bodiless = answer.statusCode() == 204 || answer.statusCode() == 304;
        response.setChunked(!bodiless && !answer.headers().contains("Content-Length"));
        answer.handler(chunk -> write(answer, chunk));
        answer.endHandler(nothing -> Future.fromCompletionStage(listener.notifyPeers(), exchange.context)
                .onComplete(told -> {
                    finish();
                    response.end();
                }));
        answer.exceptionHandler(failure -> {
            // ClickHouse writes a late error into the body and closes the connection.
            broken = true;
            Futures.drain(answer, response::bytesWritten).onComplete(drained -> {
                finish();
                watchForStall();
                lastWrite.onComplete(written -> exchange.request.connection().close());
            });
        });
    }

    private void write(HttpClientResponse answer, Buffer chunk) {
        if (response.closed()) {
            return;
        }
        lastWrite = response.write(chunk);
        if (!broken && response.writeQueueFull()) {
            answer.pause();
            watchForStall();
            response.drainHandler(nothing -> {
                exchange.context.owner().cancelTimer(stallTimer);
                answer.resume();
            });
        }
    }

    /** Disconnects a client that stops reading. */
    private void watchForStall() {
        Vertx vertx = exchange.context.owner();
        vertx.cancelTimer(stallTimer);
        stallTimer = vertx.setTimer(exchange.clientTimeout.toMillis(), timer -> response.reset());
    }

    private void finish() {
        exchange.context.owner().cancelTimer(stallTimer);
        listener.invalidate();
        exchange.release();
    }
}
