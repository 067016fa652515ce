package io.hapax.clickhouse;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.streams.Futures;
import io.hapax.streams.Upload;
import io.vertx.core.Future;
import io.vertx.core.MultiMap;
import io.vertx.core.Vertx;
import io.vertx.core.http.HttpClientAgent;
import io.vertx.core.http.HttpClientOptions;
import io.vertx.core.http.HttpClientRequest;
import io.vertx.core.http.HttpMethod;
import io.vertx.core.http.PoolOptions;
import io.vertx.core.http.RequestOptions;
import io.vertx.core.net.PemTrustOptions;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Path;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * One ClickHouse server. A statement is sent once and never retried: a {@link ClickHouseException} means that
 * it has ended, and any other {@link IOException} that its outcome is unknown. Any thread but an event loop
 * may call it.
 */
public final class ClickHouse implements AutoCloseable {
    /** Above what the gateway's own limits admit, so that a commit never queues behind clients' queries. */
    private static final int MAX_CONNECTIONS = 16_384;

    /** Room for the progress headers of a long query. */
    private static final int MAX_HEADER_BYTES = 16 << 20;

    private final URI url;
    private final String basePath;
    private final Credentials account;
    private final HttpClientAgent http;

    public ClickHouse(Vertx vertx, URI url, Credentials service) {
        this(vertx, url, service, null);
    }

    /** @param trustedCertificates a PEM file to trust for HTTPS, in place of the JVM's authorities */
    public ClickHouse(Vertx vertx, URI url, Credentials service, @Nullable Path trustedCertificates) {
        boolean secure = "https".equalsIgnoreCase(url.getScheme());
        if (url.getHost() == null || !(secure || "http".equalsIgnoreCase(url.getScheme()))) {
            throw new IllegalArgumentException("ClickHouse's URL must look like http://host:8123 or https://host:8443");
        }
        if (url.getRawUserInfo() != null || url.getRawQuery() != null) {
            throw new IllegalArgumentException("ClickHouse's URL must hold neither credentials nor parameters");
        }
        var options = new HttpClientOptions()
                .setDefaultHost(url.getHost())
                .setDefaultPort(url.getPort() >= 0 ? url.getPort() : secure ? 443 : 80)
                .setSsl(secure)
                .setConnectTimeout(5_000)
                .setTcpKeepAlive(true)
                .setMaxHeaderSize(MAX_HEADER_BYTES)
                .setMaxChunkSize(64 << 10);
        if (trustedCertificates != null) {
            options.setTrustOptions(new PemTrustOptions().addCertPath(trustedCertificates.toString()));
        }
        this.url = url;
        this.basePath = url.getRawPath().replaceFirst("/$", "");
        this.account = service;
        // Each request hears of its connection's failure; without a handler Vert.x would log it as well.
        this.http = vertx.httpClientBuilder()
                .with(options)
                .with(new PoolOptions().setHttp1MaxSize(MAX_CONNECTIONS))
                .withConnectHandler(connection -> connection.exceptionHandler(failure -> {}))
                .build();
    }

    public URI url() {
        return url;
    }

    /** The service account. */
    public Credentials account() {
        return account;
    }

    /** The whole answer, without its last newline. */
    public String text(Request request) throws IOException {
        try (Reply reply = send(request)) {
            String text = new String(reply.body().readAllBytes(), UTF_8);
            return text.endsWith("\n") ? text.substring(0, text.length() - 1) : text;
        }
    }

    /** Returns when the answer begins. */
    public Reply send(Request request) throws IOException {
        MultiMap headers = MultiMap.caseInsensitiveMultiMap()
                .addAll(Objects.requireNonNullElse(request.account, account).headers())
                .addAll(request.headers);
        Future<HttpClientRequest> opened = open(HttpMethod.POST, "/" + request.queryString(), headers);
        // The reply's handlers must be set in the very task that delivers its head.
        Future<Reply> answered =
                opened.compose(open -> open.response().map(response -> new Reply(response, request.timeout)));
        boolean complete = false;
        try {
            var upload = new Upload(
                    opened,
                    request.timeout,
                    request.body instanceof Request.BulkBody ? Upload.BULK_CHUNK_BYTES : Upload.STREAM_CHUNK_BYTES);
            try {
                writeBody(request, upload);
            } catch (IOException e) {
                // ClickHouse may answer and hang up before it has read everything.
                throw answered.succeeded() && answered.result().failed()
                        ? answered.result().failure()
                        : e;
            }
            upload.finish();
            Reply reply = Futures.await(answered, request.timeout);
            complete = true;
            if (reply.failed()) {
                throw reply.failure();
            }
            return reply;
        } finally {
            if (!complete) {
                opened.onSuccess(HttpClientRequest::reset);
            }
        }
    }

    private static void writeBody(Request request, Upload upload) throws IOException {
        if (request.body == null) {
            upload.write(request.sql.getBytes(UTF_8));
        } else {
            request.body.writeTo(upload);
        }
    }

    /** A bare request, without credentials, for relaying a client's. It does not block. */
    public Future<HttpClientRequest> open(HttpMethod method, String uri, MultiMap headers) {
        return http.request(new RequestOptions()
                        .setMethod(method)
                        .setURI(basePath + uri)
                        .setHeaders(headers))
                .map(request -> request.exceptionHandler(failure -> {}));
    }

    @Override
    public void close() {
        http.close();
    }
}
