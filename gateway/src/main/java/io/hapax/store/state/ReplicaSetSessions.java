package io.hapax.store.state;

import io.hapax.concurrent.Scheduler;
import io.hapax.protocol.Session;
import io.hapax.protocol.SessionBackend;
import io.hapax.protocol.SessionBackend.Probe;
import io.hapax.protocol.SessionBackend.Registration;
import io.hapax.protocol.WriterEpoch;
import io.hapax.sql.TableName;
import io.hapax.store.server.ServerConnection;
import java.io.IOException;
import java.util.List;
import java.util.Set;

/** The sessions that suit a site. Whether its {@code hapax} database is replicated shows only once a server answers. */
public final class ReplicaSetSessions implements SessionBackend {
    private final ServerConnection backend;
    private final ReplicaSessions onReplicas;
    private SessionBackend chosen;

    /** @param backend this guard's alone, since it is moved among the replicas */
    public ReplicaSetSessions(ServerConnection backend, TableName table, Scheduler scheduler) {
        this.backend = backend;
        this.onReplicas = new ReplicaSessions(backend, table, scheduler);
        this.chosen = new SessionStore(backend, table);
    }

    @Override
    public String chooseServer() throws IOException {
        if (!backend.site().isReplicated()) {
            backend.site().prepare(backend);
        }
        if (backend.site().isReplicated()) {
            chosen = onReplicas;
        }
        return chosen.chooseServer();
    }

    @Override
    public String account() {
        return chosen.account();
    }

    @Override
    public List<Registration> owners(long fromEpoch) throws IOException {
        return chosen.owners(fromEpoch);
    }

    @Override
    public void register(WriterEpoch owner) throws IOException {
        chosen.register(owner);
    }

    @Override
    public void retire(List<WriterEpoch> owners) throws IOException {
        chosen.retire(owners);
    }

    @Override
    public void open(Session session) throws IOException {
        chosen.open(session);
    }

    @Override
    public Probe close(Session session, String server) throws IOException {
        return chosen.close(session, server);
    }

    @Override
    public void requireSettled(Set<String> servers) throws IOException {
        chosen.requireSettled(servers);
    }
}
