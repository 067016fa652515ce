package io.hapax.upsert.merge;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.types.ColumnType;
import io.hapax.upsert.merge.UpsertSchema.Deletes;
import io.hapax.upsert.merge.UpsertSchema.Engine;
import io.hapax.upsert.merge.Write.Operation;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;

/** Applies one sender's rows to their keys' current rows, and reports each change. For one thread. */
public final class RowMerger<K extends KeyRow> {
    private static final int MAX_ROW_BYTES = 16 << 20;
    private static final byte[] ERASED = KeyRow.ERASED.getBytes(UTF_8);

    /** The commit that the changes go into. */
    public interface Log<K> {
        void append(K key, Change change, byte[] row);

        /** Stores the tombstone of a key that had no row, which is no change for the changelog. */
        void markAbsent(K key);

        /** The key's auto-increment id; 0 if there are none left. */
        long autoId(K key);
    }

    private final Changes changes;
    private final Write write;
    private final UpsertSchema schema;
    private final Log<K> log;
    private final Row given;
    private final Row stored;
    private final ByteBuf out = Unpooled.buffer();
    private final List<K> uniting = new ArrayList<>();
    private long unloggedBytes;

    public RowMerger(Changes changes, Log<K> log) {
        this.changes = changes;
        this.write = changes.write;
        this.schema = write.schema;
        this.log = log;
        given = write.newRow();
        stored = schema.layout.newRow();
    }

    /** Returns whether the row changed the table. */
    public boolean apply(int row, K key) throws ClickHouseException {
        if (write.operation == Operation.LOOKUP) {
            changes.found[row] = key.exists ? key.row : null;
            return false;
        }
        if (key.version.length > 0 && Arrays.equals(key.version, ERASED)) {
            Write.require(
                    write.operation != Operation.INSERT_IF_ABSENT,
                    "a key has been erased, and cannot be inserted again");
            return false;
        }
        if (write.operation == Operation.ERASE) {
            return erase(row, key);
        }
        byte[] version = changes.versions.count() == 0 ? KeyRow.NO_VERSION : changes.versions.get(row);
        if (version.length > 0 && !takeVersion(version, key)) {
            return false;
        }
        if (changes.deletes.get(row)) {
            return delete(row, key, version.length > 0);
        }
        return (key.exists && changes.readsStoredRow(row)) ? change(row, key) : insert(row, key);
    }

    /** Returns false if the key's version stays, because the given one does not supersede it. */
    private boolean takeVersion(byte[] version, K key) {
        if (key.version.length > 0
                && !write.controls
                        .order()
                        .orElseThrow()
                        .test(version, Arrays.copyOfRange(key.version, 1, key.version.length))) {
            return false;
        }
        key.version = new byte[1 + version.length];
        key.version[0] = 'v';
        System.arraycopy(version, 0, key.version, 1, version.length);
        return true;
    }

    private boolean erase(int row, K key) throws ClickHouseException {
        key.version = ERASED;
        key.row = create(row, key);
        return delete(row, key, true);
    }

    /** @param remembered whether a key without a row needs a tombstone, to hold its version */
    private boolean delete(int row, K key, boolean remembered) throws ClickHouseException {
        if (schema.deletes == Deletes.IGNORE && write.operation != Operation.ERASE) {
            return false;
        }
        logUnions(key);
        if (key.exists) {
            return append(key, Change.DELETE, requireNonNull(key.row));
        }
        if (remembered) {
            key.row = create(row, key);
            log.markAbsent(key);
        }
        return false;
    }

    /** Handles a row that does not depend on the stored one. */
    private boolean insert(int row, K key) throws ClickHouseException {
        if (changes.keepsValues(row)) {
            int column = requireNonNull(changes.unchanged.get(row)).nextSetBit(0);
            throw ErrorCode.BAD_ARGUMENTS.because(
                    "the change leaves column '%s' as it was, and the table has no row of its key"
                            .formatted(schema.layout.name(column)));
        }
        if (write.replaces()) {
            return append(key, Change.UPDATE_AFTER, create(row, key));
        }
        return !key.exists && write.mayAddKeys() && append(key, Change.INSERT, create(row, key));
    }

    private byte[] create(int row, K key) throws ClickHouseException {
        if (write.whole) {
            return Arrays.copyOfRange(changes.rows.bytes(), changes.rows.start(row), changes.valueEnds[row]);
        }
        given.read(changes.rows, row);
        out.clear();
        for (int column = 0; column < schema.layout.size(); column++) {
            if (column == schema.idColumn) {
                writeId(log.autoId(key));
            } else if (given.has(column)) {
                given.copy(column, out);
            } else {
                out.writeBytes(schema.layout.blank(column));
            }
        }
        return checked(out);
    }

