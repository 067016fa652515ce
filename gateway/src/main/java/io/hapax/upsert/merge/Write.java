package io.hapax.upsert.merge;

import com.dynatrace.hash4j.hashing.Hasher64;
import com.dynatrace.hash4j.hashing.Hashing;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.types.Column;
import io.hapax.types.TableSchema;
import io.hapax.upsert.merge.UpsertSchema.Deletes;
import io.hapax.upsert.merge.UpsertSchema.Engine;
import java.time.ZoneId;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.Optional;
import java.util.function.BiPredicate;
import java.util.stream.Stream;

/**
 * An operation on some columns of a table, validated once for all its rows. An upsert's rows may end in control columns,
 * which say how a row is applied and are not stored. Immutable.
 */
public final class Write {
    /** A control column: 1 deletes the key's row. Clients write it as {@link UpsertSchema#deleteFlag}. */
    public static final String DELETED = "_hapax_deleted";

    /** A control column: the row applies only if this supersedes the version stored with its key. Empty always applies. */
    public static final String VERSION = "_hapax_version";

    /** A control column: the positions in the table, with commas between, of the columns that keep their stored value. */
    public static final String UNCHANGED = "_hapax_unchanged";

    static final Hasher64 HASHER = Hashing.xxh3_64();

    public enum Operation {
        /** Merges by the table's engine. */
        UPSERT,
        /** Sets columns of a row that exists, whatever the engine. */
        UPDATE,
        DELETE,
        /** Deletes a key's row for good, and logs none of its values. */
        ERASE,
        INSERT_IF_ABSENT,
        LOOKUP
    }

    /**
     * The control columns of an upsert. Those that it has follow the table's columns in this order.
     *
     * @param deleteFlag the name under which it has {@link #DELETED}
     * @param order present if it has {@link #VERSION} and {@link #UNCHANGED}
     * @param deletesOnly why the write's columns do for deletes alone, if so
     */
    record Controls(
            Optional<String> deleteFlag, Optional<BiPredicate<byte[], byte[]>> order, Optional<String> deletesOnly) {
        static final Controls NONE = new Controls(Optional.empty(), Optional.empty(), Optional.empty());

        List<Column> columns() {
            var columns = new ArrayList<Column>();
            deleteFlag.ifPresent(name -> columns.add(Column.ordinary(name, "Nullable(UInt8)")));
            order.ifPresent(any ->
                    columns.addAll(List.of(Column.ordinary(VERSION, "String"), Column.ordinary(UNCHANGED, "String"))));
            return columns;
        }
    }

    public final Operation operation;
    final UpsertSchema schema;
    final int[] columns;
    final Controls controls;

    /** The columns that a delete blanks; none for one that takes the whole row. */
    final BitSet targets;

    /** Whether each row has all of the table's columns. */
    final boolean whole;

    private Write(UpsertSchema schema, Operation operation, int[] columns, BitSet targets, Controls controls) {
        this.schema = schema;
        this.operation = operation;
        this.columns = columns;
        this.targets = targets;
        this.controls = controls;
        whole = operation == Operation.UPSERT && columns.length == schema.layout.size();
    }

    private static Write ofKeys(UpsertSchema schema, Operation operation) {
        return new Write(schema, operation, schema.key, new BitSet(), Controls.NONE);
    }

    /** An upsert of those columns, among which may be {@link UpsertSchema#deleteFlag}. */
    public static Write upsert(UpsertSchema schema, List<String> names) throws ClickHouseException {
        return upsert(schema, names, schema.deleteFlag(), Optional.empty());
    }

    /**
     * An upsert of captured changes. Its columns include {@link #VERSION} and {@link #UNCHANGED}, and may include {@link
     * #DELETED}.
     *
     * @param order tells whether a row's version, the first argument, supersedes the stored one
     */
    public static Write changes(UpsertSchema schema, List<String> names, BiPredicate<byte[], byte[]> order)
            throws ClickHouseException {
        require(schema.engine == Engine.LAST_ROW, engineOf(schema) + " takes no captured changes");
        var own = new ArrayList<>(names);
        require(own.remove(VERSION) && own.remove(UNCHANGED), "captured changes need " + VERSION + " and " + UNCHANGED);
        return upsert(schema, own, DELETED, Optional.of(order));
    }

    private static Write upsert(
            UpsertSchema schema, List<String> names, String deleteFlag, Optional<BiPredicate<byte[], byte[]>> order)
            throws ClickHouseException {
        var own = new ArrayList<>(names);
        boolean deletes = own.remove(deleteFlag);
        BitSet named = positions(schema, own);
        Optional<String> problem = Optional.empty();
        for (int column = 0; column < schema.layout.size(); column++) {
            if (!named.get(column) && column != schema.idColumn) {
                String omitted = "the insert leaves out column '" + schema.layout.name(column) + "'";
                require(!schema.isKey(column), omitted + ", which is part of the primary key");
                require(column != schema.eventColumn, omitted + ", which is the event id");
                if (problem.isEmpty() && !schema.mergesColumns()) {
                    problem = Optional.of(omitted + ", and " + engineOf(schema) + " takes only whole rows");
                } else if (problem.isEmpty() && !schema.layout.mayBeBlank(column)) {
                    problem = Optional.of(omitted + ", which is not nullable");
                }
            }
        }
        require(deletes || problem.isEmpty(), problem.orElse(""));
        var controls = new Controls(Optional.of(deleteFlag).filter(any -> deletes), order, problem);
        return new Write(schema, Operation.UPSERT, named.stream().toArray(), new BitSet(), controls);
    }

