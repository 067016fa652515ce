package io.hapax.sharding;

import io.hapax.api.GuardException;
import io.hapax.api.InsertResult;
import io.hapax.api.Verdicts;
import io.hapax.concurrent.Scheduler;
import io.hapax.dedup.DedupWriter;
import io.hapax.rows.Keys;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;

/**
 * A Distributed table whose key may lie on any shard. One gateway owns all shards, checks the other shards for each key, and
 * then writes. Within that gateway, keys are locked while a batch works on them.
 *
 * <p>Between gateways, the write is rejected if another gateway took over the target shard after the check's snapshots began.
 * A competing gateway must take over every shard for its own check, so of two writers one always sees the other's rows.
 */
public final class AnyShardTable extends ShardedTable<DedupWriter> {
    /** Each locked key, and a future that completes when its batch ends. Guarded by itself. */
    private final Map<ByteBuffer, CompletableFuture<Void>> locks = new HashMap<>();

    public AnyShardTable(List<DedupWriter> shards, Sharding sharding, Scheduler scheduler) {
        super(shards, sharding, scheduler);
    }

    /** Asks for a snapshot of each shard after the latest take-over, so that it can be checked while it is down. Never blocks. */
    public void alignSnapshots() {
        long since = allOwnedSince();
        shards.all().forEach(shard -> shard.noticeUnlessSeenAfter(since));
    }

    private long allOwnedSince() {
        return shards.all().stream().mapToLong(DedupWriter::ownedSince).max().orElseThrow();
    }

    @Override
    InsertResult store(RoutedBatch rows) throws GuardException {
        Set<ByteBuffer> keys = routeRepeatsTogether(rows);
        var ended = new CompletableFuture<Void>();
        lock(keys, ended);
        try {
            long since = allOwnedSince();
            Verdicts elsewhere =
                    checkOtherShards(rows, shards.every(), (shard, some) -> shard.vouch(some, rows.schema(), since));
            // An observing guard stores every row, so a take-over is no reason to reject one.
            long required = options().observes() ? Long.MAX_VALUE : since;
            return scatter(rows, elsewhere, (shard, own) -> shard.submit(own, rows.schema(), rows.arrival(), required));
        } finally {
            synchronized (locks) {
                keys.forEach(locks::remove);
            }
            ended.complete(null);
        }
    }

    /** Sends a key's later rows to the shard of its first row, whose writer drops them. Returns the distinct keys. */
    private static Set<ByteBuffer> routeRepeatsTogether(RoutedBatch rows) {
        Keys keys = rows.keys();
        int[] shardOfRow = rows.shardOfRow();
        var firstShard = new HashMap<ByteBuffer, Integer>(2 * keys.count());
        for (int row = 0; row < keys.count(); row++) {
            shardOfRow[row] = firstShard.merge(keys.wrap(row), shardOfRow[row], (first, later) -> first);
        }
        return firstShard.keySet();
    }

    /** Locks all keys at once or none, so batches cannot deadlock. */
    private void lock(Set<ByteBuffer> keys, CompletableFuture<Void> ended) {
        while (true) {
            Optional<CompletableFuture<Void>> holder;
            synchronized (locks) {
                holder = keys.stream().map(locks::get).filter(Objects::nonNull).findFirst();
                if (holder.isEmpty()) {
                    keys.forEach(key -> locks.put(key, ended));
                    return;
                }
            }
            shards.scheduler().await(holder.get());
        }
    }

    @Override
    boolean mayOverlap() {
        return true;
    }
}
