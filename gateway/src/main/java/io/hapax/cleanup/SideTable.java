package io.hapax.cleanup;

import static java.util.stream.Collectors.joining;

import io.hapax.api.StoppedException;
import io.hapax.clickhouse.TemporarySession;
import io.hapax.rows.Keys;
import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import io.hapax.store.server.ServerConnection;
import io.hapax.store.server.SqlIdentifiers;
import io.hapax.store.server.TableInfo;
import io.hapax.types.Column;
import io.hapax.types.ColumnType;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;

/**
 * The table that keeps the rows which a {@link Deduplication} removes. It lies beside the cleaned table, on one server.
 *
 * <p>A batch is saved here before it is deleted there, and the deletion may miss rows or never run. So the table's comment
 * names the batch until {@link #reconcile} has taken out the rows that are still in the cleaned table.
 */
public final class SideTable {
    private static final String COMMENT = "Duplicate rows that Hapax removed";
    private static final String UNCONFIRMED = COMMENT + "; unconfirmed batch ";

    private final TableReplica source;
    private final TableReplica side;
    private final List<Column> columns;
    private final String names;
    private final List<String> key;

    /** Columns that identical rows share, and that let ClickHouse find them through the source's indexes. */
    private final String indexed;

    SideTable(TableReplica source, TableInfo info, List<String> key) throws IOException {
        this.source = source;
        this.key = key;
        side = source.beside(nameFor(source.table()));
        columns = source.storedColumns();
        names = Sql.identifiers(columns.stream().map(Column::name).toList());
        Set<String> inIndex = SqlIdentifiers.of(info.sortingKey() + ", " + info.partitionKey())
                .names();
        indexed = Sql.identifiers(columns.stream()
                .filter(column -> key.contains(column.name()) || inIndex.contains(column.name()))
                .filter(column -> !column.type().contains("Nullable(")
                        && ColumnType.parse(column.type()).keyProblem().isEmpty())
                .map(Column::name)
                .toList());
    }

    public static TableName nameFor(TableName table) {
        return new TableName(table.database(), table.table() + "_removed");
    }

    /** Whether the table exists, and is no user's table of the same name. */
    static boolean exists(TableReplica side) throws IOException {
        return side.comment().filter(comment -> comment.startsWith(COMMENT)).isPresent();
    }

    /** Creates the table, or adds the columns that the source has gained. */
    void prepare() throws IOException {
        if (side.comment().isEmpty()) {
            side.execute(side.server()
                    .ddl("""
                    CREATE TABLE IF NOT EXISTS %s (%s, _hapax_removed_at DateTime, _hapax_batch UInt64, _hapax_row UInt32, _hapax_copy UInt64)
                    ENGINE = MergeTree ORDER BY (_hapax_batch, _hapax_row)
                    SETTINGS fsync_after_insert = 1, fsync_part_directory = 1 COMMENT '%s'""".formatted(
                                    side.table().quoted(),
                                    columns.stream().map(SideTable::declaration).collect(joining(", ")),
                                    COMMENT))
                    .with(TemporarySession.ANY_COLUMN));
        }
        if (!exists(side)) {
            throw new StoppedException(
                    "Removed rows are kept in " + side.table() + ", but another table has that name; rename it");
        }
        Map<String, String> types = side.storedColumns().stream().collect(Collectors.toMap(Column::name, Column::type));
        for (Column column : columns) {
            if (!types.containsKey(column.name())) {
                side.execute(side.server()
                        .ddl("ALTER TABLE " + side.table().quoted() + " ADD COLUMN IF NOT EXISTS "
                                + declaration(column))
                        .with(TemporarySession.ANY_COLUMN));
            } else if (!column.type().equals(types.get(column.name()))) {
                throw new StoppedException(
                        "The column '%s' has changed its type since %s was made; rename or drop that table"
                                .formatted(column.name(), side.table()));
            }
        }
    }

