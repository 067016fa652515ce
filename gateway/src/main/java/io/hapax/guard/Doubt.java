package io.hapax.guard;

import io.hapax.sql.TableName;
import java.util.List;

/**
 * A view that may disagree with its table over some rows, until someone repairs it or clears the doubt.
 *
 * @param blocks the {@code _block_number}s of those rows in the table; none if the table lost them
 * @param time ClickHouse's time, in seconds, when the doubt arose
 */
public record Doubt(String id, TableName view, Kind kind, long rows, List<Long> blocks, long time, String reason) {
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

    /** The condition that selects the rows in doubt. */
    public String where() {
        return "_block_number IN " + blocks;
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
