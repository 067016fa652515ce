package io.hapax.http;

import io.hapax.clickhouse.ClickHouse;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.Reply;
import io.hapax.clickhouse.UrlParameters;
import io.hapax.cluster.Peer;
import io.hapax.cluster.Wire;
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
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Semaphore;
import java.util.function.BiFunction;
import org.jspecify.annotations.Nullable;

/**
 * Passes one request to ClickHouse, or to another gateway, and its answer back. The worker thread sends the body; the answer streams on the
 * client's event loop, which alone touches the fields. A cut on either side cuts the other, so that half a message
 * never looks whole.
 */
final class Relay {
    /** ClickHouse may stop reading for a long time while it waits for merges. */
    private static final Duration UPLOAD_TIMEOUT = Duration.ofMinutes(30);

    private static final String READONLY = "164";

    /** A syntax error, an unknown setting, a read-only request or a refused login. */
    private static final Set<String> NEVER_RAN = Set.of("62", "115", READONLY, "192", "193", "194", "195", "516");

    private static final int SMALL_STEP_BYTES = 32 << 10;
    private static final int LARGE_STEP_BYTES = 512 << 10;
    private static final Duration GATHER_PATIENCE = Duration.ofMillis(2);

    /**
     * Each step of a body costs hand-offs between threads, so long bodies take large ones. Such a relay holds up to six, more
     * than a connection's share of the heap, so together they get a sixteenth of it and any others take small steps.
     */
    private static final Semaphore LARGE_STEPS =
            new Semaphore((int) (Runtime.getRuntime().maxMemory() / 16 / (6L * LARGE_STEP_BYTES)));

    private static final List<String> HOP_BY_HOP =
            List.of("Connection", "Keep-Alive", "Transfer-Encoding", "TE", "Upgrade", "Proxy-Connection", "Expect");

    private static final List<String> OF_CLIENT = List.of(
            "Host",
            "Authorization",
            "X-ClickHouse-User",
            "X-ClickHouse-Key",
            "X-ClickHouse-SSL-Certificate-Auth",
            Peer.PASS,
            Peer.HOPS,
            Wire.CALL);

    /** The gateway has acted on the first of each. */
    private static final List<String> SINGLE = List.of("Content-Type", "Content-Encoding", "X-ClickHouse-Database");

    private final BiFunction<String, MultiMap, Future<HttpClientRequest>> upstream;
    private final String upstreamName;
    private final Exchange exchange;
    private final HttpServerResponse response;
    private final MultiMap headers;
    private Aftermath aftermath;
    private Future<Void> lastWrite = Future.succeededFuture();
    private long stallTimer = -1;
    private boolean cut;
    private UrlParameters parameters;
    private @Nullable ClickHouseException ifItWrites;

    /** What must be done about a request before its client can tell that it has ended. Called on the event loop. */
    interface Aftermath {
        Aftermath NONE = new Aftermath() {};

        /** Runs before the answer begins, and again before it ends. */
        default void inThisGateway() {}

        /** The answer ends once this has completed. */
        default CompletableFuture<?> inOthers() {
            return CompletableFuture.completedFuture(null);
        }
    }

    static Relay toOwner(Peer owner, Exchange exchange) {
        return new Relay(
                (uri, headers) -> owner.forward(exchange.request, uri, headers),
                "the gateway that owns the table",
                exchange,
                Aftermath.NONE);
    }

    Relay(ClickHouse clickHouse, Exchange exchange, Aftermath aftermath) {
        this(
                (uri, headers) -> clickHouse.open(exchange.request.method(), uri, headers),
                "ClickHouse",
                exchange,
                aftermath);
        parameters = parameters.without(InsertFormat.RELOAD);
    }

    private Relay(
            BiFunction<String, MultiMap, Future<HttpClientRequest>> upstream,
            String upstreamName,
            Exchange exchange,
            Aftermath aftermath) {
        this.upstreamName = upstreamName;

        this.upstream = upstream;
        this.exchange = exchange;
        this.response = exchange.request.response();
        this.aftermath = aftermath;
        this.parameters = exchange.parameters;
        this.headers = endToEnd(exchange.request.headers());
        OF_CLIENT.forEach(headers::remove);
        SINGLE.stream().filter(headers::contains).forEach(name -> headers.set(name, exchange.request.getHeader(name)));
        headers.set("X-Forwarded-For", exchange.forwardedFor());
    }

