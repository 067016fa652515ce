package io.hapax.load.rig;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.net.httpserver.HttpExchange;
import io.hapax.load.rig.BlockingServer.Answer;
import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import io.hapax.types.TableSchema;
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

/**
 * Stands in for a ClickHouse that costs nothing, so that what is in front of it can be measured alone. It tallies and
 * discards the rows of the chosen tables, discards the dictionary's, and passes all else to a real engine. Thread-safe.
 *
 * <p>The gateway believes only what a table's parts show. So the sink answers its look with two made-up parts: one with
 * the rows since the last look, and one into which all earlier ones have merged.
 */
public final class Sink implements AutoCloseable {
    private static final Pattern INSERT = Pattern.compile("INSERT INTO (\\S+)(?: \\((.*)\\))? FORMAT (\\w+)");
    private static final String LOOK = "SELECT 'part'";
    private static final String CENSUS = "SELECT count(), uniqExact(_block_number) FROM ";
    private static final String LOST_BLOCKS = "SELECT count() > 0 OR now() >";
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
            if (statement.startsWith(LOOK) && statement.contains(about(table))) {
                return entry.getValue().look(exchange, body);
            }
            if (statement.startsWith(LOST_BLOCKS) && statement.contains(about(table))) {
                return Answer.ok("0\n");
            }
            if (statement.startsWith(CENSUS + table.quoted())) {
                return entry.getValue().census();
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
        private String emptyLook = "";
        private long commits;
        private Blocks older = new Blocks(1, 0, 0);
        private Blocks newer = older;

        Discarded(TableSchema schema) {
            this.schema = schema;
        }

        void add(String format, List<String> columns, byte[] body) {
            Contents added =
                    Contents.of(Tables.scan(format, schema, columns, body).keys());
            synchronized (this) {
                contents = contents.plus(added);
                commits++;
            }
        }

        synchronized Contents contents() {
            return contents;
        }

        /** The engine answers until there are rows, so the table's definition is shown as the guard has left it. */
        synchronized Answer look(HttpExchange exchange, byte[] body) throws IOException, InterruptedException {
            if (contents.rows() == 0) {
                Answer real = forward(engine, exchange, body);
                emptyLook = new String(real.body(), UTF_8);
                return real;
            }
            if (commits > newer.last) {
                older = new Blocks(1, newer.last, older.rows + newer.rows);
                newer = new Blocks(older.last + 1, commits, contents.rows() - older.rows);
            }
            return Answer.ok(emptyLook + older.asPart() + newer.asPart());
        }

        /** The gateway counts what lies in a new part that has merged. */
        synchronized Answer census() {
            return Answer.ok(newer.rows + "," + (newer.last - older.last) + "\n");
        }
    }

    /** A run of commits, one block each. */
    private record Blocks(long first, long last, long rows) {
        String asPart() {
            String name = "all_%d_%d_%d".formatted(first, last, last - first);
            return rows == 0
                    ? ""
                    : "part\t%s\tall\t%d\t%d\t%d\t%d\t%s\t[0,0]\n".formatted(name, first, last, first, rows, name);
        }
    }
}
