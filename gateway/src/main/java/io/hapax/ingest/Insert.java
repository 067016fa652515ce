package io.hapax.ingest;

import io.hapax.api.BatchSink;
import io.hapax.api.GuardException;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.types.Column;
import io.hapax.types.TableSchema;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * What is the same for all rows of one request.
 *
 * @param arrival the guard's stamp for the request
 * @param columns the column list; empty for none
 * @param sender null where the rows are pure data, in which case expressions in Values are errors
 */
public record Insert(
        BatchSink guard,
        long arrival,
        List<String> columns,
        InsertSettings settings,
        @Nullable Sender sender) {
    Insert withBinaryRows(List<String> names) {
        return new Insert(guard, arrival, names, settings.withoutFormat(), null);
    }

    TableSchema freshSchema() throws GuardException {
        return guard.schemaAfter(arrival);
    }

    TableSchema schemaFor(String format) throws GuardException {
        // Nothing in such bytes would show that the table has just gained a column.
        boolean positional = columns.isEmpty()
                && (format.equalsIgnoreCase("RowBinary") || format.equalsIgnoreCase("RowBinaryWithDefaults"));
        return positional ? freshSchema() : guard.schema();
    }

    /** The columns in which a NULL must reach {@link MissingKeys}, and not turn into zero before that. */
    List<String> mustGive(TableSchema schema) {
        return settings.observed() || guard.takesRowsAsKeys() ? List.of() : schema.key();
    }

    /** The columns that a list names, or that no list stands for. */
    static List<Column> listed(List<String> names, TableSchema schema) throws ClickHouseException {
        if (names.isEmpty()) {
            return schema.columns().stream().filter(Column::insertedByDefault).toList();
        }
        var columns = new ArrayList<Column>();
        for (String name : names) {
            columns.add(schema.column(name)
                    .orElseThrow(() -> ErrorCode.BAD_ARGUMENTS.because("the table has no column " + name)));
        }
        return columns;
    }

    static List<String> names(List<Column> columns) {
        return columns.stream().map(Column::name).toList();
    }

    static boolean holdsNull(String type) {
        return Stream.of("Nullable(", "LowCardinality(Nullable(", "Variant(", "Dynamic")
                .anyMatch(type::startsWith);
    }
}
