package io.hapax.cluster;

import io.hapax.sql.TableName;

/**
 * What one gateway owns at a time: a table, or one shard of a Distributed table.
 *
 * @param number counted from 1, as ClickHouse does; 0 for the whole table
 */
public record TableShard(TableName table, int number) {
    public static TableShard whole(TableName table) {
        return new TableShard(table, 0);
    }

    @Override
    public String toString() {
        return number == 0 ? table.toString() : "shard " + number + " of " + table;
    }
}
