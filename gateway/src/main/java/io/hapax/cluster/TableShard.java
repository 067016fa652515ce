package io.hapax.cluster;

import io.hapax.sql.TableName;

/**
 * What one gateway owns at a time: a table, or one shard of a Distributed table.
 *
 * @param shard counted from 1, as ClickHouse does; 0 for the whole table
 */
public record TableShard(TableName table, int shard) {
    public static TableShard whole(TableName table) {
        return new TableShard(table, 0);
    }

    @Override
    public String toString() {
        return shard == 0 ? table.toString() : "shard " + shard + " of " + table;
    }
}
