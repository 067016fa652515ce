package io.hapax.store.server;

import io.hapax.clickhouse.ClickHouseException;
import io.hapax.concurrent.LogicalClock;
import io.hapax.concurrent.Scheduler;
import java.io.IOException;
import java.net.URI;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Asks each replica twice a second whether it is healthy. A replica that is stopped or cut off leaves its connections
 * open, so the monitor cuts the gateway's requests to it, and their senders move on within seconds. Thread-safe.
 */
public final class ReplicaMonitor {
    private static final Logger LOG = LoggerFactory.getLogger(ReplicaMonitor.class);
    private static final Duration INTERVAL = Duration.ofMillis(500);

    private final ReplicaSet replicaSet;
    private final Scheduler scheduler;
    private final Map<URI, String> names = new ConcurrentHashMap<>();
    private final Map<URI, Health> health = new ConcurrentHashMap<>();
    private final AtomicBoolean started = new AtomicBoolean();
    private final CompletableFuture<Void> closed = new CompletableFuture<>();

    /** The logical time at which each replica last became unreachable. */
    private final Map<URI, Long> silentAt = new ConcurrentHashMap<>();

    private enum Health {
        UP,
        READ_ONLY,
        UNREACHABLE
    }

    ReplicaMonitor(ReplicaSet replicaSet, Scheduler scheduler) {
        this.replicaSet = replicaSet;
        this.scheduler = scheduler;
    }

    void start() {
        if (started.compareAndSet(false, true)) {
            replicaSet.replicas.forEach(url -> scheduler.spawn(() -> {
                for (; !closed.isDone(); scheduler.await(closed, INTERVAL)) {
                    probe(url);
                }
            }));
        }
    }

    private void probe(URI url) {
        ServerConnection server = replicaSet.shared.at(url);
        long began = LogicalClock.next();
        Health now = Health.UP;
        try {
            Optional<Replica> replica = Replica.read(server, Replica.OWNERS);
            replica.ifPresent(found -> named(url, found));
            now = replica.filter(Replica::readOnly).isPresent() ? Health.READ_ONLY : Health.UP;
        } catch (ClickHouseException refused) {
            // It answers, so its other requests get their answers too.
        } catch (IOException | RuntimeException failure) {
            now = Health.UNREACHABLE;
        }
        if (now == Health.UNREACHABLE && health.get(url) != now) {
            silentAt.put(url, LogicalClock.next());
        }
        Health before = Objects.requireNonNullElse(health.put(url, now), Health.UP);
        if (now != before && !closed.isDone()) {
            LOG.info(
                    "The replica at {} is {}",
                    url,
                    now.name().toLowerCase(Locale.ROOT).replace('_', '-'));
        }
        if (now == Health.UP) {
            // This answer shows that the others' silence was their own, and that there is somewhere to move.
            for (URI other : replicaSet.replicas) {
                if (health.get(other) == Health.UNREACHABLE && silentAt.getOrDefault(other, began) < began) {
                    leave(other, url);
                }
            }
        } else if (now == Health.READ_ONLY && before == Health.UP) {
            // An insert on a replica that has lost Keeper would keep retrying for minutes.
            live().stream().findFirst().ifPresent(other -> leave(url, other));
        }
    }

    private void leave(URI down, URI healthy) {
        if (replicaSet.shared.http().url().equals(down) && replicaSet.isPrepared(healthy)) {
            LOG.warn("Moving to the replica at {}", healthy);
            replicaSet.shared.http().moveTo(healthy);
        }
        ServerConnection server = replicaSet.shared.at(down);
        server.http().abortRequests(ReplicaSet.PROBE_TIMEOUT);
        server.catalog().disconnect();
    }

    void named(URI url, Replica replica) {
        names.put(url, replica.name());
    }

    /** The name in Keeper of the replica that last answered at this address. */
    public String nameAt(URI url) {
        return names.getOrDefault(url, url.toString());
    }

    /** Whether the replica gave no answer to the last probe, while another did. */
    boolean isUnreachable(URI url) {
        return health.get(url) == Health.UNREACHABLE && anyUp();
    }

    boolean isReadOnly(URI url) {
        return health.get(url) == Health.READ_ONLY;
    }

    private boolean anyUp() {
        return health.containsValue(Health.UP);
    }

    /** The replicas that answer and have a session with Keeper. */
    public List<URI> live() {
        return replicaSet.replicas.stream()
                .filter(url -> health.getOrDefault(url, Health.UP) == Health.UP)
                .toList();
    }

    void close() {
        closed.complete(null);
    }
}
