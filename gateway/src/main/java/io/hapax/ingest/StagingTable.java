package io.hapax.ingest;

import static java.util.stream.Collectors.joining;

import io.hapax.clickhouse.ClickHouse;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.clickhouse.Reply;
import io.hapax.clickhouse.Request;
import io.hapax.clickhouse.TemporarySession;
import io.hapax.rows.InsertFormat;
import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import io.hapax.types.Column;
import io.hapax.types.TableSchema;
import io.vertx.core.json.JsonObject;
import java.io.BufferedInputStream;
import java.io.Closeable;
import java.io.IOException;
import java.io.InputStream;
import java.nio.channels.Channels;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.roaringbitmap.RoaringBitmap;

/**
 * A temporary copy of a table's structure, in which ClickHouse parses rows and computes their defaults. It lives in a
 * session of the service account, which is closed afterwards or expires. Only data goes in, never a sender's SQL. For one
 * thread.
 */
final class StagingTable implements Closeable {
    private static final Pattern TEMPORARY_NAME =
            Pattern.compile("_temporary_and_external_tables\\.\\S+( \\([0-9a-f-]{36}\\))?");

    private static final Map<String, String> ALL_ROWS_IN_ORDER = Map.of(
            "async_insert",
            "0",
            "max_insert_threads",
            "1",
            "input_format_parquet_preserve_order",
            "1",
            // The blocks come back as they were stored, and each should fit a buffer.
            "max_insert_block_size",
            "65536",
            "min_insert_block_size_rows",
            "8192",
            "input_format_allow_errors_num",
            "0",
            "input_format_allow_errors_ratio",
            "0",
            "input_format_values_interpret_expressions",
            "0",
            "input_format_values_deduce_templates_of_expressions",
            "0");

    private final ClickHouse clickHouse;
    private final TableName like;
    private final TemporarySession session;
    private final String table;
    private final boolean inMemory;
    private final boolean mayHoldTimes;
    private @Nullable Reply reading;

    private StagingTable(
            ClickHouse clickHouse,
            TableName like,
            TemporarySession session,
            String table,
            boolean inMemory,
            boolean mayHoldTimes) {
        this.clickHouse = clickHouse;
        this.like = like;
        this.session = session;
        this.table = table;
        this.inMemory = inMemory;
        this.mayHoldTimes = mayHoldTimes;
    }

    /** @param small whether the rows are few enough for ClickHouse's memory */
    static StagingTable like(ClickHouse clickHouse, Insert insert, TableSchema schema, boolean small)
            throws IOException {
        TableName like = insert.sink().table();
        var staging = new StagingTable(
                clickHouse,
                like,
                new TemporarySession(clickHouse),
                "_hapax_staging",
                small,
                Column.mayHoldTimes(schema.columns()));
        staging.create(insert.isUpsert() ? "(" + Insert.structure(schema.columns()) + ")" : "AS " + like.quoted());
        return staging;
    }

    /** Another table in the same session. Closing this one drops both. */
    StagingTable beside(String name, String columns) throws IOException {
        var other = new StagingTable(clickHouse, like, session, table + "_" + name, inMemory, mayHoldTimes);
        other.create("(" + columns + ")");
        return other;
    }

    /**
     * Has ClickHouse parse the rows, and returns their number if its reply tells. Throws its own error for a malformed row.
     *
     * @param pins settings that override the format's
     */
    OptionalLong insert(InsertFormat format, Map<String, String> pins, Request.Body rows) throws IOException {
        String columns = format.columns().isEmpty() ? "" : " (" + Sql.identifiers(format.columns()) + ")";
        Request request = inSession("INSERT INTO " + table + columns + " FORMAT " + Sql.identifier(format.name()))
                .with(format.clickHouseSettings())
                .with(ALL_ROWS_IN_ORDER)
                .with(pins)
                .with("wait_end_of_query", "1")
                // Nothing is read during the upload, so progress headers would in time fill the socket.
                .with("send_progress_in_http_headers", "0")
                .body(out -> {
                    Channels.newChannel(out).write(format.header().duplicate());
                    rows.writeTo(out);
                });
        try (Reply reply = clickHouse.send(mayHoldTimes ? keepingTimesWhole(request, format) : request)) {
            reply.body().readAllBytes();
            return reply.header("X-ClickHouse-Summary").stream()
                    .flatMap(summary -> Stream.ofNullable(new JsonObject(summary).getString("written_rows")))
                    .mapToLong(Long::parseLong)
                    .findFirst();
        } catch (ClickHouseException e) {
            String message =
                    TEMPORARY_NAME.matcher(e.getMessage()).replaceAll(Matcher.quoteReplacement(like.toString()));
            throw new ClickHouseException(e.code(), e.status(), message);
        }
    }

