package io.hapax.sharding;

import io.hapax.api.GuardException;
import io.hapax.api.InsertResult;
import io.hapax.api.Verdicts;
import io.hapax.concurrent.Scheduler;
import io.hapax.dedup.DedupWriter;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;

/**
 * A Distributed table whose key may lie on any shard. One gateway owns all shards, checks the other shards for each key, and
 * then writes. Within that gateway, keys are locked while a batch works on them.
 *
 * <p>Between gateways, the write is rejected if another gateway took over the target shard after the check's snapshots began.
 * A competing gateway must take over every shard for its own check, so of two writers one always sees the other's rows.
 */
public final class AnyShardTable extends ShardedTable<DedupWriter> {
    /** The keys of each running batch, and a future that completes when it ends. Guarded by itself. */
    private final Map<KeyIndex, CompletableFuture<Void>> locks = new LinkedHashMap<>();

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
        var keys = new KeyIndex(rows.keys());
        // A key's later rows go to the shard of its first, whose writer drops them.
        Arrays.setAll(rows.shardOfRow(), row -> rows.shardOfRow()[keys.firstRowLike(row)]);
        var ended = new CompletableFuture<Void>();
        lock(keys, ended);
        try {
            long since = allOwnedSince();
            Verdicts elsewhere = checkOtherShards(
                    rows, shards.every(), (shard, some) -> shard.checkForOtherShard(some, rows.schema(), since));
            // An observing guard stores every row, so a take-over is no reason to reject one.
            long required = options().observes() ? Long.MAX_VALUE : since;
            return scatter(rows, elsewhere, (shard, own) -> shard.submit(own, rows.schema(), rows.arrival(), required));
        } finally {
            synchronized (locks) {
                locks.remove(keys);
            }
            ended.complete(null);
        }
    }

    /** Locks all keys at once or none, so batches cannot deadlock. */
    private void lock(KeyIndex keys, CompletableFuture<Void> ended) {
        while (true) {
            Optional<CompletableFuture<Void>> holder;
            synchronized (locks) {
                holder = locks.keySet().stream()
                        .filter(keys::sharesKeyWith)
                        .findFirst()
                        .map(locks::get);
                if (holder.isEmpty()) {
                    locks.put(keys, ended);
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
