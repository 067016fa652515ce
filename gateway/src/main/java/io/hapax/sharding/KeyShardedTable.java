package io.hapax.sharding;

import io.hapax.api.DedupTable;
import io.hapax.api.GuardException;
import io.hapax.api.InsertResult;
import io.hapax.api.UnavailableException;
import io.hapax.api.Verdicts;
import io.hapax.concurrent.Scheduler;
import java.util.BitSet;
import java.util.List;

/**
 * A Distributed table whose key determines the shard, so each shard can have its own owner. Gateways write a key only to its
 * shard. But a key can be misplaced, as after a shard was added, so shards with misplaced keys are asked about every key. That
 * needs no lock, because no gateway adds a misplaced key.
 */
public final class KeyShardedTable extends ShardedTable<DedupTable> {
    public KeyShardedTable(List<DedupTable> shards, Sharding sharding, Scheduler scheduler) {
        super(shards, sharding, scheduler);
    }

    @Override
    InsertResult store(RoutedBatch rows) throws GuardException {
        Verdicts elsewhere = checkOtherShards(
                rows, withMisplacedKeys(), (shard, some) -> shard.checkForOtherShard(some, rows.schema()));
        return scatter(rows, elsewhere, (shard, own) -> shard.submit(own, rows.schema(), rows.arrival()));
    }

    private BitSet withMisplacedKeys() throws GuardException {
        try {
            return sharding.withMisplacedKeys();
        } catch (UnavailableException notScanned) {
            // A shard is scanned during a snapshot, and a fenced owner takes one only when a request asks for it.
            var unused = shards.askAll((shard, index) -> shard.schemaAfter(arrive()));
            return sharding.withMisplacedKeys();
        }
    }

    @Override
    boolean mayOverlap() throws GuardException {
        return !sharding.withMisplacedKeys().isEmpty();
    }
}
