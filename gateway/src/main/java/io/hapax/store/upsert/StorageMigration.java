package io.hapax.store.upsert;

import static java.util.stream.Collectors.joining;

import io.hapax.api.StoppedException;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.clickhouse.Request;
import io.hapax.protocol.Session;
import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import io.hapax.store.server.ServerConnection;
import io.hapax.store.server.TableInfo;
import io.hapax.upsert.UpsertBackend;
import io.hapax.upsert.merge.UpsertSchema;
import java.io.IOException;
import java.time.Duration;
import java.util.Map;
import java.util.Optional;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Copies a primary-key table into a new storage: from the layout of formats 1 and 2, or from one server's table into a
 * replicated one. It runs in the owner's session before the first commit, so nobody writes meanwhile. ClickHouse swaps the
 * copy in only once it is whole, and after a crash the next owner goes on from the step that was reached.
 */
record StorageMigration(StorageDdl ddl) {
    private static final Logger LOG = LoggerFactory.getLogger(StorageMigration.class);
    private static final Duration TIMEOUT = Duration.ofDays(1);

    void run(Session session) throws IOException {
        ServerConnection server = ddl.server();
        Optional<TableInfo> view = StorageViews.find(server.catalog(), ddl.table());
        if (view.isEmpty()) {
            return;
        }
        TableName storage = StorageNames.storageOf(ddl.table());
        boolean former = !view.get().select().contains(StorageViews.IS_ROW);
        if (former) {
            copy(session, formerRows());
        } else if (ddl.replicates()
                && TableInfo.read(server.catalog(), storage)
                        .filter(info -> !info.isReplicated())
                        .isPresent()) {
            String columns = Sql.identifiers(ddl.schema().declaration.names());
            copy(
                    session,
                    "SELECT %s, _commit_timestamp, %s FROM %s"
                            .formatted(String.join(", ", UpsertBackend.HEAD), columns, storage.quoted()));
        }
        if (former || !ddl.viewsOn(server).areCurrent()) {
            ddl.viewsOn(server).create();
        }
        dropFormerStorage(server, ddl.table());
    }

    private void copy(Session session, String rows) throws IOException {
        LOG.info(
                "Copying the rows of {} into {}; writes to it wait until that is done",
                ddl.table(),
                StorageNames.storageOf(ddl.table()));
        // The source is dropped next, so the copy must be on disk.
        Request copy = ddl.server()
                .read(ddl.definition(true) + " AS " + rows)
                .with(Map.of("max_partitions_per_insert_block", "0", "max_table_size_to_drop", "0"))
                .timeout(TIMEOUT);
        try {
            ddl.server().execute(ServerConnection.fenced(copy, session));
        } catch (ClickHouseException error) {
            throw error.is(ErrorCode.ACCESS_DENIED)
                    ? new StoppedException(
                            "Table " + ddl.table() + " needs a new storage, which takes a grant. " + error.getMessage())
                    : error;
        }
        if (ddl.schema().idColumn == UpsertSchema.NO_COLUMN) {
            ddl.alter("RESET SETTING " + String.join(", ", StorageDdl.SYNC_SETTINGS));
        }
    }

    /** Those formats sorted by more columns, and left a deleted row's values in its tombstone. */
    private String formerRows() {
        UpsertSchema schema = ddl.schema();
        String blanked = schema.declaration.columns().stream()
                .map(column -> schema.valueColumns().contains(column)
                        ? "defaultValueOfTypeName(%s) AS %s"
                                .formatted(Sql.literal(column.type()), Sql.identifier(column.name()))
                        : Sql.identifier(column.name()))
                .collect(joining(", "));
        String columns = Sql.identifiers(schema.declaration.names());
        String select =
                "SELECT _kind, _change_type, _bucket, _log_offset, toUInt64(%s) AS _position, _event, _commit_timestamp, %s FROM %s FINAL WHERE %s";
        String former = StorageNames.formerStorageOf(ddl.table()).quoted();
        return String.join(
                " UNION ALL ",
                select.formatted(
                        UpsertBackend.ROWS_POSITION, columns, former, "_kind = 'row' AND _change_type != '-D'"),
                select.formatted(UpsertBackend.ROWS_POSITION, blanked, former, "_kind = 'row' AND _change_type = '-D'"),
                select.formatted("_log_offset", columns, former, "_kind = 'change'"),
                select.formatted(
                        UpsertBackend.EVENTS_POSITION + " + rowNumberInAllBlocks()",
                        columns,
                        former,
                        "_kind = 'event'"));
    }

    /** Leaves alone a table of that name that is not the gateway's, or that a renamed view still reads. */
    static void dropFormerStorage(ServerConnection server, TableName table) throws IOException {
        TableName former = StorageNames.formerStorageOf(table);
        String sql = "SELECT count() FROM system.tables WHERE %s AND startsWith(comment, %s)";
        if (server.catalog().number(sql.formatted(TableInfo.named(former), Sql.literal(StorageViews.MARK))) > 0
                && StorageViews.readerOf(server.catalog(), former).isEmpty()) {
            server.execute(server.ddl("DROP TABLE IF EXISTS " + former.quoted()).with("max_table_size_to_drop", "0"));
        }
    }
}
