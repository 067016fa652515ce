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
import java.util.Set;
import java.util.concurrent.CompletableFuture;

/**
 * A Distributed table whose key may lie on any shard, so that one gateway owns them all and asks each about every key.
 *
 * <p>Within the gateway, one batch at a time has a key. Between gateways, a row is stored only if its shard has been held
 * without a break since before all other shards were last looked at. A rival that writes anywhere must have looked at
 * this shard too, which breaks the hold, so of two writers one always sees the other's rows.
 */
public final class AnyShardTable extends ShardedTable<DedupWriter> {
    /** Each key that a batch is working on, and when that batch ends. Guarded by itself. */
    private final Map<ByteBuffer, CompletableFuture<Void>> taken = new HashMap<>();

    public AnyShardTable(List<DedupWriter> shards, Sharding sharding, Scheduler scheduler) {
        super(shards, sharding, scheduler);
    }

    /** Has a snapshot of each shard taken since the last was taken over, so that any of them may then go down. Never blocks. */
    public void alignSnapshots() {
        long since = heldSince();
        shards.all().forEach(shard -> shard.noticeUnlessSeenAfter(since));
    }

    private long heldSince() {
        return shards.all().stream().mapToLong(DedupWriter::ownedSince).max().orElseThrow();
    }

    @Override
    InsertResult store(Routed rows) throws GuardException {
        Set<ByteBuffer> keys = sendRepeatsAlong(rows);
        var ended = new CompletableFuture<Void>();
        take(keys, ended);
        try {
            long since = heldSince();
            Verdicts held = askOthers(rows, shards.every(), (shard, some) -> shard.vouch(some, rows.schema(), since));
            // Rows that are stored in any case need no hold, and would not be sent again if turned away.
            long required = options().observes() ? Long.MAX_VALUE : since;
            return scatter(rows, held, (shard, own) -> shard.submit(own, rows.schema(), rows.arrival(), required));
        } finally {
            synchronized (taken) {
                keys.forEach(taken::remove);
            }
            ended.complete(null);
        }
    }

    /** Sends a key's later rows to the shard of its first, whose guard drops them. Returns the distinct keys. */
    private static Set<ByteBuffer> sendRepeatsAlong(Routed rows) {
        Keys keys = rows.keys();
        int[] homes = rows.homes();
        var firstHomes = new HashMap<ByteBuffer, Integer>(2 * keys.count());
        for (int row = 0; row < keys.count(); row++) {
            ByteBuffer key = keys.wrap(row);
            homes[row] = Objects.requireNonNullElse(firstHomes.putIfAbsent(key, homes[row]), homes[row]);
        }
        return firstHomes.keySet();
    }

    /** All at once or none, so batches cannot deadlock. */
    private void take(Set<ByteBuffer> keys, CompletableFuture<Void> ended) {
        while (true) {
            CompletableFuture<Void> rival;
            synchronized (taken) {
                rival = keys.stream()
                        .map(taken::get)
                        .filter(Objects::nonNull)
                        .findFirst()
                        .orElse(null);
                if (rival == null) {
                    keys.forEach(key -> taken.put(key, ended));
                    return;
                }
            }
            shards.scheduler().await(rival);
        }
    }

    @Override
    boolean mayOverlap() {
        return true;
    }
}
