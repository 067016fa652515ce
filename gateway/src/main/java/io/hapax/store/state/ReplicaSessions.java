package io.hapax.store.state;

import io.hapax.api.StoppedException;
import io.hapax.api.UnavailableException;
import io.hapax.concurrent.Scheduler;
import io.hapax.protocol.Session;
import io.hapax.protocol.SessionBackend.Probe;
import io.hapax.protocol.SessionBackend.Registration;
import io.hapax.protocol.WriterEpoch;
import io.hapax.sql.TableName;
import io.hapax.store.server.KeeperNodes;
import io.hapax.store.server.Replica;
import io.hapax.store.server.ReplicaSet;
import io.hapax.store.server.ServerConnection;
import io.hapax.store.server.TableInfo;
import java.io.IOException;
import java.net.URI;
import java.time.Duration;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.StringJoiner;
import org.jspecify.annotations.Nullable;

/**
 * The owners of a table whose {@code hapax} database is replicated. An owner writes through one replica, and its sessions can
 * be closed only there. For the coordinator's thread. What this assumes of ClickHouse is listed in {@code docs/replicated-tables.md}.
 */
final class ReplicaSessions extends SessionStore {
    private static final Duration LOCK_PATIENCE = Duration.ofSeconds(5);
    private static final Duration LOCK_INTERVAL = Duration.ofMillis(50);

    private final ReplicaSet site;
    private final Scheduler scheduler;
    /** Where each replica has been seen. */
    private final Map<String, URI> addresses = new HashMap<>();

    private @Nullable Replica chosen;
    /** The last owner registered here. */
    private @Nullable WriterEpoch registered;

    private boolean openedSinceBarrier;

    /** @param backend this guard's alone, since it is moved */
    ReplicaSessions(ServerConnection backend, TableName table, Scheduler scheduler) {
        super(backend, table);
        this.site = backend.site();
        this.scheduler = scheduler;
    }

    /**
     * Stays with the last owner's replica if it can, where nothing has to be fetched and its sessions are. A table that is
     * not replicated can be nowhere else, and its first owner must find it.
     */
    @Override
    public String chooseServer() throws IOException {
        var well = new LinkedHashMap<URI, Replica>();
        var problems = new StringJoiner("; ");
        Optional<String> lastServer = Optional.empty();
        for (URI url : site.from(backend.http().url())) {
            ServerConnection server = backend.at(url);
            try {
                Replica replica = site.inspect(server, table);
                addresses.put(replica.id(), url);
                if (well.isEmpty()) {
                    lastServer = serverOfLast(ownersOn(server, Long.MAX_VALUE));
                }
                if (lastServer.map(replica.id()::equals).orElse(true)
                        && (replica.tablePath().isPresent()
                                || TableInfo.read(server.catalog(), table).isPresent())) {
                    return use(url, replica);
                }
                well.put(url, replica);
            } catch (StoppedException unfit) {
                throw unfit;
            } catch (IOException failure) {
                problems.add(url + ": " + failure.getMessage());
            }
        }
        for (var other : well.entrySet()) {
            if (other.getValue().tablePath().isPresent()) {
                return use(other.getKey(), other.getValue());
            }
        }
        // The table is gone only if it is not where it has to be, which the first snapshot then reports.
        for (var other : well.entrySet()) {
            if (lastServer.map(other.getValue().id()::equals).orElse(problems.length() == 0)) {
                return use(other.getKey(), other.getValue());
            }
        }
        throw new UnavailableException(
                (well.isEmpty() ? "No replica of " + table + " can be written through. " : elsewhere() + ". ")
                        + problems);
    }

    private String use(URI url, Replica replica) throws IOException {
        backend.http().moveTo(url);
        site.requireOneServer(backend);
        chosen = replica;
        return replica.id();
    }

    private static Optional<String> serverOfLast(List<Registration> owners) {
        return Registration.last(owners).map(Registration::server).filter(server -> !server.equals(NO_SERVER));
    }

    private String elsewhere() {
        return "Table " + table + " is not replicated, and the server that it was guarded on is out of reach";
    }

    private Replica replica() {
        return Objects.requireNonNull(chosen, "No replica has been chosen");
    }

    @Override
    public List<Registration> owners(long fromEpoch) throws IOException {
        if (openedSinceBarrier) {
            passBarrier();
        }
        backend.synchronize(Replica.OWNERS);
        List<Registration> owners = ownersOn(backend, fromEpoch);
        String own = replica().id();
        if (replica().tablePath().isEmpty() && !serverOfLast(owners).orElse(own).equals(own)) {
            throw new UnavailableException(elsewhere());
        }
        return owners;
    }

    /** A Keeper node may answer reads from the past, but not from before a write of the same client. */
    private void passBarrier() throws IOException {
        record(List.of(Objects.requireNonNull(registered)), replica().id(), false);
        openedSinceBarrier = false;
    }

    @Override
    public void register(WriterEpoch owner) throws IOException {
        openedSinceBarrier = false;
        registered = owner;
        passBarrier();
    }

