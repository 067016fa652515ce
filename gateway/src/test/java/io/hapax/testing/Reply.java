package io.hapax.testing;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.net.http.HttpHeaders;
import java.net.http.HttpResponse;

/** What a server answered. */
public final class Reply {
    private final HttpResponse<byte[]> response;

    Reply(HttpResponse<byte[]> response) {
        this.response = response;
    }

    public int status() {
        return response.statusCode();
    }

    public HttpHeaders headers() {
        return response.headers();
    }

    /** The header's first value, or the empty string. */
    public String header(String name) {
        return headers().firstValue(name).orElse("");
    }

    public byte[] body() {
        return response.body();
    }

    /** The body without its last line break. */
    public String text() {
        String text = new String(body(), UTF_8);
        return text.endsWith("\n") ? text.substring(0, text.length() - 1) : text;
    }

    /** ClickHouse's error code, or 0. */
    public int exceptionCode() {
        return (int) headers().firstValueAsLong("X-ClickHouse-Exception-Code").orElse(0);
    }

    /** This reply, or an {@link AssertionError} if it reports a failure. */
    public Reply orFail() {
        if (status() != 200 || exceptionCode() != 0) {
            throw new AssertionError(this + "\nfrom " + response.request());
        }
        return this;
    }

    @Override
    public String toString() {
        return "HTTP " + status() + ": " + text();
    }
}
