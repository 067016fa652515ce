package io.hapax.kafka.decode;

import io.hapax.types.Column;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * What a source says about how its records become rows.
 *
 * @param fields by column, where its value comes from; other columns take the top-level field of their name
 * @param registry null unless the encoding needs one
 * @param decimalMode the connector's {@code decimal.handling.mode}; empty if it is not known
 */
public record Decoding(
        Encoding encoding,
        Map<String, String> fields,
        @Nullable SchemaRegistry registry,
        String decimalMode) {
    SchemaRegistry requiredRegistry() {
        return Objects.requireNonNull(registry);
    }

    /** Throws {@link IllegalArgumentException} if the text names no field of a record. */
    public static void checkField(String field) {
        var unused = MappedColumn.of(Column.ordinary("", "String"), field, false);
    }

    /** Whether the record's key alone gives these columns, so that a tombstone tells which row it deletes. */
    public static boolean comeFromKey(List<String> columns, Map<String, String> fields) {
        return columns.stream()
                .allMatch(column -> fields.getOrDefault(column, "").matches("(?s)_key(\\..+)?"));
    }

    /** Empty if the column does not come from a record's value. */
    public static Optional<List<String>> pathInValue(String column, Map<String, String> fields) {
        return Optional.of(MappedColumn.of(Column.ordinary(column, "String"), fields.get(column), false))
                .filter(mapped -> mapped.origin() == MappedColumn.Origin.VALUE)
                .map(MappedColumn::path);
    }
}
