package io.hapax.store;

import io.hapax.guard.Scheduler;
import io.hapax.sql.TableName;
import java.io.IOException;
import java.net.URI;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BooleanSupplier;

/** Polls each shard once a second, however many tables lie on it, and tells their guards of changes. Thread-safe. */
final class ShardWatches {
    private final Site home;
    private final Scheduler scheduler;
    private final Map<List<URI>, Watch> watches = new HashMap<>();

    /** @param owned whether this gateway writes the table, and so needs to hear of its changes */
    record Subscriber(TableName table, BooleanSupplier owned, Runnable onChange) {}

    ShardWatches(Site home, Scheduler scheduler) {
        this.home = home;
        this.scheduler = scheduler;
    }

    final class Watch {
        final Site site;
        private final Set<Subscriber> subscribers = ConcurrentHashMap.newKeySet();
        private final Watcher watcher = new Watcher();
        private int users;

        private Watch(List<URI> replicas) {
            site = home.beside(replicas);
        }

        void add(Subscriber subscriber) {
            subscribers.add(subscriber);
        }

        /** Undoes one {@link #of}, and the subscriptions for that table. */
        void leave(TableName table) {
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
            for (; isUsed(); scheduler.sleep(Watcher.INTERVAL)) {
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

        private void poll(Backend server) throws IOException {
            List<Subscriber> owned =
                    subscribers.stream().filter(any -> any.owned.getAsBoolean()).toList();
            if (owned.isEmpty()) {
                server.rows("SELECT 1", Site.PROBE_TIMEOUT);
                return;
            }
            Set<TableName> changed = watcher.changedAmong(
                    server.catalog(), owned.stream().map(Subscriber::table).toList());
            owned.stream().filter(any -> changed.contains(any.table)).forEach(any -> any.onChange.run());
        }
    }

    synchronized Watch of(List<URI> replicas) {
        Watch watch = watches.computeIfAbsent(replicas, Watch::new);
        if (watch.users++ == 0) {
            // Until the first poll has had its say.
            watch.site.reached();
            scheduler.spawn(watch::run);
        }
        return watch;
    }
}
