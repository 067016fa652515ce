package io.hapax.load.rig;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.clickhouse.Credentials;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.URI;
import java.net.URLEncoder;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublishers;
import java.net.http.HttpResponse;
import java.net.http.HttpResponse.BodyHandlers;
import java.time.Duration;
import java.util.Map;

/** Anything that speaks ClickHouse's HTTP interface: the engine, the gateway, a peer or the sink. */
public record Endpoint(URI url, Credentials account) {
    static final HttpClient HTTP =
            HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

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

    /** Something else on this machine that takes the same account. */
    public Endpoint onPort(int port) {
        return new Endpoint(URI.create("http://127.0.0.1:" + port), account);
    }

    public static String pathOf(String sql) {
        return "/?query=" + URLEncoder.encode(sql, UTF_8);
    }

    public String query(String sql) throws IOException, InterruptedException {
        return new String(bytes(sql), UTF_8).strip();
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

    private InputStream open(String method, String path, Map<String, String> headers, byte[] body)
            throws IOException, InterruptedException {
        var request = HttpRequest.newBuilder(URI.create(url + path))
                .method(method, BodyPublishers.ofByteArray(body))
                .timeout(Duration.ofMinutes(2));
        account.headers().forEach(request::header);
        headers.forEach(request::header);
        HttpResponse<InputStream> response = HTTP.send(request.build(), BodyHandlers.ofInputStream());
        if (response.statusCode() != 200) {
            try (InputStream answer = response.body()) {
                throw new IOException(response.statusCode() + " " + new String(answer.readAllBytes(), UTF_8));
            }
        }
        return response.body();
    }
}