    @Override
    public void retire(List<WriterEpoch> owners) throws IOException {
        record(owners, replica().id(), true);
    }

    @Override
    public void open(Session session) throws IOException {
        super.open(session);
        openedSinceBarrier = true;
    }

    @Override
    public Probe close(Session session, String server) throws IOException {
        if (server.equals(replica().id())) {
            return closeOnReplica(backend, session, replica().name());
        }
        if (server.equals(NO_SERVER)) {
            return closeAnywhere(session);
        }
        Optional<String> name = nameOf(server);
        return name.isEmpty() ? Probe.ABSENT : closeOnReplica(reach(name.get()), session, name.get());
    }

    /** A balancer that has just moved on to another server would report every session as gone. */
    private static Probe closeOnReplica(ServerConnection server, Session session, String name) throws IOException {
        Probe probe = closeOn(server, session);
        if (probe == Probe.ABSENT && !isNamed(server, name)) {
            throw new UnavailableException("Another replica than '%s' has begun to answer at %s"
                    .formatted(name, server.http().url()));
        }
        return probe;
    }

    private static boolean isNamed(ServerConnection server, String name) throws IOException {
        String sql = "SELECT replica_name FROM system.replicas WHERE " + ServerConnection.about(Replica.OWNERS);
        return server.strings(sql, ReplicaSet.PROBE_TIMEOUT).contains(name);
    }

    /** For an owner that had yet to learn that the database is replicated, and so named no replica. */
    private Probe closeAnywhere(Session session) throws IOException {
        for (URI url : site.replicas) {
            Probe probe = closeOn(backend.at(url), session);
            if (probe != Probe.ABSENT) {
                return probe;
            }
        }
        return Probe.ABSENT;
    }

    /** Empty if the replica has been dropped from Keeper, after which none of its inserts can commit. */
    private Optional<String> nameOf(String server) throws IOException {
        Replica own = replica();
        var names = new HashSet<>(new KeeperNodes(backend, own.statePath(Replica.OWNERS.table())).replicas(own.name()));
        if (own.tablePath().isPresent()) {
            names.addAll(new KeeperNodes(backend, own.tablePath().get()).replicas(own.name()));
        }
        return names.stream().filter(name -> Replica.idOf(name).equals(server)).findAny();
    }

    /** The way to that replica, which may be read-only. It has just given its name. */
    private ServerConnection reach(String name) throws IOException {
        for (URI url : site.from(
                addresses.getOrDefault(Replica.idOf(name), backend.http().url()))) {
            ServerConnection server = backend.at(url);
            try {
                if (isNamed(server, name)) {
                    site.requireOneServer(server);
                    return server;
                }
            } catch (StoppedException unfit) {
                throw unfit;
            } catch (IOException down) {
                // It may be another replica that is down.
            }
        }
        throw new UnavailableException(
                ("Table %s was last written through the replica '%s', which is out of reach, so an"
                                + " insert may still commit there. Inserts go on once it answers at one of %s, or has been"
                                + " removed for good with SYSTEM DROP REPLICA")
                        .formatted(table, name, site.replicas));
    }

    @Override
    public void requireSettled(Set<String> servers) throws IOException {
        passBarrier();
        Optional<KeeperNodes> nodes = replica().tablePath().map(path -> new KeeperNodes(backend, path));
        if (nodes.isPresent()) {
            awaitBlocksInFlight(nodes.get());
            for (String server : servers) {
                Optional<String> name = nameOf(server);
                if (name.isPresent()) {
                    requirePartsAgreed(
                            server.equals(replica().id()) ? backend : reach(name.get()), nodes.get(), name.get());
                }
            }
        }
        // The checkpoint that is loaded next must be the last.
        awaitBlocksInFlight(new KeeperNodes(backend, replica().statePath("checkpoints")));
        backend.synchronizeState("checkpoints");
        backend.synchronizeState("dictionary");
    }

    private void awaitBlocksInFlight(KeeperNodes nodes) throws IOException {
        long start = scheduler.nanos();
        var inFlight = new HashSet<>(nodes.blocksInFlight());
        while (!inFlight.isEmpty()) {
            if (scheduler.hasPassed(LOCK_PATIENCE, start)) {
                throw new UnavailableException("An earlier write for %s may still commit in Keeper, where it holds %s"
                        .formatted(table, inFlight.iterator().next()));
            }
            scheduler.sleep(LOCK_INTERVAL);
            inFlight.retainAll(nodes.blocksInFlight());
        }
    }

    /**
     * A part is in Keeper before it is active, unless its replica never heard Keeper's answer. One that has not reached its
     * quorum may yet be taken back. Neither may count as stored.
     */
    private void requirePartsAgreed(ServerConnection server, KeeperNodes nodes, String name) throws IOException {
        List<String> inserted = server.strings(
                "SELECT name FROM system.parts WHERE " + ServerConnection.about(table)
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
