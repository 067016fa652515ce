package io.hapax.clickhouse;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.hapax.http.ServerOptions;
import io.hapax.testing.Certificates;
import io.vertx.core.Vertx;
import io.vertx.core.http.HttpServerOptions;
import io.vertx.core.net.PemKeyCertOptions;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.concurrent.FutureTask;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** The test plays the server byte by byte, to do what a real one does only when it is stopped, restarted or behind a proxy. */
@Timeout(60)
class ConnectionTest {
    private static final Credentials ACCOUNT = new Credentials("user", "");
    private static final Request SELECT = Request.of("SELECT 1");
    private static final String ONE = "HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\n1";
    private static final String LAST_CHUNK = "\r\n0\r\n\r\n";

    /** Far more than the sockets' buffers hold. */
    private static final Request LARGE = Request.of("INSERT").body(out -> {
        var megabyte = new byte[1 << 20];
        for (int i = 0; i < 1024; i++) {
            out.write(megabyte);
        }
    });

    private final Vertx vertx = Vertx.vertx();
    private final ServerSocket listener = new ServerSocket(0, 8, InetAddress.getLoopbackAddress());
    private final ClickHouse clickHouse =
            new ClickHouse(vertx, URI.create("http://127.0.0.1:" + listener.getLocalPort()), ACCOUNT);

    ConnectionTest() throws IOException {
        listener.setSoTimeout(20_000);
    }

    @AfterEach
    void stop() throws IOException {
        clickHouse.close();
        listener.close();
        vertx.close().await();
    }

    private FutureTask<String> start(Request request) {
        var reply = new FutureTask<>(() -> clickHouse.text(request));
        new Thread(reply).start();
        return reply;
    }

    private static String readThrough(Socket connection, String end) throws IOException {
        var read = new StringBuilder();
        while (!read.toString().endsWith(end)) {
            int next = connection.getInputStream().read();
            assertThat(next).isNotNegative();
            read.append((char) next);
        }
        return read.toString();
    }

    private static void write(Socket connection, String bytes) throws IOException {
        connection.getOutputStream().write(bytes.getBytes(ISO_8859_1));
    }

    /** Takes a new connection, answers its request and closes it. Returns the request. */
    private String answerOnce(String response) throws IOException {
        try (Socket connection = listener.accept()) {
            String request = readThrough(connection, LAST_CHUNK);
            write(connection, response);
            return request;
        }
    }

    @Test
    void aConnectionThatTheServerHasClosedIsNotUsed() throws Exception {
        for (int restart = 0; restart < 3; restart++) {
            FutureTask<String> reply = start(SELECT);
            answerOnce(ONE);
            assertThat(reply.get()).isEqualTo("1");
        }
    }

    @Test
    void theRestOfAnAbandonedReplyIsNotTakenForTheNextOne() throws Exception {
        var abandoning = new FutureTask<Void>(() -> {
            clickHouse.send(SELECT).close();
            return null;
        });
        new Thread(abandoning).start();
        try (Socket connection = listener.accept()) {
            readThrough(connection, LAST_CHUNK);
            write(connection, "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n");
            abandoning.get();

            assertThat(connection.getInputStream().read()).isEqualTo(-1);
        }
    }

    @Test
    void anIdleConnectionIsClosedWhenItsTimeIsUp() throws Exception {
        FutureTask<String> reply = start(SELECT);
        try (Socket connection = listener.accept()) {
            readThrough(connection, LAST_CHUNK);
            write(connection, ONE.replace("OK\r\n", "OK\r\nKeep-Alive: timeout=1\r\n"));

            assertThat(reply.get()).isEqualTo("1");
            assertThat(connection.getInputStream().read()).isEqualTo(-1);
        }
    }

    @Test
    void aServerThatNeitherReadsNorAnswersTimesOut() {
        for (Request request : new Request[] {SELECT, LARGE}) {
            assertThatThrownBy(() -> clickHouse.text(request.timeout(Duration.ofMillis(300))))
                    .isExactlyInstanceOf(IOException.class)
                    .hasMessage("The connection was silent for 300 ms");
        }
    }

    @Test
    void anErrorThatComesBeforeTheEndOfTheBodyIsReported() throws Exception {
        FutureTask<String> reply = start(LARGE);
        try (Socket connection = listener.accept()) {
            readThrough(connection, "\r\n\r\n");
            write(connection, "HTTP/1.1 404 No\r\nX-ClickHouse-Exception-Code: 60\r\nContent-Length: 4\r\n\r\nGone");
        }

        assertThatThrownBy(reply::get)
                .cause()
                .isInstanceOf(ClickHouseException.class)
                .hasMessage("Gone");
    }

