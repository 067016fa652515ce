package io.hapax.testing;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.URI;
import java.net.URLEncoder;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublisher;
import java.net.http.HttpRequest.BodyPublishers;
import java.net.http.HttpResponse.BodyHandlers;
import java.time.Duration;
import java.util.Base64;
import java.util.LinkedHashMap;
import java.util.Map;

/**
 * A request to ClickHouse or to a gateway, built step by step. Immutable, so any step can be kept and shared.
 *
 * <pre>{@code
 * Http.to(url).as(Account.INSERTER).parameter("query", "INSERT INTO access.t FORMAT CSV").post("1,2\n")
 * }</pre>
 */
public final class Http {
    private static final Duration TIMEOUT = Duration.ofMinutes(2);
    private static final HttpClient CLIENT = HttpClient.newBuilder()
            .version(HttpClient.Version.HTTP_1_1)
            .proxy(HttpClient.Builder.NO_PROXY)
            .build();

    private final URI target;
    private final Map<String, String> parameters;
    private final Map<String, String> headers;

    private Http(URI target, Map<String, String> parameters, Map<String, String> headers) {
        this.target = target;
        this.parameters = parameters;
        this.headers = headers;
    }

    /** A request for the server's root, without credentials. */
    public static Http to(URI server) {
        return new Http(server.resolve("/"), Map.of(), Map.of());
    }

    /** The path starts with a slash and is sent as it is written. */
    public Http path(String path) {
        return new Http(target.resolve(path), parameters, headers);
    }

    /** Skips the test on a server without the tests' accounts. */
    public Http as(Account account) {
        Capability.ACCOUNTS.assume();
        return as(account.user(), account.password());
    }

    public Http as(String user, String password) {
        return header(
                "Authorization",
                "Basic " + Base64.getEncoder().encodeToString((user + ":" + password).getBytes(UTF_8)));
    }

    public Http parameter(String name, Object value) {
        return parameters(Map.of(name, value.toString()));
    }

    public Http parameters(Map<String, String> more) {
        return new Http(target, merge(parameters, more), headers);
    }

    public Http header(String name, String value) {
        return new Http(target, parameters, merge(headers, Map.of(name, value)));
    }

    /** The statement's result without its last line break, or an {@link AssertionError} with the server's message. */
    public String query(String sql) {
        return post(sql).orFail().text();
    }

    public Reply get() {
        return send("GET", BodyPublishers.noBody());
    }

    public Reply post(String body) {
        return post(body.getBytes(UTF_8));
    }

    public Reply post(byte[] body) {
        return send("POST", BodyPublishers.ofByteArray(body));
    }

    public Reply put(String body) {
        return send("PUT", BodyPublishers.ofString(body));
    }

    public Reply delete() {
        return send("DELETE", BodyPublishers.noBody());
    }

    /** Throws {@link UncheckedIOException} if no whole reply arrives. */
    public Reply send(String method, BodyPublisher body) {
        HttpRequest.Builder request =
                HttpRequest.newBuilder(uri()).timeout(TIMEOUT).method(method, body);
        headers.forEach(request::header);
        try {
            return new Reply(CLIENT.send(request.build(), BodyHandlers.ofByteArray()));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new IllegalStateException(e);
        }
    }

    private URI uri() {
        String query = parameters.entrySet().stream()
                .map(parameter -> encode(parameter.getKey()) + "=" + encode(parameter.getValue()))
                .collect(joining("&"));
        return query.isEmpty() ? target : URI.create(target + "?" + query);
    }

    private static String encode(String text) {
        return URLEncoder.encode(text, UTF_8).replace("+", "%20");
    }

    private static Map<String, String> merge(Map<String, String> first, Map<String, String> second) {
        Map<String, String> merged = new LinkedHashMap<>(first);
        merged.putAll(second);
        return merged;
    }
}
