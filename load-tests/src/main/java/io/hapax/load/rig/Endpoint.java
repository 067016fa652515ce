package io.hapax.load.rig;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.clickhouse.Credentials;
import io.hapax.sql.TableName;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.HttpURLConnection;
import java.net.InetAddress;
import java.net.Proxy;
import java.net.ServerSocket;
import java.net.URI;
import java.net.URLEncoder;
import java.time.Duration;
import java.util.Map;

/** Anything that speaks ClickHouse's HTTP interface: the engine, the gateway or a peer. */
public record Endpoint(URI url, Credentials account) {

    private static final int BUFFERED_BYTES = 64 << 10;
    private static final String USER = "HAPAX_CLICKHOUSE_USER";
    private static final String PASSWORD = "HAPAX_CLICKHOUSE_PASSWORD";

    public static int freePort() throws IOException {
        try (var socket = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            return socket.getLocalPort();
        }
    }

    /** With the account that {@link #environment} handed to this process. */
    public static Endpoint inherited(URI url) {
        Map<String, String> environment = System.getenv();
        return new Endpoint(
                url,
                new Credentials(environment.getOrDefault(USER, "default"), environment.getOrDefault(PASSWORD, "")));
    }

    public Map<String, String> environment() {
        return Map.of(USER, account.user(), PASSWORD, account.password());
    }

    /** Another port on this machine, with the same account. */
    public Endpoint onPort(int port) {
        return new Endpoint(URI.create("http://127.0.0.1:" + port), account);
    }

    public static String pathOf(String sql) {
        return "/?query=" + URLEncoder.encode(sql, UTF_8);
    }

    /** A synchronous insert is a plain one's fastest in large batches, and the only kind that all engines here have. */
    public static String insertPath(TableName table, String format) {
        return pathOf("INSERT INTO " + table.quoted() + " FORMAT " + format) + "&async_insert=0";
    }

    public String query(String sql) throws IOException, InterruptedException {
        return new String(bytes(sql), UTF_8).strip();
    }

    public long count(TableName table) throws IOException, InterruptedException {
        return Long.parseLong(query("SELECT count() FROM " + table.quoted()));
    }

    public byte[] bytes(String sql) throws IOException, InterruptedException {
        return send("POST", "/", Map.of(), sql.getBytes(UTF_8));
    }

    /** Reads the answer without keeping it, and returns its size. */
    public long drain(String sql) throws IOException, InterruptedException {
        try (InputStream answer = open("POST", "/", Map.of(), sql.getBytes(UTF_8))) {
            return answer.transferTo(OutputStream.nullOutputStream());
        }
    }

    /** Any status but 200 is an exception. */
    public byte[] send(String method, String path, Map<String, String> headers, byte[] body)
            throws IOException, InterruptedException {
        try (InputStream answer = open(method, path, headers, body)) {
            return answer.readAllBytes();
        }
    }

    /** It writes the body straight to the socket, so that the client takes little of the cores that it shares. */
    private InputStream open(String method, String path, Map<String, String> headers, byte[] body) throws IOException {
        var request = (HttpURLConnection) URI.create(url + path).toURL().openConnection(Proxy.NO_PROXY);
        request.setRequestMethod(method);
        request.setReadTimeout((int) Duration.ofMinutes(2).toMillis());
        request.setRequestProperty("Content-Type", "application/json");
        request.setRequestProperty("Accept", "*/*");
        account.headers().forEach(request::setRequestProperty);
        headers.forEach(request::setRequestProperty);
        if (!method.equals("GET")) {
            request.setDoOutput(true);
            // Before it streams on a kept connection, the JDK waits a millisecond to see whether that is still open.
            if (body.length > BUFFERED_BYTES) {
                request.setFixedLengthStreamingMode(body.length);
            }
            try (OutputStream out = request.getOutputStream()) {
                out.write(body);
            }
        }
        if (request.getResponseCode() != 200) {
            try (InputStream error = request.getErrorStream()) {
                throw new IOException(request.getResponseCode() + " "
                        + (error == null ? "" : new String(error.readAllBytes(), UTF_8)));
            }
        }
        return request.getInputStream();
    }
}
