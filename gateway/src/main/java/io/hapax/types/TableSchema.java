package io.hapax.types;

import io.hapax.sql.Sql;
import java.time.ZoneId;
import java.util.List;
import java.util.Optional;
import java.util.stream.Collectors;

/**
 * What is needed to find the keys in rows meant for a table.
 *
 * @param key the names of the key columns, in key order
 * @param serverZone the time zone of columns that name none
 */
public record TableSchema(List<Column> columns, List<String> key, ZoneId serverZone) {
    public TableSchema {
        columns = List.copyOf(columns);
        key = List.copyOf(key);
    }

    public Optional<Column> column(String name) {
        return columns.stream().filter(column -> column.name().equals(name)).findFirst();
    }

    public List<Column> keyColumns() {
        return key.stream().map(name -> column(name).orElseThrow()).toList();
    }

    /** The key's columns with their types, as SQL. */
    public String keyStructure() {
        return keyColumns().stream()
                .map(column -> Sql.identifier(column.name()) + " " + column.type())
                .collect(Collectors.joining(", "));
    }
}
