package io.hapax.upsert.merge;

import com.dynatrace.hash4j.hashing.Hasher64;
import com.dynatrace.hash4j.hashing.Hashing;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.rows.Keys;
import io.hapax.types.ColumnType;
import io.hapax.types.TableSchema;
import io.hapax.upsert.merge.UpsertSchema.Deletes;
import io.hapax.upsert.merge.UpsertSchema.Engine;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import java.time.ZoneId;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;

/** An operation on some columns of a table, validated once and then applied to each row. For one thread at a time. */
public final class Write {
    static final Hasher64 HASHER = Hashing.xxh3_64();
    private static final int MAX_ROW_BYTES = 16 << 20;

    public enum Operation {
        /** Merges by the table's engine. */
        UPSERT,
        /** Sets columns of a row that exists, whatever the engine. */
        UPDATE,
        DELETE,
        INSERT_IF_ABSENT,
        LOOKUP
    }

    /** What became of a row that existed. */
    public enum Effect {
        NONE,
        UPDATED,
        DELETED
    }

    final UpsertSchema schema;
    public final Operation operation;
    private final int[] columns;

    /** The columns that a delete blanks; none for one that takes the whole row. */
    private final BitSet targets;

    private final boolean whole;
    private final Row given;
    private final Row stored;
    private final ByteBuf out = Unpooled.buffer();

    private Write(UpsertSchema schema, Operation operation, int[] columns, BitSet targets) {
        this.schema = schema;
        this.operation = operation;
        this.columns = columns;
        this.targets = targets;
        whole = operation == Operation.UPSERT && columns.length == schema.layout.size();
        given = new Row(schema.layout, columns);
        stored = schema.layout.newRow();
    }

    public static Write upsert(UpsertSchema schema, List<String> names) throws ClickHouseException {
        BitSet named = positions(schema, names);
        for (int column = 0; column < schema.layout.size(); column++) {
            if (!named.get(column) && column != schema.idColumn) {
                String omitted = "the insert leaves out column '" + schema.layout.name(column) + "'";
                require(!schema.isKey(column), omitted + ", which is part of the primary key");
                require(column != schema.eventColumn, omitted + ", which is the event id");
                require(schema.mergesColumns(), omitted + ", and " + engineOf(schema) + " takes only whole rows");
                require(schema.layout.mayBeBlank(column), omitted + ", which is not nullable");
            }
        }
        return new Write(schema, Operation.UPSERT, named.stream().toArray(), new BitSet());
    }

    public static Write update(UpsertSchema schema, List<String> assigned) throws ClickHouseException {
        require(schema.mergesColumns(), engineOf(schema) + " takes no UPDATE");
        BitSet named = positions(schema, assigned);
        for (int column : schema.key) {
            require(!named.get(column), "key column '" + schema.layout.name(column) + "' cannot be updated");
            named.set(column);
        }
        return new Write(schema, Operation.UPDATE, named.stream().toArray(), new BitSet());
    }

    /**
     * Empty if the table ignores deletes.
     *
     * @param names the columns to blank; none for whole rows
     */
    public static Optional<Write> delete(UpsertSchema schema, List<String> names) throws ClickHouseException {
        require(
                schema.deletes != Deletes.DISABLE,
                ("the table takes no deletes, since its option '%1$s' is 'disable', as it is by default under a merge engine;"
                                + " change that with ALTER TABLE ... SET ('%1$s' = 'allow')")
                        .formatted(UpsertSchema.DELETE_BEHAVIOR));
        require(
                names.isEmpty() || schema.mergesColumns() || schema.deletes == Deletes.IGNORE,
                engineOf(schema) + " deletes only whole rows");
        BitSet targets = positions(schema, names);
        Arrays.stream(schema.key).forEach(targets::clear);
        require(names.isEmpty() || !targets.isEmpty(), "the delete names no column outside the primary key");
        for (int column : targets.stream().toArray()) {
            require(schema.layout.mayBeBlank(column), "column '" + schema.layout.name(column) + "' is not nullable");
        }
        return Optional.of(new Write(schema, Operation.DELETE, schema.key, targets))
                .filter(any -> schema.deletes == Deletes.ALLOW);
    }

    public static Write insertIfAbsent(UpsertSchema schema) throws ClickHouseException {
        for (int column = 0; column < schema.layout.size(); column++) {
            require(
                    !schema.isValue(column) || schema.layout.mayBeBlank(column),
                    "a key cannot be inserted alone, since column '" + schema.layout.name(column)
                            + "' is not nullable");
        }
        return new Write(schema, Operation.INSERT_IF_ABSENT, schema.key, new BitSet());
    }

