package io.hapax.store.table;

import io.hapax.parts.Mutation;
import io.hapax.parts.Part;
import io.hapax.parts.ServerClock;
import io.hapax.sql.TableName;
import io.hapax.store.server.ServerConnection;
import io.hapax.store.server.TableInfo;
import io.vertx.core.json.JsonArray;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;
import org.apache.commons.io.function.IOSupplier;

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

    /** The rows of an answer differ in shape, since marking each kind would take ClickHouse longer. */
    private static final int TABLE_FIELDS = 3;

    /** The parts' times of expiry are asked only if the table {@code expires} rows by a TTL. */
    public static String sql(TableName table, List<TableName> defined, boolean expires) {
        return """
                SELECT toJSONString(%1$s) FROM system.parts WHERE %2$s AND active
                UNION ALL SELECT toJSONString((mutation_id, left(command, %5$d), is_done, block_numbers.partition_id, block_numbers.number))
                FROM system.mutations WHERE %2$s
                UNION ALL SELECT toJSONString((%4$s, toUInt32(now()), uptime())) FROM system.tables WHERE %3$s FORMAT TSVRaw""".formatted(
                        partColumns(true, expires),
                        ServerConnection.about(table),
                        TableInfo.namedAny(defined),
                        TableInfo.DIGEST,
                        MAX_COMMAND_BYTES);
    }

    /**
     * The files' hash and the mask cost more than all other columns together, and tell nothing of a part that no mutation has
     * touched.
     */
    static String partColumns(boolean withHash, boolean expires) {
        String files = withHash ? "hash_of_all_files, has_lightweight_delete, toUInt32(modification_time)" : "'', 0, 0";
        return "(name, rows, %s%s)".formatted(files, expires ? EXPIRY : "");
    }

    /**
     * Runs the statement, and once more if the mutations have changed. ClickHouse lists them and the parts in any order. A
     * mutation that ended in between would show its doomed rows with nothing under way, so it counts as done only if an
     * earlier answer says so.
     *
     * @param earlier the mutations as of the last call for this table and server, or none
     */
    public static SnapshotQuery ask(IOSupplier<SnapshotQuery> statement, List<Mutation> earlier) throws IOException {
        SnapshotQuery first = statement.get();
        if (first.mutations.equals(earlier)) {
            return first;
        }
        SnapshotQuery second = statement.get();
        var unchanged = new HashSet<>(first.mutations);
        return new SnapshotQuery(
                second.digests,
                second.clock,
                second.parts,
                second.mutations.stream()
                        .map(one -> unchanged.contains(one)
                                ? one
                                : new Mutation(one.id(), one.blocks(), one.effect(), false))
                        .toList());
    }

    public static SnapshotQuery parse(String answer, MutationEffects effects) {
        var digests = new HashSet<String>();
        var clock = new ServerClock(0, 0);
        var parts = new ArrayList<Part>();
        var mutations = new ArrayList<Mutation>();
        for (JsonArray row : answer.lines()
                .filter(line -> !line.startsWith(PartHistory.MARK))
                .map(JsonArray::new)
                .toList()) {
            if (row.size() == TABLE_FIELDS) {
                digests.add(row.getString(0));
                clock = new ServerClock(number(row, 1), number(row, 2));
            } else if (row.getValue(3) instanceof JsonArray) {
                mutations.add(mutation(row, effects));
            } else {
                parts.add(part(row));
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
                // The name stands in for a missing hash, since no other part has it.
                fields.getString(fields.getString(2).isEmpty() ? 0 : 2),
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
