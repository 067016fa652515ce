package io.hapax.sql;

import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Where a statement would put rows. */
public sealed interface Destination {
    /** Whether rows might reach that table, if the statement runs in the given database. */
    boolean mayBe(TableName name, String currentDatabase);

    /** Those of the tables that rows might reach. */
    default List<TableName> among(Set<TableName> tables, String currentDatabase) {
        if (this instanceof Table one) {
            TableName name = one.resolve(currentDatabase);
            return tables.contains(name) ? List.of(name) : List.of();
        }
        return tables.stream().filter(table -> mayBe(table, currentDatabase)).toList();
    }

    /** One table; without a database it is in the current one, or a temporary table. */
    record Table(@Nullable String database, String table) implements Destination {
        public TableName resolve(String currentDatabase) {
            return new TableName(database == null ? currentDatabase : database, table);
        }

        @Override
        public boolean mayBe(TableName name, String currentDatabase) {
            return resolve(currentDatabase).equals(name);
        }
    }

    /** Every table that fits; a missing part fits anything. */
    record Matching(@Nullable String database, @Nullable String table) implements Destination {
        @Override
        public boolean mayBe(TableName name, String currentDatabase) {
            return (database == null || database.equals(name.database()))
                    && (table == null || table.equals(name.table()));
        }
    }

    /**
     * A table function. Any address might be this server's, so only the table's name counts.
     *
     * @param arguments the names and strings among its arguments
     * @param computed whether the table might be named by an expression or a named collection instead
     */
    record Function(String name, List<String> arguments, boolean computed) implements Destination {
        @Override
        public boolean mayBe(TableName table, String currentDatabase) {
            return TableFunctions.mayWrite(this, table.table());
        }
    }
}
