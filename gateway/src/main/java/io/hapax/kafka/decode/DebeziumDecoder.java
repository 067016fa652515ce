package io.hapax.kafka.decode;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.scan.FieldTree;
import io.hapax.store.upsert.DeletedRows;
import io.hapax.types.Column;
import io.hapax.types.ColumnType;
import io.hapax.upsert.merge.Write;
import io.vertx.core.json.Json;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import java.util.UUID;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.commons.lang3.StringUtils;
import org.apache.commons.lang3.math.NumberUtils;
import org.jspecify.annotations.Nullable;

/**
 * Makes an upsert or a delete of each of Debezium's change events, with its {@link ChangeVersion}. The events may have Kafka
 * Connect's wrapper of a schema and a payload.
 */
final class DebeziumDecoder extends RowDecoder {
    /** The fields of the envelope. Their slots follow those of the columns in {@code after} and in {@code before}. */
    private static final List<String> ENVELOPE =
            List.of("schema", "payload", "op", "source.lsn", "source.file", "source.pos", "source.ts_ms");

    private static final String OLD_KEY = "__debezium.oldkey";
    private static final List<byte[]> UNAVAILABLE = unavailable("__debezium_unavailable_value");
    private static final byte[] VERSION = JsonWriter.label(Write.VERSION);
    private static final byte[] UNCHANGED = JsonWriter.label(Write.UNCHANGED);

    private final DeletedRows table;
    private final Part value;
    private final Part key;
    private final Part oldKey;
    private @Nullable SourceRecord lastDelete;

    /** A record's key or value, with the converters for the last schema that it had. */
    private final class Part {
        final FieldReader fields;
        private final String decimalMode;
        private final List<String> rowPath;
        private final ConnectTypes.@Nullable Converter[] converters = new ConnectTypes.Converter[columns.size()];
        private @Nullable ByteBuffer schema;

        Part(String name, Decoding decoding, List<List<String>> rowPaths) {
            var wanted = new ArrayList<FieldTree.Wanted>();
            var wantsNumber = new boolean[2 * columns.size() + ENVELOPE.size()];
            for (int slot = 0; slot < rowPaths.size() * columns.size(); slot++) {
                MappedColumn column = columns.get(slot % columns.size());
                wantsNumber[slot] = column.wantsNumber();
                if (column.origin() == MappedColumn.Origin.VALUE) {
                    List<String> path = concat(rowPaths.get(slot / columns.size()), column.path());
                    wanted.add(new FieldTree.Wanted(path, slot));
                    wanted.add(new FieldTree.Wanted(ConnectTypes.inPayload(path), slot));
                }
            }
            for (String field : ENVELOPE) {
                List<String> path = List.of(field.split("\\."));
                wanted.add(new FieldTree.Wanted(path, slotOf(field)));
                if (ENVELOPE.indexOf(field) >= ENVELOPE.indexOf("op")) {
                    wanted.add(new FieldTree.Wanted(ConnectTypes.inPayload(path), slotOf(field)));
                }
            }
            this.fields = new FieldReader(name, decoding, wanted, wantsNumber);
            this.decimalMode = decoding.decimalMode();
            this.rowPath = rowPaths.get(0);
        }

        boolean read(SourceRecord record, byte[] bytes, int from, int to) throws IOException {
            if (!fields.read(record, bytes, from, to)) {
                return false;
            }
            boolean wrapped = fields.hasValue(slotOf("schema")) && fields.has(slotOf("payload"));
            ByteBuffer current = wrapped ? fields.json(slotOf("schema")) : ByteBuffer.allocate(0);
            if (!current.equals(schema)) {
                JsonNode parsed = wrapped ? fields.node(slotOf("schema")) : null;
                for (int slot = 0; slot < converters.length; slot++) {
                    MappedColumn column = columns.get(slot);
                    converters[slot] = parsed == null
                            ? ConnectTypes.byColumn(column.type(), column.name(), decimalMode)
                            : ConnectTypes.bySchema(
                                    ConnectTypes.schemaAt(parsed, concat(rowPath, column.path())), column);
                }
                schema = current;
            }
            return true;
        }

        /** Writes the field in the slot, or returns false if it is missing or null. */
        boolean write(int slot) throws BadRecordException {
            if (!fields.hasValue(slot)) {
                return false;
            }
            ConnectTypes.Converter converter = fields.wasAvro() ? null : converters[slot % columns.size()];
            if (converter == null) {
                fields.copy(slot, out);
            } else {
                converter.write(fields.node(slot), out);
            }
            return true;
        }

