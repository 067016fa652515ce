package io.hapax.sql;

/** A table's database and name, both unquoted. */
public record TableName(String database, String table) {
    /** The name as it is written in SQL. */
    public String quoted() {
        return Sql.identifier(database) + "." + Sql.identifier(table);
    }

    @Override
    public String toString() {
        return database + "." + table;
    }
}
