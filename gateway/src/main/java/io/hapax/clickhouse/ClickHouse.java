package io.hapax.clickhouse;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.streams.Futures;
import io.hapax.streams.Upload;
import io.vertx.core.Future;
import io.vertx.core.MultiMap;
import io.vertx.core.Vertx;
import io.vertx.core.buffer.Buffer;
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
import java.time.Duration;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * One ClickHouse server. A statement is sent once and never retried: a {@link ClickHouseException} means that
 * it has ended, an {@link UnsentException} that it never began, and any other {@link IOException} that its outcome is unknown. Any thread but an event loop
 * may call it.
 */
public final class ClickHouse implements AutoCloseable {
    /** Above what the gateway's own limits admit, so that a commit never queues behind clients' queries. */
    private static final int MAX_CONNECTIONS = 16_384;

    /** Room for the progress headers of a long query. */
    private static final int MAX_HEADER_BYTES = 16 << 20;

    private final Credentials account;
    private final Pool pool;
    private volatile URI url;

    private record Pool(HttpClientAgent http, IdleConnections idle) {
        Future<HttpClientRequest> open(RequestOptions options) {
            return http.request(options).compose(request -> {
                request.exceptionHandler(failure -> {});
                if (idle.isStale(request.connection())) {
                    request.connection().close();
                    return open(options);
                }
                request.response().onSuccess(idle::answered);
                return Future.succeededFuture(request);
            });
        }
    }

    public ClickHouse(Vertx vertx, URI url, Credentials service) {
        this(vertx, url, service, null);
    }

    /** @param trustedCertificates a PEM file to trust for HTTPS, in place of the JVM's authorities */
    public ClickHouse(Vertx vertx, URI url, Credentials service, @Nullable Path trustedCertificates) {
        this(checked(url), service, client(vertx, options -> {
            if (trustedCertificates != null) {
                options.setTrustOptions(new PemTrustOptions().addCertPath(trustedCertificates.toString()));
            }
        }));
    }

    private ClickHouse(URI url, Credentials service, Pool pool) {
        this.url = url;
        this.account = service;
        this.pool = pool;
    }

    /**
     * Another gateway, which speaks as ClickHouse does. It is never shown the service account.
     *
     * @param certificate PEM text of the one certificate to accept, under any name; empty for the JVM's authorities
     */
    public static ClickHouse gateway(Vertx vertx, URI url, String certificate) {
        return new ClickHouse(checked(url), new Credentials("", ""), client(vertx, options -> {
            if (!certificate.isEmpty()) {
                options.setTrustOptions(new PemTrustOptions().addCertValue(Buffer.buffer(certificate)))
                        .setVerifyHost(false);
            }
        }));
    }

    private static Pool client(Vertx vertx, Consumer<HttpClientOptions> trust) {
        var options = new HttpClientOptions()
                .setConnectTimeout(5_000)
                .setTcpKeepAlive(true)
                .setMaxHeaderSize(MAX_HEADER_BYTES)
                .setMaxChunkSize(64 << 10);
        trust.accept(options);
        var idle = new IdleConnections();
        // Each request hears of its connection's failure; without a handler Vert.x would log it as well.
        HttpClientAgent http = vertx.httpClientBuilder()
                .with(options)
                .with(new PoolOptions().setHttp1MaxSize(MAX_CONNECTIONS))
                .withConnectHandler(connection -> idle.connected(connection.exceptionHandler(failure -> {})))
                .build();
        return new Pool(http, idle);
    }

    private static URI checked(URI url) {
        if (url.getHost() == null || !(isSecure(url) || "http".equalsIgnoreCase(url.getScheme()))) {
            throw new IllegalArgumentException("ClickHouse's URL must look like http://host:8123 or https://host:8443");
        }
        if (url.getRawUserInfo() != null || url.getRawQuery() != null) {
            throw new IllegalArgumentException("ClickHouse's URL must hold neither credentials nor parameters");
        }
        return url;
    }

    private static boolean isSecure(URI url) {
        return "https".equalsIgnoreCase(url.getScheme());
    }

    public URI url() {
        return url;
    }

    /** Another server, under the same account. It shares this one's connections, and is not to be closed. */
    public ClickHouse at(URI other) {
        return new ClickHouse(checked(other), account, pool);
    }

    /** Sends all further statements to another replica. */
    public void moveTo(URI replica) {
        url = checked(replica);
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
        } catch (IOException failure) {
            throw opened.failed() ? new UnsentException(failure) : failure;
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
        URI server = url;
        boolean secure = isSecure(server);
        String base = server.getRawPath();
        return pool.open(new RequestOptions()
                .setHost(server.getHost())
                .setPort(server.getPort() >= 0 ? server.getPort() : secure ? 443 : 80)
                .setSsl(secure)
                .setMethod(method)
                .setURI((base.endsWith("/") ? base.substring(0, base.length() - 1) : base) + uri)
                .setHeaders(headers));
    }

    /** Cuts the requests that have not ended by then. It does not block. */
    public void close(Duration grace) {
        pool.http.shutdown(grace.toMillis(), TimeUnit.MILLISECONDS);
    }

    @Override
    public void close() {
        pool.http.close();
    }
}