    private static MultiMap endToEnd(MultiMap all) {
        MultiMap kept = MultiMap.caseInsensitiveMultiMap().addAll(all);
        HOP_BY_HOP.forEach(kept::remove);
        return kept;
    }

    /** The headers to be sent. */
    MultiMap headers() {
        return headers;
    }

    /** Has ClickHouse run the request read-only. If that stops it, the client gets the given error. */
    Relay readOnly(ClickHouseException refusal) {
        parameters = parameters.withSetting("readonly", "2");
        ifItWrites = refusal;
        return this;
    }

    interface Body {
        void writeTo(Upload upload) throws IOException;
    }

    /** As {@link #send} for the client's own body: first what has been read of it, and then the rest as it arrives. */
    void sendOn(Body alreadyRead) {
        boolean large = !exchange.body.ended() && LARGE_STEPS.tryAcquire();
        try {
            send(upload -> {
                alreadyRead.writeTo(upload);
                passRest(upload, large ? LARGE_STEP_BYTES : SMALL_STEP_BYTES);
            });
        } finally {
            if (large) {
                LARGE_STEPS.release();
            }
        }
    }

    /** Returns once the body is sent. The exchange is answered and released later, whatever happens. */
    void send(Body body) {
        Promise<HttpClientRequest> opened = Promise.promise();
        String path = exchange.request.path();
        String uri = (path.startsWith("/") ? path : "/" + path).replaceFirst("#.*", "") + parameters.relayed();
        exchange.context.runOnContext(nothing -> upstream.apply(uri, headers)
                .onFailure(this::failBeforeAnswer)
                .onSuccess(this::awaitAnswer)
                .onComplete(opened));
        try {
            var upload = new Upload(opened.future(), UPLOAD_TIMEOUT, Upload.STREAM_CHUNK_BYTES);
            body.writeTo(upload);
            upload.finish();
        } catch (IOException | RuntimeException e) {
            exchange.body.close();
            opened.future()
                    .onSuccess(upstream -> exchange.context.runOnContext(nothing -> {
                        if (upstream.response().succeeded()) {
                            // An answer that came before the body's end may still be complete.
                            upstream.response().result().end().onComplete(answered -> upstream.reset());
                        } else {
                            upstream.reset();
                            exchange.fail(e);
                        }
                    }));
        }
    }

    /** Passes on a body that is still arriving, without sitting on any of it while the client pauses. */
    private void passRest(Upload upload, int stepBytes) throws IOException {
        BlockingInput wire = exchange.body;
        while (!wire.ended() || wire.available() > 0) {
            upload.pass(wire.takeChunks(stepBytes, GATHER_PATIENCE));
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
        aftermath.inThisGateway();
        exchange.fail(new IOException("no answer from " + upstreamName + " (" + cause.getMessage() + ")", cause));
    }

    private void stream(HttpClientResponse answer) {
        if (ifItWrites != null && READONLY.equals(answer.getHeader(Reply.EXCEPTION_CODE))) {
            exchange.fail(ifItWrites);
            return;
        }
        if (NEVER_RAN.contains(String.valueOf(answer.getHeader(Reply.EXCEPTION_CODE)))) {
            aftermath = Aftermath.NONE;
        }
        aftermath.inThisGateway();
        response.setStatusCode(answer.statusCode()).headers().addAll(endToEnd(answer.headers()));
        boolean bodiless = answer.statusCode() == 204 || answer.statusCode() == 304;
        response.setChunked(!bodiless && !answer.headers().contains("Content-Length"));
        answer.handler(chunk -> write(answer, chunk));
        answer.endHandler(nothing -> Future.fromCompletionStage(aftermath.inOthers(), exchange.context)
                .onComplete(told -> {
                    finish();
                    response.end();
                }));
        answer.exceptionHandler(failure -> {
            // ClickHouse reports a late error in the body and then cuts it; the report may still be queued.
            cut = true;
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
        if (!cut && response.writeQueueFull()) {
            answer.pause();
            watchForStall();
            response.drainHandler(nothing -> {
                exchange.context.owner().cancelTimer(stallTimer);
                answer.resume();
            });
        }
    }

    /** A client that stops reading is cut off. */
    private void watchForStall() {
        Vertx vertx = exchange.context.owner();
        vertx.cancelTimer(stallTimer);
        stallTimer = vertx.setTimer(exchange.clientTimeout.toMillis(), timer -> response.reset());
    }

    private void finish() {
        exchange.context.owner().cancelTimer(stallTimer);
        aftermath.inThisGateway();
        exchange.release();
    }
}
