package io.hapax.store.table;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;
import static java.util.stream.Collectors.toMap;

import io.hapax.rows.BinaryBuffer;
import io.hapax.rows.InsertFormat;
import io.hapax.rows.InsertFormat.Declared;
import io.hapax.types.Column;
import io.hapax.types.ColumnType;
import io.hapax.types.TableSchema;
import io.vertx.core.json.JsonArray;
import io.vertx.core.json.JsonObject;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.UnaryOperator;
import java.util.regex.Pattern;
import java.util.stream.Collector;

/**
 * A commit's rows in a format that names the columns' types. ClickHouse then refuses the INSERT if a key column has been
 * altered since the keys were found, and it takes no query of its own to find that out.
 */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
record TypedInsert(String format, byte[] prefix, byte[] suffix, Map<String, String> settings) {
    private static final byte[] NOTHING = {};

    private static final Map<String, String> HEADER_SETTINGS = Map.of(
            "input_format_with_names_use_header", "1",
            "input_format_with_types_use_header", "1",
            "input_format_skip_unknown_fields", "0");

    /** Under these, a Native block must have the table's own columns and types. */
    static final Map<String, String> NATIVE_SETTINGS = Map.of(
            "input_format_native_allow_types_conversion", "0",
            "input_format_native_decode_types_in_binary_format", "0",
            "input_format_skip_unknown_fields", "0");

    /** The scanners give these a line of names, whether or not the sender wrote one. */
    private static final Set<String> DELIMITED = Set.of("CSVWithNames", "TabSeparatedWithNames");

    private static final Map.Entry<String, String> COMMA = Map.entry("format_csv_delimiter", ",");

    /** Settings that would change how the header is read. */
    private static final Pattern HEADER_SYNTAX =
            Pattern.compile(".*(_delimiter|_skip_first_lines|_decode_types_.*|_crlf_.*)");

    private static final Pattern DATE_TIME_WITH_ZONE = Pattern.compile("^((?:\\w+\\()*DateTime)\\('[^']*'\\)");

    /** The rows as their sender wrote them. */
    static TypedInsert asSent(InsertFormat shape) {
        return new TypedInsert(shape.name(), shape.headerBytes(), NOTHING, Map.of());
    }

    /**
     * Empty for rows under a header that is not just the columns in order, for Native blocks that may need a cast, and for
     * Values, which has no such format.
     */
    static Optional<TypedInsert> of(InsertFormat shape, TableSchema schema) {
        List<Column> columns = shape.columns().isEmpty()
                ? schema.columns().stream().filter(Column::insertedByDefault).toList()
                : shape.columns().stream()
                        .flatMap(name -> schema.column(name).stream())
                        .toList();
        if ((shape.header().hasRemaining() && !DELIMITED.contains(shape.name()))
                || columns.size() < shape.columns().size()
                || !columns.containsAll(schema.keyColumns())
                || shape.settings().entrySet().stream()
                        .filter(setting -> !setting.equals(COMMA))
                        .map(Map.Entry::getKey)
                        .anyMatch(HEADER_SYNTAX.asMatchPredicate())) {
            return Optional.empty();
        }
        List<List<String>> header = List.of(
                columns.stream().map(Column::name).toList(),
                columns.stream().map(Column::type).toList());
        return switch (shape.name()) {
            case "JSONEachRow" -> withMetadata(schema.keyColumns());
            case "CSVWithNames" ->
                withTypes(shape, header, joining(",", "", "\r\n"), text -> '"' + text.replace("\"", "\"\"") + '"');
            case "TabSeparatedWithNames" ->
                withTypes(
                        shape,
                        header,
                        joining("\t", "", "\n"),
                        text -> text.replace("\\", "\\\\")
                                .replace("\t", "\\t")
                                .replace("\n", "\\n")
                                .replace("\r", "\\r"));
            case "JSONCompactEachRow" ->
                withHeader(
                        shape,
                        (new JsonArray(header.get(0)) + "\n" + new JsonArray(header.get(1)) + "\n").getBytes(UTF_8));
            case "RowBinary" -> withHeader(shape, binary(header));
            case "Native" ->
                Optional.of(new TypedInsert(shape.name(), NOTHING, NOTHING, NATIVE_SETTINGS))
                        .filter(any -> needsNoCast(shape.structure(), columns, schema.keyColumns()));
            default -> Optional.empty();
        };
    }

    /** Even without casts, ClickHouse turns a NULL into the default of a column that is no longer Nullable. */
    private static boolean needsNoCast(List<Declared> block, List<Column> columns, List<Column> key) {
        Map<String, String> types = columns.stream().collect(toMap(Column::name, column -> withoutZone(column.type())));
        List<String> names = block.stream().map(Declared::name).toList();
        return block.stream().allMatch(sent -> withoutZone(sent.type()).equals(types.get(sent.name())))
                && key.stream()
                        .allMatch(column -> names.contains(column.name())
                                && !ColumnType.parse(column.type()).nullable());
    }

    /** Native mostly leaves out the zone of a DateTime, which does not change what its numbers mean. */
    private static String withoutZone(String type) {
        return DATE_TIME_WITH_ZONE.matcher(type).replaceFirst("$1");
    }

    private static Optional<TypedInsert> withHeader(InsertFormat shape, byte[] header) {
        return Optional.of(new TypedInsert(shape.name() + "WithNamesAndTypes", header, NOTHING, HEADER_SETTINGS));
    }

    /** The JSON format compares types without their time zones. */
    private static Optional<TypedInsert> withMetadata(List<Column> key) {
        var meta = new JsonArray();
        key.forEach(column -> meta.add(JsonObject.of("name", column.name(), "type", column.type())));
        var typed = new TypedInsert(
                "JSON",
                ("{\"meta\":" + meta + ",\"data\":[").getBytes(UTF_8),
                "]}".getBytes(UTF_8),
                Map.of("input_format_json_validate_types_from_metadata", "1"));
        return Optional.of(typed)
                .filter(any -> key.stream().noneMatch(column -> column.type().contains("DateTime")));
    }

    private static Optional<TypedInsert> withTypes(
            InsertFormat shape,
            List<List<String>> header,
            Collector<CharSequence, ?, String> line,
            UnaryOperator<String> quoting) {
        String names = header.get(0).stream().map(quoting).collect(line);
        String types = header.get(1).stream().map(quoting).collect(line);
        return Optional.of(new TypedInsert(
                        shape.name() + "AndTypes", (names + types).getBytes(UTF_8), NOTHING, HEADER_SETTINGS))
                .filter(any -> shape.header().equals(ByteBuffer.wrap(names.getBytes(UTF_8))));
    }

    private static byte[] binary(List<List<String>> header) {
        var out = new BinaryBuffer();
        out.putVarint(header.get(0).size());
        header.stream().flatMap(List::stream).forEach(out::putString);
        return out.toByteArray();
    }
}