    private static String declaration(Column column) {
        return Sql.identifier(column.name()) + " " + column.type();
    }

    /** The batch that an interrupted run has left behind. */
    Optional<Long> unconfirmedBatch() throws IOException {
        return side.comment()
                .filter(comment -> comment.startsWith(UNCONFIRMED))
                .map(comment -> Long.valueOf(comment.substring(UNCONFIRMED.length())));
    }

    /**
     * Copies the source's rows that meet the condition, and returns how many. Where the source has n identical rows, the
     * copied ones are numbered n, n - 1 and so on, so a copy has been removed once fewer rows are left than its number.
     */
    long save(long batch, String condition) throws IOException {
        side.alter("MODIFY COMMENT " + Sql.literal(UNCONFIRMED + batch));
        String chosen = source.table().quoted() + " WHERE " + condition;
        String sql = """
                INSERT INTO %1$s (%2$s, _hapax_removed_at, _hapax_batch, _hapax_row, _hapax_copy)
                SELECT %2$s, now(), %3$d, rowNumberInAllBlocks(), _hapax_copies + 1 - row_number() OVER (PARTITION BY _hapax_hash)
                FROM (SELECT %2$s, %4$s AS _hapax_hash FROM %5$s) AS _hapax_chosen
                INNER JOIN (%6$s) AS _hapax_counts USING _hapax_hash""".formatted(side.table().quoted(), names, batch, rowHash(), chosen, copiesOf(chosen));
        ServerConnection server = side.server();
        side.execute(server.read(sql)
                .with(server.writePins())
                .with(server.withoutDeduplication())
                .with(DuplicateQuery.SETTINGS));
        return count(batch);
    }

    /** Takes out the batch's rows that the source still has. No deletion of them may be pending. Returns how many stay. */
    long reconcile(long batch) throws IOException {
        String saved = side.table().quoted() + " WHERE _hapax_batch = " + batch;
        var notRemoved = new Positions();
        side.select("""
                SELECT _hapax_row FROM (SELECT _hapax_row, _hapax_copy, %s AS _hapax_hash FROM %s) AS _hapax_saved
                INNER JOIN (%s) AS _hapax_counts USING _hapax_hash
                WHERE _hapax_copy <= _hapax_copies ORDER BY _hapax_row""".formatted(rowHash(), saved, copiesOf(saved)))
                .forEach(row -> notRemoved.add(Long.parseLong(row)));
        if (notRemoved.count() > 0) {
            side.alter("DELETE WHERE _hapax_batch = " + batch + " AND " + notRemoved.contain("_hapax_row"));
        }
        return count(batch);
    }

    Keys keysOf(long batch) throws IOException {
        String sql = "SELECT DISTINCT formatRow('RowBinary', %s) FROM %s WHERE _hapax_batch = %d"
                .formatted(Sql.identifiers(key), side.table().quoted(), batch);
        return side.keys(sql, request -> request);
    }

    void confirm() throws IOException {
        side.alter("MODIFY COMMENT " + Sql.literal(COMMENT));
    }

    private long count(long batch) throws IOException {
        return Long.parseLong(
                side.select("SELECT count() FROM " + side.table().quoted() + " WHERE _hapax_batch = " + batch)
                        .get(0));
    }

    /** How many rows of the source are identical to each of the given rows. */
    private String copiesOf(String rows) {
        String narrowing = indexed.isEmpty() ? "1" : "(%1$s) IN (SELECT %1$s FROM %2$s)".formatted(indexed, rows);
        return """
                SELECT %1$s AS _hapax_hash, count() AS _hapax_copies FROM %2$s
                WHERE %3$s AND _hapax_hash IN (SELECT %1$s FROM %4$s) GROUP BY _hapax_hash""".formatted(rowHash(), source.table().quoted(), narrowing, rows);
    }

    private String rowHash() {
        return "sipHash128(formatRow('RowBinary', " + names + "))";
    }
}
