package io.hapax.doctor;

import static java.util.stream.Collectors.mapping;
import static java.util.stream.Collectors.partitioningBy;
import static java.util.stream.Collectors.toList;

import io.hapax.doctor.Finding.Severity;
import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;

/**
 * Finds row policies and table settings that bear on a guard, among the tables that the account sees.
 *
 * @param written the guarded tables and their views' targets, with those of a table that is to be guarded
 */
record TableChecks(Server server, Set<TableName> written) {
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
        List<String> missing = new GrantChecks(server).missingForRowPolicies();
        if (!missing.isEmpty()) {
            return List.of(Finding.note("Row policies were not checked, since the account may not list them. Run:")
                    .withStatements(missing));
        }
        List<TableName> policed = server.tables(HIDDEN_ROWS);
        if (policed.isEmpty()) {
            return List.of(Finding.ok("No row policy hides rows from the account."));
        }
        String text =
                "Row policies hide rows from the account, and a guard stops unless it sees every row of its table."
                        + " Exempt the account from each restrictive policy, and outweigh the permissive ones:";
        Map<Boolean, List<String>> remedies =
                policed.stream().collect(partitioningBy(this::isWritten, mapping(this::allowAllRows, toList())));
        return Stream.of(
                        Finding.warning(text).withStatements(remedies.getOrDefault(true, List.of())),
                        Finding.note("Only if these tables are to be guarded: " + text)
                                .withStatements(remedies.getOrDefault(false, List.of())))
                .filter(finding -> !finding.statements().isEmpty())
                .toList();
    }

    private String allowAllRows(TableName table) {
        String object = table.table().isEmpty() ? Sql.identifier(table.database()) + ".*" : table.quoted();
        return "CREATE ROW POLICY hapax_sees_all ON %s USING 1 TO %s;".formatted(object, Sql.identifier(server.user()));
    }

    List<Finding> asyncInserts() throws IOException {
        String meaning = " The gateway's own inserts stay synchronous all the same, so a 200 still means stored."
                + " Rows sent directly to ClickHouse are unknown to it until their queue is flushed.";
        if (server.value("SELECT toUInt8(getMergeTreeSetting('async_insert'))").equals("1")) {
            return List.of(Finding.note("Every MergeTree table has async_insert = 1." + meaning));
        }
        List<TableName> tables = tablesWhere(hasSetting("async_insert", "1|true")).stream()
                .filter(written::contains)
                .toList();
        return tables.isEmpty()
                ? List.of()
                : List.of(Finding.note("These tables have async_insert = 1: " + tables + "." + meaning));
    }

    /** Hapax 0.2.0 did not record on which tables it turned these on, and left them on after a release. */
    List<Finding> leftovers() throws IOException {
        var findings = new ArrayList<Finding>();
        List<TableName> windows = tablesWhere(hasSetting(WINDOW, "10000") + " AND database != 'hapax'");
        if (!windows.isEmpty()) {
            boolean hasRunHere = !tablesWhere("database = 'hapax'").isEmpty();
            findings.add(new Finding(
                    hasRunHere ? Severity.WARNING : Severity.NOTE,
                    ("These tables have %s = 10000, which Hapax 0.2.0 set on guarded tables and their views' targets."
                                    + " With it ClickHouse silently drops any insert that equals a recent one."
                                    + " Reset it; where you set it yourself, another value such as 10001 ends this finding:")
                            .formatted(WINDOW),
                    windows.stream().map(table -> reset(table, WINDOW)).toList()));
        }
        // A table with both columns has them for lightweight updates.
        List<TableName> numbered = tablesWhere("%s AND NOT %s AND database != 'hapax'"
                .formatted(hasSetting(BLOCK_NUMBERS, "1|true"), hasSetting("enable_block_offset_column", "1|true")));
        if (!numbered.isEmpty()) {
            findings.add(Finding.note(("These tables have %s = 1, which Hapax 0.2.0 set on guarded tables. It costs a"
                                    + " little space and changes no result, so it may stay. ClickHouse 26.12 refuses to"
                                    + " reset it; on 26.9 and earlier, run on every replica:")
                            .formatted(BLOCK_NUMBERS))
                    .withStatements(numbered.stream()
                            .map(table -> reset(table, BLOCK_NUMBERS))
                            .toList()));
        }
        return findings;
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

    private static String reset(TableName table, String setting) {
        return "ALTER TABLE " + table.quoted() + " RESET SETTING " + setting + ";";
    }
}
