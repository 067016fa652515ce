package io.hapax.kafka.decode;

import io.hapax.scan.FieldTree;
import io.hapax.types.Column;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;

/** Makes a row of each object in a record's value. */
final class EventDecoder extends RowDecoder {
    private final FieldReader value;
    private final boolean tombstonesDelete;

    /** @param deletedKey the key columns, if a tombstone deletes their row; otherwise empty */
    EventDecoder(Decoding decoding, List<Column> table, List<String> deletedKey, String deleteFlag) {
        super(decoding, table, deletedKey, deleteFlag);
        var wanted = new ArrayList<FieldTree.Wanted>();
        var wantsNumber = new boolean[columns.size()];
        for (int slot = 0; slot < columns.size(); slot++) {
            MappedColumn column = columns.get(slot);
            wantsNumber[slot] = column.wantsNumber();
            if (column.origin() == MappedColumn.Origin.VALUE) {
                wanted.add(new FieldTree.Wanted(column.path(), slot));
            }
        }
        this.value = new FieldReader("value", decoding, wanted, wantsNumber);
        this.tombstonesDelete = !deletedKey.isEmpty();
    }

    @Override
    void writeRows(SourceRecord record, byte[] bytes, int from, int to) throws IOException {
        for (boolean found = value.read(record, bytes, from, to); found; found = value.next()) {
            writeColumns(slot -> {
                if (value.has(slot)) {
                    value.copy(slot, out);
                    return true;
                }
                return columns.get(slot).origin() != MappedColumn.Origin.VALUE && metadata.write(slot, record, out);
            });
            endRow();
        }
    }

    @Override
    void writeTombstone(SourceRecord record) throws IOException {
        if (tombstonesDelete) {
            writeDelete(slot -> metadata.write(slot, record, out));
            endRow();
        }
    }
}
