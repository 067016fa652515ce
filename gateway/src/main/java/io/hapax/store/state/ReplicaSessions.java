package io.hapax.store.state;

import io.hapax.api.UnavailableException;
import io.hapax.concurrent.Scheduler;
import io.hapax.protocol.Session;
import io.hapax.sql.TableName;
import io.hapax.store.server.KeeperNodes;
import io.hapax.store.server.Replica;
import io.hapax.store.server.ReplicaSet;
import io.hapax.store.server.Replication;
import io.hapax.store.server.ServerConnection;
import io.hapax.store.server.TableInfo;
import java.io.IOException;
import java.net.URI;
import java.time.Duration;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.StringJoiner;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/**
 * A table's epochs and sessions on a {@link ReplicaSet}. An epoch writes through one replica, and its sessions can be closed
 * only there. Until the {@code hapax} database turns out to be replicated, it acts as on one server. Thread-safe.
 */
public final class ReplicaSessions extends SessionStore {
    private static final Duration BLOCK_TIMEOUT = Duration.ofSeconds(5);
    private static final Duration BLOCK_INTERVAL = Duration.ofMillis(50);

    private final TableName storage;
    private final ReplicaSet replicaSet;
    private final Scheduler scheduler;

    /** Where each replica was last seen, by its id. */
    private final Map<String, URI> addresses = new ConcurrentHashMap<>();

    /** Null while the database is not replicated. */
    private volatile @Nullable Replica chosen;

    /**
     * Fences the table under its own name.
     *
     * @param connection the table's own, since this moves it among the replicas
     * @param storage the table that holds its rows, which is another for a primary-key table
     */
    public ReplicaSessions(ServerConnection connection, TableName table, TableName storage, Scheduler scheduler) {
        super(connection, table);
        this.storage = storage;
        this.replicaSet = connection.replicaSet();
        this.scheduler = scheduler;
    }

    /**
     * Prefers the last epoch's replica, which has its sessions and all its parts. A table that is not replicated is only
     * there, and its first epoch must find it.
     */
    @Override
    public String chooseServer() throws IOException {
        if (!replicaSet.isReplicated()) {
            replicaSet.prepare(connection);
        }
        if (!replicaSet.isReplicated()) {
            return super.chooseServer();
        }
        var healthy = new LinkedHashMap<URI, Replica>();
        var problems = new StringJoiner("; ");
        Optional<String> lastServer = Optional.empty();
        for (URI url : replicaSet.from(connection.http().url())) {
            Optional<Candidate> found = replicaSet.attempt(url, problems, this::examine);
            if (found.isPresent()) {
                Replica replica = found.get().replica;
                addresses.put(replica.id(), url);
                lastServer = healthy.isEmpty() ? found.get().lastServer : lastServer;
                if (found.get().hasTable && lastServer.map(replica.id()::equals).orElse(true)) {
                    return use(url, replica);
                }
                healthy.put(url, replica);
            }
        }
        for (var other : healthy.entrySet()) {
            // A table counts as dropped only if it is missing where it has to be. The first snapshot then reports that.
            if (healthy.values().stream()
                            .anyMatch(replica -> replica.tablePath().isPresent())
                    ? other.getValue().tablePath().isPresent()
                    : lastServer.map(other.getValue().id()::equals).orElse(problems.length() == 0)) {
                return use(other.getKey(), other.getValue());
            }
        }
        throw new UnavailableException(
                (healthy.isEmpty() ? "No replica of " + table + " can be written through" : elsewhere()) + ". "
                        + problems);
    }

    private record Candidate(Replica replica, Optional<String> lastServer, boolean hasTable) {}

    private Candidate examine(ServerConnection server) throws IOException {
        Replica replica = replicaSet.inspect(server, storage);
        return new Candidate(
                replica,
                serverOfLast(ownersOn(server, Long.MAX_VALUE)),
                replica.tablePath().isPresent()
                        || TableInfo.read(server.catalog(), table).isPresent());
    }

