package io.hapax.tables;

import io.hapax.concurrent.Scheduler;
import io.hapax.sql.TableName;
import io.hapax.store.server.ChangeDetector;
import io.hapax.store.server.ReplicaSet;
import io.hapax.store.server.ServerConnection;
import java.io.IOException;
import java.time.Duration;
import java.util.HashSet;
import java.util.Set;

/** Asks one ClickHouse, once a second and in one query, which of some tables have changed. */
abstract class Poller {
    private static final Duration INTERVAL = Duration.ofSeconds(1);

    final ReplicaSet servers;
    final Scheduler scheduler;
    private final ChangeDetector detector = new ChangeDetector();

    /** Changes stay here until they are handled, so a failed poll loses none and need not wake every table. */
    private final Set<TableName> changed = new HashSet<>();

    Poller(ReplicaSet servers, Scheduler scheduler) {
        this.servers = servers;
        this.scheduler = scheduler;
    }

    abstract Set<TableName> watched();

    abstract void onSuccess(Set<TableName> changedTables, long startNanos) throws IOException;

    abstract void onFailure(Exception failure);

    /** Called before each poll. The loop ends once this returns false. */
    abstract boolean shouldContinue();

    final void poll() throws IOException {
        long startNanos = scheduler.nanos();
        ServerConnection server = servers.connect();
        Set<TableName> watched = watched();
        if (watched.isEmpty()) {
            server.rows("SELECT 1", ReplicaSet.PROBE_TIMEOUT);
        } else {
            changed.addAll(detector.changedAmong(server.catalog(), watched));
        }
        servers.reached();
        onSuccess(changed, startNanos);
        changed.clear();
    }

    final void fail(Exception failure) {
        servers.lost();
        onFailure(failure);
    }

    final void startLoop() {
        scheduler.spawn(() -> {
            for (scheduler.sleep(INTERVAL); shouldContinue(); scheduler.sleep(INTERVAL)) {
                try {
                    poll();
                } catch (IOException | RuntimeException failure) {
                    fail(failure);
                }
            }
        });
    }
}
