package io.hapax.simulation;

import io.hapax.protocol.Session;
import io.hapax.protocol.SessionBackend;
import io.hapax.protocol.WriterEpoch;
import io.hapax.simulation.ReplicationLog.Topic;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** One gateway's way to a server's sessions and to {@code hapax.owners}. */
class ModelSessions implements SessionBackend {
    final Link link;

    ModelSessions(Link link) {
        this.link = link;
    }

    @Override
    public String account() {
        return "service";
    }

    @Override
    public List<Registration> owners(long fromEpoch) throws IOException {
        return link.call("owners", server -> ownersOn(server, fromEpoch));
    }

    static List<Registration> ownersOn(ModelServer server, long fromEpoch) {
        Map<WriterEpoch, Registration> merged = new TreeMap<>();
        server.owners.forEach(row -> merged.merge(row.epoch(), row, (one, other) -> one.retired() ? one : other));
        long last =
                merged.keySet().stream().mapToLong(WriterEpoch::number).max().orElse(0);
        return merged.values().stream()
                .filter(row -> !row.retired() || row.epoch().number() >= Math.min(fromEpoch, last))
                .toList();
    }

    @Override
    public void register(WriterEpoch owner) throws IOException {
        insert("register", List.of(new Registration(owner, account(), link.target.name, false)));
    }

    @Override
    public void retire(List<Registration> epochs) throws IOException {
        insert(
                "retire",
                epochs.stream()
                        .map(row -> new Registration(row.epoch(), account(), row.server(), true))
                        .toList());
    }

    private void insert(String what, List<Registration> rows) throws IOException {
        link.call(what, server -> {
            server.write(Topic.OWNERS, replica -> replica.owners.addAll(rows));
            return rows.stream().map(Registration::epoch).toList();
        });
    }

    @Override
    public void open(Session session) throws IOException {
        link.call("open", server -> {
            if (!server.sessions.contains(session)) {
                server.sessions.add(session);
            }
            return session;
        });
    }

    @Override
    public Probe close(Session session, String on) throws IOException {
        return closeOver(link, session);
    }

    static Probe closeOver(Link way, Session session) throws IOException {
        return way.call("close", server -> {
            if (!way.world.keeps(Safeguard.FENCE)) {
                return Probe.ABSENT;
            }
            if (server.locked.contains(session)) {
                return Probe.BUSY;
            }
            return server.sessions.remove(session) ? Probe.IDLE : Probe.ABSENT;
        });
    }

    @Override
    public String chooseServer() throws IOException {
        return link.target.name;
    }
}
