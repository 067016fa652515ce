package io.hapax.clickhouse;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.OutputStream;
import java.net.URLEncoder;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/** One statement for ClickHouse. It never changes: each method returns a copy. */
public final class Request {
    /** The name by which a query reads the rows given to {@link #withKeys}. */
    public static final String KEYS = "_hapax_keys";

    private static final Duration DEFAULT_TIMEOUT = Duration.ofSeconds(60);

    /** Writes the data that follows the statement. If it throws, the upload is cut, never ended. */
    @FunctionalInterface
    public interface Body {
        void writeTo(OutputStream out) throws IOException;
    }

    /** A body that never waits for a client, and so may be sent in large chunks. */
    @FunctionalInterface
    public interface BulkBody extends Body {}

    final String sql;
    private final Map<String, List<String>> parameters;
    final Map<String, String> headers;
    final @Nullable Credentials account;
    final @Nullable Body body;
    final Duration timeout;

    private Request(
            String sql,
            Map<String, List<String>> parameters,
            Map<String, String> headers,
            @Nullable Credentials account,
            @Nullable Body body,
            Duration timeout) {
        this.sql = sql;
        this.parameters = parameters;
        this.headers = headers;
        this.account = account;
        this.body = body;
        this.timeout = timeout;
    }

    /** Runs under the service account, and gives up after a minute of silence. */
    public static Request of(String sql) {
        return new Request(sql, Map.of(), Map.of(), null, null, DEFAULT_TIMEOUT);
    }

    /** Sets a URL parameter, such as a setting or {@code session_id}, replacing an earlier value. */
    public Request with(String name, String value) {
        return with(name, List.of(value));
    }

    /** Sets a parameter that may repeat, such as {@code role}. */
    public Request with(String name, List<String> values) {
        var merged = new LinkedHashMap<>(parameters);
        merged.put(name, List.copyOf(values));
        return new Request(sql, merged, headers, account, body, timeout);
    }

    public Request with(Map<String, String> further) {
        var merged = new LinkedHashMap<>(parameters);
        further.forEach((name, value) -> merged.put(name, List.of(value)));
        return new Request(sql, merged, headers, account, body, timeout);
    }

    public Request header(String name, String value) {
        var merged = new LinkedHashMap<>(headers);
        merged.put(name, value);
        return new Request(sql, parameters, merged, account, body, timeout);
    }

    public Request as(Credentials other) {
        return new Request(sql, parameters, headers, other, body, timeout);
    }

    /** With a body the statement travels in the URL, and ClickHouse joins the two by a newline. */
    public Request body(Body data) {
        return new Request(sql, parameters, headers, account, data, timeout);
    }

    public Request bulkBody(BulkBody data) {
        return body(data);
    }

    /** Sends the first bytes of the array along as an external table in RowBinary, which takes no grant. */
    public Request withKeys(String structure, byte[] rows, int length) {
        String boundary = UUID.randomUUID().toString();
        return with(KEYS + "_structure", structure)
                .with(KEYS + "_format", "RowBinary")
                .header("Content-Type", "multipart/form-data; boundary=" + boundary)
                .body(out -> {
                    out.write("--%s\r\nContent-Disposition: form-data; name=\"%s\"; filename=\"data\"\r\n\r\n"
                            .formatted(boundary, KEYS)
                            .getBytes(UTF_8));
                    out.write(rows, 0, length);
                    out.write(("\r\n--" + boundary + "--\r\n").getBytes(UTF_8));
                });
    }

    /** How long ClickHouse may neither take nor send a byte. */
    public Request timeout(Duration idle) {
        return new Request(sql, parameters, headers, account, body, idle);
    }

    String queryString() {
        var query = new StringJoiner("&", "?", "").setEmptyValue("");
        if (body != null && !sql.isEmpty()) {
            query.add("query=" + encode(sql));
        }
        parameters.forEach((name, values) -> values.forEach(value -> query.add(encode(name) + "=" + encode(value))));
        return query.toString();
    }

    private static String encode(String text) {
        return URLEncoder.encode(text, UTF_8);
    }
}
