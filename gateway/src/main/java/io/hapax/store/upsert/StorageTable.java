package io.hapax.store.upsert;

import static java.util.stream.Collectors.joining;

import io.hapax.api.RefusedException;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.clickhouse.Reply;
import io.hapax.clickhouse.Request;
import io.hapax.parts.PartFilter;
import io.hapax.protocol.Session;
import io.hapax.rows.Keys;
import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import io.hapax.store.server.BinaryRows;
import io.hapax.store.server.Catalog;
import io.hapax.store.server.ServerConnection;
import io.hapax.store.server.TableInfo;
import io.hapax.store.table.PartSql;
import io.hapax.types.BinaryValues;
import io.hapax.types.ColumnType;
import io.hapax.upsert.UpsertBackend;
import io.hapax.upsert.merge.Declaration;
import io.hapax.upsert.merge.Declaration.Field;
import io.hapax.upsert.merge.UpsertSchema;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * The ClickHouse objects behind a primary-key table {@code T}. Rows, changes and event ids share the table {@code
 * T$storage}, so that one INSERT stores them together. {@code T} and {@code T$changelog} are views of it, which read it
 * under the service account, so that a grant on a view is all that a reader needs. Thread-safe.
 */
public final class StorageTable implements UpsertBackend {
    private static final String STORAGE = "$storage";
    private static final String CHANGELOG = "$changelog";

    /** The comment by which leftovers of a dropped table are recognized, and may be replaced. */
    private static final String MARK = "Part of a Hapax primary-key table";

    /** Marks a storage whose tombstones are all blank. Releases up to 0.2.0 left the deleted row's values in them. */
    private static final String MARK_WITH_BLANK_TOMBSTONES = MARK + ", format 2";

    private static final String TOMBSTONE = "_kind = 'row' AND _change_type = '-D'";

    /** Naming the whole start of the sorting key lets ClickHouse search for the primary key after it. */
    private static final String CURRENT = "_kind = 'row' AND _position = 0 AND _event = '' AND _change_type != '-D'";

    private static final int HEAD_BYTES = 20;

    private final ServerConnection server;
    private final TableName table;
    private final UpsertSchema schema;
    private final String storage;
    private final String columns;
    private final String key;

    public StorageTable(ServerConnection server, TableName table, UpsertSchema schema) {
        this.server = server;
        this.table = table;
        this.schema = schema;
        storage = storageOf(table).quoted();
        columns = Sql.identifiers(schema.declaration.names());
        key = Sql.identifiers(schema.declaration.key());
    }

    public static TableName storageOf(TableName table) {
        return new TableName(table.database(), table.table() + STORAGE);
    }

    /** The table whose storage would have this name. */
    static Optional<TableName> ownerOf(TableName storage) {
        String name = storage.table();
        return name.endsWith(STORAGE)
                ? Optional.of(new TableName(storage.database(), name.substring(0, name.length() - STORAGE.length())))
                : Optional.empty();
    }

    public static TableName changelogOf(TableName table) {
        return new TableName(table.database(), table.table() + CHANGELOG);
    }

    /** Empty if the name is free, or stands for something else than a view of its storage. */
    public static Optional<TableInfo> view(Catalog catalog, TableName table) throws IOException {
        return TableInfo.read(catalog, table)
                .filter(info -> info.engine().equals("View") && info.select().contains(STORAGE));
    }

