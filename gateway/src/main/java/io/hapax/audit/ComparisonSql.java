package io.hapax.audit;

import static java.util.stream.Collectors.joining;

import io.hapax.rows.InsertFormat;
import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import io.hapax.store.state.ErasedKeys;
import io.hapax.store.table.StagingTable;
import io.hapax.store.table.Volatility;
import io.hapax.types.Column;
import io.hapax.types.TableSchema;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;

/**
 * The SQL that compares duplicate rows with the stored ones. A default such as {@code now()} is left out of the staging
 * table, so such a column is zero there unless the client sent it, and is compared only if it is not zero.
 */
final class ComparisonSql {
    static final String COMPARED = "_hapax_compared";
    private static final String FOUND = "_hapax_found";

    private final TableName table;
    private final TableSchema schema;
    private final Set<String> varying;
    private final List<Column> sent;

    ComparisonSql(TableName table, AuditQueue.GroupKey group, Volatility volatility) {
        this.table = table;
        this.schema = group.schema();
        this.varying = volatility.varyingColumns(schema.columns());
        this.sent = schema.columns().stream()
                .filter(column -> schema.key().contains(column.name()) || mayHaveBeenSent(column, group.format()))
                .toList();
    }

    private boolean mayHaveBeenSent(Column column, InsertFormat format) {
        // Converted rows come with every default filled in.
        boolean filledIn = format.settings().containsKey("insert_allow_materialized_columns");
        return column.insertedByDefault()
                && (format.columns().isEmpty() || format.columns().contains(column.name()))
                && !(filledIn && varying.contains(column.name()));
    }

    /** Whether the staging table computes the column's default. */
    boolean isComputed(Column column) {
        return !(column.insertedByDefault() && varying.contains(column.name()));
    }

    /** Whether {@link #findStored} may miss rows. */
    boolean narrows(Set<String> indexed) {
        return lookup(indexed).size() > schema.key().size();
    }

    /**
     * Finds the stored rows that agree with a staged one in the key and in these columns. A retry agrees in all, so the
     * table's own index finds it, where the key alone would take a scan.
     */
    String findStored(Set<String> indexed) {
        return "CREATE TEMPORARY TABLE %s ENGINE = Memory AS %s".formatted(FOUND, stored(lookup(indexed), "1"));
    }

    String countUnfound() {
        return "SELECT count() FROM %s WHERE %s FORMAT TSV".formatted(StagingTable.NAME, isUnfound());
    }

    /** Looks for the remaining rows by their key alone. */
    String findTheRest() {
        return "INSERT INTO " + FOUND + " " + stored(schema.key(), isUnfound());
    }

    /** For each staged row, its key and itself as JSON, and the columns in which a stored row of that key differs. */
    String compare() {
        List<String> names = sent.stream().map(Column::name).toList();
        return """
                CREATE TEMPORARY TABLE %1$s ENGINE = Memory AS
                SELECT _hapax_position, _hapax_id, _hapax_key, _hapax_row, arrayFilter((name, i) -> _hapax_counts[i]
                    AND arrayExists(other -> other[i] != _hapax_values[i], _hapax_stored), %2$s, arrayEnumerate(%2$s)) AS _hapax_differing
                FROM (SELECT rowNumberInAllBlocks() AS _hapax_position, %3$s AS _hapax_id,
                    formatRowNoNewline('JSONEachRow', %4$s) AS _hapax_key, formatRowNoNewline('JSONEachRow', %5$s) AS _hapax_row,
                    %6$s AS _hapax_values, %7$s AS _hapax_counts FROM %8$s) AS sent
                LEFT JOIN %9$s AS stored USING _hapax_id""".formatted(
                        COMPARED,
                        Sql.literals(names),
                        id(),
                        Sql.identifiers(schema.key()),
                        Sql.identifiers(names),
                        values(),
                        sent.stream().map(this::counts).collect(joining(", ", "[", "]")),
                        StagingTable.NAME,
                        FOUND);
    }

    /** Leaves out the rows of erased keys, which a replay must not bring back. */
    String insertInto(TableName audit, int days) {
        return """
                INSERT INTO %s (recorded_at, key, row, differs, differing_columns, expires_at)
                SELECT now(), _hapax_key, _hapax_row, notEmpty(_hapax_differing), _hapax_differing, now() + INTERVAL %d DAY
                FROM %s WHERE _hapax_id NOT IN (%s)""".formatted(
                audit.quoted(), days, COMPARED, ErasedKeys.among(table, schema, "SELECT _hapax_id FROM " + COMPARED));
    }

    private List<String> lookup(Set<String> indexed) {
        Stream<String> further =
                sent.stream().map(Column::name).filter(name -> indexed.contains(name) && !varying.contains(name));
        return Stream.concat(schema.key().stream(), further).distinct().toList();
    }

    private String stored(List<String> lookup, String stagedCondition) {
        return """
                SELECT %1$s AS _hapax_id, groupUniqArray(%2$s) AS _hapax_stored FROM %3$s
                WHERE (%4$s) IN (SELECT %4$s FROM %5$s WHERE %6$s) GROUP BY _hapax_id""".formatted(
                        id(), values(), table.quoted(), Sql.identifiers(lookup), StagingTable.NAME, stagedCondition);
    }

    private String isUnfound() {
        return id() + " NOT IN (SELECT _hapax_id FROM " + FOUND + ")";
    }

    private String id() {
        return "formatRow('RowBinary', " + Sql.identifiers(schema.key()) + ")";
    }

    /** Values are compared as they are encoded, which works for NULL, NaN and every type. */
    private String values() {
        return sent.stream().map(column -> hash(Sql.identifier(column.name()))).collect(joining(", ", "[", "]"));
    }

    private String counts(Column column) {
        return varying.contains(column.name())
                ? hash(Sql.identifier(column.name())) + " != "
                        + hash("defaultValueOfTypeName(" + Sql.literal(column.type()) + ")")
                : "1";
    }

    private static String hash(String value) {
        return "sipHash64(formatRow('RowBinary', " + value + "))";
    }
}
