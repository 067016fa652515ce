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
import io.hapax.store.server.ReplicaSet;
import io.hapax.store.server.ServerConnection;
import io.hapax.store.table.PartSql;
import io.hapax.types.BinaryValues;
import io.hapax.types.ColumnType;
import io.hapax.upsert.UpsertBackend;
import io.hapax.upsert.merge.Change;
import io.hapax.upsert.merge.KeyRow;
import io.hapax.upsert.merge.UpsertSchema;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.time.Duration;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.StringJoiner;
import java.util.stream.Stream;

/** The queries on a primary-key table's storage, and the statements that remove rows from it. Thread-safe. */
public final class StorageTable implements UpsertBackend {
    /** The kind, change type, bucket, offset and auto-increment id of an entry. */
    private static final int ENTRY_HEAD_BYTES = 20;

    /** Keeper stores the text of a mutation, in a node of at most 1 MiB. */
    private static final int MAX_MUTATION_CHARS = 200_000;

    private static final String IS_ENTRY = "_position >= %d AND _kind != 'partition'".formatted(EVENTS_POSITION);
    private static final Duration READ_TIMEOUT = Duration.ofMinutes(10);
    private static final Duration MERGE_TIMEOUT = Duration.ofHours(1);

    private final ServerConnection server;
    private final TableName table;
    private final UpsertSchema schema;
    private final String storage;
    private final String key;

    public StorageTable(ServerConnection server, TableName table, UpsertSchema schema) {
        this.server = server;
        this.table = table;
        this.schema = schema;
        storage = StorageNames.storageOf(table).quoted();
        key = Sql.identifiers(schema.declaration.key());
    }

    /** A commit has one row for each key and position, so ClickHouse need not merge it first. */
    @Override
    public Map<String, String> commitSettings() {
        return Map.of("optimize_on_insert", "0", "insert_quorum", String.valueOf(schema.quorum()));
    }

    /** SHOW spares ClickHouse the analysis that a query on a system table takes. */
    @Override
    public boolean hasView() throws IOException {
        return server.strings("SHOW CREATE VIEW " + table.quoted(), ReplicaSet.PROBE_TIMEOUT).stream()
                .anyMatch(definition -> definition.contains(StorageViews.IS_ROW));
    }

    @Override
    public void readRows(Keys keys, Sink<StoredRow> rows) throws IOException {
        String sql = "SELECT _change_type != '-D', _event, %s FROM %s FINAL WHERE %s AND (%s) IN %s"
                .formatted(
                        Sql.identifiers(schema.declaration.names()), storage, StorageViews.IS_ROW, key, Request.KEYS);
        Request query =
                query(sql).withKeys(schema.structure(schema.declaration.key()), keys.bytes(), keys.start(keys.count()));
        BinaryRows.RowEnd rowEnd = (bytes, from, to) -> {
            int versionEnd = BinaryValues.skipString(bytes, from + 1, to);
            return versionEnd < 0 ? versionEnd : schema.layout.skipRow(bytes, versionEnd, to);
        };
        read(query, rowEnd, (bytes, from, to) -> {
            int versionEnd = BinaryValues.skipString(bytes, from + 1, to);
            byte[] version = Arrays.copyOfRange(bytes, BinaryValues.varintEnd(bytes, from + 1), versionEnd);
            return rows.accept(new StoredRow(bytes[from] != 0, version, Arrays.copyOfRange(bytes, versionEnd, to)));
        });
    }

    /** A key's latest row has its highest offset, so leaving out lower ones before FINAL cannot bring an older one back. */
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

    private void readEntries(String beforeFinal, String afterFinal, Sink<Entry> entries) throws IOException {
        boolean hasIds = schema.idColumn != UpsertSchema.NO_COLUMN;
        String id = hasIds
                ? "if(_kind = 'row', toUInt64(ifNull(%s, 0)), 0)"
                        .formatted(Sql.identifier(schema.layout.name(schema.idColumn)))
                : "0";
        String sql =
                """
                SELECT _kind, _change_type, _bucket, _log_offset, toUInt64(%s) AS _hapax_id, _event, %s FROM %s FINAL
                PREWHERE %s WHERE %s AND %s %s""".formatted(id, key, storage, beforeFinal, IS_ENTRY, afterFinal, hasIds ? "ORDER BY _hapax_id" : "");
        List<ColumnType> types = Stream.concat(
                        Stream.of(
                                ColumnType.parse("FixedString(" + ENTRY_HEAD_BYTES + ")"), ColumnType.parse("String")),
                        schema.declaration.key().stream().map(schema::typeOf))
                .toList();
        read(query(sql), BinaryRows.endOf(types), (bytes, from, to) -> entries.accept(entry(bytes, from, to)));
    }

    @SuppressWarnings("EnumOrdinal") // The ordinals are the stored format.
    private static Entry entry(byte[] bytes, int from, int to) {
        ByteBuffer head = ByteBuffer.wrap(bytes, from, ENTRY_HEAD_BYTES).order(ByteOrder.LITTLE_ENDIAN);
        Kind kind = Kind.values()[head.get()];
        int eventStart = BinaryValues.varintEnd(bytes, from + ENTRY_HEAD_BYTES);
        int eventEnd = BinaryValues.skipString(bytes, from + ENTRY_HEAD_BYTES, to);
        byte[] key = kind == Kind.EVENT
                ? Arrays.copyOfRange(bytes, eventStart, eventEnd)
                : Arrays.copyOfRange(bytes, eventEnd, to);
        boolean versioned = kind == Kind.ROW && eventEnd > eventStart;
        return new Entry(
                kind, Change.values()[head.get()], head.getChar(), head.getLong(), head.getLong(), versioned, key);
    }

