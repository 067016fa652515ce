package io.hapax.store;

import io.hapax.guard.Part;
import io.hapax.guard.Parts;
import io.hapax.guard.ServerClock;
import io.hapax.sql.TableName;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;

/**
 * The one statement behind a look, and its answer.
 *
 * @param digests of the definitions of the table, its views and their targets; those that exist
 */
record LookQuery(Set<String> digests, ServerClock clock, Parts parts, boolean mutating) {
    /**
     * Mutations are counted in a scalar subquery, which runs before any part is listed. In the other order one could end
     * in between, and the look would show its doomed rows with nothing under way.
     */
    static String sql(TableName table, List<TableName> defined) {
        return """
                SELECT 'part', name, partition_id, min_block_number, max_block_number, toInt64(data_version),
                    toInt64(rows), hash_of_all_files, arrayMap(time -> toUInt32(time), [delete_ttl_info_max, delete_ttl_info_min]) \
                || arrayMap(time -> toUInt32(time), rows_where_ttl_info.min)
                FROM system.parts WHERE %1$s AND active
                UNION ALL SELECT 'table', %3$s, '', toInt64(now()), toInt64(uptime()),
                    assumeNotNull((SELECT toInt64(count()) FROM system.mutations
                        WHERE %1$s AND NOT is_done AND match(command, '^\\\\(?(DELETE|UPDATE) '))), 0, '', []
                FROM system.tables WHERE %2$s
                FORMAT TSV""".formatted(
                        Backend.about(table),
                        defined.stream().map(TableInfo::named).collect(Collectors.joining(" OR ")),
                        TableInfo.DIGEST);
    }

    static LookQuery parse(String answer) {
        var digests = new HashSet<String>();
        var clock = new ServerClock(0, 0);
        var parts = new ArrayList<Part>();
        boolean mutating = false;
        for (String line : answer.lines().toList()) {
            String[] fields = line.split("\t", -1);
            if (fields[0].equals("part")) {
                parts.add(part(fields));
            } else {
                digests.add(fields[1]);
                clock = new ServerClock(Long.parseLong(fields[3]), Long.parseLong(fields[4]));
                mutating = !fields[5].equals("0");
            }
        }
        return new LookQuery(digests, clock, new Parts(List.copyOf(parts)), mutating);
    }

    /** Whether every part with rows that the earlier look showed is still there, or merged into one that is. */
    boolean covers(LookQuery earlier) {
        var kept = new HashSet<>(parts.all());
        return earlier.parts.all().stream()
                .filter(old -> old.rows() > 0 && !kept.contains(old))
                .allMatch(old -> parts.all().stream().anyMatch(part -> part.covers(old)));
    }

    private static Part part(String[] fields) {
        long[] expiries = Arrays.stream(
                        fields[8].substring(1, fields[8].length() - 1).split(","))
                .mapToLong(Long::parseLong)
                .toArray();
        return new Part(
                fields[1],
                fields[2],
                Long.parseLong(fields[3]),
                Long.parseLong(fields[4]),
                Long.parseLong(fields[5]),
                Long.parseLong(fields[6]),
                fields[7],
                Arrays.stream(expiries).filter(time -> time != 0).min().orElse(0),
                expiries[0]);
    }
}
