package io.hapax.tables;

import io.hapax.concurrent.Scheduler;
import io.hapax.sql.TableName;
import io.hapax.store.server.ReplicaSet;
import java.util.HashSet;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Runs one {@link Poller} for each shard that holds a guarded table, and tells the tables' writers of changes. */
final class ShardPollers {
    private final RunningTables running;
    private final Scheduler scheduler;
    private final Set<ReplicaSet> polled = new HashSet<>();
    private boolean closed;

    ShardPollers(RunningTables running, Scheduler scheduler) {
        this.running = running;
        this.scheduler = scheduler;
    }

    /** Call this after the table has been added to the running ones. */
    synchronized void watch(GuardedTable table) {
        for (GuardedTable.Shard shard : table.shards()) {
            if (polled.add(shard.servers())) {
                // The shard counts as reachable until polls have failed for a while.
                shard.servers().reached();
                new ShardPoller(shard.servers()).startLoop();
            }
        }
    }

    synchronized void close() {
        closed = true;
    }

    private final class ShardPoller extends Poller {
        ShardPoller(ReplicaSet servers) {
            super(servers, ShardPollers.this.scheduler);
        }

        private Stream<GuardedTable.Shard> shards() {
            return running.all().stream()
                    .flatMap(table -> table.shards().stream())
                    .filter(shard -> shard.servers().equals(servers));
        }

        @Override
        Set<TableName> watched() {
            return shards().filter(shard -> shard.lease().isHeld())
                    .map(GuardedTable.Shard::table)
                    .collect(Collectors.toSet());
        }

        @Override
        void onSuccess(Set<TableName> changed, long startNanos) {
            shards().filter(shard -> changed.contains(shard.table()))
                    .forEach(shard -> shard.writer().notice());
        }

        /** The writers' own snapshots then fail too, which puts the reason in their status. */
        @Override
        void onFailure(Exception failure) {
            shards().forEach(shard -> shard.writer().notice());
        }

        @Override
        boolean shouldContinue() {
            synchronized (ShardPollers.this) {
                if (closed || shards().findAny().isEmpty()) {
                    polled.remove(servers);
                }
                return polled.contains(servers);
            }
        }
    }
}
