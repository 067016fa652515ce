package io.hapax.ingest;

import io.hapax.api.BatchSink;
import io.hapax.api.GuardException;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.sql.Sql;
import io.hapax.types.Column;
import io.hapax.types.TableSchema;
import io.hapax.upsert.PrimaryKeyTable;
import io.hapax.upsert.merge.Write;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * What all rows of one insert have in common.
 *
 * @param arrival the sink's logical time when the request arrived
 * @param columns the column list; empty for none
 * @param sender null where the rows are pure data, in which case expressions in Values are errors
 */
public record Insert(
        BatchSink sink,
        long arrival,
        List<String> columns,
        InsertSettings settings,
        @Nullable Sender sender) {
    /** The formats in which ClickHouse matches values to columns by name, and lets columns be missing. */
    private static final Pattern BY_NAME = Pattern.compile(
            "(?i).*WithNames(AndTypes)?|JSON(EachRow|StringsEachRow|ObjectEachRow|Columns|Lines|L)?|NDJSON|BSONEachRow|TSKV|Native|Parquet|ORC|Arrow(Stream)?");

    /** This insert as it is for a guarded table, or as an upsert if its table has a primary key. */
    public Insert into(Optional<PrimaryKeyTable> primaryKey) throws ClickHouseException {
        return primaryKey.isEmpty() ? this : upsertInto(primaryKey.get(), "", "", () -> {});
    }

    /**
     * This insert as an upsert. Without a column list, rows that name their fields may mark deletes.
     *
     * @param format that of the rows; empty if they mark no deletes unless the column list says so
     * @param token the sender's {@code insert_deduplication_token}; empty for none
     */
    public Insert upsertInto(PrimaryKeyTable table, String format, String token, PrimaryKeyTable.DeleteCheck deletes)
            throws ClickHouseException {
        var supplied = new ArrayList<>(columns.isEmpty() ? table.upsertSchema().writable() : columns);
        if (columns.isEmpty() && mayOmitColumns(format)) {
            supplied.add(table.upsertSchema().deleteFlag());
        }
        BatchSink upserts = table.sink(Write.upsert(table.upsertSchema(), supplied), token, deletes);
        return new Insert(upserts, arrival, List.copyOf(supplied), settings.refusingNulls(), sender);
    }

    private boolean mayOmitColumns(String format) {
        return BY_NAME.matcher(format).matches()
                && settings.changed().entrySet().stream()
                        .noneMatch(setting -> setting.getValue().equals("0")
                                && setting.getKey()
                                        .matches("input_format_(with_names_use_header|.*_allow_missing_columns)"));
    }

    /** A primary-key table has its whole rows scanned as keys. */
    boolean isUpsert() {
        return sink.takesRowsAsKeys();
    }

    /** Where the rows start. An observed insert keeps its byte order mark, as a direct insert would. */
    int firstRow(String format, byte[] bytes, int from, int to) throws ClickHouseException {
        return settings.observed() ? from : ByteOrderMark.skip(format, bytes, from, to);
    }

    Insert withBinaryRows(List<String> names) {
        return new Insert(sink, arrival, names, settings.withoutFormat(), null);
    }

    TableSchema freshSchema() throws GuardException {
        return sink.schemaAfter(arrival);
    }

    TableSchema schemaFor(String format) throws GuardException {
        // Such rows have no names or separators that would show that the table has just gained a column.
        boolean positional = columns.isEmpty()
                && (format.equalsIgnoreCase("RowBinary") || format.equalsIgnoreCase("RowBinaryWithDefaults"));
        return positional ? freshSchema() : sink.schema();
    }

    /** The columns in which a NULL must reach {@link MissingKeys}, and not turn into zero before that. */
    List<String> requiredKey(TableSchema schema) {
        return settings.observed() || isUpsert() ? List.of() : schema.key();
    }

    /** The columns of a column list, or those that an insert without a list supplies. */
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

    /** The columns with their types, as SQL. */
    static String structure(List<Column> columns) {
        return columns.stream()
                .map(column -> Sql.identifier(column.name()) + " " + column.type())
                .collect(Collectors.joining(", "));
    }

    static boolean isNullable(String type) {
        return Stream.of("Nullable(", "LowCardinality(Nullable(", "Variant(", "Dynamic")
                .anyMatch(type::startsWith);
    }
}
