package io.hapax.store;

import static java.util.stream.Collectors.joining;

import io.hapax.rows.Shape;
import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import io.hapax.types.Column;
import io.hapax.types.TableSchema;
import java.util.List;
import java.util.Set;

/**
 * The SQL that compares duplicate rows with the stored ones. A default such as {@code now()} is left out of the staging
 * table, so a column that has one is zero there unless it was sent, and counts only if it is not.
 */
final class AuditComparison {
    static final String STAGING = "_hapax_duplicates";

    private final TableName table;
    private final TableSchema schema;
    private final Set<String> varying;
    private final List<Column> sent;

    AuditComparison(TableName table, AuditQueue.Form form, Volatility volatility) {
        this.table = table;
        this.schema = form.schema();
        this.varying = volatility.varyingColumns(schema.columns());
        this.sent = schema.columns().stream()
                .filter(column -> schema.key().contains(column.name()) || mayHaveBeenSent(column, form.shape()))
                .toList();
    }

    private boolean mayHaveBeenSent(Column column, Shape shape) {
        // Converted rows come with every default filled in.
        boolean filledIn = shape.settings().containsKey("insert_allow_materialized_columns");
        return column.insertedByDefault()
                && (shape.columns().isEmpty() || shape.columns().contains(column.name()))
                && !(filledIn && varying.contains(column.name()));
    }

    String createStaging() {
        return schema.columns().stream()
                .map(this::declaration)
                .collect(joining(", ", "CREATE TEMPORARY TABLE " + STAGING + " (", ") ENGINE = Memory"));
    }

    private String declaration(Column column) {
        String plain = Sql.identifier(column.name()) + " " + column.type();
        return column.expression().isEmpty() || (column.insertedByDefault() && varying.contains(column.name()))
                ? plain
                : plain + " " + column.kind() + " " + column.expression();
    }

    /** For each staged row, its key and itself as JSON, and the columns in which any stored row of that key differs. */
    String select() {
        List<String> names = sent.stream().map(Column::name).toList();
        // Values are compared as they are encoded, which works for NULL, NaN and every type.
        return """
                SELECT _hapax_key, _hapax_row, arrayFilter((name, i) -> _hapax_counts[i]
                    AND arrayExists(other -> other[i] != _hapax_values[i], _hapax_stored), %1$s, arrayEnumerate(%1$s)) AS _hapax_differing
                FROM (SELECT formatRow('RowBinary', %2$s) AS _hapax_id, formatRowNoNewline('JSONEachRow', %2$s) AS _hapax_key,
                    formatRowNoNewline('JSONEachRow', %3$s) AS _hapax_row, %4$s AS _hapax_values, %5$s AS _hapax_counts FROM %6$s) AS sent
                LEFT JOIN (SELECT formatRow('RowBinary', %2$s) AS _hapax_id, groupUniqArray(%4$s) AS _hapax_stored
                    FROM %7$s WHERE (%2$s) IN (SELECT %2$s FROM %6$s) GROUP BY _hapax_id) AS stored USING _hapax_id""".formatted(
                        Sql.literals(names),
                        Sql.identifiers(schema.key()),
                        Sql.identifiers(names),
                        names.stream().map(name -> hash(Sql.identifier(name))).collect(joining(", ", "[", "]")),
                        sent.stream().map(this::counts).collect(joining(", ", "[", "]")),
                        STAGING,
                        table.quoted());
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
