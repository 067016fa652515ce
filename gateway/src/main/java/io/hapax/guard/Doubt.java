package io.hapax.guard;

import com.fasterxml.jackson.annotation.JsonSetter;
import com.fasterxml.jackson.annotation.Nulls;
import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import java.util.List;
import java.util.SortedSet;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * A view that may disagree with its table over some rows, until someone repairs it or clears the doubt.
 *
 * @param blocks the {@code _block_number}s of those rows in the table; none if the table lost them
 * @param partitions of each of those blocks in a replicated table; otherwise none
 * @param time ClickHouse's time, in seconds, when the doubt arose
 */
public record Doubt(
        String id,
        TableName view,
        Kind kind,
        long rows,
        List<Long> blocks,
        @JsonSetter(nulls = Nulls.AS_EMPTY) List<String> partitions,
        long time,
        String reason) {
    public enum Kind {
        /** ClickHouse named this view in its error, each time that the rows were sent. */
        LACKS_ROWS,
        MAY_LACK_ROWS,
        MAY_HOLD_LOST_ROWS
    }

    public enum Repair {
        /** Runs the view's query over the rows in doubt. Right only if the view has none of them. */
        FILL,
        /** Empties the view's target and runs the query over the whole table. */
        REBUILD
    }

    static Doubt over(
            SortedSet<Block> blocks, String id, TableName view, Kind kind, long rows, long time, String reason) {
        List<String> partitions = blocks.stream()
                .map(Block::series)
                .filter(series -> !series.isEmpty())
                .toList();
        return new Doubt(
                id, view, kind, rows, blocks.stream().map(Block::number).toList(), partitions, time, reason);
    }

    /** The condition that selects the rows in doubt. */
    public @Nullable String where() {
        if (blocks.isEmpty()) {
            return null;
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
            case MAY_HOLD_LOST_ROWS ->
                "View %s may hold %d rows that the table lost (doubt %s)".formatted(view, rows, id);
        };
    }
}