    public static Write lookup(UpsertSchema schema) {
        return new Write(schema, Operation.LOOKUP, schema.key, new BitSet());
    }

    private static BitSet positions(UpsertSchema schema, List<String> names) throws ClickHouseException {
        var positions = new BitSet();
        List<String> all = schema.declaration.names();
        for (String name : names) {
            int column = all.indexOf(name);
            require(column >= 0, "the table has no column '" + name + "'");
            require(column != schema.idColumn, "auto-increment column '" + name + "' cannot be written; leave it out");
            require(!positions.get(column), "column '" + name + "' is named twice");
            positions.set(column);
        }
        return positions;
    }

    private static String engineOf(UpsertSchema schema) {
        return "the merge engine " + Options.spell(schema.engine);
    }

    private static void require(boolean rule, String problem) throws ClickHouseException {
        if (!rule) {
            throw ErrorCode.BAD_ARGUMENTS.because(problem);
        }
    }

    /** The columns that each row must hold, in that order. */
    public List<String> columns() {
        return Arrays.stream(columns).mapToObj(schema.layout::name).toList();
    }

    /** The table, with all of {@link #columns} as its key. */
    public TableSchema schema(ZoneId serverZone) {
        return schema.schema(columns(), serverZone);
    }

    Row newRow() {
        return new Row(schema.layout, columns);
    }

    public boolean mayInsert() {
        return operation == Operation.UPSERT || operation == Operation.INSERT_IF_ABSENT;
    }

    /** Whether it needs the stored row. If not, it {@link #replaces} the row or leaves it alone. */
    public boolean readsStoredRow() {
        return switch (operation) {
            case UPSERT -> schema.engine != Engine.FIRST_ROW && !replaces();
            case UPDATE, DELETE, LOOKUP -> true;
            case INSERT_IF_ABSENT -> false;
        };
    }

    /** Whether neither the new row nor the changelog depends on what is stored. */
    public boolean replaces() {
        return whole && schema.engine == Engine.LAST_ROW && !schema.logsRowsBeforeUpdates;
    }

    /** The first row of a key. The id counts only if the table has an auto-increment column. */
    public byte[] create(Keys rows, int row, long id) throws ClickHouseException {
        if (whole) {
            return rows.get(row);
        }
        given.read(rows, row);
        out.clear();
        for (int column = 0; column < schema.layout.size(); column++) {
            if (column == schema.idColumn) {
                writeId(id);
            } else if (given.has(column)) {
                given.copy(column, out);
            } else {
                out.writeBytes(schema.layout.blank(column));
            }
        }
        return result();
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

    /** Applies a row to the current one. After {@link Effect#UPDATED}, {@link #result} is the new row. */
    public Effect change(byte[] current, Keys rows, int row) throws ClickHouseException {
        out.clear();
        if (whole && schema.engine == Engine.LAST_ROW) {
            out.writeBytes(rows.bytes(), rows.start(row), rows.end(row) - rows.start(row));
            return Effect.UPDATED;
        }
        stored.read(current);
        return switch (operation) {
            case UPSERT ->
                schema.engine == Engine.LAST_ROW && columns.length == schema.key.length
                        ? Effect.NONE
                        : merge(schema.merger, rows, row);
            case UPDATE -> merge(Merger.LAST_ROW, rows, row);
            case DELETE -> targets.isEmpty() ? Effect.DELETED : blankTargets();
            case INSERT_IF_ABSENT, LOOKUP -> Effect.NONE;
        };
    }

    private Effect merge(Merger merger, Keys rows, int row) throws ClickHouseException {
        boolean changed = merger.merge(stored, given.read(rows, row), out);
        if (out.writerIndex() > MAX_ROW_BYTES) {
            throw ErrorCode.LIMIT_EXCEEDED.because("a merged row would be larger than the limit of 16 MiB");
        }
        return changed ? Effect.UPDATED : Effect.NONE;
    }

    private Effect blankTargets() {
        stored.copyOnly(column -> !targets.get(column), out);
        boolean anyLeft = IntStream.range(0, schema.layout.size())
                .anyMatch(column -> schema.isValue(column) && !targets.get(column) && !stored.isBlank(column));
        return anyLeft ? Effect.UPDATED : Effect.DELETED;
    }

    public byte[] result() {
        return ByteBufUtil.getBytes(out);
    }
}
