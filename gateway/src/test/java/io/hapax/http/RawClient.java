package io.hapax.http;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.hapax.clickhouse.Credentials;
import io.hapax.testing.GatewayCalls;
import java.io.EOFException;
import java.io.IOException;
import java.net.Socket;
import java.net.URI;
import java.util.List;
import java.util.concurrent.Callable;

/** A chunked POST that the test sends piece by piece, and may cut. */
final class RawClient implements AutoCloseable {
    private final Socket socket;

    /** Returns once the server has begun on the request. */
    RawClient(URI server, Credentials account, String target) throws IOException {
        socket = new Socket(server.getHost(), server.getPort());
        socket.setSoTimeout(60_000);
        write("POST " + target + " HTTP/1.1\r\nTransfer-Encoding: chunked\r\nExpect: 100-continue\r\n"
                + "Host: localhost\r\nAuthorization: " + account.headers().get("Authorization") + "\r\n\r\n");
        assertThat(head()).startsWith("HTTP/1.1 100");
    }

    RawClient(GatewayCalls gateway, String target) throws IOException {
        this(
                gateway.url(),
                new Credentials(gateway.engine().user(), gateway.engine().password()),
                target);
    }

    /** Begins the same request twice, expects one to be refused with the code, and returns the one that is running. */
    static RawClient race(Callable<RawClient> begin, String firstBytes, int code) throws Exception {
        List<RawClient> both = List.of(begin.call(), begin.call());
        for (RawClient client : both) {
            client.send(firstBytes);
        }
        await().until(() -> both.get(0).isAnswered() || both.get(1).isAnswered());
        int refused = both.get(0).isAnswered() ? 0 : 1;
        try (RawClient loser = both.get(refused)) {
            assertThat(loser.head()).contains("Exception-Code: " + code);
        }
        return both.get(1 - refused);
    }

    private boolean isAnswered() throws IOException {
        return socket.getInputStream().available() > 0;
    }

    void send(String text) throws IOException {
        write(Integer.toHexString(text.length()) + "\r\n" + text + "\r\n");
    }

    /** Ends the body, and returns the head of the reply. */
    String finish() throws IOException {
        send("");
        return head();
    }

    String head() throws IOException {
        var head = new StringBuilder();
        while (head.indexOf("\r\n\r\n") < 0) {
            int next = socket.getInputStream().read();
            if (next < 0) {
                throw new EOFException(head.toString());
            }
            head.append((char) next);
        }
        return head.toString();
    }

    /** All that arrives until the server closes the connection. */
    String rest() throws IOException {
        return new String(socket.getInputStream().readAllBytes(), ISO_8859_1);
    }

    private void write(String text) throws IOException {
        socket.getOutputStream().write(text.getBytes(ISO_8859_1));
    }

    @Override
    public void close() throws IOException {
        socket.close();
    }
}
