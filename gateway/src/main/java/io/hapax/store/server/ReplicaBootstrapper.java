package io.hapax.store.server;

import io.hapax.concurrent.Scheduler;
import java.io.IOException;
import java.net.URI;
import java.time.Duration;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Gives the replicas that are not in use their copy of the {@code hapax} database. A replica that created it only at a
 * failover might have no live replica to fetch the rows from. Thread-safe.
 */
final class ReplicaBootstrapper {
    private static final Logger LOG = LoggerFactory.getLogger(ReplicaBootstrapper.class);
    private static final Duration INTERVAL = Duration.ofSeconds(10);

    private final ReplicaSet replicaSet;
    private final Scheduler scheduler;
    private final AtomicBoolean busy = new AtomicBoolean();
    private final Set<URI> reported = ConcurrentHashMap.newKeySet();

    ReplicaBootstrapper(ReplicaSet replicaSet, Scheduler scheduler) {
        this.replicaSet = replicaSet;
        this.scheduler = scheduler;
    }

    /** Starts a round if one is due. Never blocks, since a replica that is down is slow to say so. */
    void startIfDue() {
        if (busy.compareAndSet(false, true)) {
            scheduler.spawn(() -> {
                try {
                    URI inUse = replicaSet.shared.http().url();
                    replicaSet.replicas.stream()
                            .filter(url -> !url.equals(inUse))
                            .forEach(this::prepare);
                    scheduler.sleep(INTERVAL);
                } finally {
                    busy.set(false);
                }
            });
        }
    }

    private void prepare(URI url) {
        try {
            replicaSet.inspect(replicaSet.shared.at(url), Replica.OWNERS);
            reported.remove(url);
        } catch (IOException | RuntimeException failure) {
            if (reported.add(url)) {
                LOG.warn("The replica at {} could not take over: {}", url, failure.getMessage());
            }
        }
    }
}