    @Override
    public long countLive() throws IOException {
        return Long.parseLong(
                ask("SELECT count() FROM %s FINAL WHERE %s AND _change_type != '-D'".formatted(storage, IS_ENTRY)));
    }

    @Override
    public long nextEventNumber() throws IOException {
        String sql =
                "SELECT max(toUInt64(_position - %1$d + 1)) FROM %2$s WHERE _position >= %1$d AND _position < %3$d";
        return Long.parseLong(ask(sql.formatted(EVENTS_POSITION, storage, ROWS_POSITION - 1)));
    }

    @Override
    public List<Partition> partitions(Map<String, String> values) throws IOException {
        List<String> columns = schema.declaration.partitionedBy();
        String sql = "SELECT _partition_id, [%s] FROM %s WHERE %s GROUP BY _partition_id, %4$s ORDER BY %4$s"
                .formatted(
                        columns.stream()
                                .map(column -> "toString(" + Sql.identifier(column) + ")")
                                .collect(joining(", ")),
                        storage,
                        values.keySet().stream()
                                .map(column -> " AND " + Sql.identifier(column) + " = " + valueOf(column, values))
                                .collect(joining("", "1", "")),
                        Sql.identifiers(columns));
        return server.rows(sql, READ_TIMEOUT).stream()
                .map(row -> new Partition(
                        row.getString(0),
                        row.getJsonArray(1).stream().map(String::valueOf).toList()))
                .toList();
    }

    /** A plain cast would wrap a number that is out of range. */
    private String valueOf(String column, Map<String, String> values) {
        ColumnType type = schema.typeOf(column).plain();
        String text = Sql.literal(Objects.requireNonNull(values.get(column)));
        return (type.name().matches("U?Int\\d+") ? "accurateCast(toInt256(%s), %s)" : "CAST(%s, %s)")
                .formatted(text, Sql.literal(type.name()));
    }

    /** The partition's one row lies just before the current rows, where no other query reads. */
    @Override
    public void addPartition(Session session, Map<String, String> values) throws IOException {
        List<String> columns = schema.declaration.partitionedBy();
        String sql = "INSERT INTO %s (_kind, _position, %s) SELECT 'partition', %d, %s"
                .formatted(
                        storage,
                        Sql.identifiers(columns),
                        ROWS_POSITION - 1,
                        columns.stream().map(column -> valueOf(column, values)).collect(joining(", ")));
        inSession(session, server.write(sql).with(commitSettings()));
    }

    @Override
    public void dropPartition(Session session, String id) throws IOException {
        inSession(
                session,
                server.ddl("ALTER TABLE %s DROP PARTITION ID %s SETTINGS max_partition_size_to_drop = 0"
                        .formatted(storage, Sql.literal(id))));
    }

    @Override
    public void truncate(Session session) throws IOException {
        inSession(session, server.ddl("TRUNCATE TABLE " + storage));
    }

    /** An error that leaves the outcome open is passed on as it is, and leads to a fence. */
    private void inSession(Session session, Request statement) throws IOException {
        try {
            server.execute(ServerConnection.fenced(statement, session));
        } catch (ClickHouseException error) {
            throw error.is(ErrorCode.SESSION_NOT_FOUND) ? error : RefusedException.of(error);
        }
    }

    @Override
    public void purgeErased(Keys keys) throws IOException {
        String sql =
                "ALTER TABLE %s DELETE WHERE _kind IN ('row', 'change') AND _event != %s AND hex(formatRow('RowBinary', %s)) IN (%s)";
        var list = new StringJoiner(", ");
        for (int i = 0; i < keys.count(); i++) {
            list.add("'" + HexFormat.of().withUpperCase().formatHex(keys.get(i)) + "'");
            if (list.length() > MAX_MUTATION_CHARS || i == keys.count() - 1) {
                server.execute(server.read(sql.formatted(storage, Sql.literal(KeyRow.ERASED), key, list))
                        .with("mutations_sync", "2")
                        .timeout(MERGE_TIMEOUT));
                list = new StringJoiner(", ");
            }
        }
    }

    /**
     * Removes the values of the rows whose deletion has left the changelog. ClickHouse alone might never do so: a row's last
     * version stays until its part is merged with its tombstone's, and large old parts are not merged.
     */
    public void purge() throws IOException {
        String firstBlock = "toInt64(splitByChar('_', _part)[2])";
        String sql = """
                WITH _change_type = '-D' AND _commit_timestamp <= now64(3) - %d AS _hapax_expired
                SELECT _partition_id FROM %s WHERE _kind != 'event' GROUP BY _partition_id
                HAVING countIf(_hapax_expired AND _kind = 'change') > 0 OR maxIf(%3$s, _hapax_expired) > min(%3$s)""".formatted(schema.logTtl.toSeconds(), storage, firstBlock);
        for (String partition : ask(sql).lines().toList()) {
            optimize(" PARTITION ID " + Sql.literal(partition));
        }
    }

    /** Leaves only the current rows, the event ids and the changes that have not expired. */
    public void optimize() throws IOException {
        optimize("");
    }

    private void optimize(String partition) throws IOException {
        server.execute(
                server.ddl("OPTIMIZE TABLE " + storage + partition + " FINAL").timeout(MERGE_TIMEOUT));
    }

    private String ask(String sql) throws IOException {
        return server.http().text(server.read(sql + " FORMAT TSVRaw").timeout(READ_TIMEOUT));
    }

    private Request query(String sql) {
        return server.read(sql + " FORMAT RowBinary").timeout(READ_TIMEOUT);
    }

    private void read(Request query, BinaryRows.RowEnd rowEnd, BinaryRows.RowSink sink) throws IOException {
        try (Reply reply = server.http().send(query)) {
            BinaryRows.split(reply.body(), rowEnd, sink);
        }
    }
}
