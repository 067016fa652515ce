package io.hapax.doctor;

import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import java.io.IOException;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;

/**
 * Finds row policies and table settings that affect a guard, among the tables that the account sees.
 *
 * @param written the guarded tables and their views' targets, with those of a table that is to be guarded
 * @param allTables false to report only on the written ones
 */
record TableChecks(ExaminedServer server, Set<TableName> written, boolean allTables) {
    private static final String WINDOW = "non_replicated_deduplication_window";
    private static final String BLOCK_NUMBERS = "enable_block_number_column";

    /** Permissive policies add up, so one that allows every row outweighs the others. Restrictive ones all apply. */
    private static final String HIDDEN_ROWS = """
            WITH arrayPushBack(enabledRoles(), currentUser()) AS own, select_filter NOT IN ('1', 'true') AS filters
            SELECT database, table FROM system.row_policies
            WHERE select_filter IS NOT NULL AND if(apply_to_all, NOT hasAny(apply_to_except, own), hasAny(apply_to_list, own))
            GROUP BY database, table
            HAVING countIf(is_restrictive AND filters) > 0 OR (countIf(NOT is_restrictive) > 0 AND countIf(NOT is_restrictive AND NOT filters) = 0)
            ORDER BY database, table""";

    List<Finding> rowPolicies() throws IOException {
        Optional<Finding> unchecked = new GrantChecks(server).rowPolicies();
        if (unchecked.isPresent()) {
            return List.of(unchecked.get());
        }
        List<TableName> policed = reported(server.tables(HIDDEN_ROWS));
        if (policed.isEmpty()) {
            return List.of(Finding.ok("No row policy hides rows from the account."));
        }
        String text =
                "Row policies hide rows from the account, and a guard stops unless it sees every row of its table."
                        + " Exempt the account from each restrictive policy, and outweigh the permissive ones:";
        return Stream.of(
                        Finding.warning(text).ifAny(allowAllRows(policed, true)),
                        Finding.note("Only if these tables are to be guarded: " + text)
                                .ifAny(allowAllRows(policed, false)))
                .flatMap(Optional::stream)
                .toList();
    }

    private List<String> allowAllRows(List<TableName> tables, boolean guarded) {
        return tables.stream()
                .filter(table -> isWritten(table) == guarded)
                .map(table -> table.table().isEmpty() ? Sql.identifier(table.database()) + ".*" : table.quoted())
                .map(object -> "CREATE ROW POLICY hapax_sees_all ON %s USING 1 TO %s;"
                        .formatted(object, Sql.identifier(server.user())))
                .toList();
    }

    Optional<Finding> asyncInserts() throws IOException {
        String meaning = " The gateway's own inserts stay synchronous all the same, so a 200 still means stored."
                + " Rows sent directly to ClickHouse are unknown to it until their queue is flushed.";
        if (server.value("SELECT toUInt8(getMergeTreeSetting('async_insert'))").equals("1")) {
            return Optional.of(Finding.note("Every MergeTree table has async_insert = 1." + meaning));
        }
        List<TableName> tables = tablesWhere(hasSetting("async_insert", "1|true")).stream()
                .filter(written::contains)
                .toList();
        return tables.isEmpty()
                ? Optional.empty()
                : Optional.of(Finding.note("These tables have async_insert = 1: " + tables + "." + meaning));
    }

    /** Hapax 0.2.0 turned this setting on without recording where, and left it on after a guard was released. */
    Optional<Finding> deduplicationWindows() throws IOException {
        String text = "These tables have " + WINDOW
                + " = 10000, which Hapax 0.2.0 set on guarded tables and their views' targets."
                + " With it ClickHouse silently drops any insert that equals a recent one."
                + " Reset it; where you set it yourself, another value such as 10001 ends this finding:";
        boolean hasRunHere = !tablesWhere("database = 'hapax'").isEmpty();
        return (hasRunHere ? Finding.warning(text) : Finding.note(text))
                .ifAny(resets(WINDOW, hasSetting(WINDOW, "10000")));
    }

    /** Hapax 0.2.0 turned this on too. A table that also has the block offset column has both for lightweight updates. */
    Optional<Finding> blockNumbers() throws IOException {
        String condition =
                hasSetting(BLOCK_NUMBERS, "1|true") + " AND NOT " + hasSetting("enable_block_offset_column", "1|true");
        return Finding.note("These tables have " + BLOCK_NUMBERS
                        + " = 1, which Hapax 0.2.0 set on guarded tables. It costs a"
                        + " little space and changes no result, so it may stay. ClickHouse 26.12 refuses to"
                        + " reset it; on 26.9 and earlier, run on every replica:")
                .ifAny(resets(BLOCK_NUMBERS, condition));
    }

    private List<TableName> reported(List<TableName> tables) {
        return tables.stream().filter(table -> allTables || isWritten(table)).toList();
    }

    /** An empty name stands for a whole database. */
    private boolean isWritten(TableName table) {
        return table.database().equals("hapax")
                || written.contains(table)
                || (table.table().isEmpty()
                        && written.stream().anyMatch(any -> any.database().equals(table.database())));
    }

    private List<TableName> tablesWhere(String condition) throws IOException {
        return server.tables("SELECT database, name FROM system.tables WHERE engine LIKE '%MergeTree' AND " + condition
                + " ORDER BY database, name");
    }

    private static String hasSetting(String name, String values) {
        return "match(engine_full, " + Sql.literal(" SETTINGS (.*, )?" + name + " = '?(" + values + ")'?(,|$)") + ")";
    }

    private List<String> resets(String setting, String condition) throws IOException {
        return reported(tablesWhere(condition + " AND database != 'hapax'")).stream()
                .map(table -> "ALTER TABLE " + table.quoted() + " RESET SETTING " + setting + ";")
                .toList();
    }
}