    private String use(URI url, Replica replica) throws IOException {
        connection.http().moveTo(url);
        replicaSet.requireOneServer(connection);
        chosen = replica;
        return replica.id();
    }

    private static Optional<String> serverOfLast(List<Registration> owners) {
        return Registration.last(owners).map(Registration::server).filter(server -> !server.equals(NO_SERVER));
    }

    private String elsewhere() {
        return "Table " + table + " is not replicated, and the server that it was guarded on is out of reach";
    }

    @Override
    String serverId() {
        return chosen == null ? NO_SERVER : chosen.id();
    }

    @Override
    public List<Registration> owners(long fromEpoch) throws IOException {
        Replica own = chosen;
        if (own == null) {
            return super.owners(fromEpoch);
        }
        connection.syncKeeper();
        connection.synchronize(Replica.OWNERS);
        List<Registration> owners = ownersOn(connection, fromEpoch);
        if (own.tablePath().isEmpty() && !serverOfLast(owners).orElse(own.id()).equals(own.id())) {
            throw new UnavailableException(elsewhere());
        }
        return owners;
    }

    @Override
    public Probe close(Session session, String server) throws IOException {
        Replica own = chosen;
        if (own == null) {
            return super.close(session, server);
        }
        if (server.equals(NO_SERVER)) {
            return closeAnywhere(session);
        }
        Optional<String> name = nameOf(own, server);
        if (name.isEmpty()) {
            return Probe.ABSENT;
        }
        ServerConnection holder = connectTo(own, name.get());
        Probe probe = closeOn(holder, session);
        // A balancer that has just moved on to another server would report every session as gone.
        if (probe == Probe.ABSENT && !isNamed(holder, name.get())) {
            throw new UnavailableException("Another replica than '%s' has begun to answer at %s"
                    .formatted(name.get(), holder.http().url()));
        }
        return probe;
    }

    private static boolean isNamed(ServerConnection server, String name) throws IOException {
        String sql = "SELECT replica_name FROM system.replicas WHERE " + ServerConnection.about(Replica.OWNERS);
        return server.strings(sql, ReplicaSet.PROBE_TIMEOUT).contains(name);
    }

    /** For an epoch whose gateway did not yet know that the database is replicated, and so named no replica. */
    private Probe closeAnywhere(Session session) throws IOException {
        for (URI url : replicaSet.replicas) {
            Probe probe = closeOn(connection.at(url), session);
            if (probe != Probe.ABSENT) {
                return probe;
            }
        }
        return Probe.ABSENT;
    }

    /** Empty if the replica has been dropped from Keeper, after which none of its inserts can commit. */
    private Optional<String> nameOf(Replica own, String server) throws IOException {
        if (server.equals(own.id())) {
            return Optional.of(own.name());
        }
        var names = new HashSet<>(new KeeperNodes(connection, own.statePath("owners")).replicas(own.name()));
        if (own.tablePath().isPresent()) {
            names.addAll(new KeeperNodes(connection, own.tablePath().get()).replicas(own.name()));
        }
        return names.stream().filter(name -> Replica.idOf(name).equals(server)).findAny();
    }

    /** Finds the replica of that name, which may be read-only. */
    private ServerConnection connectTo(Replica own, String name) throws IOException {
        if (name.equals(own.name())) {
            return connection;
        }
        for (URI url : replicaSet.from(
                addresses.getOrDefault(Replica.idOf(name), connection.http().url()))) {
            if (replicaSet
                    .attempt(url, new StringJoiner(""), server -> isNamed(server, name))
                    .orElse(false)) {
                replicaSet.requireOneServer(connection.at(url));
                return connection.at(url);
            }
        }
        throw new UnavailableException(
                ("Table %s was last written through the replica '%s', which is out of reach, so an"
                                + " insert may still commit there. Inserts go on once it answers at one of %s, or has been"
                                + " removed for good with SYSTEM DROP REPLICA")
                        .formatted(table, name, replicaSet.replicas));
    }

