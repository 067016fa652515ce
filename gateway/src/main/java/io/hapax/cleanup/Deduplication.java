package io.hapax.cleanup;

import com.fasterxml.jackson.annotation.JsonInclude;
import io.hapax.api.DedupTable;
import io.hapax.api.GuardFutures;
import io.hapax.api.StoppedException;
import io.hapax.api.UnavailableException;
import io.hapax.clickhouse.Reply;
import io.hapax.cluster.Lease;
import io.hapax.rows.Keys;
import io.hapax.store.server.BinaryRows;
import io.hapax.store.server.ReplicaSet;
import io.hapax.store.server.ServerConnection;
import io.hapax.tables.Tables;
import io.hapax.types.TableSchema;
import java.io.IOException;
import java.net.URI;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One run that removes a guarded table's stored duplicates while inserts go on. Each round searches the table for the
 * copies after each key's first, and then deletes them by part and offset, which also tells identical copies apart. A
 * deletion misses the rows whose part was merged since the search, and leaves them to the next round.
 *
 * <p>The run has no state but the {@link SideTable}, so a new one finishes what a killed one began. It runs on one thread,
 * and any thread may read its status.
 */
public final class Deduplication {
    private static final Logger LOG = LoggerFactory.getLogger(Deduplication.class);
    private static final int MAX_FRUITLESS_ROUNDS = 10;
    private static final int ATTEMPTS = 5;
    private static final Duration PAUSE = Duration.ofMillis(500);

    public enum State {
        SEARCHING,
        REMOVING,
        VERIFYING,
        DONE,
        FAILED
    }

    /** In slices of the keys while searching, and in rows while removing. */
    public record Progress(long done, long total) {}

    /**
     * How far a run has come.
     *
     * @param servers those that hold the side table
     * @param message why it failed
     */
    @JsonInclude(JsonInclude.Include.NON_NULL)
    public record Status(
            String table,
            State state,
            Progress progress,
            long removedRows,
            String sideTable,
            List<URI> servers,
            @Nullable String message) {}

    private final Tables tables;
    private final DedupTable guard;
    private final Tables.Location location;
    private final CompletableFuture<Void> ended = new CompletableFuture<>();
    private final Set<URI> servers = new LinkedHashSet<>();
    private State state = State.SEARCHING;
    private Progress progress = new Progress(0, 0);
    private long removedRows;
    private @Nullable Exception failure;

    public Deduplication(Tables tables, DedupTable guard) throws UnavailableException {
        this.tables = tables;
        this.guard = guard;
        location = tables.locate(guard.table());
    }

    public synchronized Status status() {
        return new Status(
                guard.table().toString(),
                state,
                progress,
                removedRows,
                SideTable.nameFor(location.local()).toString(),
                List.copyOf(servers),
                failure == null ? null : failure.getMessage());
    }

    /** Whether it failed for a reason that running it again will not change. */
    public synchronized boolean isRefused() {
        return failure instanceof StoppedException;
    }

    /** Completes when the run is done or has failed. */
    public CompletableFuture<Void> ended() {
        return ended;
    }

    public void run() {
        try {
            List<ShardCleaner> shards = connect();
            for (int fruitless = 0; fruitless < MAX_FRUITLESS_ROUNDS; ) {
                long before = status().removedRows;
                if (round(shards)) {
                    enter(State.VERIFYING, 0, 0);
                    // The guard counts the duplicates anew, so that its status no longer reports them.
                    retrying(guard::verify);
                    enter(State.DONE, 0, 0);
                    return;
                }
                fruitless = status().removedRows > before ? 0 : fruitless + 1;
                LockSupport.parkNanos(PAUSE.toNanos() * fruitless);
            }
            throw new IOException("Merges, mutations or deletions keep changing the parts that hold the duplicates");
        } catch (IOException | RuntimeException cause) {
            fail(cause);
        } finally {
            ended.complete(null);
        }
    }

    private List<ShardCleaner> connect() throws IOException {
        var inUse = new ArrayList<ShardCleaner>();
        var all = new ArrayList<ShardCleaner>();
        for (ReplicaSet shard : location.shards()) {
            int index = inUse.size();
            // An interrupted run may have used another replica.
            for (URI url : shard.from(shard.connect().http().url())) {
                ServerConnection server = shard.shared.at(url);
                shard.prepare(server);
                all.add(new ShardCleaner(
                        TableReplica.of(server, location.local(), guard.table()),
                        guard.options().key(),
                        new GuardUpdates(index, url)));
                if (inUse.size() == index) {
                    inUse.add(all.get(all.size() - 1));
                }
            }
        }
        for (ShardCleaner cleaner : all) {
            cleaner.resume();
        }
        return inUse;
    }

