package io.hapax.cluster;

import io.hapax.sql.TableName;

/**
 * What one gateway owns at a time: a table, or one shard of a Distributed table.
 *
 * @param shard counted from 1, as ClickHouse does; 0 for the whole table
 */
public record Unit(TableName table, int shard) {
    public static Unit whole(TableName table) {
        return new Unit(table, 0);
    }

    @Override
    public String toString() {
        return shard == 0 ? table.toString() : "shard " + shard + " of " + table;
    }
}
