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

/** What one statement or call does to each row that it names, once it has been checked against the table. For one thread at a time. */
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

    final UpsertSchema rules;
    final Operation operation;
    private final int[] columns;

    /** The columns that a delete blanks; none for one that takes the whole row. */
    private final BitSet targets;

    private final boolean whole;
    private final Row given;
    private final Row stored;
    private final ByteBuf out = Unpooled.buffer();

    private Write(UpsertSchema rules, Operation operation, int[] columns, BitSet targets) {
        this.rules = rules;
        this.operation = operation;
        this.columns = columns;
        this.targets = targets;
        whole = operation == Operation.UPSERT && columns.length == rules.layout.size();
        given = new Row(rules.layout, columns);
        stored = rules.layout.newRow();
    }

    public static Write upsert(UpsertSchema rules, List<String> names) throws ClickHouseException {
        BitSet named = places(rules, names);
        for (int column = 0; column < rules.layout.size(); column++) {
            if (!named.get(column) && column != rules.idColumn) {
                String omitted = "the insert leaves out column '" + rules.layout.name(column) + "'";
                require(!rules.isKey(column), omitted + ", which is part of the primary key");
                require(column != rules.eventColumn, omitted + ", which is the event id");
                require(rules.mergesColumns(), omitted + ", and " + engineOf(rules) + " takes only whole rows");
                require(rules.layout.mayBeBlank(column), omitted + ", which is not nullable");
            }
        }
        return new Write(rules, Operation.UPSERT, named.stream().toArray(), new BitSet());
    }

    public static Write update(UpsertSchema rules, List<String> assigned) throws ClickHouseException {
        require(rules.mergesColumns(), engineOf(rules) + " takes no UPDATE");
        BitSet named = places(rules, assigned);
        for (int column : rules.key) {
            require(!named.get(column), "key column '" + rules.layout.name(column) + "' cannot be updated");
            named.set(column);
        }
        return new Write(rules, Operation.UPDATE, named.stream().toArray(), new BitSet());
    }

    /**
     * Empty if the table ignores deletes.
     *
     * @param names the columns to blank; none for whole rows
     */
    public static Optional<Write> delete(UpsertSchema rules, List<String> names) throws ClickHouseException {
        require(
                rules.deletes != Deletes.DISABLE,
                ("the table takes no deletes, since its option '%1$s' is 'disable', as it is by default under a merge engine;"
                                + " change that with ALTER TABLE ... SET ('%1$s' = 'allow')")
                        .formatted(UpsertSchema.DELETE_BEHAVIOR));
        require(
                names.isEmpty() || rules.mergesColumns() || rules.deletes == Deletes.IGNORE,
                engineOf(rules) + " deletes only whole rows");
        BitSet targets = places(rules, names);
        Arrays.stream(rules.key).forEach(targets::clear);
        require(names.isEmpty() || !targets.isEmpty(), "the delete names no column outside the primary key");
        for (int column : targets.stream().toArray()) {
            require(rules.layout.mayBeBlank(column), "column '" + rules.layout.name(column) + "' is not nullable");
        }
        return Optional.of(new Write(rules, Operation.DELETE, rules.key, targets))
                .filter(any -> rules.deletes == Deletes.ALLOW);
    }

    public static Write insertIfAbsent(UpsertSchema rules) throws ClickHouseException {
        for (int column = 0; column < rules.layout.size(); column++) {
            require(
                    !rules.isValue(column) || rules.layout.mayBeBlank(column),
                    "a key cannot be inserted alone, since column '" + rules.layout.name(column) + "' is not nullable");
        }
        return new Write(rules, Operation.INSERT_IF_ABSENT, rules.key, new BitSet());
    }

    public static Write lookup(UpsertSchema rules) {
        return new Write(rules, Operation.LOOKUP, rules.key, new BitSet());
    }

    private static BitSet places(UpsertSchema rules, List<String> names) throws ClickHouseException {
        var places = new BitSet();
        List<String> all = rules.declaration.names();
        for (String name : names) {
            int column = all.indexOf(name);
            require(column >= 0, "the table has no column '" + name + "'");
            require(column != rules.idColumn, "auto-increment column '" + name + "' cannot be written; leave it out");
            require(!places.get(column), "column '" + name + "' is named twice");
            places.set(column);
        }
        return places;
    }

    private static String engineOf(UpsertSchema rules) {
        return "the merge engine " + Options.spell(rules.engine);
    }

    private static void require(boolean rule, String problem) throws ClickHouseException {
        if (!rule) {
            throw ErrorCode.BAD_ARGUMENTS.because(problem);
        }
    }

    /** The columns that each row must hold, in that order. */
    public List<String> columns() {
        return Arrays.stream(columns).mapToObj(rules.layout::name).toList();
    }

    /** The table, with all of {@link #columns} as its key. */
    public TableSchema schema(ZoneId serverZone) {
        return rules.schema(columns(), serverZone);
    }

    Row newRow() {
        return new Row(rules.layout, columns);
    }

    public Operation operation() {
        return operation;
    }

    public boolean mayInsert() {
        return operation == Operation.UPSERT || operation == Operation.INSERT_IF_ABSENT;
    }

    /** Whether it needs the stored row. If not, it {@link #replaces} the row or leaves it alone. */
    public boolean readsStoredRow() {
        return switch (operation) {
            case UPSERT -> rules.engine != Engine.FIRST_ROW && !replaces();
            case UPDATE, DELETE, LOOKUP -> true;
            case INSERT_IF_ABSENT -> false;
        };
    }

    /** Whether neither the new row nor the changelog depends on what is stored. */
    public boolean replaces() {
        return whole && rules.engine == Engine.LAST_ROW && !rules.logsRowsBeforeUpdates();
    }

    /** The first row of a key. The id counts only if the table has an auto-increment column. */
    public byte[] create(Keys rows, int row, long id) throws ClickHouseException {
        if (whole) {
            return rows.get(row);
        }
        given.read(rows, row);
        out.clear();
        for (int column = 0; column < rules.layout.size(); column++) {
            if (column == rules.idColumn) {
                writeId(id);
            } else if (given.has(column)) {
                given.copy(column, out);
            } else {
                out.writeBytes(rules.layout.blank(column));
            }
        }
        return result();
    }

    private void writeId(long id) throws ClickHouseException {
        ColumnType type = rules.layout.type(rules.idColumn).plain();
        int bits = type.width() * Byte.SIZE - (type.kind() == ColumnType.Kind.SIGNED ? 1 : 0);
        if (id < 1 || Long.SIZE - Long.numberOfLeadingZeros(id) > bits) {
            throw ErrorCode.VALUE_IS_OUT_OF_RANGE_OF_DATA_TYPE.because(
                    "auto-increment column '%s' has run out of ids of its type %s"
                            .formatted(rules.layout.name(rules.idColumn), type));
        }
        Scalars.write(id, type.width(), rules.layout.isNullable(rules.idColumn) ? out.writeByte(0) : out);
    }

    /** Works on a row that exists. If that is {@link Effect#UPDATED}, {@link #result} is the new row. */
    public Effect change(byte[] current, Keys rows, int row) throws ClickHouseException {
        out.clear();
        if (whole && rules.engine == Engine.LAST_ROW) {
            out.writeBytes(rows.bytes(), rows.start(row), rows.end(row) - rows.start(row));
            return Effect.UPDATED;
        }
        stored.read(current);
        return switch (operation) {
            case UPSERT ->
                rules.engine == Engine.LAST_ROW && columns.length == rules.key.length
                        ? Effect.NONE
                        : merge(rules.merger, rows, row);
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
        boolean anyLeft = false;
        for (int column = 0; column < rules.layout.size(); column++) {
            if (targets.get(column)) {
                out.writeBytes(rules.layout.blank(column));
            } else {
                stored.copy(column, out);
                anyLeft |= rules.isValue(column) && !stored.isBlank(column);
            }
        }
        return anyLeft ? Effect.UPDATED : Effect.DELETED;
    }

    public byte[] result() {
        return ByteBufUtil.getBytes(out);
    }

    /** Writes a row that has the given row's key and nothing else. */
    public void writeKeyAlone(Keys rows, int row, ByteBuf to) {
        given.read(rows, row);
        for (int column = 0; column < rules.layout.size(); column++) {
            if (rules.isKey(column)) {
                given.copy(column, to);
            } else {
                to.writeBytes(rules.layout.blank(column));
            }
        }
    }
}
