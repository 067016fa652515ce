package io.hapax.kafka;

import io.hapax.api.BatchSink;
import io.hapax.ingest.Insert;
import io.hapax.kafka.decode.ChangeVersion;
import io.hapax.kafka.decode.Decoding;
import io.hapax.kafka.decode.RowDecoder;
import io.hapax.rows.InsertFormat;
import io.hapax.store.upsert.DeletedRows;
import io.hapax.types.Column;
import io.hapax.types.TableSchema;
import io.hapax.upsert.PrimaryKeyTable;
import io.hapax.upsert.merge.UpsertSchema;
import io.hapax.upsert.merge.Write;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * Where a source's records go, as the table is now, and how they become its rows. It serves one attempt, on one thread.
 *
 * @param format that of the records, or of the decoder's rows
 * @param decoder null if the records go to the table as they are
 */
record Destination(Insert insert, String format, @Nullable RowDecoder decoder) {
    /** Otherwise ClickHouse would silently drop a row that looks like a header. */
    private static final Map<String, String> NO_HEADERS = Map.of(
            "input_format_csv_detect_header", "0",
            "input_format_tsv_detect_header", "0",
            "input_format_custom_detect_header", "0");

    /** @param reload whether keys that were removed from the table are stored again */
    static Destination of(Services services, SourceDefinition definition, Optional<Decoding> decoding, boolean reload)
            throws IOException {
        var settings = new HashMap<>(NO_HEADERS);
        if (decoding.isPresent()) {
            // Decoded timestamps end in Z, which older releases do not read by default.
            settings.put("date_time_input_format", "best_effort");
            // Binary floats pass through text, and must come out as they went in.
            settings.put("precise_float_parsing", "1");
        }
        settings.putAll(definition.settings());
        if (reload) {
            settings.put(InsertFormat.RELOAD, "1");
        }
        Optional<PrimaryKeyTable> primaryKey = services.primaryKeyOf(definition.table());
        Insert plain = services.insertInto(definition.table(), definition.columns(), settings);
        if (decoding.isEmpty()) {
            return new Destination(plain.into(primaryKey), definition.format(), null);
        }
        if (primaryKey.isPresent()) {
            return ofPrimaryKeyTable(services, plain, primaryKey.get(), definition, decoding.get());
        }
        if (definition.envelope() != null) {
            throw SourceException.conflict(
                    "The envelope debezium needs a primary-key table, which " + definition.table() + " is not");
        }
        TableSchema schema = plain.sink().schemaAfter(plain.arrival());
        List<String> all = schema.columns().stream()
                .filter(Column::insertedByDefault)
                .map(Column::name)
                .toList();
        List<Column> columns = supplied(definition, all, schema.columns());
        List<String> names = columns.stream().map(Column::name).toList();
        return new Destination(withColumns(plain, names), "JSONEachRow", RowDecoder.ofEvents(decoding.get(), columns));
    }

    private static Destination ofPrimaryKeyTable(
            Services services, Insert plain, PrimaryKeyTable table, SourceDefinition definition, Decoding decoding)
            throws IOException {
        UpsertSchema schema = table.upsertSchema();
        List<Column> declared = schema.declaration.columns().stream()
                .map(column -> Column.ordinary(column.name(), column.type()))
                .toList();
        List<Column> columns = supplied(definition, schema.writable(), declared);
        var names = new ArrayList<>(columns.stream().map(Column::name).toList());
        if (definition.envelope() != null) {
            names.addAll(List.of(Write.DELETED, Write.VERSION, Write.UNCHANGED));
            BatchSink sink = table.sink(Write.changes(schema, names, ChangeVersion::supersedes), "");
            var changes =
                    new Insert(sink, plain.arrival(), names, plain.settings().refusingNulls(), null);
            var deleted = new DeletedRows(services.clickHouse(), definition.table(), schema);
            return new Destination(changes, "JSONEachRow", RowDecoder.ofChanges(decoding, columns, deleted));
        }
        boolean deletes = deletesRows(definition, schema);
        if (deletes) {
            names.add(schema.deleteFlag());
        }
        return new Destination(
                withColumns(plain, names).into(Optional.of(table)),
                "JSONEachRow",
                deletes ? RowDecoder.ofKeyedEvents(decoding, columns, schema) : RowDecoder.ofEvents(decoding, columns));
    }

    private static Insert withColumns(Insert insert, List<String> names) {
        return new Insert(insert.sink(), insert.arrival(), names, insert.settings(), null);
    }

    /** A tombstone deletes only where it is certain which row it means. */
    static boolean deletesRows(SourceDefinition definition, UpsertSchema schema) {
        return definition.envelope() != null
                || Decoding.comeFromKey(schema.declaration.key(), definition.mappedFields());
    }

    /** The columns in the definition's list, or else all, and those that its fields name. */
    private static List<Column> supplied(SourceDefinition definition, List<String> all, List<Column> table)
            throws SourceException {
        var names = new LinkedHashSet<>(definition.columns().isEmpty() ? all : definition.columns());
        names.addAll(definition.mappedFields().keySet());
        var columns = new ArrayList<Column>();
        for (String name : names) {
            columns.add(table.stream()
                    .filter(column -> column.name().equals(name))
                    .filter(column -> column.insertedByDefault() || column.kind() == Column.Kind.EPHEMERAL)
                    .findAny()
                    .orElseThrow(() -> SourceException.invalid(
                            "Table " + definition.table() + " has no column " + name + " that can be written")));
        }
        return columns;
    }
}
