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
import java.util.stream.IntStream;

/**
 * The one statement behind a snapshot, and its answer. Most of its cost is ClickHouse's analysis of each column and
 * function, so it selects few, and what a part's name tells is read from that.
 *
 * @param digests of the definitions of the table, its views and their targets; those that exist
 */
public record SnapshotQuery(Set<String> digests, ServerClock clock, List<Part> parts, List<Mutation> mutations) {
    /** A WHERE clause can be megabytes long, and tells nothing that matters here. */
    static final int MAX_COMMAND_BYTES = 4096;

    private static final String EXPIRY = ", toUInt32(delete_ttl_info_min), toUInt32(delete_ttl_info_max),"
            + " CAST(rows_where_ttl_info.min, 'Array(UInt32)')";

    /**
     * Mutations are listed in a scalar subquery, which runs before any part is. In the other order one could end in
     * between, and the snapshot would show its doomed rows with nothing under way.
     *
     * @param expires whether the table has a TTL that deletes rows
     */
    public static String sql(TableName table, List<TableName> defined, boolean expires) {
        return """
                SELECT toJSONString(%1$s) FROM system.parts WHERE %2$s AND active
                UNION ALL SELECT toJSONString(((
                    SELECT groupArray((mutation_id, left(command, %5$d), is_done, block_numbers.partition_id, block_numbers.number))
                    FROM system.mutations WHERE %2$s), %4$s, toUInt32(now()), uptime()))
                FROM system.tables WHERE %3$s FORMAT TSVRaw""".formatted(
                        partColumns(true, expires),
                        ServerConnection.about(table),
                        defined.stream().map(TableInfo::named).collect(Collectors.joining(" OR ")),
                        TableInfo.DIGEST,
                        MAX_COMMAND_BYTES);
    }

    /** A hash costs more than all other columns together. Without it the name stands in, which no other part has. */
    static String partColumns(boolean withHash, boolean expires) {
        return "(name, rows, %s, has_lightweight_delete, toUInt32(modification_time)%s)"
                .formatted(withHash ? "hash_of_all_files" : "name", expires ? EXPIRY : "");
    }

    public static SnapshotQuery parse(String answer, MutationEffects effects) {
        var digests = new HashSet<String>();
        var clock = new ServerClock(0, 0);
        var parts = new ArrayList<Part>();
        var mutations = new JsonArray();
        for (JsonArray row : answer.lines()
                .filter(line -> !line.startsWith(PartHistory.MARK))
                .map(JsonArray::new)
                .toList()) {
            if (row.getValue(0) instanceof JsonArray listed) {
                mutations = listed;
                digests.add(row.getString(1));
                clock = new ServerClock(number(row, 2), number(row, 3));
            } else {
                parts.add(part(row));
            }
        }
        return new SnapshotQuery(
                digests,
                clock,
                List.copyOf(parts),
                rowsIn(mutations).stream().map(row -> mutation(row, effects)).toList());
    }

    /** Whether every part with rows that the earlier answer showed is still there, or merged into one that is. */
    boolean covers(SnapshotQuery earlier) {
        var kept = new HashSet<>(parts);
        return earlier.parts.stream()
                .filter(old -> old.rows() > 0 && !kept.contains(old))
                .allMatch(old -> parts.stream().anyMatch(part -> part.covers(old)));
    }

    /** A name has the partition, the first and last block, the level, and the version if the part has been mutated. */
    static Part part(JsonArray fields) {
        String[] name = fields.getString(0).split("_", -1);
        long rows = number(fields, 1);
        long firstExpiry = 0;
        long lastExpiry = 0;
        if (fields.size() > 5) {
            JsonArray conditional = fields.getJsonArray(7);
            firstExpiry = IntStream.rangeClosed(0, conditional.size())
                    .mapToLong(i -> i < conditional.size() ? number(conditional, i) : number(fields, 5))
                    .filter(time -> time != 0)
                    .min()
                    .orElse(0);
            // An empty part lists a TTL's WHERE clause only if a merge left it, and not if a drop did.
            lastExpiry = rows == 0 ? conditional.size() : number(fields, 6);
        }
        return new Part(
                fields.getString(0),
                name[0],
                Long.parseLong(name[1]),
                Long.parseLong(name[2]),
                Long.parseLong(name[name.length > 4 ? 4 : 1]),
                rows,
                fields.getString(2),
                firstExpiry,
                lastExpiry,
                number(fields, 3) != 0,
                number(fields, 4));
    }

    private static Mutation mutation(JsonArray fields, MutationEffects effects) {
        JsonArray partitions = fields.getJsonArray(3);
        var blocks = new HashMap<String, Long>();
        for (int i = 0; i < partitions.size(); i++) {
            blocks.put(partitions.getString(i), number(fields.getJsonArray(4), i));
        }
        return new Mutation(
                fields.getString(0), blocks, effects.ofCommand(fields.getString(1)), number(fields, 2) != 0);
    }

    static List<JsonArray> rowsIn(JsonArray array) {
        return IntStream.range(0, array.size()).mapToObj(array::getJsonArray).toList();
    }

    /** A setting decides whether a 64-bit number is quoted. */
    static long number(JsonArray fields, int index) {
        return Long.parseLong(fields.getValue(index).toString());
    }
}
