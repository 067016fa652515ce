package io.hapax.store.upsert;

import static java.util.stream.Collectors.joining;

import io.hapax.clickhouse.ErrorCode;
import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import io.hapax.store.server.Catalog;
import io.hapax.store.server.ServerConnection;
import io.hapax.store.server.TableInfo;
import io.hapax.types.ColumnType;
import io.hapax.upsert.UpsertBackend;
import io.hapax.upsert.merge.Declaration;
import io.hapax.upsert.merge.Declaration.Field;
import io.hapax.upsert.merge.UpsertSchema;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/**
 * The views of a primary-key table on one server. They read the storage as the service account, so a grant on a view is all
 * that a reader needs.
 */
public record StorageViews(ServerConnection server, TableName table, UpsertSchema schema) {
    /** Starts the comment by which the leftovers of a dropped table are recognized, and may be replaced. */
    static final String MARK = "Part of a Hapax primary-key table";

    /** Fixing the first column of the sorting key lets ClickHouse search for the primary key, and read in its order. */
    static final String IS_ROW = "_position = " + UpsertBackend.ROWS_POSITION;

    /** Empty if the name is free, or stands for something else than a view of a storage. */
    public static Optional<TableInfo> find(Catalog catalog, TableName table) throws IOException {
        return TableInfo.read(catalog, table)
                .filter(info -> info.engine().equals("View") && info.select().contains(StorageNames.STORAGE));
    }

    /** A view of a table that was renamed directly in ClickHouse still reads the storage under its old name. */
    static Optional<String> readerOf(Catalog catalog, TableName storage) throws IOException {
        String sql = """
                SELECT concat(database, '.', name) FROM system.tables
                WHERE engine = 'View' AND position(as_select, substring(formatQuerySingleLine(%s), 10) || ' FINAL WHERE (_') > 0
                    AND (SELECT count() FROM system.tables WHERE %s) > 0 LIMIT 1""";
        return catalog
                .strings(sql.formatted(Sql.literal("SELECT 1 FROM " + storage.quoted()), TableInfo.named(storage)))
                .stream()
                .findAny();
    }

    /** The materialized views that wait for inserts into these views, and so never fire. */
    public List<TableName> dependents() throws IOException {
        var dependents = new ArrayList<TableName>();
        for (TableName view : StorageNames.viewsOf(table)) {
            TableInfo.read(server.catalog(), view).ifPresent(info -> dependents.addAll(info.dependents()));
        }
        return dependents;
    }

    void requireNamesFree() throws IOException {
        Optional<String> taken = foreignNames().stream().findAny();
        if (taken.isPresent()) {
            throw ErrorCode.TABLE_ALREADY_EXISTS.because("table " + taken.get() + " exists, and its name is needed");
        }
    }

    private List<String> foreignNames() throws IOException {
        List<String> names =
                StorageNames.viewsOf(table).stream().map(TableName::table).toList();
        String sql = """
                SELECT name FROM system.tables WHERE database = %s AND name IN %s AND NOT startsWith(comment, %s)
                    AND NOT (engine = 'View' AND position(as_select, %s) > 0)""";
        return server.catalog()
                .strings(sql.formatted(
                        Sql.literal(table.database()),
                        Sql.literals(names),
                        Sql.literal(MARK),
                        Sql.literal(StorageNames.STORAGE)));
    }

    /** Whether they were made from this schema. */
    boolean areCurrent() throws IOException {
        String sql = "SELECT count() FROM system.tables WHERE (%s AND comment = %s) OR (%s)";
        return server.catalog()
                        .number(sql.formatted(
                                TableInfo.named(StorageNames.changelogOf(table)),
                                Sql.literal(comment()),
                                TableInfo.named(table)))
                == 2;
    }

    private String comment() {
        return MARK + ", definition "
                + Integer.toHexString(schema.declaration.sql(table).hashCode());
    }

