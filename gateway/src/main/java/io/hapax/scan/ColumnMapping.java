package io.hapax.scan;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.rows.InsertFormat;
import io.hapax.types.Column;
import io.hapax.types.ColumnType;
import io.hapax.types.TableSchema;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;

/** Maps an insert's fields to the table's columns. Immutable, and shared by all inserts that are alike. */
final class ColumnMapping {
    static final byte[] NO_HEADER = {};
    static final int MAX_HEADER_FIELDS = 1 << 16;

    final Format format;
    final ParseSettings settings;

    /** The columns that the insert supplies, in the order of a row without a header. */
    final Field[] fields;

    final ValueReader[] keys;
    final NameIndex names;
    final boolean capturesAll;

    private final List<String> listed;
    private final List<String> fieldNames;

    /** Throws StopScan if no row of such an insert can be scanned. */
    static ColumnMapping ofKey(Format format, TableSchema schema, List<String> listed, ParseSettings settings) {
        return new ColumnMapping(format, schema, listed, settings, false);
    }

    /** Captures every field of rows that a scanner or ClickHouse has passed already. Any may be left out. */
    static ColumnMapping ofAllFields(Format format, TableSchema schema, List<String> listed, ParseSettings settings) {
        return new ColumnMapping(format, schema, listed, settings, true);
    }

    private ColumnMapping(
            Format format, TableSchema schema, List<String> listed, ParseSettings settings, boolean capturesAll) {
        this.capturesAll = capturesAll;
        this.format = format;
        this.settings = settings;
        this.listed = listed;
        fieldNames = listed.isEmpty()
                ? schema.columns().stream()
                        .filter(Column::insertedByDefault)
                        .map(Column::name)
                        .toList()
                : listed;
        Scan.require(new HashSet<>(fieldNames).size() == fieldNames.size(), FallbackReason.COLUMNS);
        Scan.require(fieldNames.containsAll(schema.key()), FallbackReason.KEY_MISSING);
        fields = fieldNames.stream()
                .map(name -> field(schema, name, capturesAll ? fieldNames : schema.key()))
                .toArray(Field[]::new);
        names = new NameIndex(fieldNames);
        keys = schema.keyColumns().stream()
                .filter(column -> !capturesAll)
                .map(column -> ValueReader.of(
                        ColumnType.parse(column.type()),
                        format.family() == Format.Family.ROW_BINARY,
                        schema.serverZone(),
                        settings))
                .toArray(ValueReader[]::new);
    }

    int captures() {
        return capturesAll ? fields.length : keys.length;
    }

    boolean mayOmit(int capture) {
        return capturesAll || keys[capture].nullIfOmitted;
    }

    private Field field(TableSchema schema, String name, List<String> captured) {
        Column column = schema.column(name).orElseThrow(() -> StopScan.declining(FallbackReason.COLUMNS));
        Scan.require(
                capturesAll || column.insertedByDefault() || column.kind() == Column.Kind.EPHEMERAL,
                FallbackReason.COLUMNS);
        return new Field(name, ColumnType.parse(column.type()), captured.indexOf(name));
    }

    /** The place of the field that ClickHouse fills from this name, or {@link NameIndex#ABSENT} if it skips the value. */
    private int resolve(byte[] bytes, int from, int to) {
        int index = names.find(bytes, from, to);
        if (index == NameIndex.ABSENT) {
            // A name in another case fills a column in some formats and versions.
            boolean skipped =
                    settings.skipUnknownFields() && names.findIgnoringCase(bytes, from, to) == NameIndex.ABSENT;
            Scan.require(skipped, FallbackReason.COLUMNS);
        }
        return index;
    }

    /** The fields in the order of a header's names. */
    Field[] fieldsNamed(List<byte[]> header) {
        var seen = new HashSet<Integer>();
        var named = new Field[header.size()];
        for (int i = 0; i < named.length; i++) {
            int index = resolve(header.get(i), 0, header.get(i).length);
            Scan.require(index == NameIndex.ABSENT || seen.add(index), FallbackReason.COLUMNS);
            named[i] = index == NameIndex.ABSENT ? Field.UNKNOWN : fields[index];
        }
        for (int i = 0; i < fields.length; i++) {
            Scan.require(
                    seen.contains(i) || !fields[i].isCaptured() || mayOmit(fields[i].capture()),
                    FallbackReason.KEY_MISSING);
        }
        return named;
    }

    /** Whether a header gives the table's own type for each field that is not skipped. */
    static boolean typesMatch(Field[] fields, List<byte[]> types) {
        boolean match = types.size() == fields.length;
        for (int i = 0; match && i < fields.length; i++) {
            String given = new String(types.get(i), UTF_8);
            String own = fields[i].type().name();
            match = fields[i].isUnknown()
                    || given.equals(own)
                    || ColumnType.parse(given).name().equals(own);
        }
        return match;
    }

    /** The insert as its sender made it. */
    InsertFormat asSent() {
        return new InsertFormat(listed, format.name(), ByteBuffer.wrap(NO_HEADER), Map.of());
    }

    /** The format of rows that name their fields, or whose header does. */
    InsertFormat named(Format as, byte[] header, Map<String, String> pins) {
        return pinned(listed, as, header, pins);
    }

    /** The format of rows that rely on order. It lists the columns, so that a change to the table cannot shift them. */
    InsertFormat positional(Map<String, String> pins) {
        return pinned(fieldNames, format, NO_HEADER, pins);
    }

    private InsertFormat pinned(List<String> columns, Format as, byte[] header, Map<String, String> pins) {
        var pinned = new HashMap<>(pins);
        pinned.putAll(settings.ofValues());
        if (!as.family().binary()) {
            // The keys depend on these, and the account that commits may have other defaults than the sender.
            pinned.put("date_time_input_format", settings.dateTimeFormat());
            pinned.put("session_timezone", settings.sessionZone());
        }
        if (as.hasNames()) {
            pinned.put("input_format_with_names_use_header", "1");
        }
        return new InsertFormat(columns, as.name(), ByteBuffer.wrap(header), pinned);
    }
}
