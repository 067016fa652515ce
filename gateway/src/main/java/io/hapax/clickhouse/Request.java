package io.hapax.clickhouse;

import static java.net.URLEncoder.encode;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.compress.TextBlockOutput;
import java.io.IOException;
import java.io.OutputStream;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.OptionalInt;
import java.util.StringJoiner;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** One statement for ClickHouse. Immutable: each method returns a copy. */
public final class Request {
    /** The name by which a query reads the rows given to {@link #withKeys}. */
    public static final String KEYS = "_hapax_keys";

    /** ClickHouse's default, which a statement that starts early restores for its views. */
    private static final int MAX_QUERY_SIZE = 256 << 10;

    /** More than a commit can hold. */
    private static final int READ_AHEAD_BYTES = 64 << 20;

    /** Writes the data that follows the statement. If it throws, the upload is aborted, so it never looks complete. */
    @FunctionalInterface
    public interface Body {
        void writeTo(OutputStream out) throws IOException;
    }

    private String sql;
    private Map<String, List<String>> parameters = Map.of();
    Map<String, String> headers = Map.of();

    @Nullable
    Credentials account;

    private @Nullable Body body;

    private OptionalInt bytesBeforeStart = OptionalInt.empty();
    private boolean keepsTimesWhole;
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
        copy.bytesBeforeStart = bytesBeforeStart;
        copy.keepsTimesWhole = keepsTimesWhole;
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

    /** Has an INSERT that ends in its FORMAT clause start after so many bytes of its body, and not after 256 KiB. */
    public Request startingAfter(int bytes) {
        return copy(copy -> copy.bytesBeforeStart = OptionalInt.of(bytes));
    }

    /**
     * For an INSERT of rows that may hold a {@code Time}, which ClickHouse cannot parse across two of its read buffers.
     * It is made to read the body into one before it starts. If it must start early, the body is sent in blocks
     * instead, and must not begin with a time.
     */
    public Request keepingTimesWhole() {
        return with("max_query_size", String.valueOf(READ_AHEAD_BYTES)).copy(copy -> copy.keepsTimesWhole = true);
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

    void writeBody(OutputStream upload) throws IOException {
        if (body == null) {
            upload.write(sql.getBytes(UTF_8));
        } else if (keepsTimesWhole && bytesBeforeStart.isPresent()) {
            var blocks = new TextBlockOutput(upload);
            body.writeTo(blocks);
            blocks.flush();
        } else {
            body.writeTo(upload);
        }
    }

    String queryString() {
        if (bytesBeforeStart.isEmpty()) {
            return encodeParameters();
        }
        int format = sql.lastIndexOf(" FORMAT ");
        String early =
                sql.substring(0, format) + " SETTINGS max_query_size = " + MAX_QUERY_SIZE + sql.substring(format);
        // ClickHouse starts once it has read one byte more than this, and a newline follows the SQL.
        int size = early.getBytes(UTF_8).length + bytesBeforeStart.getAsInt();
        return withSql(early)
                .with("max_query_size", String.valueOf(size))
                .with(keepsTimesWhole ? Map.of("decompress", "1") : Map.of())
                .encodeParameters();
    }

    private String encodeParameters() {
        var query = new StringJoiner("&", "?", "").setEmptyValue("");
        if (body != null && !sql.isEmpty()) {
            query.add("query=" + encode(sql, UTF_8));
        }
        parameters.forEach(
                (name, values) -> values.forEach(value -> query.add(encode(name, UTF_8) + "=" + encode(value, UTF_8))));
        return query.toString();
    }
}
