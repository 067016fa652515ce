package io.hapax.api;

import com.fasterxml.jackson.annotation.JsonSetter;
import com.fasterxml.jackson.annotation.Nulls;
import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * A record that a materialized view may lack rows of its table, or hold rows that the table lost. It stays until an
 * operator repairs the view or clears it.
 *
 * @param rowsWhere the SQL condition that selects those rows by their keys; null if the table lost them
 * @param blocks the rows' {@code _block_number}s, which release 0.2.0 and earlier stored instead
 * @param partitions of each of those blocks in a replicated table
 * @param time ClickHouse's time, in seconds, when the doubt arose
 */
public record Doubt(
        String id,
        TableName view,
        Kind kind,
        long rows,
        @Nullable String rowsWhere,
        List<Long> blocks,
        @JsonSetter(nulls = Nulls.AS_EMPTY) List<String> partitions,
        long time,
        String reason) {
    public enum Kind {
        /** It is known to have none of the rows. */
        LACKS_ROWS,
        MAY_LACK_ROWS,
        MAY_HOLD_LOST_ROWS,
        /** It has counted rows that a deduplication has since removed. */
        MAY_HOLD_DUPLICATES
    }

    public enum Repair {
        /** Runs the view's query over the rows in doubt. Right only if the view has none of them. */
        FILL,
        /** Empties the view's target and runs the query over the whole table. */
        REBUILD
    }

    public static Doubt of(
            String id, TableName view, Kind kind, long rows, @Nullable String rowsWhere, long time, String reason) {
        return new Doubt(id, view, kind, rows, rowsWhere, List.of(), List.of(), time, reason);
    }

    public Doubt with(Kind otherKind, long otherRows) {
        return new Doubt(id, view, otherKind, otherRows, rowsWhere, blocks, partitions, time, reason);
    }

    /** The condition that selects the rows in doubt. */
    public @Nullable String where() {
        if (blocks.isEmpty()) {
            return rowsWhere;
        }
        return partitions.isEmpty()
                ? "_block_number IN " + blocks
                : IntStream.range(0, blocks.size())
                        .mapToObj(i -> "(" + Sql.literal(partitions.get(i)) + ", " + blocks.get(i) + ")")
                        .collect(Collectors.joining(", ", "(_partition_id, _block_number) IN [", "]"));
    }

    /** One sentence for a client or a log. */
    public String describe() {
        return switch (kind) {
            case LACKS_ROWS -> "View %s lacks %d rows that the table holds (doubt %s)".formatted(view, rows, id);
            case MAY_LACK_ROWS -> "View %s may lack %d rows that the table holds (doubt %s)".formatted(view, rows, id);
            case MAY_HOLD_DUPLICATES ->
                "View %s may count %d duplicates that were removed (doubt %s)".formatted(view, rows, id);
            case MAY_HOLD_LOST_ROWS ->
                "View %s may hold %d rows that the table lost (doubt %s)".formatted(view, rows, id);
        };
    }
}
