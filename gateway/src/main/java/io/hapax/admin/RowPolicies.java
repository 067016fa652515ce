package io.hapax.admin;

import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.sql.TableName;
import io.hapax.tables.Tables;
import java.io.IOException;

/** Keeps the tables that Hapax fills with copies of rows from bypassing row policies. */
final class RowPolicies {
    private RowPolicies() {}

    /** Without a policy of its own, the copy would show every tenant's rows to anyone with a grant on the database. */
    static void requireOnCopy(Tables tables, TableName table, TableName copy) throws IOException {
        if (hasVisiblePolicy(tables, table) && !hasVisiblePolicy(tables, copy)) {
            throw new AdminException(
                    409,
                    "Table %s has a row policy, which would not cover its duplicates in %s. First create a row policy on that table, as in: CREATE ROW POLICY hidden ON %s USING 0 TO ALL EXCEPT auditor"
                            .formatted(table, copy, copy.quoted()));
        }
    }

    /** ClickHouse's default account may not list row policies. That must not prevent the copy. */
    private static boolean hasVisiblePolicy(Tables tables, TableName table) throws IOException {
        try {
            return tables.primaryKeyTables().hasRowPolicy(table);
        } catch (ClickHouseException failure) {
            if (failure.is(ErrorCode.ACCESS_DENIED)) {
                return false;
            }
            throw failure;
        }
    }
}
