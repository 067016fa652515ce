package io.hapax.sharding;

import io.hapax.rows.Batch;
import io.hapax.rows.Keys;
import io.hapax.types.TableSchema;
import java.util.BitSet;

/**
 * A batch with the target shard of each row.
 *
 * @param keys the guard's keys, without the further columns that the sharding key reads
 * @param schema the shards' schema, which has that key
 */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
record RoutedBatch(Batch batch, Keys keys, int[] shardOfRow, TableSchema schema, long arrival) {
    BitSet rowsFor(int shard) {
        var rows = new BitSet(shardOfRow.length);
        for (int row = 0; row < shardOfRow.length; row++) {
            rows.set(row, shardOfRow[row] == shard);
        }
        return rows;
    }

    BitSet shardsOf(BitSet rows) {
        var shards = new BitSet();
        rows.stream().forEach(row -> shards.set(shardOfRow[row]));
        return shards;
    }

    BitSet allRowsExcept(BitSet excluded) {
        var rows = (BitSet) excluded.clone();
        rows.flip(0, shardOfRow.length);
        return rows;
    }

    RowSubset subset(BitSet rows) {
        return new RowSubset(batch, keys, rows);
    }
}