        JsonNode envelope(String field) throws BadRecordException {
            return fields.node(slotOf(field));
        }
    }

    DebeziumDecoder(Decoding decoding, List<Column> supplied, DeletedRows table) {
        super(decoding, supplied, table.schema().declaration.key(), Write.DELETED);
        this.table = table;
        this.value = new Part("value", decoding, List.of(List.of("after"), List.of("before")));
        this.key = new Part("key", decoding, List.of(List.of()));
        var json = new Decoding(Encoding.JSON, decoding.fields(), null, decoding.decimalMode());
        this.oldKey = new Part("header " + OLD_KEY, json, List.of(List.of()));
    }

    private int slotOf(String envelopeField) {
        return 2 * columns.size() + ENVELOPE.indexOf(envelopeField);
    }

    private static List<String> concat(List<String> first, List<String> second) {
        return Stream.concat(first.stream(), second.stream()).toList();
    }

    /** How the connector spells "keep the stored value" for text, bytes, maps, and arrays of text, integers and UUIDs. */
    private static List<byte[]> unavailable(String placeholder) {
        byte[] bytes = placeholder.getBytes(UTF_8);
        String text = Json.encode(placeholder);
        String base64 = Json.encode(Base64.getEncoder().encodeToString(bytes));
        String map = "{" + text + ":" + text + "}";
        return Stream.of(
                        text,
                        base64,
                        map,
                        Json.encode(map),
                        "[" + text + "]",
                        "[" + base64 + "]",
                        Arrays.toString(bytes).replace(" ", ""),
                        "[\"" + UUID.nameUUIDFromBytes(bytes) + "\"]")
                .map(json -> json.getBytes(UTF_8))
                .toList();
    }

    @Override
    void writeRows(SourceRecord record, byte[] bytes, int from, int to) throws IOException {
        if (!value.read(record, bytes, from, to)) {
            return;
        }
        String op = value.envelope("op").asText();
        String unchanged = "";
        switch (op) {
            case "c", "r", "u" -> unchanged = writeUpsert(record);
            case "d" -> {
                writeDelete(slot -> value.write(columns.size() + slot) || writeFromKey(slot, record));
                lastDelete = record;
            }
            case "m" -> {
                // A logical decoding message changes no row.
                return;
            }
            case "t" ->
                throw new BadRecordException(
                        "The source table was truncated, which cannot be ordered against"
                                + " the changes in other partitions. Truncate this table too, and rewind the source to this record's time");
            default -> {
                if (!value.envelope("payload").isNull()) {
                    throw new BadRecordException(
                            "The value is not a Debezium change event: its op is not c, r, u or d");
                }
                writeTombstone(record);
                return;
            }
        }
        endRow(versionOf(record), unchanged);
        if (value.fields.next()) {
            throw new BadRecordException("The value holds more than one change event");
        }
    }

    /** Returns the positions of the columns that keep their stored values. */
    private String writeUpsert(SourceRecord record) throws IOException {
        Map<String, byte[]> moved = valuesOfOldKey(record);
        var unchanged = new StringJoiner(",");
        writeColumns(slot -> {
            MappedColumn column = columns.get(slot);
            if (column.origin() != MappedColumn.Origin.VALUE) {
                return metadata.write(slot, record, out);
            }
            byte[] ofOldKey = moved.get(column.name());
            if (ofOldKey != null) {
                out.raw(ofOldKey);
                return true;
            }
            if (isUnavailable(slot)) {
                unchanged.add(String.valueOf(table.schema().declaration.names().indexOf(column.name())));
            } else if (value.write(slot)) {
                return true;
            } else if (column.type().kind() != ColumnType.Kind.ARRAY
                    && column.type().kind() != ColumnType.Kind.MAP) {
                return false;
            }
            // An empty array or map also stands for NULL.
            out.raw(column.placeholder());
            return true;
        });
        return unchanged.toString();
    }

    private boolean isUnavailable(int slot) {
        for (byte[] spelling : UNAVAILABLE) {
            if (value.fields.is(slot, spelling)) {
                return !columns.get(slot).isKey();
            }
        }
        return false;
    }

