package io.hapax.admin;

import static java.util.stream.Collectors.joining;

import io.hapax.clickhouse.TtlCache;
import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import io.hapax.tables.Tables;
import io.hapax.upsert.PrimaryKeyTable;
import io.hapax.upsert.merge.UpsertSchema;
import java.io.IOException;
import java.time.Duration;
import java.util.List;

/** What an account may read of a primary-key table. Answers are reused for a few seconds. Thread-safe. */
final class Readers {
    private static final Duration LIFETIME = Duration.ofSeconds(3);

    private final Tables tables;
    private final TtlCache<List<Object>, Boolean> grants = new TtlCache<>(LIFETIME);
    private final TtlCache<TableName, Boolean> policies = new TtlCache<>(LIFETIME);

    Readers(Tables tables) {
        this.tables = tables;
    }

    void require(AdminCaller caller, String privilege, TableName table) throws IOException {
        grants.get(List.of(caller.account(), privilege, table), () -> {
            if (privilege.equals("SELECT")) {
                caller.require(privilege, table);
            } else {
                caller.requireToChange(privilege, table);
            }
            return true;
        });
    }

    /** Returns once a caller's query sees every write to the table that has been answered. */
    void awaitReplica(TableName table) throws IOException {
        tables.primaryKeyTables().awaitReplica(table);
    }

    /** Whether any account may be meant to see only some of the rows. */
    boolean hasRowPolicy(TableName table) throws IOException {
        return policies.get(table, () -> tables.primaryKeyTables().hasRowPolicy(table));
    }

    /** Check the caller's rights first, or the answer would tell which tables exist. */
    PrimaryKeyTable table(TableName name) throws IOException {
        return tables.primaryKeyTables()
                .find(name)
                .orElseThrow(() -> new AdminException(404, "Table " + name + " is not a primary-key table"));
    }

    /** The table's columns for a SELECT whose answer is JSON, in which a bitmap is the array of its ids. */
    static String columns(UpsertSchema rules) {
        return rules.declaration.columns().stream()
                .map(column -> (column.type().startsWith("AggregateFunction") ? "bitmapToArray(%1$s) AS %1$s" : "%s")
                        .formatted(Sql.identifier(column.name())))
                .collect(joining(", "));
    }
}