    /** Makes the storage, in place of any that was left behind. */
    public void create() throws IOException {
        requireOwnNamesFree();
        List<String> partition = schema.declaration.partitionedBy();
        // An id that a user has seen must outlive a loss of power.
        String durable = schema.idColumn == UpsertSchema.NO_COLUMN
                ? ""
                : " SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1";
        run("""
                CREATE OR REPLACE TABLE %s (
                    _kind Enum8('row' = 0, 'change' = 1, 'event' = 2),
                    _change_type Enum8('+I' = 0, '-U' = 1, '+U' = 2, '-D' = 3),
                    _bucket UInt16,
                    _log_offset UInt64 CODEC(Delta, LZ4),
                    _event String,
                    _position UInt64 MATERIALIZED if(_kind = 'change', _log_offset, 0) CODEC(Delta, LZ4),
                    _commit_timestamp DateTime64(3) MATERIALIZED now64(3),
                    %s)
                ENGINE = ReplacingMergeTree(_log_offset) PARTITION BY (%s) ORDER BY (_kind, _position, _event, %s) TTL %s%s
                COMMENT %s""".formatted(
                        storage,
                        fields(),
                        Sql.identifiers(partition),
                        key,
                        ttl(),
                        durable,
                        Sql.literal(MARK_WITH_BLANK_TOMBSTONES)));
    }

    private void requireOwnNamesFree() throws IOException {
        String database = Sql.literal(table.database());
        String names = Sql.literals(List.of(table.table() + STORAGE, table.table() + CHANGELOG));
        String foreign = ask(
                "SELECT name FROM system.tables WHERE database = %s AND name IN %s AND NOT startsWith(comment, %s) LIMIT 1"
                        .formatted(database, names, Sql.literal(MARK)));
        if (!foreign.isEmpty()) {
            throw ErrorCode.TABLE_ALREADY_EXISTS.because("table " + foreign + " exists, and its name is needed");
        }
        // The view of a table that was renamed directly in ClickHouse still reads the storage under its old name.
        String renamed = ask("""
                SELECT concat(database, '.', name) FROM system.tables
                WHERE engine = 'View' AND position(as_select, substring(formatQuerySingleLine(%s), 10) || ' FINAL WHERE (_kind') > 0
                    AND (SELECT count() FROM system.tables WHERE %s) > 0 LIMIT 1""".formatted(Sql.literal("SELECT 1 FROM " + storage), TableInfo.named(storageOf(table))));
        if (!renamed.isEmpty()) {
            throw ErrorCode.TABLE_ALREADY_EXISTS.because(
                    "%s holds the rows of %s; drop one of them first".formatted(storageOf(table), renamed));
        }
    }

    /** The materialized views that wait for inserts into the table or its changelog, and so never fire. */
    public List<TableName> idleViews() throws IOException {
        var views = new ArrayList<TableName>();
        for (TableName source : List.of(table, changelogOf(table))) {
            TableInfo.read(server.catalog(), source).ifPresent(info -> views.addAll(info.dependents()));
        }
        return views;
    }

    private String fields() {
        return schema.declaration.columns().stream().map(Field::sql).collect(joining(", "));
    }

    private String ttl() {
        return "toDateTime(_commit_timestamp) + %d WHERE _kind = 'change'".formatted(schema.logTtl.toSeconds());
    }

    /**
     * Creates the views through which users read the table.
     *
     * @param replacing whether the table's own view exists; if not, nothing else of that name may
     */
    public void createViews(boolean replacing) throws IOException {
        String view = "CREATE %s VIEW %s %s DEFINER = CURRENT_USER SQL SECURITY DEFINER AS (SELECT %s FROM %s)%s";
        String changes = "%s WHERE _kind = 'change' AND _commit_timestamp > now64(3) - %d"
                .formatted(storage, schema.logTtl.toSeconds());
        // Taken from the sorting key, the offset can be searched for.
        String head = "_change_type, _bucket, _position AS _log_offset, _commit_timestamp, ";
        run(view.formatted(
                "OR REPLACE",
                changelogOf(table).quoted(),
                "",
                head + columns,
                changes,
                Declaration.commentClause(MARK)));
        run(view.formatted(
                replacing ? "OR REPLACE" : "",
                table.quoted(),
                "(" + fields() + ")",
                columns,
                storage + " FINAL WHERE " + CURRENT,
                Declaration.commentClause(schema.declaration.comment())));
    }