    /** Returns whether it removed every duplicate that it found. */
    private boolean round(List<ShardCleaner> shards) throws IOException {
        TableSchema schema = guard.keySchema();
        var plans = new ArrayList<ShardPlan>();
        for (ShardCleaner shard : shards) {
            if (shard.info.isReplicated()) {
                shard.replica.server().synchronize(location.local());
            }
            var plan = new ShardPlan(shard.replica, schema);
            if (plan.hasPendingMutation()) {
                shard.awaitMutations();
                plan = new ShardPlan(shard.replica, schema);
            }
            plans.add(plan);
        }
        search(shards.get(0), schema, plans);
        long found = 0;
        for (ShardPlan plan : plans) {
            found += plan.endSearch();
        }
        long goal = status().removedRows + found;
        for (int i = 0; i < plans.size(); i++) {
            while (plans.get(i).hasRemaining()) {
                enter(State.REMOVING, status().removedRows, goal);
                for (ShardPlan plan : plans) {
                    if (!plan.refresh()) {
                        return false;
                    }
                }
                ShardPlan.Batch batch = plans.get(i).nextBatch(shards.get(i).batchRows);
                if (batch.rows() > 0) {
                    shards.get(i).remove(batch);
                }
            }
        }
        return status().removedRows == goal;
    }

    /** ClickHouse sorts the copies by key, so the gateway holds only bitmaps of offsets. */
    private void search(ShardCleaner first, TableSchema schema, List<ShardPlan> plans) throws IOException {
        boolean distributed = !location.local().equals(guard.table());
        long rows = plans.stream().mapToLong(ShardPlan::rows).sum();
        var query = new DuplicateQuery(
                guard.table(), schema.key(), distributed, first.info.isReplicated(), DuplicateQuery.slicesFor(rows));
        ServerConnection server = distributed ? location.home() : first.replica.server();
        for (int slice = 0; slice < query.slices(); slice++) {
            enter(State.SEARCHING, slice, query.slices());
            String sql = """
                    SELECT toUInt32(%1$s), toUInt64(_part_offset), toString(_part), formatRow('RowBinary', %2$s) %3$s
                    ORDER BY %4$s, %2$s, %5$s FORMAT RowBinary""".formatted(
                            query.shard(), query.keyColumns(), query.candidates(slice), query.hash(), query.order());
            try (Reply reply = server.http()
                    .send(server.read(sql).with(DuplicateQuery.SETTINGS).timeout(DuplicateQuery.TIMEOUT))) {
                BinaryRows.split(reply.body(), SortedCopies.ROW_END, new SortedCopies(plans));
            }
        }
    }

    /** Repeats a call of the guard that an insert or someone's deletion may disturb. */
    private static void retrying(GuardFutures.Task<?> call) throws IOException {
        for (int attempt = 1; ; attempt++) {
            try {
                call.run();
                return;
            } catch (UnavailableException disturbed) {
                if (attempt == ATTEMPTS) {
                    throw disturbed;
                }
            }
        }
    }

    private final class GuardUpdates implements ShardCleaner.Listener {
        private final int shard;
        private final URI server;

        GuardUpdates(int shard, URI server) {
            this.shard = shard;
            this.server = server;
        }

        @Override
        public void beforeDeletion() throws IOException {
            guard.reportCountedDuplicates(shard, 0);
        }

        @Override
        public void removed(long rows, GuardFutures.Task<Keys> keys) throws IOException {
            synchronized (Deduplication.this) {
                removedRows += rows;
                servers.add(server);
            }
            if (location.shards().size() > 1) {
                // A key whose kept row is on another shard has left this one. Given no keys, the guard reads all again.
                retrying(() -> guard.forget(keys.run()));
            }
            guard.reportCountedDuplicates(shard, rows);
        }
    }

    /** Stops the run once the guard has changed or moved, so that it cannot overlap with one in another gateway. */
    private void enter(State next, long done, long total) throws IOException {
        if (next != State.DONE
                && (tables.find(guard.table())
                                .filter(now -> now.options()
                                        .key()
                                        .equals(guard.options().key()))
                                .isEmpty()
                        || tables.leasesOf(guard.table()).stream().limit(1).noneMatch(Lease::isHeld))) {
            throw new UnavailableException("The table's guard was changed, or has moved to another gateway");
        }
        synchronized (this) {
            state = next;
            progress = new Progress(done, total);
        }
    }

    private synchronized void fail(Exception cause) {
        LOG.warn("Deduplicating {} failed: {}", guard.table(), cause.toString());
        state = State.FAILED;
        failure = cause;
    }
}
