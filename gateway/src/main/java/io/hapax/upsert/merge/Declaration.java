package io.hapax.upsert.merge;

import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import java.util.TreeMap;

/**
 * A primary-key table as its CREATE TABLE declares it. Its names are a stored format.
 *
 * @param comment empty for none
 */
public record Declaration(
        List<Field> columns,
        List<String> key,
        List<String> partitionedBy,
        Map<String, String> options,
        String comment) {

    /** A column, with its type as ClickHouse spells it. */
    public record Field(String name, String type, String comment) {
        public String sql() {
            return Sql.identifier(name) + " " + type + commentClause(comment);
        }
    }

    public Declaration {
        columns = List.copyOf(columns);
        key = List.copyOf(key);
        partitionedBy = List.copyOf(partitionedBy);
        options = Collections.unmodifiableMap(new TreeMap<>(options));
    }

    public List<String> names() {
        return columns.stream().map(Field::name).toList();
    }

    List<String> unpartitionedKey() {
        return key.stream().filter(column -> !partitionedBy.contains(column)).toList();
    }

    public Declaration with(List<Field> otherColumns, Map<String, String> otherOptions) {
        return new Declaration(otherColumns, key, partitionedBy, otherOptions, comment);
    }

    /** The statement that would create the table again. */
    public String sql(TableName table) {
        var sql = new StringBuilder("CREATE TABLE " + table.quoted() + "\n(\n");
        columns.forEach(column -> sql.append("    ").append(column.sql()).append(",\n"));
        sql.append("    PRIMARY KEY (").append(Sql.identifiers(key)).append(") NOT ENFORCED\n)");
        sql.append(commentClause(comment));
        if (!partitionedBy.isEmpty()) {
            sql.append("\nPARTITIONED BY (")
                    .append(Sql.identifiers(partitionedBy))
                    .append(')');
        }
        var listed = new StringJoiner(",\n    ", "\nWITH (\n    ", "\n)").setEmptyValue("");
        options.forEach((name, value) -> listed.add(Sql.literal(name) + " = " + Sql.literal(value)));
        return sql.append(listed).toString();
    }

    public static String commentClause(String comment) {
        return comment.isEmpty() ? "" : " COMMENT " + Sql.literal(comment);
    }
}
