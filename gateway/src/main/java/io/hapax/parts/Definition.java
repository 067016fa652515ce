package io.hapax.parts;

import io.hapax.sql.TableName;
import io.hapax.types.Column;
import io.hapax.types.TableSchema;
import java.util.List;

/**
 * A guarded table's schema, engine and views.
 *
 * @param uuid changes when another table takes the name
 * @param views the materialized views that its inserts feed, directly or through each other
 * @param expires whether it has a TTL that deletes rows
 * @param replaces whether merges keep one of the rows that have the same sorting key
 * @param attention warnings for the table's status, a sentence each
 */
public record Definition(
        String uuid, TableSchema schema, List<View> views, boolean expires, boolean replaces, List<String> attention) {

    /** A materialized view, and those above it through which it gets its rows. */
    public record View(TableName name, String uuid, List<TableName> above) {
        /** Whether it reads the table itself. */
        public boolean direct() {
            return above.isEmpty();
        }

        public boolean isBelow(TableName other) {
            return above.contains(other);
        }
    }

    public Definition with(String otherUuid, TableSchema otherSchema) {
        return new Definition(otherUuid, otherSchema, views, expires, replaces, attention);
    }

    public String keyTypes() {
        return String.join(
                ", ",
                schema.keyColumns().stream()
                        .map(column -> column.type().replaceFirst("^LowCardinality\\((.*)\\)$", "$1"))
                        .toList());
    }

    /** Whether keys of those {@link #keyTypes} are encoded as this table's are. A time zone is not part of a value. */
    public boolean encodesKeysAs(String keyTypes) {
        return withoutZones(keyTypes).equals(withoutZones(keyTypes()));
    }

    private static String withoutZones(String types) {
        return types.replaceAll("DateTime\\('[^']*'\\)", "DateTime").replaceAll("(DateTime64\\(\\d+), '[^']*'", "$1");
    }

    public List<TableName> viewNames() {
        return views.stream().map(View::name).toList();
    }

    /** Whether a scanner given the other schema finds the same keys. */
    public boolean findsSameKeysAs(TableSchema other) {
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
