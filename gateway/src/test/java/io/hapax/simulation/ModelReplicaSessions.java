package io.hapax.simulation;

import io.hapax.api.UnavailableException;
import io.hapax.protocol.Session;
import io.hapax.simulation.ReplicationLog.Topic;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;

/** Makes the calls of {@code store.state.ReplicaSessions}, in its order, on the model's replicas. */
final class ModelReplicaSessions extends ModelSessions {
    private static final Duration LOCK_PATIENCE = Duration.ofSeconds(5);
    private static final Duration LOCK_INTERVAL = Duration.ofMillis(200);

    private final List<ModelServer> servers;

    ModelReplicaSessions(Link link, Site site) {
        super(link);
        this.servers = site.servers();
    }

    @Override
    public String chooseServer() throws IOException {
        var candidates = new ArrayList<>(servers);
        Collections.rotate(candidates, -servers.indexOf(link.target));
        var well = new ArrayList<ModelServer>();
        var lastOwners = new ArrayList<String>();
        for (ModelServer candidate : candidates) {
            try {
                lastOwners.add(link.to(candidate).call("inspect", ModelReplicaSessions::serverOfLastOwner));
            } catch (IOException unfit) {
                continue;
            }
            if (candidate.name.equals(lastOwners.get(0))) {
                well.add(0, candidate);
                break;
            }
            well.add(candidate);
        }
        link.target = well.stream()
                .findFirst()
                .orElseThrow(() -> new UnavailableException("No replica can be written through"));
        return link.target.name;
    }

    private static String serverOfLastOwner(ModelServer server) throws IOException {
        server.requireKeeper();
        return ownersOn(server, Long.MAX_VALUE).stream()
                .max(Comparator.comparing(Registration::epoch))
                .map(Registration::server)
                .orElse(server.name);
    }

    @Override
    public List<Registration> owners(long fromEpoch) throws IOException {
        link.callSlow("sync OWNERS", server -> server.keeper.log.synchronize(server, Topic.OWNERS, any -> true));
        return super.owners(fromEpoch);
    }

    @Override
    public Probe close(Session session, String on) throws IOException {
        Optional<Link> way = on.equals(link.target.name) ? Optional.of(link) : wayTo(on);
        return way.isEmpty() ? Probe.ABSENT : closeOver(way.get(), session);
    }

    /** Empty if that replica has been dropped. */
    private Optional<Link> wayTo(String name) throws IOException {
        return link.call("replicas", server -> List.copyOf(server.requireKeeper().replicas)).stream()
                .filter(replica -> replica.name.equals(name))
                .findAny()
                .map(link::to);
    }

    @Override
    public void awaitKeeperCommits() throws IOException {
        if (link.world.keeps(Safeguard.BLOCKS_IN_FLIGHT)) {
            awaitBlocksInFlight();
        }
    }

    @Override
    public boolean isInactive(String name) throws IOException {
        return link.call(
                "inactive",
                server -> server.requireKeeper().replicas.stream()
                        .noneMatch(replica -> replica.name.equals(name) && !replica.isInactive()));
    }

    @Override
    public Map<String, String> fetchParts() throws IOException {
        return link.world.keeps(Safeguard.SYNC) ? fetch(Topic.TABLE) : Map.of();
    }

    @Override
    public Map<String, String> fetchCheckpoints() throws IOException {
        return fetch(Topic.CHECKPOINTS, Topic.DICTIONARY);
    }

    private Map<String, String> fetch(Topic... topics) throws IOException {
        var unfetched = new TreeMap<String, String>();
        for (Topic topic : topics) {
            link.syncWithLive(topic).unfetched().forEach(name -> unfetched.put(name, name));
        }
        return unfetched;
    }

    @Override
    public void requireSettled(Set<String> names) throws IOException {
        for (String name : names) {
            Optional<Link> way = wayTo(name);
            if (way.isPresent()
                    && link.world.keeps(Safeguard.PARTS_IN_KEEPER)
                    && way.get().call("unlisted parts", server -> server.keeper.hasUnagreedPartOn(server))) {
                throw new UnavailableException("A replica shows a part that Keeper does not list");
            }
        }
    }

    private void awaitBlocksInFlight() throws IOException {
        Timeline.Program process = link.gateway.process;
        long start = process.nanos();
        var inFlight = new ArrayList<>(blocksInFlight());
        while (!inFlight.isEmpty()) {
            if (process.hasPassed(LOCK_PATIENCE, start)) {
                throw new UnavailableException("An earlier insert may still commit in Keeper");
            }
            process.sleep(LOCK_INTERVAL);
            inFlight.retainAll(blocksInFlight());
        }
    }

    private List<ModelPart> blocksInFlight() throws IOException {
        return link.call("blocks in flight", server -> {
            server.requireKeeper();
            return List.copyOf(server.table.drafts);
        });
    }
}
