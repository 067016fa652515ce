package io.hapax.kafka.decode;

import io.hapax.ingest.Records;
import io.hapax.store.upsert.DeletedRows;
import io.hapax.types.Column;
import io.hapax.upsert.merge.UpsertSchema;
import io.hapax.upsert.merge.Write;
import java.io.IOException;
import java.util.List;

/** Turns records into JSONEachRow rows for some columns. For one thread. */
public abstract sealed class RowDecoder permits EventDecoder, DebeziumDecoder {
    /** A column's place in this list is its slot in the readers. */
    final List<MappedColumn> columns;

    final JsonWriter out = new JsonWriter();
    final RecordMetadata metadata;
    private final byte[] deleteFlag;

    RowDecoder(Decoding decoding, List<Column> columns, List<String> key, String deleteFlag) {
        this.deleteFlag = JsonWriter.label(deleteFlag);
        this.columns = columns.stream()
                .map(column ->
                        MappedColumn.of(column, decoding.fields().get(column.name()), key.contains(column.name())))
                .toList();
        this.metadata = new RecordMetadata(decoding, this.columns);
    }

    /** For records that are rows. Tombstones are skipped. */
    public static RowDecoder ofEvents(Decoding decoding, List<Column> columns) {
        return new EventDecoder(decoding, columns, List.of(), "");
    }

    /** For records that are rows, or tombstones that delete a row. The rows also have the table's delete flag. */
    public static RowDecoder ofKeyedEvents(Decoding decoding, List<Column> columns, UpsertSchema table) {
        return new EventDecoder(decoding, columns, table.declaration.key(), table.deleteFlag());
    }

    /** For Debezium's change events. Their rows also have the control columns of {@link Write#changes}. */
    public static RowDecoder ofChanges(Decoding decoding, List<Column> columns, DeletedRows table) {
        return new DebeziumDecoder(decoding, columns, table);
    }

    /**
     * Adds one record to {@code rows}: the rows of the record whose value is {@code value[from, to)}, of which there may be
     * none. After an exception nothing has been added.
     *
     * @throws BadRecordException if the record is at fault
     * @throws TooEarlyException if other records must be stored first
     */
    public final void decode(SourceRecord record, byte[] value, int from, int to, Records rows) throws IOException {
        out.truncate(0);
        if (record.tombstone()) {
            writeTombstone(record);
        } else {
            writeRows(record, value, from, to);
        }
        rows.add(out.bytes(), 0, out.size());
    }

    abstract void writeRows(SourceRecord record, byte[] value, int from, int to) throws IOException;

    abstract void writeTombstone(SourceRecord record) throws IOException;

    /** Writes the value of the column in a slot, or returns false if there is none. */
    interface Values {
        boolean write(int slot) throws IOException;
    }

    /** Opens a row and writes its columns, each followed by a comma. One without a value is left to its default. */
    final void writeColumns(Values values) throws IOException {
        out.put('{');
        for (int slot = 0; slot < columns.size(); slot++) {
            int before = out.size();
            out.raw(columns.get(slot).label());
            if (values.write(slot)) {
                out.put(',');
            } else {
                out.truncate(before);
            }
        }
    }

    /** As {@link #writeColumns}, for a row that deletes its key. */
    final void writeDelete(Values key) throws IOException {
        writeColumns(slot -> {
            MappedColumn column = columns.get(slot);
            if (!column.isKey()) {
                out.raw(column.placeholder());
            } else if (!key.write(slot)) {
                throw new BadRecordException(
                        "The record deletes a row, and has no value for the key column " + column.name());
            }
            return true;
        });
        out.raw(deleteFlag);
        out.raw("1,");
    }

    final void endRow() throws BadRecordException {
        out.close('}');
        out.put('\n');
    }
}
