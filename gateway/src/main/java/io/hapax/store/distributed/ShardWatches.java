package io.hapax.store.distributed;

import io.hapax.concurrent.Scheduler;
import io.hapax.sql.TableName;
import io.hapax.store.server.ChangeDetector;
import io.hapax.store.server.ReplicaSet;
import io.hapax.store.server.ServerConnection;
import java.io.IOException;
import java.net.URI;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BooleanSupplier;

/** Polls each shard once a second, however many tables lie on it, and tells their guards of changes. Thread-safe. */
public final class ShardWatches {
    private final ReplicaSet home;
    private final Scheduler scheduler;
    private final Map<List<URI>, Watch> watches = new HashMap<>();

    /**
     * A guard that is told of changes to its table on a shard.
     *
     * @param owned whether this gateway writes the table, and so needs to hear of its changes
     */
    public record Subscriber(TableName table, BooleanSupplier owned, Runnable onChange) {}

    public ShardWatches(ReplicaSet home, Scheduler scheduler) {
        this.home = home;
        this.scheduler = scheduler;
    }

    public final class Watch {
        public final ReplicaSet site;
        private final Set<Subscriber> subscribers = ConcurrentHashMap.newKeySet();
        private final ChangeDetector watcher = new ChangeDetector();
        private int users;

        private Watch(List<URI> replicas) {
            site = home.beside(replicas);
        }

        public void add(Subscriber subscriber) {
            subscribers.add(subscriber);
        }

        /** Undoes one {@link #of}, and the subscriptions for that table. */
        public void leave(TableName table) {
            subscribers.removeIf(subscriber -> subscriber.table.equals(table));
            synchronized (ShardWatches.this) {
                if (--users == 0) {
                    watches.remove(site.replicas);
                }
            }
        }

        private boolean isUsed() {
            synchronized (ShardWatches.this) {
                return users > 0;
            }
        }

        private void run() {
            for (; isUsed(); scheduler.sleep(ChangeDetector.INTERVAL)) {
                try {
                    poll(site.connect());
                    site.reached();
                } catch (IOException | RuntimeException failure) {
                    site.lost();
                    // Their own snapshots fail too, and say why.
                    subscribers.forEach(subscriber -> subscriber.onChange.run());
                }
            }
        }

        private void poll(ServerConnection server) throws IOException {
            List<Subscriber> owned =
                    subscribers.stream().filter(any -> any.owned.getAsBoolean()).toList();
            if (owned.isEmpty()) {
                server.rows("SELECT 1", ReplicaSet.PROBE_TIMEOUT);
                return;
            }
            Set<TableName> changed = watcher.changedAmong(
                    server.catalog(), owned.stream().map(Subscriber::table).toList());
            owned.stream().filter(any -> changed.contains(any.table)).forEach(any -> any.onChange.run());
        }
    }

    public synchronized Watch of(List<URI> replicas) {
        Watch watch = watches.computeIfAbsent(replicas, Watch::new);
        if (watch.users++ == 0) {
            // Until the first poll has had its say.
            watch.site.reached();
            scheduler.spawn(watch::run);
        }
        return watch;
    }
}
