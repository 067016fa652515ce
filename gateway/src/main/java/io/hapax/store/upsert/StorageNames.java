package io.hapax.store.upsert;

import io.hapax.sql.TableName;
import java.util.List;

/**
 * The ClickHouse objects behind a primary-key table {@code db.t}. Its rows, changes and event ids share one table, so that one
 * INSERT stores them together. That table is in the {@code hapax} database, where a grant on {@code db.*} does not reach it.
 * Users read the views {@code t}, {@code t$changelog} and {@code t$binlog}.
 */
public final class StorageNames {
    static final String STORAGE = "$storage";

    private StorageNames() {}

    public static TableName storageOf(TableName table) {
        // Without this, `a.b`.c and a.`b.c` would share a name.
        String database = table.database().replace("%", "%25").replace(".", "%2E");
        return new TableName("hapax", database + "." + table.table() + STORAGE);
    }

    public static TableName changelogOf(TableName table) {
        return beside(table, "$changelog");
    }

    public static TableName binlogOf(TableName table) {
        return beside(table, "$binlog");
    }

    public static List<TableName> viewsOf(TableName table) {
        return List.of(table, changelogOf(table), binlogOf(table));
    }

    /** Where formats 1 and 2 kept the storage. */
    static TableName formerStorageOf(TableName table) {
        return beside(table, STORAGE);
    }

    private static TableName beside(TableName table, String suffix) {
        return new TableName(table.database(), table.table() + suffix);
    }
}
