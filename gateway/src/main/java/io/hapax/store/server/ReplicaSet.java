package io.hapax.store.server;

import io.hapax.api.StoppedException;
import io.hapax.api.UnavailableException;
import io.hapax.clickhouse.ClickHouse;
import io.hapax.clickhouse.TtlCache;
import io.hapax.concurrent.Scheduler;
import io.hapax.sql.TableName;
import java.io.IOException;
import java.net.URI;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.StringJoiner;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.Stream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One ClickHouse server, or the replicas of one shard, and the {@code hapax} database on them. Each server is checked and
 * migrated before it is first used. Thread-safe.
 */
public final class ReplicaSet {
    private static final Logger LOG = LoggerFactory.getLogger(ReplicaSet.class);
    /** How long a replica may take to answer a health check. */
    public static final Duration PROBE_TIMEOUT = Duration.ofSeconds(3);

    private static final String READ_ONLY = "the replica is read-only, as without a session with Keeper";

    public final List<URI> replicas;
    /** The connection that is not tied to a table. It is moved to a replica that answers. */
    public final ServerConnection shared;

    public final ReplicaMonitor monitor;

    private final Map<List<URI>, ReplicaSet> shards = new ConcurrentHashMap<>();
    public final Scheduler scheduler;
    private final ReplicaBootstrapper bootstrapper;
    private final Set<URI> prepared = ConcurrentHashMap.newKeySet();
    private final TtlCache<URI, Boolean> checkedRoutes = new TtlCache<>(Duration.ofMinutes(10));

    /** The settings that each server knows, since replicas run different releases during a rolling upgrade. */
    private final Map<URI, Set<String>> settings = new ConcurrentHashMap<>();

    /** Each replica's {@code insert_quorum} for the service account. */
    private final Map<URI, String> quorums = new ConcurrentHashMap<>();

    /** The replicas whose parts a copy of a table lacked when it last caught up. */
    final Map<Replication.Copy, Set<String>> unfetchedSources = new ConcurrentHashMap<>();

    private volatile boolean replicated;
    /** Where the first replica that was seen keeps the {@code hapax} database in Keeper. */
    private final AtomicReference<String> stateRoot = new AtomicReference<>("");

    private final FailureDetector failureDetector = new FailureDetector(System.nanoTime());

    /** A question for one replica. */
    public interface Check<T> {
        T run(ServerConnection server) throws IOException;
    }

    /** @param http points to one of the replicas, and is moved among them */
    public ReplicaSet(ClickHouse http, Catalog catalog, List<URI> replicas, Scheduler scheduler) {
        this.replicas = List.copyOf(replicas);
        this.scheduler = scheduler;
        this.bootstrapper = new ReplicaBootstrapper(this, scheduler);
        this.monitor = new ReplicaMonitor(this, scheduler);
        this.shared = new ServerConnection(http, catalog, this);
        this.replicated = replicas.size() > 1;
    }

    /** Another shard's servers, under the same account. */
    public ReplicaSet beside(List<URI> others) {
        return others.equals(replicas)
                ? this
                : shards.computeIfAbsent(others, urls -> {
                    ServerConnection first = shared.at(urls.get(0));
                    return new ReplicaSet(first.http(), first.catalog(), urls, scheduler);
                });
    }

    /** A connection of its own, to the replica now in use. Only its holder moves it. */
    public ServerConnection pinned() {
        return shared.at(shared.http().url());
    }

    /** Whether the {@code hapax} database is replicated. */
    public boolean isReplicated() {
        return replicated;
    }

    /** The replicas, beginning with that one. */
    public List<URI> from(URI first) {
        return Stream.concat(Stream.of(first), replicas.stream()).distinct().toList();
    }

    /**
     * Runs the check on one replica. If that replica is down, it adds the reason to the problems and returns empty.
     *
     * @throws StoppedException if the replica answers and is unsupported
     */
    public <T> Optional<T> attempt(URI url, StringJoiner problems, Check<T> check) throws StoppedException {
        try {
            if (monitor.isUnreachable(url)) {
                throw new UnavailableException("it does not answer");
            }
            return Optional.of(check.run(shared.at(url)));
        } catch (StoppedException unsupported) {
            throw unsupported;
        } catch (IOException failure) {
            // The monitor cuts the requests to a read-only replica, and their errors do not say why.
            problems.add(url + ": " + (monitor.isReadOnly(url) ? READ_ONLY : failure.getMessage()));
            return Optional.empty();
        }
    }

    /**
     * Checks and migrates the server, once.
     *
     * @throws StoppedException if the server answers and is unsupported
     */
    public void prepare(ServerConnection server) throws IOException {
        URI url = server.http().url();
        if (!prepared.contains(url)) {
            synchronized (this) {
                if (!prepared.contains(url)) {
                    ProxyCheck.requireNotCloud(server.http());
                    ProxyCheck.requireParameters(server.http());
                    requireOneServer(server);
                    if (replicas.size() > 1 && "".equals(stateRoot.get())) {
                        requireNoStateLeftOut();
                    }
                    migrate(server);
                    settings.put(url, Set.copyOf(server.catalog().strings("SELECT name FROM system.settings")));
                    quorums.put(
                            url,
                            server.catalog()
                                    .strings("SELECT value FROM system.settings WHERE name = 'insert_quorum'")
                                    .get(0));
                    prepared.add(url);
                }
            }
        }
    }

