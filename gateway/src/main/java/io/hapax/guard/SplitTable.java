package io.hapax.guard;

import java.util.BitSet;
import java.util.List;

/**
 * A Distributed table whose key determines the shard, so that each shard may have another owner. A key is only ever
 * written to its own shard. It may have come to lie on another before, and the shards that hold such strays are asked
 * about every key. That needs no lock, since no gateway adds a stray.
 */
public final class SplitTable extends ShardedTable<Guarded> {
    public SplitTable(List<Guarded> shards, Sharding sharding, Scheduler scheduler) {
        super(shards, sharding, scheduler);
    }

    @Override
    Receipt store(Routed rows) throws GuardException {
        BitSet held = heldElsewhere(rows, withStrays(), (shard, keys) -> shard.vouch(keys, rows.schema()));
        return scatter(rows, held, (shard, own) -> shard.submit(own, rows.schema(), rows.arrival()));
    }

    /** A shard is surveyed at a look. If a rival has shut its owner out, only a request makes it look again. */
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