    public static Write update(UpsertSchema schema, List<String> assigned) throws ClickHouseException {
        require(schema.mergesColumns(), engineOf(schema) + " takes no UPDATE");
        BitSet named = positions(schema, assigned);
        for (int column : schema.key) {
            require(!named.get(column), "key column '" + schema.layout.name(column) + "' cannot be updated");
            named.set(column);
        }
        return new Write(schema, Operation.UPDATE, named.stream().toArray(), new BitSet(), Controls.NONE);
    }

    /**
     * Empty if the table ignores deletes.
     *
     * @param names the columns to blank; none for whole rows
     */
    public static Optional<Write> delete(UpsertSchema schema, List<String> names) throws ClickHouseException {
        requireDeletes(schema);
        require(
                names.isEmpty() || schema.mergesColumns() || schema.deletes == Deletes.IGNORE,
                engineOf(schema) + " deletes only whole rows");
        BitSet targets = positions(schema, names);
        Arrays.stream(schema.key).forEach(targets::clear);
        require(names.isEmpty() || !targets.isEmpty(), "the delete names no column outside the primary key");
        for (int column : targets.stream().toArray()) {
            require(schema.layout.mayBeBlank(column), "column '" + schema.layout.name(column) + "' is not nullable");
        }
        return Optional.of(new Write(schema, Operation.DELETE, schema.key, targets, Controls.NONE))
                .filter(any -> schema.deletes == Deletes.ALLOW);
    }

    static void requireDeletes(UpsertSchema schema) throws ClickHouseException {
        require(
                schema.deletes != Deletes.DISABLE,
                ("the table takes no deletes, since its option '%1$s' is 'disable', as it is by default under a merge engine;"
                                + " change that with ALTER TABLE ... SET ('%1$s' = 'allow')")
                        .formatted(UpsertSchema.DELETE_BEHAVIOR));
    }

    public static Write insertIfAbsent(UpsertSchema schema) throws ClickHouseException {
        for (int column = 0; column < schema.layout.size(); column++) {
            require(
                    !schema.isValue(column) || schema.layout.mayBeBlank(column),
                    "a key cannot be inserted alone, since column '" + schema.layout.name(column)
                            + "' is not nullable");
        }
        return ofKeys(schema, Operation.INSERT_IF_ABSENT);
    }

    public static Write erase(UpsertSchema schema) {
        return ofKeys(schema, Operation.ERASE);
    }

    public static Write lookup(UpsertSchema schema) {
        return ofKeys(schema, Operation.LOOKUP);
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

    static void require(boolean rule, String problem) throws ClickHouseException {
        if (!rule) {
            throw ErrorCode.BAD_ARGUMENTS.because(problem);
        }
    }

    /** The columns that each row must hold, in that order. */
    public List<String> columns() {
        return Stream.concat(
                        Arrays.stream(columns).mapToObj(schema.layout::name),
                        controls.columns().stream().map(Column::name))
                .toList();
    }

    /** The table and the control columns, with all of {@link #columns} as the key. */
    public TableSchema schema(ZoneId serverZone) {
        List<Column> own = schema.schema(List.of(), serverZone).columns();
        return new TableSchema(
                Stream.concat(own.stream(), controls.columns().stream()).toList(), columns(), serverZone);
    }

    /** The write's delete flag, unless a delete needs that column too. */
    public Optional<String> deleteFlagExcusing(String name) {
        int column = schema.declaration.names().indexOf(name);
        return controls.deleteFlag()
                .filter(any -> column >= 0 && schema.isValue(column) && column != schema.eventColumn);
    }

    Row newRow() {
        return new Row(schema.layout, columns);
    }

    /** Whether it may store a key that the table has never had. */
    public boolean mayAddKeys() {
        return operation == Operation.UPSERT || operation == Operation.INSERT_IF_ABSENT || operation == Operation.ERASE;
    }

    /** Whether the rows that it leaves are the same whatever the table held. */
    public boolean ignoresStoredRows() {
        return whole
                && schema.engine == Engine.LAST_ROW
                && schema.eventColumn == UpsertSchema.NO_COLUMN
                && controls.order.isEmpty();
    }

    /** Whether neither the new row nor the changelog depends on what is stored. */
    boolean replaces() {
        return whole && schema.engine == Engine.LAST_ROW && !schema.logsRowsBeforeUpdates;
    }
}
