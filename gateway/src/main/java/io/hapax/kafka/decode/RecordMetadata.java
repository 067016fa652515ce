package io.hapax.kafka.decode;

import io.hapax.scan.FieldTree;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.apache.kafka.common.header.Header;
import org.jspecify.annotations.Nullable;

/** Writes the columns that come from a record's key, headers, place and time. For one thread. */
final class RecordMetadata {
    private final List<MappedColumn> columns;
    private final FieldReader key;
    private @Nullable SourceRecord keyOwner;

    RecordMetadata(Decoding decoding, List<MappedColumn> columns) {
        this.columns = columns;
        var wanted = new ArrayList<FieldTree.Wanted>();
        var wantsNumber = new boolean[columns.size()];
        for (int slot = 0; slot < columns.size(); slot++) {
            MappedColumn column = columns.get(slot);
            wantsNumber[slot] = column.wantsNumber();
            if (column.origin() == MappedColumn.Origin.KEY) {
                wanted.add(new FieldTree.Wanted(column.path(), slot));
                if (!column.path().isEmpty()) {
                    wanted.add(new FieldTree.Wanted(ConnectTypes.inPayload(column.path()), slot));
                }
            }
        }
        this.key = new FieldReader("key", decoding, wanted, wantsNumber);
    }

    /** Writes the value of the column in that slot, or returns false if the record has none. */
    boolean write(int slot, SourceRecord record, JsonWriter out) throws IOException {
        MappedColumn column = columns.get(slot);
        switch (column.origin()) {
            case TOPIC -> out.string(record.partition().topic());
            case PARTITION -> out.number(record.partition().partition());
            case OFFSET -> out.number(record.offset());
            case TIMESTAMP -> {
                if (column.wantsNumber()) {
                    out.number(record.timestamp());
                } else {
                    TimeType.INSTANT_MILLIS.write(record.timestamp(), out);
                }
            }
            case HEADERS -> {
                return writeHeaders(column, record, out);
            }
            case KEY -> {
                return writeKey(slot, record, out);
            }
            case VALUE -> throw new IllegalArgumentException(column.name() + " comes from the value");
        }
        return true;
    }

    private static boolean writeHeaders(MappedColumn column, SourceRecord record, JsonWriter out)
            throws BadRecordException {
        if (!column.path().isEmpty()) {
            byte[] value = record.header(column.path().get(0));
            if (value != null) {
                out.string(value);
            }
            return value != null;
        }
        out.put('{');
        for (Header header : record.headers()) {
            out.string(header.key());
            out.put(':');
            out.string(Objects.requireNonNullElse(header.value(), new byte[0]));
            out.put(',');
        }
        out.close('}');
        return true;
    }

    @SuppressWarnings("ReferenceEquality")
    private boolean writeKey(int slot, SourceRecord record, JsonWriter out) throws IOException {
        byte[] bytes = record.key();
        if (bytes == null) {
            return false;
        }
        if (columns.get(slot).path().isEmpty()) {
            key.writeWhole(record, bytes, slot, out);
            return true;
        }
        if (keyOwner != record && !key.read(record, bytes, 0, bytes.length)) {
            return false;
        }
        keyOwner = record;
        if (key.has(slot)) {
            key.copy(slot, out);
        }
        return key.has(slot);
    }
}