    /** Whether its pinned settings are known, without which no statement may go there. */
    boolean isPrepared(URI server) {
        return settings.containsKey(server);
    }

    /** Whether an insert with these settings waits for a second replica, and there is another to move to. */
    public boolean hasQuorum(URI server, Map<String, String> insertSettings) {
        return replicas.size() > 1
                && insertSettings
                        .getOrDefault("insert_quorum", quorums.getOrDefault(server, "0"))
                        .matches("auto|[2-9]");
    }

    /** Guards that only one replica knows would be missing from a new database, and their inserts would pass unguarded. */
    private void requireNoStateLeftOut() throws IOException {
        boolean exists = false;
        var problems = new StringJoiner("; ");
        for (URI url : replicas) {
            Check<Boolean> isReplicated = server -> {
                server.rows("SELECT 1", PROBE_TIMEOUT);
                var state = new ReplicatedState(server);
                state.requireUnused();
                return state.isReplicated();
            };
            exists |= attempt(url, problems, isReplicated).orElse(false);
        }
        if (!exists && problems.length() > 0) {
            throw new UnavailableException(
                    "The hapax database becomes replicated only while every replica answers. " + problems);
        }
    }

    /** Brings the server's {@code hapax} database up to date, and learns whether it has become replicated. */
    public void migrate(ServerConnection server) throws IOException {
        Migrations.apply(server.catalog());
        var state = new ReplicatedState(server);
        if (replicated || state.isReplicated()) {
            state.replicate();
            replicated = true;
        }
    }

    /**
     * To be called on a sign of replicas while the database is not known to be replicated.
     *
     * @throws UnavailableException if another gateway has made it so, since a fence on one server would miss the others
     */
    public void requireUnreplicated(ServerConnection server) throws IOException {
        migrate(server);
        if (replicated) {
            throw new UnavailableException("The hapax database has just become replicated");
        }
    }

    /** Makes the {@code hapax} database replicated, because a replicated table is to be guarded. */
    public synchronized void replicate() throws IOException {
        if (!replicated) {
            new ReplicatedState(shared).replicate();
            replicated = true;
        }
    }

    /** Refuses a load balancer. The result is cached for ten minutes. */
    public void requireOneServer(ServerConnection server) throws IOException {
        checkedRoutes.get(server.http().url(), () -> {
            ProxyCheck.requireOneServer(server.http());
            return true;
        });
    }

    /** Those of the settings that the server knows; none until it has been prepared. */
    Map<String, String> settingsAmong(URI server, Map<String, String> pins) {
        var known = new HashMap<>(pins);
        known.keySet().retainAll(settings.getOrDefault(server, Set.of()));
        return known;
    }

    /** Describes the replica and its copy of the table. Throws if it cannot take writes. */
    public Replica inspect(ServerConnection server, TableName table) throws IOException {
        server.rows("SELECT 1", PROBE_TIMEOUT);
        prepare(server);
        Optional<Replica> found = Replica.read(server, table);
        if (found.isEmpty()) {
            prepared.remove(server.http().url());
            throw new UnavailableException("the replica has lost its hapax database");
        }
        Replica replica = found.get();
        monitor.named(server.http().url(), replica);
        stateRoot.compareAndSet("", replica.stateRoot());
        if (!replica.stateRoot().equals(stateRoot.get())) {
            throw new StoppedException("The servers " + replicas + " are not all replicas of one shard");
        }
        if (replica.readOnly()) {
            throw new UnavailableException(READ_ONLY);
        }
        return replica;
    }

    /** Returns the shared connection, moved to a prepared replica that has just passed a health check. */
    public ServerConnection connect() throws IOException {
        if (replicas.size() == 1) {
            prepare(shared);
            return shared;
        }
        monitor.start();
        URI current = shared.http().url();
        var problems = new StringJoiner("; ");
        for (URI url : from(current)) {
            if (attempt(url, problems, server -> inspect(server, Replica.OWNERS))
                    .isEmpty()) {
                continue;
            }
            if (!url.equals(current)) {
                LOG.warn("Moving to the replica at {}. {}", url, problems);
                shared.http().moveTo(url);
            }
            bootstrapper.startIfDue();
            return shared;
        }
        throw new UnavailableException("No replica can be written through. " + problems);
    }

    /** Notes that a poll has failed. The server that answers next may be a new one under the old address. */
    public void lost() {
        prepared.clear();
    }

    /** Notes that a poll has just succeeded. */
    public void reached() {
        failureDetector.answered(System.nanoTime());
    }

    public boolean isWithinReach() {
        return failureDetector.holds(System.nanoTime());
    }

    public void close() {
        monitor.close();
        shards.values().forEach(ReplicaSet::close);
    }
}
