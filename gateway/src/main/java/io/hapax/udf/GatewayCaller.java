package io.hapax.udf;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.clickhouse.Credentials;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.HttpURLConnection;
import java.net.Proxy;
import java.net.URI;
import java.net.URLEncoder;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.cert.Certificate;
import java.security.cert.CertificateFactory;
import java.time.Duration;
import java.util.concurrent.locks.LockSupport;
import javax.net.ssl.HttpsURLConnection;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLSocketFactory;
import javax.net.ssl.TrustManagerFactory;
import org.jspecify.annotations.Nullable;

/**
 * Calls a gateway over a keep-alive connection. Calls are idempotent, so after a failure it rereads the {@link Connection}
 * and tries each other gateway. A 503 is retried for as long as a takeover may last. For one thread.
 */
final class GatewayCaller {
    static final Duration TIMEOUT = Duration.ofSeconds(100);
    private static final Duration CONNECT_TIMEOUT = Duration.ofSeconds(5);
    private static final Duration TAKEOVER_TIMEOUT = Duration.ofSeconds(15);
    private static final Duration RETRY_INTERVAL = Duration.ofMillis(200);
    /** A frozen gateway accepts connections and never answers, so calls give up sooner when there is another to try. */
    private static final Duration FAILOVER_TIMEOUT = Duration.ofSeconds(25);

    private static final String BINARY = "application/octet-stream";

    private final Path directory;
    private @Nullable Connection connection;
    private int preferred;

    @SuppressWarnings("ArrayRecordComponent") // Never compared.
    private record Reply(int status, boolean binary, byte[] body) {}

    GatewayCaller(Path directory) {
        this.directory = directory;
    }

    byte[] call(SqlFunction function, CallTarget target, byte[] values, int length) throws IOException {
        if (target.table().indexOf('.') <= 0) {
            throw new IOException("name the table with its database, as in 'default.uid_mapping'");
        }
        String path =
                "/admin/tables/" + URLEncoder.encode(target.table(), UTF_8).replace("+", "%20") + "/functions/"
                        + function + (function.takesKeys() ? "?type=" + target.keyType() : "");
        long start = System.nanoTime();
        int unanswered = 0;
        for (boolean first = true; ; first = false) {
            Connection to = connection == null || !first ? reload() : connection;
            URI gateway = to.gateways().get(preferred % to.gateways().size());
            Reply reply;
            try {
                reply = post(to, gateway, path, values, length);
            } catch (IOException failure) {
                preferred++;
                if (++unanswered > to.gateways().size() || hasPassed(TIMEOUT, start)) {
                    throw new IOException(
                            "cannot reach the Hapax gateway at " + to.addresses() + ": " + failure.getMessage(),
                            failure);
                }
                continue;
            }
            if (reply.status == HttpURLConnection.HTTP_OK && reply.binary) {
                return reply.body;
            }
            if (reply.status == HttpURLConnection.HTTP_UNAVAILABLE && !hasPassed(TAKEOVER_TIMEOUT, start)) {
                preferred++;
                LockSupport.parkNanos(RETRY_INTERVAL.toNanos());
            } else if (!first || reply.status != HttpURLConnection.HTTP_FORBIDDEN) {
                throw new IOException(explain(gateway, reply));
            }
        }
    }

    private static boolean hasPassed(Duration time, long sinceNanos) {
        return System.nanoTime() - sinceNanos > time.toNanos();
    }

    private Connection reload() throws IOException {
        Connection read;
        try {
            read = Connection.read(directory);
        } catch (IOException | IllegalArgumentException failure) {
            throw new IOException(
                    "cannot find the Hapax gateway in "
                            + directory.resolve(Connection.FILE).toAbsolutePath() + ": " + failure,
                    failure);
        }
        if (!read.certificates().isEmpty()) {
            HttpsURLConnection.setDefaultSSLSocketFactory(trusting(read.certificates()));
        }
        connection = read;
        return read;
    }

    private static Reply post(Connection to, URI gateway, String path, byte[] values, int length) throws IOException {
        var http = (HttpURLConnection) URI.create(gateway + path).toURL().openConnection(Proxy.NO_PROXY);
        http.setConnectTimeout((int) CONNECT_TIMEOUT.toMillis());
        http.setReadTimeout((int) (to.gateways().size() > 1 ? FAILOVER_TIMEOUT : TIMEOUT).toMillis());
        http.setInstanceFollowRedirects(false);
        http.setDoOutput(true);
        http.setFixedLengthStreamingMode(length);
        http.setRequestProperty("Content-Type", BINARY);
        new Credentials(to.user(), to.password()).headers().forEach(http::setRequestProperty);
        try (OutputStream out = http.getOutputStream()) {
            out.write(values, 0, length);
        }
        int status = http.getResponseCode();
        try (InputStream in =
                status < HttpURLConnection.HTTP_BAD_REQUEST ? http.getInputStream() : http.getErrorStream()) {
            byte[] body = in == null ? new byte[0] : in.readAllBytes();
            if (body.length < http.getContentLengthLong()) {
                throw new IOException("its answer was cut short");
            }
            return new Reply(status, BINARY.equals(http.getContentType()), body);
        }
    }

    /** The reason in the gateway's {@code {"error":"..."}}. */
    private static String explain(URI gateway, Reply reply) {
        String text = new String(reply.body, UTF_8).strip();
        String start = "{\"error\":\"";
        return text.startsWith(start) && text.endsWith("\"}")
                ? text.substring(start.length(), text.length() - 2).replaceAll("\\\\([\"\\\\])|\\\\n", "$1")
                : gateway + " did not answer as a Hapax gateway does (status " + reply.status + ")";
    }

    private static SSLSocketFactory trusting(String pem) throws IOException {
        try {
            KeyStore store = KeyStore.getInstance(KeyStore.getDefaultType());
            store.load(null, null);
            for (Certificate certificate : CertificateFactory.getInstance("X.509")
                    .generateCertificates(new ByteArrayInputStream(pem.getBytes(UTF_8)))) {
                store.setCertificateEntry(String.valueOf(store.size()), certificate);
            }
            var trust = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
            trust.init(store);
            SSLContext context = SSLContext.getInstance("TLS");
            context.init(null, trust.getTrustManagers(), null);
            return context.getSocketFactory();
        } catch (GeneralSecurityException failure) {
            throw new IOException("cannot use the gateway's certificates: " + failure.getMessage(), failure);
        }
    }
}