    /**
     * A changed key arrives as a delete and a create with one position. The create's unavailable values are those that the
     * delete removed, which the changelog has. Returns them by column; none for any other change, or if they have expired.
     */
    private Map<String, byte[]> valuesOfOldKey(SourceRecord record) throws IOException {
        byte[] header = record.header(OLD_KEY);
        List<String> wanted = header == null
                ? List.of()
                : IntStream.range(0, columns.size())
                        .filter(this::isUnavailable)
                        .mapToObj(slot -> columns.get(slot).name())
                        .toList();
        if (header == null || wanted.isEmpty() || !oldKey.read(record, header, 0, header.length)) {
            return Map.of();
        }
        writeColumns(slot -> columns.get(slot).isKey() && oldKey.write(slot));
        out.close('}');
        byte[] keyJson = Arrays.copyOf(out.bytes(), out.size());
        out.truncate(0);
        long position = versionOf(record).position();
        boolean passed = false;
        for (DeletedRows.Entry entry : entriesOf(keyJson, wanted)) {
            ChangeVersion version = ChangeVersion.parse(entry.version());
            if (entry.isDelete() && version.position() == position) {
                return IntStream.range(0, wanted.size())
                        .boxed()
                        .collect(Collectors.toMap(wanted::get, entry.values()::get));
            }
            passed |= version.kind() != ChangeVersion.Kind.SNAPSHOT && version.position() >= position;
        }
        if (passed) {
            return Map.of();
        }
        throw new TooEarlyException(
                "The key has changed and the values of " + wanted + " are unavailable, but the delete of the"
                        + " old key has not arrived. With REPLICA IDENTITY FULL on the source table, changes have all values");
    }

    private List<DeletedRows.Entry> entriesOf(byte[] keyJson, List<String> wanted) throws IOException {
        try {
            return table.of(keyJson, wanted);
        } catch (ClickHouseException error) {
            throw error.isBadValue()
                    ? new BadRecordException("The header " + OLD_KEY + " is no key of the table: " + error.getMessage())
                    : error;
        }
    }

    private boolean writeFromKey(int slot, SourceRecord record) throws IOException {
        if (columns.get(slot).origin() != MappedColumn.Origin.VALUE) {
            return metadata.write(slot, record, out);
        }
        byte[] bytes = record.key();
        return bytes != null && key.read(record, bytes, 0, bytes.length) && key.write(slot);
    }

    /** A tombstone right after its delete is skipped. Were both sent again, it would delete a row that has come back since. */
    @Override
    void writeTombstone(SourceRecord record) throws IOException {
        boolean repeats = lastDelete != null
                && lastDelete.partition().equals(record.partition())
                && lastDelete.offset() + 1 == record.offset()
                && Arrays.equals(lastDelete.key(), record.key());
        if (!repeats) {
            writeDelete(slot -> writeFromKey(slot, record));
            endRow(ChangeVersion.of(record, ChangeVersion.Log.NONE, ChangeVersion.Kind.TOMBSTONE, 0, 0), "");
        }
    }

    private ChangeVersion versionOf(SourceRecord record) throws BadRecordException {
        ChangeVersion.Kind kind = switch (value.envelope("op").asText()) {
            case "r" -> ChangeVersion.Kind.SNAPSHOT;
            case "d" -> ChangeVersion.Kind.DELETE;
            default -> ChangeVersion.Kind.UPSERT;
        };
        long millis = value.envelope("source.ts_ms").longValue();
        JsonNode lsn = value.envelope("source.lsn");
        if (lsn.isIntegralNumber()) {
            return ChangeVersion.of(record, ChangeVersion.Log.WAL, kind, lsn.longValue(), millis);
        }
        // Such as mysql-bin.000042.
        long file = NumberUtils.toLong(
                StringUtils.substringAfterLast(value.envelope("source.file").asText(), "."));
        long position = (file << Integer.SIZE) + value.envelope("source.pos").longValue();
        return ChangeVersion.of(
                record, file > 0 ? ChangeVersion.Log.BINLOG : ChangeVersion.Log.NONE, kind, position, millis);
    }

    private void endRow(ChangeVersion version, String unchanged) throws BadRecordException {
        out.raw(UNCHANGED);
        out.string(unchanged);
        out.put(',');
        out.raw(VERSION);
        out.string(version.toBytes());
        endRow();
    }
}