    /** Alters the storage and the views from the earlier schema to this one. Safe to repeat. */
    public void alterFrom(UpsertSchema earlier) throws IOException {
        List<Field> all = schema.declaration.columns();
        for (Field added : all.subList(earlier.layout.size(), all.size())) {
            run("ALTER TABLE " + storage + " ADD COLUMN IF NOT EXISTS " + added.sql());
        }
        if (!schema.logTtl.equals(earlier.logTtl)) {
            run("ALTER TABLE " + storage + " MODIFY TTL " + ttl() + " SETTINGS mutations_sync = 1");
        }
        createViews(true);
    }

    public void drop() throws IOException {
        run("DROP VIEW IF EXISTS " + table.quoted());
        run("DROP VIEW IF EXISTS " + changelogOf(table).quoted());
        run("DROP TABLE IF EXISTS " + storage);
    }

    /**
     * Removes the values of the rows whose deletion has left the changelog. ClickHouse alone might never do so: a row's last
     * version stays until its part is merged with its tombstone's, and large old parts are not merged.
     */
    public void purge() throws IOException {
        blankOldTombstones();
        String firstBlock = "toInt64(splitByChar('_', _part)[2])";
        String sql = """
                WITH _change_type = '-D' AND _commit_timestamp <= now64(3) - %d AS _hapax_expired
                SELECT _partition_id FROM %s WHERE _kind != 'event' GROUP BY _partition_id
                HAVING countIf(_hapax_expired AND _kind = 'change') > 0 OR maxIf(%3$s, _hapax_expired) > min(%3$s)""".formatted(schema.logTtl.toSeconds(), storage, firstBlock);
        for (String partition : ask(sql).lines().toList()) {
            run("OPTIMIZE TABLE %s PARTITION ID %s FINAL".formatted(storage, Sql.literal(partition)));
        }
    }

    /** Leaves only the current rows, the event ids and the changes that have not expired. */
    public void optimize() throws IOException {
        blankOldTombstones();
        run("OPTIMIZE TABLE " + storage + " FINAL");
    }

    /** Migrates a storage of an earlier release. Safe to repeat. */
    private void blankOldTombstones() throws IOException {
        if (!ask("SELECT comment FROM system.tables WHERE " + TableInfo.named(storageOf(table)))
                .equals(MARK)) {
            return;
        }
        String blanks = schema.valueColumns().stream()
                .map(column -> "%s = defaultValueOfTypeName(%s)"
                        .formatted(Sql.identifier(column.name()), Sql.literal(column.type())))
                .collect(joining(", "));
        if (!blanks.isEmpty()
                && !ask("SELECT 1 FROM %s WHERE %s LIMIT 1".formatted(storage, TOMBSTONE))
                        .isEmpty()) {
            run("ALTER TABLE %s UPDATE %s WHERE %s SETTINGS mutations_sync = 1".formatted(storage, blanks, TOMBSTONE));
        }
        run("ALTER TABLE " + storage + " MODIFY COMMENT " + Sql.literal(MARK_WITH_BLANK_TOMBSTONES));
    }

    private String ask(String sql) throws IOException {
        return server.http().text(server.read(sql + " FORMAT TSVRaw").timeout(Duration.ofMinutes(10)));
    }

    private void run(String sql) throws IOException {
        server.http().text(Request.of(sql).timeout(Duration.ofHours(1)));
    }

    @Override
    public void readRows(Keys keys, Sink<byte[]> rows) throws IOException {
        String sql = "SELECT %s FROM %s FINAL WHERE %s AND (%s) IN %s"
                .formatted(columns, storage, CURRENT, key, Request.KEYS);
        Request query =
                query(sql).withKeys(schema.structure(schema.declaration.key()), keys.bytes(), keys.start(keys.count()));
        read(query, schema.layout::skipRow, (bytes, from, to) -> rows.accept(Arrays.copyOfRange(bytes, from, to)));
    }

    /** A key's latest state has its highest offset, so leaving out lower ones before FINAL cannot bring an older one back. */
    @Override
    public void readEntries(List<Long> fromOffsets, PartFilter parts, Sink<Entry> entries) throws IOException {
        readEntries(
                "_log_offset >= CAST('%s', 'Array(UInt64)')[_bucket + 1]".formatted(fromOffsets),
                PartSql.selecting(parts),
                entries);
    }

