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
    /** It has no branch for each row, since the shards of successive rows are unpredictable. */
    BitSet rowsFor(int shard) {
        var words = new long[shardOfRow.length / Long.SIZE + 1];
        for (int row = 0; row < shardOfRow.length; row++) {
            words[row / Long.SIZE] |= (shardOfRow[row] == shard ? 1L : 0L) << row;
        }
        return BitSet.valueOf(words);
    }

    BitSet shardsOf(BitSet rows) {
        var shards = new BitSet();
        for (int row = rows.nextSetBit(0); row >= 0; row = rows.nextSetBit(row + 1)) {
            shards.set(shardOfRow[row]);
        }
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
