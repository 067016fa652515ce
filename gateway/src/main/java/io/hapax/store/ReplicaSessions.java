package io.hapax.store;

import io.hapax.guard.Owner;
import io.hapax.guard.Scheduler;
import io.hapax.guard.Session;
import io.hapax.guard.StoppedException;
import io.hapax.guard.Store.Sessions.Probe;
import io.hapax.guard.Store.Sessions.Registration;
import io.hapax.guard.UnavailableException;
import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import io.vertx.core.json.JsonArray;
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
import java.util.TreeSet;
import org.jspecify.annotations.Nullable;

/**
 * The owners of a table whose {@code hapax} database is replicated. An owner writes through one replica, and its sessions can
 * be closed only there. Keeper's thread only. What this assumes of ClickHouse is listed in {@code docs/clusters.md}.
 */
final class ReplicaSessions extends SessionStore {
    private static final Duration QUERY_TIMEOUT = Duration.ofSeconds(10);
    private static final Duration LOCK_PATIENCE = Duration.ofSeconds(5);
    private static final Duration LOCK_INTERVAL = Duration.ofMillis(50);

    private final Site site;
    private final Scheduler scheduler;
    /** Where each replica has been seen. */
    private final Map<String, URI> addresses = new HashMap<>();

    private @Nullable Replica chosen;
    /** The last owner registered here. */
    private @Nullable Owner registered;

    private boolean openedSinceBarrier;

    /** @param backend this guard's alone, since it is moved */
    ReplicaSessions(Backend backend, TableName table, Scheduler scheduler) {
        super(backend, table);
        this.site = backend.site();
        this.scheduler = scheduler;
    }

    /** Stays with the last owner's replica if it can, where nothing has to be fetched and its sessions are. */
    @Override
    public String chooseServer() throws IOException {
        var well = new LinkedHashMap<URI, Replica>();
        var problems = new StringJoiner("; ");
        String lastServer = null;
        for (URI url : site.from(backend.http().url())) {
            Backend server = backend.at(url);
            try {
                Replica replica = site.inspect(server, table);
                addresses.put(replica.id(), url);
                if (lastServer == null) {
                    lastServer = serverOfLast(ownersOn(server, Long.MAX_VALUE)).orElse(replica.id());
                }
                if (replica.id().equals(lastServer)) {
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
        return last(owners).map(Registration::server).filter(server -> !server.equals(NO_SERVER));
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
        List<Registration> owners = super.owners(fromEpoch);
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
    public void register(Owner owner) throws IOException {
        openedSinceBarrier = false;
        registered = owner;
        passBarrier();
    }

    @Override
    public void retire(List<Owner> owners) throws IOException {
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
            return closeOn(backend, session);
        }
        Optional<String> name = nameOf(server);
        return name.isEmpty() ? Probe.ABSENT : closeOn(reach(name.get()), session);
    }

    /** Empty if the replica has been dropped from Keeper, after which none of its inserts can commit. */
    private Optional<String> nameOf(String server) throws IOException {
        var names = new HashSet<>(children(replica().statePath() + "/replicas"));
        if (replica().tablePath().isPresent()) {
            names.addAll(children(replica().tablePath().get() + "/replicas"));
        }
        return names.stream().filter(name -> Replica.idOf(name).equals(server)).findAny();
    }

    /** The way to that replica, which may be read-only. It has just given its name. */
    private Backend reach(String name) throws IOException {
        String sql = "SELECT replica_name FROM system.replicas WHERE " + Backend.about(Replica.OWNERS);
        for (URI url : site.from(
                addresses.getOrDefault(Replica.idOf(name), backend.http().url()))) {
            Backend server = backend.at(url);
            try {
                if (server.rows(sql, Site.PROBE_TIMEOUT).contains(JsonArray.of(name))) {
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
        Optional<String> path = replica().tablePath();
        if (path.isPresent()) {
            awaitBlocksInFlight(path.get());
            for (String server : servers) {
                Optional<String> name = nameOf(server);
                if (name.isPresent()) {
                    requirePartsInKeeper(
                            server.equals(replica().id()) ? backend : reach(name.get()), path.get(), name.get());
                }
            }
        }
        // The checkpoint that is loaded next must be the last.
        backend.synchronizeState("checkpoints");
        backend.synchronizeState("dictionary");
    }

    /** An insert commits by removing the node that holds its block number, so one without such a node never can. */
    private void awaitBlocksInFlight(String path) throws IOException {
        String numbers = Sql.literal(path + "/block_numbers");
        String sql = """
                SELECT path || '/' || name FROM system.zookeeper
                WHERE path IN (SELECT %1$s || '/' || name FROM system.zookeeper WHERE path = %1$s)""".formatted(numbers);
        long start = scheduler.nanos();
        var inFlight = new HashSet<>(strings(backend, sql));
        while (!inFlight.isEmpty()) {
            if (scheduler.hasPassed(LOCK_PATIENCE, start)) {
                throw new UnavailableException("An earlier insert into " + table + " may still commit in Keeper");
            }
            scheduler.sleep(LOCK_INTERVAL);
            inFlight.retainAll(new HashSet<>(strings(backend, sql)));
        }
    }

    /** A part is in Keeper before it is active, unless its replica never heard Keeper's answer. */
    private void requirePartsInKeeper(Backend server, String path, String name) throws IOException {
        var unknown = new TreeSet<>(strings(
                server, "SELECT name FROM system.parts WHERE " + Backend.about(table) + " AND active AND level = 0"));
        children(path + "/replicas/" + name + "/parts").forEach(unknown::remove);
        if (!unknown.isEmpty()) {
            throw new UnavailableException(
                    ("The replica '%s' shows the part %s of %s, which Keeper does not list. ClickHouse"
                                    + " drops such a part within minutes, and inserts then go on")
                            .formatted(name, unknown.first(), table));
        }
    }

    private List<String> children(String path) throws IOException {
        return strings(backend, "SELECT name FROM system.zookeeper WHERE path = " + Sql.literal(path));
    }

    private static List<String> strings(Backend server, String sql) throws IOException {
        return server.rows(sql, QUERY_TIMEOUT).stream()
                .map(row -> row.getString(0))
                .toList();
    }
}
