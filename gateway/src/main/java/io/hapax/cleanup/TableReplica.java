package io.hapax.cleanup;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.clickhouse.Reply;
import io.hapax.clickhouse.Request;
import io.hapax.rows.Keys;
import io.hapax.sql.TableName;
import io.hapax.store.server.BinaryRows;
import io.hapax.store.server.ServerConnection;
import io.hapax.store.server.TableInfo;
import io.hapax.types.Column;
import io.vertx.core.json.JsonArray;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.locks.LockSupport;
import java.util.function.UnaryOperator;

/**
 * One server's copy of a table, for the statements of a cleanup. They all run in one ClickHouse session named after the
 * guarded table, so each waits for any statement that a killed gateway has left running.
 */
record TableReplica(ServerConnection server, TableName table, String session) {
    private static final Duration LOCK_POLL = Duration.ofMillis(50);

    /** A mutation ends on all replicas before its statement does, and a DELETE is a mutation and no patch. */
    private static final Map<String, String> MUTATING =
            Map.of("mutations_sync", "2", "lightweight_deletes_sync", "2", "lightweight_delete_mode", "alter_update");

    /** Keeps a mutation below ClickHouse's default {@code max_query_size}, and far below Keeper's limit on a node. */
    static final int MAX_CONDITION_CHARS = 200_000;

    static TableReplica of(ServerConnection server, TableName table, TableName guarded) {
        return new TableReplica(
                server,
                table,
                "hapax-cleanup-" + UUID.nameUUIDFromBytes(guarded.quoted().getBytes(UTF_8)));
    }

    /** Another table on the same server. */
    TableReplica beside(TableName other) {
        return new TableReplica(server, other, session);
    }

    Optional<TableInfo> info() throws IOException {
        return TableInfo.read(server.catalog(), table);
    }

    List<Column> storedColumns() throws IOException {
        return TableInfo.describe(server.catalog(), table.quoted()).stream()
                .map(TableInfo.Described::column)
                .filter(Column::stored)
                .toList();
    }

    /** Empty if the table does not exist. */
    Optional<String> comment() throws IOException {
        String sql = "SELECT comment FROM system.tables WHERE " + TableInfo.named(table);
        return run(server.read(sql + " FORMAT JSONCompactEachRow"))
                .lines()
                .map(row -> new JsonArray(row).getString(0))
                .findFirst();
    }

    /** The lines of a query's result, unescaped. */
    List<String> select(String sql) throws IOException {
        return run(server.read(sql + " FORMAT TSVRaw")).lines().toList();
    }

    /** For a query whose one column is keys in RowBinary. */
    Keys keys(String sql, UnaryOperator<Request> adjustment) throws IOException {
        var pieces = new ArrayList<Keys>();
        Request request = server.read("SELECT toUInt64(0), * FROM (" + sql + ") FORMAT RowBinary");
        try (Reply reply = server.http().send(adjustment.apply(request).timeout(DuplicateQuery.TIMEOUT))) {
            BinaryRows.ofEncodedKeys().read(reply.body(), (some, numbers) -> pieces.add(some));
        }
        return Keys.concat(pieces);
    }

    void alter(String commands) throws IOException {
        mutate("ALTER TABLE " + table.quoted() + " " + commands);
    }

    void mutate(String sql) throws IOException {
        execute(server.ddl(sql).with(MUTATING));
    }

    /** Once ClickHouse has sent its headers, it can report an error only as text. */
    void execute(Request request) throws IOException {
        String answer = run(request);
        if (!answer.isBlank()) {
            throw new IOException(answer);
        }
    }

    String run(Request request) throws IOException {
        while (true) {
            try {
                return server.http().text(request.with("session_id", session).timeout(DuplicateQuery.TIMEOUT));
            } catch (ClickHouseException error) {
                if (!error.is(ErrorCode.SESSION_IS_LOCKED)) {
                    throw error;
                }
                LockSupport.parkNanos(LOCK_POLL.toNanos());
            }
        }
    }
}
