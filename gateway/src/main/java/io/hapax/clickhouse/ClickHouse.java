package io.hapax.clickhouse;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.streams.Futures;
import io.hapax.streams.Upload;
import io.vertx.core.Future;
import io.vertx.core.MultiMap;
import io.vertx.core.Vertx;
import io.vertx.core.buffer.Buffer;
import io.vertx.core.http.HttpClientOptions;
import io.vertx.core.http.HttpClientRequest;
import io.vertx.core.http.HttpMethod;
import io.vertx.core.http.RequestOptions;
import io.vertx.core.net.PemTrustOptions;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * A client for one ClickHouse server. A statement is sent once and never retried: a {@link ClickHouseException} means
 * that it has ended, an {@link UnsentException} that it never began, and any other {@link IOException} that its outcome
 * is unknown. Any thread but an event loop may call it.
 */
public final class ClickHouse implements AutoCloseable {

    private final Credentials account;
    private final ConnectionPool pool;
    private volatile URI url;

    public ClickHouse(Vertx vertx, URI url, Credentials service) {
        this(vertx, url, service, null);
    }

    /** @param trustedCertificates a PEM file to trust for HTTPS, in place of the JVM's authorities */
    public ClickHouse(Vertx vertx, URI url, Credentials service, @Nullable Path trustedCertificates) {
        this(checked(url), service, new ConnectionPool(vertx, trusting(trustedCertificates)));
    }

    private static HttpClientOptions trusting(@Nullable Path pem) {
        var options = new HttpClientOptions();
        return pem == null ? options : options.setTrustOptions(new PemTrustOptions().addCertPath(pem.toString()));
    }

    private ClickHouse(URI url, Credentials service, ConnectionPool pool) {
        this.url = url;
        this.account = service;
        this.pool = pool;
    }

    /**
     * Another gateway, which speaks ClickHouse's protocol. It is never sent the service account.
     *
     * @param certificate PEM text of the one certificate to accept, under any name; empty for the JVM's authorities
     */
    public static ClickHouse gateway(Vertx vertx, URI url, String certificate) {
        var options = new HttpClientOptions();
        if (!certificate.isEmpty()) {
            options.setVerifyHost(false)
                    .setTrustOptions(new PemTrustOptions().addCertValue(Buffer.buffer(certificate)));
        }
        return new ClickHouse(checked(url), new Credentials("", ""), new ConnectionPool(vertx, options));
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

    /** The whole reply, without its last newline. */
    public String text(Request request) throws IOException {
        try (Reply reply = send(request)) {
            String text = new String(reply.body().readAllBytes(), UTF_8);
            return text.endsWith("\n") ? text.substring(0, text.length() - 1) : text;
        }
    }

    /** Returns when the reply begins. */
    public Reply send(Request request) throws IOException {
        MultiMap headers = MultiMap.caseInsensitiveMultiMap()
                .addAll(Objects.requireNonNullElse(request.account, account).headers())
                .addAll(request.headers);
        Future<HttpClientRequest> opened = open(HttpMethod.POST, "/" + request.queryString(), headers);
        pool.running.put(opened, new ConnectionPool.Running(url, request.timeout));
        // The reply's handlers must be set in the event loop task that delivers its headers.
        Future<Reply> answered = opened.compose(open -> open.response()
                .map(response -> new Reply(response, request.timeout, () -> pool.running.remove(opened))));
        boolean complete = false;
        try {
            var upload = new Upload(opened, request.timeout, request.chunkBytes);
            try {
                request.writeBody(upload);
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
                pool.running.remove(opened);
                opened.onSuccess(HttpClientRequest::reset);
            }
        }
    }

    /** Fails the statements on this server whose timeout is longer than that. Clients' relayed requests go on. */
    public void abortRequests(Duration spared) {
        pool.running.forEach((request, running) -> {
            if (running.server().equals(url) && running.timeout().compareTo(spared) > 0) {
                request.onSuccess(open -> open.reset(0, new IOException("The replica at " + url + " is down")));
            }
        });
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

    /** Aborts the requests that outlast the grace period. It does not block. */
    public void close(Duration grace) {
        pool.close(grace);
    }

    @Override
    public void close() {
        close(Duration.ZERO);
    }
}
