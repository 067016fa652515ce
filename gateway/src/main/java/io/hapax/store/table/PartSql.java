package io.hapax.store.table;

import io.hapax.parts.PartFilter;
import io.hapax.parts.PartList;
import io.hapax.sql.Sql;
import java.util.Map;

/** Conditions on the part that a row lies in. ClickHouse skips the parts that fail them. */
public final class PartSql {
    private static final String FIRST_BLOCK = "toInt64(extract(_part, '^[^_]+_(\\\\d+)'))";
    private static final String LAST_BLOCK = "toInt64(extract(_part, '^[^_]+_\\\\d+_(\\\\d+)'))";

    private PartSql() {}

    public static String selecting(PartFilter parts) {
        return parts.equals(PartFilter.ALL) ? "1" : LAST_BLOCK + " > " + blockOf("_partition_id", parts);
    }

    /** The same for the rows of {@code system.parts}. */
    static String selectingListed(PartFilter parts) {
        return "max_block_number > " + blockOf("partition_id", parts);
    }

    /** Gives the ordinal of a row's {@link TableBackend.Origin}. */
    static String origin(PartList snapshot) {
        String last = blockOf("_partition_id", snapshot.later());
        return "toUInt64((%s > %3$s) + (%s > %3$s))".formatted(LAST_BLOCK, FIRST_BLOCK, last);
    }

    private static String blockOf(String partition, PartFilter parts) {
        Map<String, Long> blocks = parts.afterBlock();
        return blocks.isEmpty()
                ? String.valueOf(PartFilter.BEFORE_FIRST_BLOCK)
                : "transform(%s, %s, CAST('%s', 'Array(Int64)'), toInt64(%d))"
                        .formatted(
                                partition,
                                Sql.literals(blocks.keySet()),
                                blocks.values(),
                                PartFilter.BEFORE_FIRST_BLOCK);
    }
}
