package io.hapax.sharding;

import io.hapax.guard.GuardException;
import io.hapax.guard.Guarded;
import io.hapax.guard.Receipt;
import io.hapax.guard.Scheduler;
import io.hapax.guard.UnavailableException;
import io.hapax.guard.Verdicts;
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