    /** Replaces earlier ones. A {@code t$binlog} of the user's own, which earlier releases allowed, is left alone. */
    void create() throws IOException {
        List<String> foreign = foreignNames();
        TableName binlog = StorageNames.binlogOf(table);
        if (!foreign.equals(List.of(binlog.table()))) {
            requireNamesFree();
            create(binlog, true, binlogColumns(), binlogQuery(binlog), MARK);
        }
        String fields = schema.declaration.columns().stream().map(Field::sql).collect(joining(", "));
        String columns = Sql.identifiers(schema.declaration.names());
        // A table that someone has just given this name must not be replaced.
        create(
                table,
                find(server.catalog(), table).isPresent(),
                fields,
                "SELECT %s FROM %s FINAL WHERE %s AND _change_type != '-D'".formatted(columns, storage(), IS_ROW),
                schema.declaration.comment());
        // It comes last, because its comment says that all three are current.
        TableName changelog = StorageNames.changelogOf(table);
        create(
                changelog,
                true,
                "_change_type %s, _bucket UInt16, _log_offset UInt64, _commit_timestamp DateTime64(3), %s"
                        .formatted(StorageDdl.CHANGE_TYPE, fields),
                "SELECT _change_type, _bucket, _position AS _log_offset, _commit_timestamp, %s FROM %s"
                        .formatted(columns, changes(changelog)),
                comment());
    }

    private void create(TableName view, boolean replacing, String columns, String query, String comment)
            throws IOException {
        server.execute(server.ddl("CREATE %s %s (%s) DEFINER = CURRENT_USER SQL SECURITY DEFINER AS (%s)%s"
                .formatted(
                        replacing ? "OR REPLACE VIEW" : "VIEW IF NOT EXISTS",
                        view.quoted(),
                        columns,
                        query,
                        Declaration.commentClause(comment))));
    }

    private String storage() {
        return StorageNames.storageOf(table).quoted();
    }

    /**
     * The changes that have not expired. ClickHouse applies the table's row policies to that one view, so this fails unless the
     * view of the changes has a policy for all accounts, or for the same ones as each policy of the table.
     */
    private String changes(TableName view) {
        String accounts = "SELECT apply_to_all, apply_to_list, apply_to_except FROM system.row_policies WHERE ";
        String uncovered = """
                (SELECT count() FROM (%1$s%2$s EXCEPT %1$s%3$s)) > 0
                AND (SELECT count() FROM system.row_policies WHERE %3$s AND apply_to_all AND empty(apply_to_except)) = 0""".formatted(accounts, ServerConnection.about(table), ServerConnection.about(view));
        String message = "%s has a row policy, so %s needs one for the same accounts".formatted(table, view);
        return "%s WHERE _position < %d AND _commit_timestamp > now64(3) - %d AND NOT throwIf(%s, %s)"
                .formatted(
                        storage(),
                        UpsertBackend.EVENTS_POSITION,
                        schema.logTtl.toSeconds(),
                        uncovered,
                        Sql.literal(message));
    }

    private String binlogColumns() {
        return "_change_type String, _bucket UInt16, _log_offset UInt64, _commit_timestamp DateTime64(3), before %1$s, after %1$s"
                .formatted(image());
    }

    /** A tuple cannot be NULL, so its fields are where they can. */
    private String image() {
        return schema.declaration.columns().stream()
                .map(column -> {
                    ColumnType plain = schema.typeOf(column.name()).plain();
                    boolean scalar = plain.width() > 0 || plain.kind() == ColumnType.Kind.STRING;
                    return Sql.identifier(column.name()) + " "
                            + (scalar ? "Nullable(" + plain.name() + ")" : column.type());
                })
                .collect(joining(", ", "Tuple(", ")"));
    }

    /** An update's two changes have consecutive offsets, and share a commit. */
    private String binlogQuery(TableName view) {
        return """
                SELECT multiIf(max(_hapax_type) = '+I', 'insert', max(_hapax_type) = '-D', 'delete', 'update') AS _change_type,
                    _bucket, _log_offset, _commit_timestamp,
                    anyIf(_hapax_row, _hapax_type IN ('-U', '-D')) AS before, anyIf(_hapax_row, _hapax_type IN ('+I', '+U')) AS after
                FROM (SELECT _change_type AS _hapax_type, _bucket, toUInt64(_position - (%s)) AS _log_offset, _commit_timestamp,
                    CAST(tuple(%s), %s) AS _hapax_row FROM %s)
                GROUP BY _bucket, _log_offset, _commit_timestamp""".formatted(
                        schema.logsRowsBeforeUpdates ? "_change_type = '+U'" : "0",
                        Sql.identifiers(schema.declaration.names()),
                        Sql.literal(image()),
                        changes(view));
    }

    void drop() throws IOException {
        List<String> foreign = foreignNames();
        for (TableName view : StorageNames.viewsOf(table)) {
            if (!foreign.contains(view.table())) {
                server.execute(server.ddl("DROP VIEW IF EXISTS " + view.quoted()));
            }
        }
    }
}
