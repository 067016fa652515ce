package io.hapax.cli;

import java.io.IOException;
import java.net.URI;
import java.net.URLEncoder;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublishers;
import java.net.http.HttpResponse;
import java.nio.charset.StandardCharsets;

/** Talks to a gateway as any user's program would. */
final class GatewayClient {
    private final HttpClient http =
            HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
    private final URI url;

    GatewayClient(URI url) {
        this.url = url;
    }

    String query(String sql) throws IOException, InterruptedException {
        return send("POST", "/", sql);
    }

    void insert(String table, String jsonLines) throws IOException, InterruptedException {
        String sql = "INSERT INTO " + table + " FORMAT JSONEachRow";
        send("POST", "/?query=" + URLEncoder.encode(sql, StandardCharsets.UTF_8), jsonLines);
    }

    String send(String method, String path, String body) throws IOException, InterruptedException {
        var request = HttpRequest.newBuilder(url.resolve(path)).method(method, BodyPublishers.ofString(body));
        HttpResponse<String> reply = http.send(request.build(), HttpResponse.BodyHandlers.ofString());
        if (reply.statusCode() >= 300) {
            throw new IOException(reply.body().strip());
        }
        return reply.body().strip();
    }
}
