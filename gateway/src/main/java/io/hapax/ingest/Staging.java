package io.hapax.ingest;

import io.hapax.clickhouse.ClickHouse;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.Reply;
import io.hapax.clickhouse.Request;
import io.hapax.rows.Shape;
import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import io.hapax.types.TableSchema;
import io.vertx.core.json.JsonObject;
import java.io.Closeable;
import java.io.IOException;
import java.io.InputStream;
import java.nio.channels.Channels;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A temporary table like a guarded one, in which ClickHouse parses rows and computes their defaults. It lives in a
 * session of the service account, which is closed afterwards, or expires if that fails. Only data goes in, never SQL.
 * For one thread.
 */
final class Staging implements Closeable {
    private static final Logger LOG = LoggerFactory.getLogger(Staging.class);
    private static final int ILLEGAL_COLUMN = 44;
    private static final int ACCESS_DENIED = 497;
    private static final String TABLE = "_hapax_staging";
    private static final Duration TIMEOUT = Duration.ofMinutes(10);

    /** The guarded table has passed these checks, or was excused. */
    private static final Map<String, String> ANY_COLUMN = Map.of(
            "allow_suspicious_low_cardinality_types", "1",
            "allow_suspicious_fixed_string_types", "1",
            "allow_suspicious_variant_types", "1",
            "allow_suspicious_codecs", "1");

    private static final Map<String, String> ALL_ROWS_IN_ORDER = Map.of(
            "async_insert", "0",
            "max_insert_threads", "1",
            "input_format_allow_errors_num", "0",
            "input_format_allow_errors_ratio", "0",
            "input_format_values_interpret_expressions", "0",
            "input_format_values_deduce_templates_of_expressions", "0");

    private final ClickHouse clickHouse;
    private final TableName like;
    private final String session = "hapax-staging-" + UUID.randomUUID();
    private @Nullable Reply reading;

    Staging(ClickHouse clickHouse, TableName like) {
        this.clickHouse = clickHouse;
        this.like = like;
    }

    /** Has ClickHouse parse the rest of the window. Throws ClickHouse's own error for a malformed row. */
    void fill(Shape shape, Window rows) throws IOException {
        Ingest.asService(() -> rows.ended() ? create("Memory") : createOnDisk());
        clickHouse.text(insert(shape, Map.of(), out -> rows.rest().transferTo(out)));
    }

    /** In place of {@link #fill}, for any number of {@link #add}. */
    void createInMemory() throws IOException {
        Ingest.asService(() -> create("Memory"));
    }

    /** Returns the number of rows in the body. One that ClickHouse refuses adds none. */
    long add(Shape shape, Map<String, String> pins, Request.Body rows) throws IOException {
        // The summary is final only if the reply waits for the end.
        try (Reply reply = clickHouse.send(insert(shape, pins, rows).with("wait_end_of_query", "1"))) {
            reply.body().readAllBytes();
            String summary = reply.header("X-ClickHouse-Summary")
                    .orElseThrow(() -> new IOException("ClickHouse's reply has no X-ClickHouse-Summary"));
            return Long.parseLong(new JsonObject(summary).getString("written_rows"));
        }
    }

    private Request insert(Shape shape, Map<String, String> pins, Request.Body rows) {
        String columns = shape.columns().isEmpty() ? "" : " (" + Sql.identifiers(shape.columns()) + ")";
        String sql = "INSERT INTO " + TABLE + columns + " FORMAT " + Sql.identifier(shape.format());
        return inSession(sql)
                .with(shape.settings())
                .with(ALL_ROWS_IN_ORDER)
                .with(pins)
                .body(out -> {
                    Channels.newChannel(out).write(shape.header().duplicate());
                    rows.writeTo(out);
                });
    }

    private String createOnDisk() throws IOException {
        try {
            return create("StripeLog");
        } catch (ClickHouseException e) {
            // The engine holds no JSON or Dynamic column, and takes a grant of its own.
            if (e.code() != ILLEGAL_COLUMN && e.code() != ACCESS_DENIED) {
                throw e;
            }
            return create("Memory");
        }
    }

    private String create(String engine) throws IOException {
        String sql = "CREATE TEMPORARY TABLE " + TABLE + " AS " + like.quoted() + " ENGINE = " + engine;
        return clickHouse.text(inSession(sql).with(ANY_COLUMN));
    }

    /** The rows in their order, for {@link ConvertedRows}. */
    InputStream read(TableSchema schema) throws IOException {
        String sql = "SELECT " + encoded(schema.key()) + ", " + encoded(ConvertedRows.columns(schema)) + " FROM "
                + TABLE + " FORMAT RowBinary";
        Reply reply = Ingest.asService(
                () -> clickHouse.send(inSession(sql).with("max_threads", "1").with("close_session", "1")));
        reading = reply;
        return reply.body();
    }

    /** Not formatRowNoNewline, which drops a last byte that happens to be 10. */
    private static String encoded(List<String> columns) {
        return "formatRow('RowBinary', " + Sql.identifiers(columns) + ")";
    }

    private Request inSession(String sql) {
        return Request.of(sql)
                .with("session_id", session)
                .with("session_timeout", "60")
                .timeout(TIMEOUT);
    }

    @Override
    public void close() {
        if (reading != null) {
            reading.close();
            return;
        }
        try {
            clickHouse.text(inSession("SELECT 1").with("close_session", "1").timeout(Duration.ofSeconds(5)));
        } catch (IOException e) {
            LOG.debug("Left the session {} to expire: {}", session, e.getMessage());
        }
    }
}
