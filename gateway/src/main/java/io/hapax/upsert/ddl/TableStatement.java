package io.hapax.upsert.ddl;

import io.hapax.sql.Destination;
import io.hapax.upsert.merge.Declaration;
import java.util.List;
import java.util.Map;

/** A statement that the gateway runs itself if its table is a primary-key table. */
public sealed interface TableStatement {
    /** The types are not yet in ClickHouse's own spelling. */
    record Create(Declaration declaration, boolean ifNotExists) implements TableStatement {}

    /** Copies another primary-key table's definition. The given options replace the source's. */
    record CreateLike(Destination.Table source, boolean copiesOptions, Map<String, String> options, boolean ifNotExists)
            implements TableStatement {}

    record Drop() implements TableStatement {}

    record Truncate() implements TableStatement {}

    record Optimize() implements TableStatement {}

    /** The tail is what follows the table's name, such as a FORMAT clause. */
    record ShowCreate(String tail) implements TableStatement {}

    /** Lists the partitions that have these values. */
    record ShowPartitions(Map<String, String> values, String tail) implements TableStatement {}

    record AddPartition(Map<String, String> values, boolean ifNotExists) implements TableStatement {}

    record DropPartition(Map<String, String> values, boolean ifExists) implements TableStatement {}

    /** The options are those of the new column. */
    record AddColumn(Declaration.Field column, Map<String, String> options, boolean ifNotExists)
            implements TableStatement {}

    record ChangeOptions(Map<String, String> set, List<String> reset) implements TableStatement {}

    /** Adds the skip index or projection that is stored as that option. */
    record AddElement(String option, String definition, boolean ifNotExists) implements TableStatement {}

    record DropElement(String option, boolean ifExists) implements TableStatement {}

    /** The expressions and the condition are the client's SQL. */
    record Update(Map<String, String> assignments, String where) implements TableStatement {}

    /** Blanks the columns, or with none removes whole rows. */
    record Delete(List<String> columns, String where) implements TableStatement {}
}
