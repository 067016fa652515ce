package io.hapax.cleanup;

import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import java.time.Duration;
import java.util.List;
import java.util.Map;

/**
 * The SQL that finds the rows of repeated keys, and puts each key's copies in order. The first copy is kept.
 *
 * <p>The order depends only on a row's place, and a copy can move forward in it only when its own part is merged. So if two
 * searches disagree on a key, the older one's deletion names a part that no longer exists, and the key keeps a row.
 *
 * @param replicated whether block numbers count per partition, and so say nothing across partitions
 * @param slices how many queries share the keys, which bounds the set of candidates in ClickHouse's memory
 */
record DuplicateQuery(TableName table, List<String> key, boolean distributed, boolean replicated, int slices) {
    /** ClickHouse groups and sorts on disk beyond 256 MiB, and looks at all rows of all shards. */
    static final Map<String, String> SETTINGS = Map.of(
            "max_bytes_before_external_group_by", String.valueOf(256 << 20),
            "max_bytes_before_external_sort", String.valueOf(256 << 20),
            "max_bytes_ratio_before_external_group_by", "0",
            "max_bytes_ratio_before_external_sort", "0",
            "optimize_distributed_group_by_sharding_key", "0",
            "distributed_group_by_no_merge", "0",
            "skip_unavailable_shards", "0",
            "final", "0");

    /** A query may be silent for as long as it scans. */
    static final Duration TIMEOUT = Duration.ofHours(24);

    private static final long ROWS_PER_SLICE = 8_000_000;

    /** Each slice scans the key columns twice. */
    private static final int MAX_SLICES = 16;

    static int slicesFor(long rows) {
        return (int) Math.min(MAX_SLICES, 1 + rows / ROWS_PER_SLICE);
    }

    /** In a tuple, a NULL has a hash too. */
    static String hashOf(List<String> expressions) {
        return "cityHash64(tuple(" + String.join(", ", expressions) + "))";
    }

    String keyColumns() {
        return Sql.identifiers(key);
    }

    String hash() {
        return hashOf(List.of(keyColumns()));
    }

    /** Counted from 1. */
    String shard() {
        return distributed ? "_shard_num" : "toUInt32(1)";
    }

    String order() {
        return "(%s, %s, _block_number, toInt64(extract(_part, '^[^_]+_(\\\\d+)')), _part_offset)"
                .formatted(shard(), replicated ? "toString(_partition_id)" : "''");
    }

    /** A FROM and WHERE clause for all copies of the slice's repeated keys. Hash collisions add a few single rows. */
    String candidates(int slice) {
        return """
                FROM %1$s WHERE %2$s GLOBAL IN (SELECT %2$s AS _hapax_candidate FROM %1$s
                    WHERE _hapax_candidate %% %3$d = %4$d GROUP BY _hapax_candidate HAVING count() > 1)""".formatted(table.quoted(), hash(), slices, slice);
    }
}