    private void writeId(long id) throws ClickHouseException {
        ColumnType type = schema.layout.type(schema.idColumn).plain();
        int bits = type.width() * Byte.SIZE - (type.kind() == ColumnType.Kind.SIGNED ? 1 : 0);
        if (id < 1 || Long.SIZE - Long.numberOfLeadingZeros(id) > bits) {
            throw ErrorCode.VALUE_IS_OUT_OF_RANGE_OF_DATA_TYPE.because(
                    "auto-increment column '%s' has run out of ids of its type %s"
                            .formatted(schema.layout.name(schema.idColumn), type));
        }
        Scalars.write(id, type.width(), schema.layout.isNullable(schema.idColumn) ? out.writeByte(0) : out);
    }

    /** Handles a row whose key has one. */
    private boolean change(int row, K key) throws ClickHouseException {
        byte[] before = requireNonNull(key.row);
        boolean lastRow = schema.engine == Engine.LAST_ROW;
        if (write.operation == Operation.DELETE) {
            return blankTargets(before, key);
        }
        if (lastRow && write.whole && !changes.keepsValues(row)) {
            return update(key, before, create(row, key));
        }
        if (lastRow && write.columns.length == schema.key.length) {
            return false;
        }
        given.read(changes.rows, row);
        if (changes.keepsValues(row)) {
            requireNonNull(changes.unchanged.get(row)).stream().forEach(given::omit);
        }
        if (write.operation == Operation.UPSERT && !schema.unitedColumns.isEmpty()) {
            return unite(key);
        }
        Merger merger = write.operation == Operation.UPDATE ? Merger.LAST_ROW : schema.merger;
        return merger.merge(stored.read(before), given, out.clear()) && update(key, before, checked(out));
    }

    private boolean blankTargets(byte[] before, K key) throws ClickHouseException {
        stored.read(before);
        boolean anyLeft = !write.targets.isEmpty()
                && IntStream.range(0, schema.layout.size())
                        .anyMatch(column ->
                                schema.isValue(column) && !write.targets.get(column) && !stored.isBlank(column));
        return anyLeft
                ? update(key, before, checked(stored.copyOnly(column -> !write.targets.get(column), out.clear())))
                : append(key, Change.DELETE, before);
    }

    /** Merges the given row into a key with bitmap columns. All of a request's rows for it are logged as one update. */
    private boolean unite(K key) throws ClickHouseException {
        BitmapUnions unions = key.unions;
        if (unions == null) {
            unions = new BitmapUnions(schema, requireNonNull(key.row));
            key.unions = unions;
            key.row = checked(unions.drain(stored.read(unions.before), out.clear()));
            uniting.add(key);
            unloggedBytes += 2L * unions.before.length;
        }
        var unused = schema.merger.merge(stored.read(requireNonNull(key.row)), given, out.clear());
        key.row = checked(unions.drain(stored.read(checked(out)), out.clear()));
        return true;
    }

    private void logUnions(K key) throws ClickHouseException {
        BitmapUnions unions = key.unions;
        if (unions != null) {
            key.unions = null;
            update(key, unions.before, checked(unions.fill(stored.read(requireNonNull(key.row)), out.clear())));
        }
    }

    /** An estimate of what {@link #finish} will add to the log. */
    public long unloggedBytes() {
        return unloggedBytes;
    }

    /** Logs the updates that have been held back. To be called after the last row. */
    public void finish() throws ClickHouseException {
        for (K key : uniting) {
            logUnions(key);
        }
    }

    /** Writes a row that is blank but for the given row's key. */
    public void writeKeyAlone(int row, ByteBuf to) {
        given.read(changes.rows, row).copyOnly(schema::isKey, to);
    }

    private boolean update(K key, byte[] before, byte[] after) {
        if (schema.logsRowsBeforeUpdates) {
            log.append(key, Change.UPDATE_BEFORE, before);
        }
        return append(key, Change.UPDATE_AFTER, after);
    }

    private boolean append(K key, Change change, byte[] row) {
        key.exists = change != Change.DELETE;
        key.row = row;
        log.append(key, change, row);
        return true;
    }

    private static byte[] checked(ByteBuf row) throws ClickHouseException {
        if (row.writerIndex() > MAX_ROW_BYTES) {
            throw ErrorCode.LIMIT_EXCEEDED.because("a merged row would be larger than the limit of 16 MiB");
        }
        return ByteBufUtil.getBytes(row);
    }
}
