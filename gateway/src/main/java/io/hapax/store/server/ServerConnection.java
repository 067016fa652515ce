package io.hapax.store.server;

import io.hapax.clickhouse.ClickHouse;
import io.hapax.clickhouse.Request;
import io.hapax.protocol.Session;
import io.hapax.rows.InsertFormat;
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
import java.util.concurrent.ThreadLocalRandom;

/** A connection to one server of a {@link ReplicaSet} at a time. Its statements carry the {@link PinnedSettings}. */
public record ServerConnection(ClickHouse http, Catalog catalog, ReplicaSet replicaSet) {

    /** A connection to another replica, which moves independently of this one. */
    public ServerConnection at(URI replica) {
        ClickHouse other = http.at(replica);
        return new ServerConnection(other, catalog.of(other), replicaSet);
    }

    public Request read(String sql) {
        Request request = Request.of(sql).with(known(PinnedSettings.READ));
        return replicaSet.isReplicated() ? request.with(known(PinnedSettings.OWN_PARTS)) : request;
    }

    public Map<String, String> writePins() {
        return known(PinnedSettings.WRITE);
    }

    /** Each of these overrides the one before it, on the releases that have it. */
    public Map<String, String> withoutDeduplication() {
        return known(Map.of(
                "insert_deduplicate", "0", "deduplicate_insert", "disable", "deduplicate_insert_select", "disable"));
    }

    /** An insert of rows in that format, which may be sent under another name. */
    public Request insert(String quotedTable, InsertFormat format, String name) {
        String columns = format.columns().isEmpty() ? "" : " (" + Sql.identifiers(format.columns()) + ")";
        return Request.of("INSERT INTO " + quotedTable + columns + " FORMAT " + name)
                .with(format.clickHouseSettings())
                .with(writePins());
    }

    public Request ddl(String sql) {
        return Request.of(sql).with(known(PinnedSettings.DDL));
    }

    private Map<String, String> known(Map<String, String> pins) {
        return replicaSet.settingsAmong(http.url(), pins);
    }

    /** An insert into the {@code hapax} database. A fresh token keeps a replica from dropping it as a repeat. */
    public Request write(String sql) {
        return Request.of(sql)
                .with(PinnedSettings.SYNCHRONOUS)
                .with("insert_deduplication_token", UUID.randomUUID().toString());
    }

    /** Runs a {@link #write} to a table of the {@code hapax} database whose readers wait for all its parts. */
    public void writeState(String table, Request insert) throws IOException {
        execute(insert);
        if (replicaSet.isReplicated()) {
            new Replication(this, new TableName("hapax", table)).promptOthers();
        }
    }

    /** A Keeper node may answer reads from the past, but never from before a write that went through it. */
    public void syncKeeper() throws IOException {
        http.text(Request.of("SELECT generateSerialID('hapax')"));
    }

    /** The rows of a query, as JSON arrays. Unlike the catalog's, it can be given little time. */
    public List<JsonArray> rows(String sql, Duration timeout) throws IOException {
        return http.text(read(sql + " FORMAT JSONCompactEachRow").timeout(timeout))
                .lines()
                .map(JsonArray::new)
                .toList();
    }

    /** The first column of {@link #rows}. */
    public List<String> strings(String sql, Duration timeout) throws IOException {
        return rows(sql, timeout).stream().map(row -> row.getString(0)).toList();
    }

    /** As {@link Replication#awaitAll}. */
    public void synchronize(TableName table) throws IOException {
        new Replication(this, table).awaitAll();
    }

    /** As {@link #synchronize} for a table of the {@code hapax} database, if that is replicated. */
    public void synchronizeState(String table) throws IOException {
        if (replicaSet.isReplicated()) {
            synchronize(new TableName("hapax", table));
        }
    }

    /** Runs a statement that has no result. Once its headers are sent, a server can report an error only as text. */
    public void execute(Request request) throws IOException {
        String answer = http.text(request);
        if (!answer.isBlank()) {
            throw new IOException(
                    "HTTP 200 with an error: " + answer.lines().findFirst().orElseThrow());
        }
    }

    /** Makes the request fail unless the session is open. */
    public static Request fenced(Request request, Session session) {
        return opening(request, session).with(Map.of("session_check", "1", "query_id", newQueryId(session)));
    }

    public static String newQueryId(Session session) {
        return nameOf(session) + "-"
                + HexFormat.of().toHexDigits(ThreadLocalRandom.current().nextLong());
    }

    public static Request opening(Request request, Session session) {
        return request.with("session_id", nameOf(session))
                .with("session_timeout", String.valueOf(PinnedSettings.SESSION_TIMEOUT_SECONDS));
    }

    /** The id of each query in the session begins with this, and a hyphen. */
    public static String nameOf(Session session) {
        return "hapax-" + HexFormat.of().toHexDigits(session.epoch().gateway()) + "-"
                + session.epoch().number() + "-" + session.index();
    }

    /** A condition for the system tables that name a table in the columns {@code database} and {@code table}. */
    public static String about(TableName table) {
        return "database = " + Sql.literal(table.database()) + " AND table = " + Sql.literal(table.table());
    }
}