    @Test
    void aSuccessThatComesBeforeTheEndOfTheBodyIsNone() throws Exception {
        FutureTask<String> reply = start(LARGE);
        try (Socket connection = listener.accept()) {
            readThrough(connection, "\r\n\r\n");
            write(connection, ONE);
        }

        assertThatThrownBy(reply::get).cause().isExactlyInstanceOf(IOException.class);
    }

    @Test
    void aReplyThatIsCutShortOrIsNotHttpLeavesTheOutcomeUnknown() throws Exception {
        String chunked = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";
        for (String response : new String[] {
            "",
            "HTTP/1.1 200 OK\r\n",
            "HTTP/1.1 200 OK\r\nConnection: Keep-Alive\r\nTransfer-Enc",
            "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n",
            "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n1",
            chunked,
            chunked + "1\r\n1\r\n",
            chunked + "2\r\n1",
            chunked + "1\r\n1\r\n0",
            "SSH-2.0\r\n"
        }) {
            FutureTask<String> reply = start(SELECT);
            answerOnce(response);

            assertThatThrownBy(reply::get, response)
                    .cause()
                    .isInstanceOf(IOException.class)
                    .isNotInstanceOfAny(UnsentException.class, ClickHouseException.class);
        }
    }

    @Test
    void aBodyMayEndWithItsConnectionAndFollowAnInterimResponse() throws Exception {
        FutureTask<String> reply = start(SELECT);
        answerOnce("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.0 200 OK\r\n\r\n12");

        assertThat(reply.get()).isEqualTo("12");
    }

    @Test
    void aHeaderKeepsItsBytesAndStaysOnItsLine() throws Exception {
        FutureTask<String> reply =
                start(SELECT.header("X-Bytes", "\u00d1\u0081").header("X-Lines", "a\r\nX-Other: b"));

        assertThat(answerOnce(ONE)).contains("\r\nX-Bytes: \u00d1\u0081\r\n").doesNotContain("\nX-Other");
        assertThat(reply.get()).isEqualTo("1");
    }

    @Test
    void abortingEndsAStalledUploadAndSparesShortStatements() throws Exception {
        FutureTask<String> probe = start(SELECT.timeout(Duration.ofSeconds(30)));
        try (Socket probing = listener.accept()) {
            readThrough(probing, LAST_CHUNK);
            FutureTask<String> upload = start(LARGE);
            try (Socket uploading = listener.accept()) {
                readThrough(uploading, "\r\n\r\n");
                clickHouse.abortRequests(Duration.ofSeconds(30));

                assertThatThrownBy(upload::get)
                        .cause()
                        .isExactlyInstanceOf(IOException.class)
                        .hasMessageEndingWith("is down");
            }
            write(probing, ONE);
            assertThat(probe.get()).isEqualTo("1");
        }
    }

    @Test
    void closingLetsRunningStatementsEndAndSendsNoMore() throws Exception {
        FutureTask<String> running = start(SELECT);
        try (Socket connection = listener.accept()) {
            readThrough(connection, LAST_CHUNK);
            clickHouse.close(Duration.ofSeconds(30));
            assertThatThrownBy(() -> clickHouse.text(SELECT)).isInstanceOf(UnsentException.class);
            write(connection, ONE);

            assertThat(running.get()).isEqualTo("1");
        }
    }

    @Test
    void aTrustedCertificateMustNameTheHostUnlessItIsAGatewaysPinnedOne(@TempDir Path directory) throws Exception {
        ServerOptions.Tls tls = Certificates.selfSigned(directory);
        var keys = new PemKeyCertOptions()
                .setCertPath(tls.certificate().toString())
                .setKeyPath(tls.key().toString());
        int port = vertx.createHttpServer(new HttpServerOptions().setSsl(true).setKeyCertOptions(keys))
                .requestHandler(request ->
                        request.body().onSuccess(body -> request.response().end("1")))
                .listen(0, "127.0.0.1")
                .await()
                .actualPort();
        URI byAddress = URI.create("https://127.0.0.1:" + port);
        try (var named = new ClickHouse(vertx, URI.create("https://localhost:" + port), ACCOUNT, tls.certificate());
                var pinned = ClickHouse.gateway(vertx, byAddress, Files.readString(tls.certificate()))) {
            assertThat(named.text(SELECT)).isEqualTo("1");
            assertThat(pinned.text(SELECT)).isEqualTo("1");
            assertThatThrownBy(() -> named.at(byAddress).text(SELECT))
                    .isInstanceOf(UnsentException.class)
                    .hasMessageContaining("127.0.0.1");
        }
    }
}
