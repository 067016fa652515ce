package io.hapax.kafka.decode;

import io.hapax.types.Column;
import io.hapax.types.ColumnType;
import io.vertx.core.json.Json;
import java.util.List;
import java.util.UUID;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * A column, and the part of a record that gives its value.
 *
 * @param path within the value or the key; for a header, its name
 * @param label the column's name as a JSON member starts with it
 */
@SuppressWarnings("ArrayRecordComponent")
record MappedColumn(String name, ColumnType type, boolean isKey, Origin origin, List<String> path, byte[] label) {
    enum Origin {
        VALUE,
        KEY,
        HEADERS,
        TOPIC,
        PARTITION,
        OFFSET,
        TIMESTAMP
    }

    /** A name in backticks may hold dots. */
    private static final Pattern NAME = Pattern.compile("`([^`]+)`|([^.`]+)");

    private static final int MAX_FIELD_CHARS = 1000;

    /** @param field such as {@code data.id} or {@code _headers.tenant}; null for the top-level field of the column's name */
    static MappedColumn of(Column column, @Nullable String field, boolean isKey) {
        Origin origin = field == null ? Origin.VALUE : originOf(field);
        List<String> path = field == null ? List.of(column.name()) : pathOf(field);
        if (origin == Origin.HEADERS && path.size() > 1) {
            path = List.of(String.join(".", path.subList(1, path.size())));
        } else if (origin != Origin.VALUE) {
            path = path.subList(1, path.size());
        }
        if (!path.isEmpty() && origin.compareTo(Origin.HEADERS) > 0) {
            throw new IllegalArgumentException("'" + field + "' names a field of something that has none");
        }
        return new MappedColumn(
                column.name(), ColumnType.parse(column.type()), isKey, origin, path, JsonWriter.label(column.name()));
    }

    private static Origin originOf(String field) {
        return switch (field.split("\\.", 2)[0]) {
            case "_key" -> Origin.KEY;
            case "_headers" -> Origin.HEADERS;
            case "_topic" -> Origin.TOPIC;
            case "_partition" -> Origin.PARTITION;
            case "_offset" -> Origin.OFFSET;
            case "_timestamp" -> Origin.TIMESTAMP;
            default -> Origin.VALUE;
        };
    }

    private static List<String> pathOf(String field) {
        List<MatchResult> names = NAME.matcher(field).results().toList();
        String joined = names.stream().map(MatchResult::group).collect(Collectors.joining("."));
        if (names.isEmpty()
                || !joined.equals(field)
                || names.size() > ColumnType.MAX_DEPTH
                || field.length() > MAX_FIELD_CHARS) {
            throw new IllegalArgumentException("'" + field + "' is not a path of up to " + ColumnType.MAX_DEPTH
                    + " names such as data.id; write a name that holds a dot in backticks");
        }
        return names.stream()
                .map(name -> name.group(name.group(1) == null ? 2 : 1))
                .toList();
    }

    /** Whether a date or time is stored as the number that encodes it. */
    boolean wantsNumber() {
        ColumnType inner = type.plain();
        while (inner.kind() == ColumnType.Kind.ARRAY) {
            inner = inner.element().plain();
        }
        return inner.kind() == ColumnType.Kind.SIGNED || inner.kind() == ColumnType.Kind.UNSIGNED;
    }

    /** Some valid value, for rows in which this column's is ignored. */
    String placeholder() {
        return placeholder(type);
    }

    private static String placeholder(ColumnType type) {
        return type.nullable()
                ? "null"
                : switch (type.plain().kind()) {
                    case STRING, FIXED_STRING -> "\"\"";
                    case BOOL -> "false";
                    case ENUM ->
                        Json.encode(type.plain()
                                .parameters()
                                .enumValues()
                                .keySet()
                                .iterator()
                                .next());
                    case UUID -> "\"" + new UUID(0, 0) + "\"";
                    case IPV4 -> "\"0.0.0.0\"";
                    case IPV6 -> "\"::\"";
                    case DATE, DATE32 -> "\"2000-01-01\"";
                    case DATE_TIME, DATE_TIME64 -> "\"2000-01-01 12:00:00\"";
                    case TIME -> "\"00:00:00\"";
                    case ARRAY -> "[]";
                    case MAP, JSON -> "{}";
                    case TUPLE ->
                        type.elements().stream()
                                .map(MappedColumn::placeholder)
                                .collect(Collectors.joining(",", "[", "]"));
                    default -> "0";
                };
    }
}
