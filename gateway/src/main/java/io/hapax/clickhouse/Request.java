package io.hapax.clickhouse;

import static java.net.URLEncoder.encode;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.streams.Upload;
import java.io.IOException;
import java.io.OutputStream;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** One statement for ClickHouse. Immutable: each method returns a copy. */
public final class Request {
    /** The name by which a query reads the rows given to {@link #withKeys}. */
    public static final String KEYS = "_hapax_keys";

    /** Writes the data that follows the statement. If it throws, the upload is aborted, so it never looks complete. */
    @FunctionalInterface
    public interface Body {
        void writeTo(OutputStream out) throws IOException;
    }

    String sql;
    private Map<String, List<String>> parameters = Map.of();
    Map<String, String> headers = Map.of();

    @Nullable
    Credentials account;

    @Nullable
    Body body;

    int chunkBytes = Upload.STREAM_CHUNK_BYTES;
    Duration timeout = Duration.ofSeconds(60);

    private Request(String sql) {
        this.sql = sql;
    }

    /** Runs under the service account, and gives up after a minute of silence. */
    public static Request of(String sql) {
        return new Request(sql);
    }

    private Request copy(Consumer<Request> change) {
        var copy = new Request(sql);
        copy.parameters = parameters;
        copy.headers = headers;
        copy.account = account;
        copy.body = body;
        copy.chunkBytes = chunkBytes;
        copy.timeout = timeout;
        change.accept(copy);
        return copy;
    }

    /** Sets a URL parameter, such as a setting or {@code session_id}, replacing an earlier value. */
    public Request with(String name, String value) {
        return with(name, List.of(value));
    }

    /** Sets a parameter that may repeat, such as {@code role}. */
    public Request with(String name, List<String> values) {
        return withParameters(all -> all.put(name, List.copyOf(values)));
    }

    public Request with(Map<String, String> further) {
        return further.isEmpty()
                ? this
                : withParameters(all -> further.forEach((name, value) -> all.put(name, List.of(value))));
    }

    private Request withParameters(Consumer<Map<String, List<String>>> change) {
        var all = new LinkedHashMap<>(parameters);
        change.accept(all);
        return copy(copy -> copy.parameters = all);
    }

    public Request header(String name, String value) {
        return headers(Map.of(name, value));
    }

    public Request headers(Map<String, String> further) {
        var all = new LinkedHashMap<>(headers);
        all.putAll(further);
        return copy(copy -> copy.headers = all);
    }

    public String sql() {
        return sql;
    }

    public Request withSql(String other) {
        return copy(copy -> copy.sql = other);
    }

    public Request as(Credentials other) {
        return copy(copy -> copy.account = other);
    }

    /** With a body the statement travels in the URL, and ClickHouse joins the two by a newline. */
    public Request body(Body data) {
        return copy(copy -> copy.body = data);
    }

    /** For a body that never waits for a client, and so may be sent in large chunks. */
    public Request bulkBody(Body data) {
        return body(data).copy(copy -> copy.chunkBytes = Upload.BULK_CHUNK_BYTES);
    }

    public Request withKeys(String structure, byte[] rows, int length) {
        return withKeys(structure, out -> out.write(rows, 0, length));
    }

    /** Sends RowBinary rows along as the external table {@link #KEYS}, which needs no grant. */
    public Request withKeys(String structure, Body rows) {
        var form = new Multipart().file(KEYS, rows);
        return with(KEYS + "_structure", structure)
                .with(KEYS + "_format", "RowBinary")
                .form(form);
    }

    public Request form(Multipart form) {
        return header("Content-Type", form.contentType()).body(form);
    }

    /** How long ClickHouse may neither take nor send a byte. */
    public Request timeout(Duration idle) {
        return copy(copy -> copy.timeout = idle);
    }

    String queryString() {
        var query = new StringJoiner("&", "?", "").setEmptyValue("");
        if (body != null && !sql.isEmpty()) {
            query.add("query=" + encode(sql, UTF_8));
        }
        parameters.forEach(
                (name, values) -> values.forEach(value -> query.add(encode(name, UTF_8) + "=" + encode(value, UTF_8))));
        return query.toString();
    }
}
