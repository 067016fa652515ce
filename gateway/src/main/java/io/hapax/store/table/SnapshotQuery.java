package io.hapax.store.table;

import io.hapax.parts.Mutation;
import io.hapax.parts.Part;
import io.hapax.parts.ServerClock;
import io.hapax.sql.TableName;
import io.hapax.store.server.ServerConnection;
import io.hapax.store.server.TableInfo;
import io.vertx.core.json.JsonArray;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;

/**
 * The one statement behind a snapshot, and its answer.
 *
 * @param digests of the definitions of the table, its views and their targets; those that exist
 */
public record SnapshotQuery(Set<String> digests, ServerClock clock, List<Part> parts, List<Mutation> mutations) {

    /** A WHERE clause can be megabytes long, and tells nothing that matters here. */
    static final int MAX_COMMAND_BYTES = 4096;

    /** An empty part lists a TTL's WHERE clause only if a merge left it, and not if a drop did. */
    private static final String PART = """
            'part', [name, partition_id, toString(min_block_number), toString(max_block_number), toString(data_version),
                toString(rows), hash_of_all_files,
                toString(arrayMin(arrayFilter(time -> time != 0,
                    arrayMap(time -> toUInt32(time), [delete_ttl_info_min] || rows_where_ttl_info.min)))),
                toString(if(rows = 0, length(rows_where_ttl_info.min), toUInt32(delete_ttl_info_max))),
                toString(has_lightweight_delete), toString(toUInt32(modification_time))]""";

    /**
     * Mutations are listed in a scalar subquery, which runs before any part is. In the other order one could end in between,
     * and the snapshot would show its doomed rows with nothing under way.
     */
    public static String sql(TableName table, List<TableName> defined) {
        return """
                SELECT %1$s FROM system.parts WHERE %2$s AND active
                UNION ALL SELECT 'table', [%4$s, toString(toUInt32(now())), toString(uptime())] FROM system.tables WHERE %3$s
                UNION ALL SELECT 'mutation', arrayJoin((
                    SELECT groupArray([mutation_id, left(command, %5$d), toString(is_done),
                        arrayStringConcat(block_numbers.partition_id, ' '), arrayStringConcat(block_numbers.number, ' ')])
                    FROM system.mutations WHERE %2$s))
                FORMAT JSONCompactEachRow""".formatted(
                        PART,
                        ServerConnection.about(table),
                        defined.stream().map(TableInfo::named).collect(Collectors.joining(" OR ")),
                        TableInfo.DIGEST,
                        MAX_COMMAND_BYTES);
    }

    /** A part that is dropped is marked for removal at once, with a time of 0. Its empty successor says enough. */
    static String inactiveSince(TableName table, long time) {
        return "SELECT %s FROM system.parts WHERE %s AND NOT active AND remove_time >= %d FORMAT JSONCompactEachRow"
                .formatted(PART, ServerConnection.about(table), Math.max(1, time));
    }

    public static SnapshotQuery parse(String answer, MutationEffects effects) {
        var digests = new HashSet<String>();
        var clock = new ServerClock(0, 0);
        var parts = new ArrayList<Part>();
        var mutations = new ArrayList<Mutation>();
        for (JsonArray row : answer.lines().map(JsonArray::new).toList()) {
            JsonArray fields = row.getJsonArray(1);
            switch (row.getString(0)) {
                case "part" -> parts.add(part(fields));
                case "mutation" -> mutations.add(mutation(fields, effects));
                default -> {
                    digests.add(fields.getString(0));
                    clock = new ServerClock(number(fields, 1), number(fields, 2));
                }
            }
        }
        return new SnapshotQuery(digests, clock, List.copyOf(parts), List.copyOf(mutations));
    }

    /** Whether every part with rows that the earlier answer showed is still there, or merged into one that is. */
    boolean covers(SnapshotQuery earlier) {
        var kept = new HashSet<>(parts);
        return earlier.parts.stream()
                .filter(old -> old.rows() > 0 && !kept.contains(old))
                .allMatch(old -> parts.stream().anyMatch(part -> part.covers(old)));
    }

    private static Part part(JsonArray fields) {
        return new Part(
                fields.getString(0),
                fields.getString(1),
                number(fields, 2),
                number(fields, 3),
                number(fields, 4),
                number(fields, 5),
                fields.getString(6),
                number(fields, 7),
                number(fields, 8),
                number(fields, 9) != 0,
                number(fields, 10));
    }

    private static Mutation mutation(JsonArray fields, MutationEffects effects) {
        String[] partitions = fields.getString(3).split(" ", -1);
        String[] numbers = fields.getString(4).split(" ", -1);
        var blocks = new HashMap<String, Long>();
        for (int i = 0; i < numbers.length && !numbers[i].isEmpty(); i++) {
            blocks.put(partitions[i], Long.valueOf(numbers[i]));
        }
        return new Mutation(
                fields.getString(0), blocks, effects.ofCommand(fields.getString(1)), number(fields, 2) != 0);
    }

    private static long number(JsonArray fields, int index) {
        return Long.parseLong(fields.getString(index));
    }
}