    @Override
    public void awaitKeeperCommits() throws IOException {
        Replica own = chosen;
        if (own != null) {
            connection.syncKeeper();
            if (own.tablePath().isPresent()) {
                awaitBlocksInFlight(new KeeperNodes(connection, own.tablePath().get()));
            }
            awaitBlocksInFlight(new KeeperNodes(connection, own.statePath("checkpoints")));
        }
    }

    @Override
    public void requireSettled(Set<String> servers) throws IOException {
        Replica own = chosen;
        if (own != null && own.tablePath().isPresent()) {
            for (String server : servers) {
                Optional<String> name = nameOf(own, server);
                if (name.isPresent()) {
                    var nodes = new KeeperNodes(connection, own.tablePath().get());
                    requirePartsCommitted(connectTo(own, name.get()), nodes, name.get());
                }
            }
        }
    }

    @Override
    public boolean isInactive(String server) throws IOException {
        Replica own = chosen;
        if (own == null || own.tablePath().isEmpty()) {
            return false;
        }
        connection.syncKeeper();
        Optional<String> name = nameOf(own, server);
        return name.isEmpty() || !new KeeperNodes(connection, own.tablePath().get()).isActive(name.get());
    }

    @Override
    public Map<String, String> fetchParts() throws IOException {
        Replica own = chosen;
        return own == null || own.tablePath().isEmpty() ? Map.of() : fetch(List.of(storage));
    }

    @Override
    public Map<String, String> fetchCheckpoints() throws IOException {
        return chosen == null
                ? Map.of()
                : fetch(List.of(new TableName("hapax", "checkpoints"), new TableName("hapax", "dictionary")));
    }

    private Map<String, String> fetch(List<TableName> tables) throws IOException {
        connection.syncKeeper();
        var unfetched = new TreeMap<String, String>();
        for (TableName each : tables) {
            new Replication(connection, each).awaitLive().forEach(name -> unfetched.put(Replica.idOf(name), name));
        }
        return unfetched;
    }

    private void awaitBlocksInFlight(KeeperNodes nodes) throws IOException {
        long start = scheduler.nanos();
        var inFlight = new HashSet<>(nodes.blocksInFlight());
        while (!inFlight.isEmpty()) {
            if (scheduler.hasPassed(BLOCK_TIMEOUT, start)) {
                throw new UnavailableException("An earlier write for %s may still commit in Keeper, where it holds %s"
                        .formatted(table, inFlight.iterator().next()));
            }
            scheduler.sleep(BLOCK_INTERVAL);
            inFlight.retainAll(nodes.blocksInFlight());
        }
    }

    /**
     * A replica that lost Keeper's answer may show a part that Keeper does not list. A part that has not reached its quorum
     * may still be removed. Neither may count as stored.
     */
    private void requirePartsCommitted(ServerConnection server, KeeperNodes nodes, String name) throws IOException {
        List<String> inserted = server.strings(
                "SELECT name FROM system.parts WHERE " + ServerConnection.about(storage)
                        + " AND active AND level = 0 AND rows > 0",
                KeeperNodes.TIMEOUT);
        Set<String> listed = nodes.partsOf(name);
        Set<String> awaited = nodes.partsAwaitingQuorum();
        for (String part : inserted) {
            if (!listed.contains(part)) {
                throw new UnavailableException(
                        ("The replica '%s' shows the part %s of %s, which Keeper does not list. ClickHouse"
                                        + " drops such a part within minutes, and inserts then go on")
                                .formatted(name, part, table));
            }
            if (awaited.contains(part)) {
                throw new UnavailableException(
                        "The part %s of %s has not reached its insert_quorum. Inserts go on once enough replicas have it"
                                .formatted(part, table));
            }
        }
    }
}
