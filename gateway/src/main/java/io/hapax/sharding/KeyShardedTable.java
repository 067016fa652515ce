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
 * A Distributed table whose key determines the shard, so that each shard may have another owner. A key is only ever
 * written to its own shard. It may have come to lie on another before, and the shards that hold such strays are asked
 * about every key. That needs no lock, since no gateway adds a stray.
 */
public final class KeyShardedTable extends ShardedTable<DedupTable> {
    public KeyShardedTable(List<DedupTable> shards, Sharding sharding, Scheduler scheduler) {
        super(shards, sharding, scheduler);
    }

    @Override
    InsertResult store(Routed rows) throws GuardException {
        Verdicts held = askOthers(rows, withStrays(), (shard, some) -> shard.vouch(some, rows.schema()));
        return scatter(rows, held, (shard, own) -> shard.submit(own, rows.schema(), rows.arrival()));
    }

    /** A shard is surveyed at a snapshot. If a rival has fenced its owner, only a request makes it take another. */
    private BitSet withStrays() throws GuardException {
        try {
            return sharding.withStrays();
        } catch (UnavailableException unsurveyed) {
            var unused = shards.askAll((shard, index) -> shard.schemaAfter(arrive()));
            return sharding.withStrays();
        }
    }

    @Override
    boolean mayOverlap() throws GuardException {
        return !sharding.withStrays().isEmpty();
    }
}
