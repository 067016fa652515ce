package io.hapax.clickhouse;

import static java.nio.charset.StandardCharsets.UTF_8;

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
import java.util.LinkedHashMap;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * A client for one ClickHouse server. A statement is sent once and never retried: a {@link ClickHouseException} means
 * that it has ended, an {@link UnsentException} that it never began, and any other {@link IOException} that its outcome
 * is unknown. Any thread but an event loop may call it.
 */
public final class ClickHouse implements AutoCloseable {
    private static final int CONNECT_TIMEOUT_MILLIS = 5000;

    private final Credentials account;
    private final ConnectionPool pool;
    private final RelayPool relays;
    private volatile URI url;

    public ClickHouse(Vertx vertx, URI url, Credentials service) {
        this(vertx, url, service, null);
    }

    /** @param trustedCertificates a PEM file to trust for HTTPS, in place of the JVM's authorities */
    public ClickHouse(Vertx vertx, URI url, Credentials service, @Nullable Path trustedCertificates) {
        this(vertx, checked(url), trusting(trustedCertificates), service);
    }

    private static HttpClientOptions trusting(@Nullable Path pem) {
        var options = new HttpClientOptions();
        return pem == null ? options : options.setTrustOptions(new PemTrustOptions().addCertPath(pem.toString()));
    }

    private ClickHouse(Vertx vertx, URI url, HttpClientOptions options, Credentials service) {
        this(
                url,
                service,
                new ConnectionPool(vertx, options.setConnectTimeout(CONNECT_TIMEOUT_MILLIS)),
                new RelayPool(vertx, options));
    }

    private ClickHouse(URI url, Credentials service, ConnectionPool pool, RelayPool relays) {
        this.url = url;
        this.account = service;
        this.pool = pool;
        this.relays = relays;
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
        return new ClickHouse(vertx, checked(url), options, new Credentials("", ""));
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

    static int portOf(URI url) {
        return url.getPort() >= 0 ? url.getPort() : isSecure(url) ? 443 : 80;
    }

    static boolean isSecure(URI url) {
        return "https".equalsIgnoreCase(url.getScheme());
    }

    public URI url() {
        return url;
    }

    /** Another server, under the same account. It shares this one's connections, and is not to be closed. */
    public ClickHouse at(URI other) {
        return new ClickHouse(checked(other), account, pool, relays);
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
        var headers = new LinkedHashMap<>(
                Objects.requireNonNullElse(request.account, account).headers());
        headers.putAll(request.headers);
        URI server = url;
        String uri = pathOn(server, "/" + request.queryString());
        Connection connection = pool.acquire(server, request.timeout);
        Reply reply = null;
        try {
            IOException cutShort = null;
            try {
                connection.post(uri, headers, request::writeBody);
            } catch (IOException failure) {
                if (!connection.transport.hasWriteFailed()) {
                    throw failure;
                }
                // ClickHouse may answer and hang up before it has read everything.
                cutShort = failure;
            }
            reply = new Reply(connection.receive(), finished -> pool.release(connection, finished));
            if (reply.failed()) {
                throw reply.failure();
            }
            if (cutShort != null) {
                reply.close();
                throw cutShort;
            }
            return reply;
        } finally {
            if (reply == null) {
                pool.release(connection, false);
            }
        }
    }

    /** Fails the statements on this server whose timeout is longer than that. Clients' relayed requests go on. */
    public void abortRequests(Duration spared) {
        URI server = url;
        pool.abort(
                running -> running.server.equals(server) && running.timeout().compareTo(spared) > 0,
                "The replica at " + server + " is down");
    }

    /** A bare request, without credentials, for relaying a client's. It does not block. */
    public Future<HttpClientRequest> open(HttpMethod method, String uri, MultiMap headers) {
        URI server = url;
        return relays.open(new RequestOptions()
                .setHost(server.getHost())
                .setPort(portOf(server))
                .setSsl(isSecure(server))
                .setMethod(method)
                .setURI(pathOn(server, uri))
                .setHeaders(headers));
    }

    private static String pathOn(URI server, String uri) {
        String base = server.getRawPath();
        return (base.endsWith("/") ? base.substring(0, base.length() - 1) : base) + uri;
    }

    /** Aborts the requests that outlast the grace period. It does not block. */
    public void close(Duration grace) {
        pool.close(grace);
        relays.close(grace);
    }

    @Override
    public void close() {
        close(Duration.ZERO);
    }
}
