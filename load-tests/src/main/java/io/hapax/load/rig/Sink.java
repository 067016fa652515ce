package io.hapax.load.rig;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.net.httpserver.HttpExchange;
import io.hapax.clickhouse.Request;
import io.hapax.load.rig.BlockingServer.Answer;
import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import io.hapax.types.ColumnType;
import io.hapax.types.TableSchema;
import io.vertx.core.json.JsonArray;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.net.URI;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * Stands in for a ClickHouse that costs nothing, so that what is in front of it can be measured alone. It tallies and
 * discards the rows of the chosen tables, discards the dictionary's, and passes all else to a real engine. Thread-safe.
 *
 * <p>The gateway believes only what a table's parts show. So the sink answers its snapshots with two made-up parts: one with
 * the rows since the last snapshot, and one into which all earlier ones have merged.
 */
public final class Sink implements AutoCloseable {
    private static final Pattern INSERT = Pattern.compile("INSERT INTO (\\S+)(?: \\((.*)\\))? FORMAT (\\w+)");
    private static final String PARTS = "SELECT 'part'";
    static final String BLANK_LINE = "\r\n\r\n";
    private static final String INACTIVE = "AND NOT active";
    private static final String VISIBILITY = "SELECT listed.1 ";

    private static final String JSON_ROWS = "\"data\":[";
    private static final Set<String> HOP_HEADERS =
            Set.of("connection", "content-length", "date", "expect", "host", "keep-alive", "transfer-encoding");

    private final Endpoint engine;
    private final BlockingServer server;
    private final Map<TableName, Discarded> tables = new ConcurrentHashMap<>();

    public Sink(Endpoint engine) throws IOException {
        this.engine = engine;
        this.server = new BlockingServer(0, this::handle);
    }

    public Endpoint endpoint() {
        return engine.onPort(server.port());
    }

    /** From now on the rows for this table, which must be empty, are tallied and dropped. */
    public void discard(TableName table, TableSchema schema) {
        tables.put(table, new Discarded(schema));
    }

    public Contents contents(TableName table) {
        Discarded discarded = tables.get(table);
        return discarded == null ? Contents.NONE : discarded.contents();
    }

    private Answer handle(HttpExchange exchange, byte[] body) throws IOException, InterruptedException {
        String query = BlockingServer.query(exchange);
        if (query.startsWith("INSERT INTO hapax.dictionary")) {
            return Answer.ok("");
        }
        Matcher insert = INSERT.matcher(query);
        boolean isInsert = insert.matches() && body.length > 0;
        String statement = query.isEmpty() ? new String(body, 0, Math.min(body.length, 4096), UTF_8) : query;
        for (var entry : tables.entrySet()) {
            TableName table = entry.getKey();
            if (isInsert && insert.group(1).equals(table.quoted())) {
                String list = insert.group(2);
                List<String> columns = list == null
                        ? List.of()
                        : Arrays.asList(list.replace("`", "").split(", ", -1));
                entry.getValue().add(insert.group(3), columns, body);
                return Answer.ok("");
            }
            if (statement.startsWith(PARTS) && statement.contains(about(table)) && !statement.contains(INACTIVE)) {
                return entry.getValue().snapshot(exchange, body);
            }
            if (query.contains(" FROM " + table.quoted() + " WHERE ") && query.contains(" IN " + Request.KEYS)) {
                return entry.getValue().findAll(body);
            }
            boolean empty = statement.startsWith(PARTS) || statement.startsWith(VISIBILITY);
            if (empty && statement.contains(about(table))) {
                return Answer.ok("");
            }
        }
        return forward(engine, exchange, body);
    }

    private static String about(TableName table) {
        return Sql.literal(table.database()) + " AND table = " + Sql.literal(table.table());
    }

    static Answer forward(Endpoint engine, HttpExchange exchange, byte[] body)
            throws IOException, InterruptedException {
        var request = HttpRequest.newBuilder(
                        URI.create(engine.url() + exchange.getRequestURI().toString()))
                .method(exchange.getRequestMethod(), HttpRequest.BodyPublishers.ofByteArray(body));
        exchange.getRequestHeaders().forEach((name, values) -> {
            if (isEndToEnd(name)) {
                values.forEach(value -> request.header(name, value));
            }
        });
        HttpResponse<byte[]> response = Endpoint.HTTP.send(request.build(), HttpResponse.BodyHandlers.ofByteArray());
        response.headers().map().forEach((name, values) -> {
            if (isEndToEnd(name)) {
                exchange.getResponseHeaders().put(name, values);
            }
        });
        return new Answer(response.statusCode(), response.body());
    }

    private static boolean isEndToEnd(String header) {
        return HOP_HEADERS.stream().noneMatch(header::equalsIgnoreCase);
    }

    @Override
    public void close() {
        server.close();
    }

    private final class Discarded {
        private final TableSchema schema;
        private Contents contents = Contents.NONE;
        private String emptySnapshot = "";
        private long commits;
        private Blocks older = new Blocks(1, 0, 0);
        private Blocks newer = older;

        Discarded(TableSchema schema) {
            this.schema = schema;
        }

        void add(String format, List<String> columns, byte[] body) {
            Contents added = Contents.of(Tables.scan(
                            format.equals("JSON") ? "JSONEachRow" : format,
                            schema,
                            columns,
                            format.equals("JSON") ? rowsOf(body) : body)
                    .keys());
            synchronized (this) {
                contents = contents.plus(added);
                commits++;
            }
        }

        private static byte[] rowsOf(byte[] json) {
            int start = new String(json, 0, Math.min(json.length, 4096), ISO_8859_1).indexOf(JSON_ROWS)
                    + JSON_ROWS.length();
            return Arrays.copyOfRange(json, start, json.length - "]}".length());
        }

        /** The gateway asks only about keys that it has sent. */
        Answer findAll(byte[] multipart) {
            String text = new String(multipart, ISO_8859_1);
            int end = text.lastIndexOf("\r\n--");
            List<ColumnType> types = schema.keyColumns().stream()
                    .map(column -> ColumnType.parse(column.type()))
                    .toList();
            var found = new ByteArrayOutputStream();
            for (int at = text.indexOf(BLANK_LINE) + BLANK_LINE.length(); at < end; ) {
                int start = at;
                for (ColumnType type : types) {
                    at = type.skipBinary(multipart, at, end);
                }
                found.writeBytes(new byte[Long.BYTES]);
                found.write(multipart, start, at - start);
            }
            return new Answer(200, found.toByteArray());
        }

        synchronized Contents contents() {
            return contents;
        }

        /** The engine answers until there are rows, so the table's definition is shown as the guard has left it. */
        synchronized Answer snapshot(HttpExchange exchange, byte[] body) throws IOException, InterruptedException {
            if (contents.rows() == 0) {
                Answer real = forward(engine, exchange, body);
                emptySnapshot = new String(real.body(), UTF_8);
                return real;
            }
            if (commits > newer.last) {
                older = new Blocks(1, newer.last, older.rows + newer.rows);
                newer = new Blocks(older.last + 1, commits, contents.rows() - older.rows);
            }
            return Answer.ok(emptySnapshot + older.asPart() + newer.asPart());
        }
    }

    /** A run of commits, one block each. */
    private record Blocks(long first, long last, long rows) {
        String asPart() {
            String name = "all_%d_%d_%d".formatted(first, last, last - first);
            return rows == 0
                    ? ""
                    : JsonArray.of(
                                    "part",
                                    Stream.of(name, "all", first, last, first, rows, name, 0, 0, 0, 0)
                                            .map(String::valueOf)
                                            .toList())
                            + "\n";
        }
    }
}
