package io.hapax.upsert.merge;

import io.hapax.clickhouse.ClickHouseException;
import io.hapax.types.ColumnType;
import io.netty.buffer.ByteBuf;
import java.util.Comparator;

/** A merge engine: what a write does to a row that exists. Immutable. */
interface Merger {
    /** The columns that a write leaves out keep their values. */
    Merger LAST_ROW = (stored, given, out) -> {
        for (int column = 0; column < stored.width(); column++) {
            (given.has(column) ? given : stored).copy(column, out);
        }
        return true;
    };

    Merger FIRST_ROW = (stored, given, out) -> false;

    /** Writes the merged row, or returns false if the stored one stays. */
    boolean merge(Row stored, Row given, ByteBuf out) throws ClickHouseException;

    /** A tie goes to the newcomer, and a NULL version never replaces a row. */
    static Merger versioned(int column, ColumnType type) {
        Comparator<Value> order = Scalars.order(type.plain()).orElseThrow();
        return (stored, given, out) -> !given.isBlank(column)
                && (stored.isBlank(column) || order.compare(given.value(column), stored.value(column)) >= 0)
                && LAST_ROW.merge(stored, given, out);
    }
}