    @Override
    public void readEntries(String partitionId, Sink<Entry> entries) throws IOException {
        readEntries("_kind != 'change'", "_partition_id = " + Sql.literal(partitionId), entries);
    }

    @Override
    public long countLive() throws IOException {
        return Long.parseLong(
                ask("SELECT count() FROM " + storage + " FINAL WHERE _kind != 'change' AND _change_type != '-D'"));
    }

    private void readEntries(String beforeFinal, String afterFinal, Sink<Entry> entries) throws IOException {
        boolean hasIds = schema.idColumn != UpsertSchema.NO_COLUMN;
        String id = hasIds
                ? "if(_kind = 'row', toUInt64(ifNull(%s, 0)), 0)"
                        .formatted(Sql.identifier(schema.layout.name(schema.idColumn)))
                : "0";
        String sql = """
                SELECT _kind, _change_type, _bucket, _log_offset, toUInt64(%s) AS _hapax_id, _event, %s FROM %s FINAL
                PREWHERE %s WHERE _kind != 'change' AND %s %s""".formatted(id, key, storage, beforeFinal, afterFinal, hasIds ? "ORDER BY _hapax_id" : "");
        List<ColumnType> types = Stream.concat(
                        Stream.of(ColumnType.parse("FixedString(" + HEAD_BYTES + ")"), ColumnType.parse("String")),
                        schema.declaration.key().stream().map(schema::typeOf))
                .toList();
        read(query(sql), BinaryRows.endOf(types), (bytes, from, to) -> entries.accept(entry(bytes, from, to)));
    }

    @SuppressWarnings("EnumOrdinal") // The ordinals are the stored format.
    private static Entry entry(byte[] bytes, int from, int to) {
        ByteBuffer head = ByteBuffer.wrap(bytes, from, HEAD_BYTES).order(ByteOrder.LITTLE_ENDIAN);
        Kind kind = Kind.values()[head.get()];
        int eventEnd = BinaryValues.skipString(bytes, from + HEAD_BYTES, to);
        byte[] key = kind == Kind.EVENT
                ? Arrays.copyOfRange(bytes, BinaryValues.varintEnd(bytes, from + HEAD_BYTES), eventEnd)
                : Arrays.copyOfRange(bytes, eventEnd, to);
        return new Entry(kind, Change.values()[head.get()], head.getChar(), head.getLong(), head.getLong(), key);
    }

    private Request query(String sql) {
        return server.read(sql + " FORMAT RowBinary").timeout(Duration.ofMinutes(10));
    }

    private void read(Request query, BinaryRows.RowEnd rowEnd, BinaryRows.RowSink sink) throws IOException {
        try (Reply reply = server.http().send(query)) {
            BinaryRows.split(reply.body(), rowEnd, sink);
        }
    }

    @Override
    public Map<String, String> partitions(String column) throws IOException {
        String sql = "SELECT _partition_id, any(%s) FROM %s GROUP BY _partition_id"
                .formatted(Sql.identifier(column), storage);
        return server.catalog().query(sql, row -> Map.entry(row.getString(1), row.getString(2))).stream()
                .collect(Collectors.toMap(Map.Entry::getKey, Map.Entry::getValue));
    }

    @Override
    public void dropPartition(Session session, String id) throws IOException {
        remove(
                session,
                "ALTER TABLE %s DROP PARTITION ID %s SETTINGS max_partition_size_to_drop = 0"
                        .formatted(storage, Sql.literal(id)));
    }

    @Override
    public void truncate(Session session) throws IOException {
        remove(session, "TRUNCATE TABLE " + storage);
    }

    private void remove(Session session, String sql) throws IOException {
        try {
            server.http().text(ServerConnection.fenced(Request.of(sql), session));
        } catch (ClickHouseException error) {
            throw error.is(ErrorCode.SESSION_NOT_FOUND) ? error : RefusedException.of(error);
        }
    }
}