    /** A streamed body may be too large to be read ahead. Under a header it cannot begin with a time. */
    private Request keepingTimesWhole(Request insert, InsertFormat format) {
        Request whole = insert.keepingTimesWhole();
        return !inMemory && format.header().hasRemaining() ? whole.startingAfter(1) : whole;
    }

    private void create(String structure) throws IOException {
        String sql = table + " " + structure + " ENGINE = ";
        Ingest.asService(() -> {
            try {
                return session.createTable(sql + (inMemory ? "Memory" : "StripeLog"));
            } catch (ClickHouseException e) {
                // StripeLog cannot hold a JSON or Dynamic column, and needs a grant of its own.
                if (inMemory || !e.is(ErrorCode.ILLEGAL_COLUMN, ErrorCode.ACCESS_DENIED)) {
                    throw e;
                }
                return session.createTable(sql + "Memory");
            }
        });
    }

    /** Inserts all rows into the table that this one is like, with the format's columns and settings. */
    void copyToTable(InsertFormat format) throws IOException {
        String columns = Sql.identifiers(format.columns());
        String sql = "INSERT INTO " + like.quoted() + " (" + columns + ") SELECT " + columns + " FROM " + table;
        clickHouse.text(inSession(sql).with(format.clickHouseSettings()));
    }

    /** How many rows meet each of the conditions. */
    long[] count(List<String> conditions) throws IOException {
        String sql = conditions.stream()
                .map(condition -> "countIf(ifNull(" + condition + ", 0))")
                .collect(joining(", ", "SELECT ", " FROM " + table + " FORMAT TSV"));
        String counts = Ingest.asService(() -> clickHouse.text(inSession(sql)));
        return Arrays.stream(counts.split("\t", -1)).mapToLong(Long::parseLong).toArray();
    }

    /** For each of the conditions, the rows that meet it, counted from 0. */
    List<RoaringBitmap> find(List<String> conditions) throws IOException {
        String flags = conditions.stream()
                .map(condition -> "toUInt8(ifNull(" + condition + ", 0))")
                .collect(joining(", "));
        Request request = inSession("SELECT " + flags + " FROM " + table + " FORMAT RowBinary");
        List<RoaringBitmap> found =
                conditions.stream().map(any -> new RoaringBitmap()).toList();
        try (Reply reply = Ingest.asService(() -> clickHouse.send(request.with("max_threads", "1")))) {
            var in = new BufferedInputStream(reply.body());
            long index = 0;
            for (int flag = in.read(); flag >= 0; flag = in.read(), index++) {
                if (flag != 0) {
                    found.get((int) (index % found.size())).add((int) (index / found.size()));
                }
            }
        }
        return found;
    }

    /** The rows in their order, for {@link ConvertedRows}. */
    InputStream read(TableSchema schema) throws IOException {
        return select(encoded(schema.key()) + ", " + encoded(ConvertedRows.columns(schema)), "RowBinary");
    }

    /** The same as Native blocks, which ClickHouse writes many times faster. */
    InputStream readNative(TableSchema schema) throws IOException {
        return select(Sql.identifiers(ConvertedRows.columns(schema)), "Native");
    }

    private InputStream select(String columns, String format) throws IOException {
        String sql = "SELECT " + columns + " FROM " + table + " FORMAT " + format;
        Reply reply = Ingest.asService(() -> clickHouse.send(inSession(sql)
                .with(Map.of(
                        "max_threads",
                        "1",
                        "close_session",
                        "1",
                        "output_format_native_encode_types_in_binary_format",
                        "0"))));
        reading = reply;
        return reply.body();
    }

    /** Not formatRowNoNewline, which drops a last byte that happens to be 10. */
    private static String encoded(List<String> columns) {
        return "formatRow('RowBinary', " + Sql.identifiers(columns) + ")";
    }

    private Request inSession(String sql) {
        return session.bind(Request.of(sql));
    }

    @Override
    public void close() {
        if (reading != null) {
            reading.close();
        } else {
            session.close();
        }
    }
}
