package io.hapax.guard;

import io.hapax.sql.TableName;
import io.hapax.types.Column;
import io.hapax.types.TableSchema;
import java.util.List;

/**
 * What a guarded table is, apart from its rows.
 *
 * @param uuid changes when another table takes the name
 * @param views the materialized views that its inserts feed, directly or through each other
 */
public record Definition(String uuid, TableSchema schema, List<View> views) {
    public record View(TableName name, String uuid) {}

    /** Keys are comparable only while this stays the same. LowCardinality is not part of a key's encoding. */
    String keyTypes() {
        return String.join(
                ", ",
                schema.keyColumns().stream()
                        .map(column -> column.type().replaceFirst("^LowCardinality\\((.*)\\)$", "$1"))
                        .toList());
    }

    List<TableName> viewNames() {
        return views.stream().map(View::name).toList();
    }

    /** Whether a scanner given the other schema finds the same keys. */
    boolean findsSameKeysAs(TableSchema other) {
        return schema.equals(other)
                || (schema.serverZone().equals(other.serverZone())
                        && schema.keyColumns().equals(other.keyColumns())
                        && keyPositions(schema).equals(keyPositions(other)));
    }

    private static List<Integer> keyPositions(TableSchema schema) {
        List<Column> inserted =
                schema.columns().stream().filter(Column::insertedByDefault).toList();
        return schema.keyColumns().stream().map(inserted::indexOf).toList();
    }
}
