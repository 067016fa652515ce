package io.hapax.store;

import io.hapax.clickhouse.ClickHouse;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.Request;
import io.hapax.guard.Session;
import io.hapax.guard.UnavailableException;
import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import io.vertx.core.json.JsonArray;
import java.io.IOException;
import java.net.URI;
import java.time.Duration;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.UUID;

/**
 * The way to one server of a {@link Site} at a time, with the settings that keep the service account's profile from
 * changing what the gateway's statements mean.
 */
record Backend(ClickHouse http, Catalog catalog, Site site) {

    static final int SESSION_NOT_FOUND = 372;
    static final int SESSION_IS_LOCKED = 373;

    /** The most that a server allows by default. A session that expires all the same costs one fence. */
    private static final String SESSION_SECONDS = "3600";

    private static final Duration SYNC_PATIENCE = Duration.ofSeconds(10);

    /** A read sees every stored row, as it is stored. */
    private static final Map<String, String> READ = Map.ofEntries(
            Map.entry("use_query_cache", "0"),
            Map.entry("use_query_condition_cache", "0"),
            Map.entry("final", "0"),
            Map.entry("limit", "0"),
            Map.entry("offset", "0"),
            Map.entry("max_result_rows", "0"),
            Map.entry("max_result_bytes", "0"),
            Map.entry("max_rows_to_read", "0"),
            Map.entry("max_bytes_to_read", "0"),
            Map.entry("max_execution_time", "0"),
            Map.entry("max_query_size", String.valueOf(64 << 20)),
            Map.entry("force_primary_key", "0"),
            Map.entry("force_index_by_date", "0"),
            Map.entry("apply_patch_parts", "1"),
            Map.entry("apply_mutations_on_fly", "0"));

    /** A read sees all of this replica's parts, and none of another's. */
    private static final Map<String, String> OWN_PARTS = Map.of(
            "select_sequential_consistency", "0",
            "allow_experimental_parallel_reading_from_replicas", "0",
            "automatic_parallel_replicas_mode", "0");

    /** An insert is one block, is stored whole before the reply, and counts under its token in the views too. */
    private static final Map<String, String> WRITE = Map.ofEntries(
            Map.entry("async_insert", "0"),
            Map.entry("insert_deduplicate", "1"),
            Map.entry("deduplicate_insert", "enable"),
            Map.entry("deduplicate_blocks_in_dependent_materialized_views", "1"),
            Map.entry("materialized_views_ignore_errors", "0"),
            // Or a view could keep rows of an insert that the table then loses.
            Map.entry("wait_for_part_commit_in_dependent_materialized_views", "1"),
            Map.entry("distributed_foreground_insert", "1"),
            Map.entry("input_format_allow_errors_num", "0"),
            Map.entry("input_format_allow_errors_ratio", "0"),
            Map.entry("input_format_parallel_parsing", "0"),
            Map.entry("input_format_max_block_size_bytes", "0"),
            Map.entry("input_format_max_block_wait_ms", "0"),
            Map.entry("input_format_connection_handling", "0"),
            Map.entry("max_insert_block_size", String.valueOf(1 << 28)),
            Map.entry("max_insert_block_size_bytes", "0"),
            Map.entry("min_insert_block_size_rows", String.valueOf(1 << 28)),
            Map.entry("min_insert_block_size_bytes", String.valueOf(1L << 34)),
            Map.entry("timeout_overflow_mode", "throw"));

    /** The way to a server of the same site, which moves independently of this one. */
    Backend at(URI replica) {
        ClickHouse other = http.at(replica);
        return new Backend(other, catalog.of(other), site);
    }

    Request read(String sql) {
        Request request = Request.of(sql).with(known(READ));
        return site.isReplicated() ? request.with(known(OWN_PARTS)) : request;
    }

    Map<String, String> writePins() {
        return known(WRITE);
    }

    private Map<String, String> known(Map<String, String> pins) {
        return site.settingsAmong(pins);
    }

    /** An insert into the {@code hapax} database. The token keeps a replica from taking it for a repeat. */
    Request write(String sql) {
        return Request.of(sql)
                .with("async_insert", "0")
                .with(
                        site.isReplicated()
                                ? Map.of(
                                        "insert_deduplication_token",
                                        UUID.randomUUID().toString())
                                : Map.of());
    }

    /** The rows of a query, as JSON arrays. Unlike the catalog's, it can be given little time. */
    List<JsonArray> rows(String sql, Duration timeout) throws IOException {
        return http.text(read(sql + " FORMAT JSONCompactEachRow").timeout(timeout))
                .lines()
                .map(JsonArray::new)
                .toList();
    }

    /** The first column of {@link #rows}. */
    List<String> strings(String sql, Duration timeout) throws IOException {
        return rows(sql, timeout).stream().map(row -> row.getString(0)).toList();
    }

    /** Returns once this replica has the parts that the others had at the call, and has dropped those they had dropped. */
    void synchronize(TableName table) throws IOException {
        try {
            execute(Request.of("SYSTEM SYNC REPLICA " + table.quoted() + " LIGHTWEIGHT")
                    .with("receive_timeout", String.valueOf(SYNC_PATIENCE.toSeconds()))
                    .timeout(SYNC_PATIENCE.plus(Site.PROBE_TIMEOUT)));
        } catch (ClickHouseException error) {
            throw new UnavailableException(
                    "The replica at " + http.url() + " cannot catch up with the others on " + table, error);
        }
    }

    /** As {@link #synchronize} for a table of the {@code hapax} database, if that is replicated. */
    void synchronizeState(String table) throws IOException {
        if (site.isReplicated()) {
            synchronize(new TableName("hapax", table));
        }
    }

    /** Runs a statement that has no result. Once its headers are sent, a server can report an error only as text. */
    void execute(Request request) throws IOException {
        String answer = http.text(request);
        if (!answer.isBlank()) {
            throw new IOException(
                    "HTTP 200 with an error: " + answer.lines().findFirst().orElseThrow());
        }
    }

    /** Makes the request fail unless the session is open. */
    static Request fenced(Request request, Session session) {
        return opening(request, session).with("session_check", "1");
    }

    static Request opening(Request request, Session session) {
        String name = "hapax-%s-%d-%d"
                .formatted(
                        HexFormat.of().toHexDigits(session.owner().gateway()),
                        session.owner().epoch(),
                        session.slot());
        return request.with("session_id", name).with("session_timeout", SESSION_SECONDS);
    }

    /** A condition for the system tables that name a table in the columns {@code database} and {@code table}. */
    static String about(TableName table) {
        return "database = " + Sql.literal(table.database()) + " AND table = " + Sql.literal(table.table());
    }
}
