package io.hapax.store.state;

import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.clickhouse.Request;
import io.hapax.protocol.Session;
import io.hapax.protocol.SessionBackend;
import io.hapax.protocol.SessionBackend.Probe;
import io.hapax.protocol.SessionBackend.Registration;
import io.hapax.protocol.WriterEpoch;
import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import io.hapax.store.server.Replica;
import io.hapax.store.server.ServerConnection;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.stream.Collectors;

/**
 * A table's epochs in {@code hapax.owners}, and their sessions on one server. Epochs are recorded under the table's name, so
 * that a guard also fences the guards that came before it.
 */
public class SessionStore implements SessionBackend {

    /** Stands for the server in an epoch that was registered while the database was not replicated. */
    static final String NO_SERVER = new UUID(0, 0).toString();

    final ServerConnection connection;
    final TableName table;

    public SessionStore(ServerConnection connection, TableName table) {
        this.connection = connection;
        this.table = table;
    }

    @Override
    public String account() {
        return connection.http().account().user();
    }

    @Override
    public String chooseServer() throws IOException {
        connection.replicaSet().requireOneServer(connection);
        return NO_SERVER;
    }

    @Override
    public List<Registration> owners(long fromEpoch) throws IOException {
        List<Registration> owners = ownersOn(connection, fromEpoch);
        // Sessions on another replica would look closed from here.
        if (owners.stream().anyMatch(other -> !other.server().equals(NO_SERVER))) {
            connection.replicaSet().requireUnreplicated(connection);
        }
        return owners;
    }

    final List<Registration> ownersOn(ServerConnection server, long fromEpoch) throws IOException {
        return server.catalog()
                .query(
                        """
                        SELECT epoch, gateway, account, toString(server), retired FROM hapax.owners FINAL WHERE %s
                        QUALIFY retired = 0 OR epoch >= %d OR epoch = max(epoch) OVER ()""".formatted(ServerConnection.about(table), fromEpoch),
                        row -> new Registration(
                                new WriterEpoch(row.getLong(1), row.getLong(2)),
                                row.getString(3),
                                Replica.isId(row.getString(4)) ? row.getString(4) : NO_SERVER,
                                row.getInt(5) == 1));
    }

    String serverId() {
        return NO_SERVER;
    }

    @Override
    public void register(WriterEpoch epoch) throws IOException {
        record(List.of(new Registration(epoch, account(), serverId(), false)), false);
    }

    @Override
    public void retire(List<Registration> epochs) throws IOException {
        record(epochs, true);
    }

    /**
     * Retires the epochs of other accounts, which the operator who releases a guard declares to be gone. It also frees the
     * name for a table on another server.
     */
    public final void release() throws IOException {
        connection.synchronizeState(Replica.OWNERS.table());
        List<Registration> known = ownersOn(connection, Long.MAX_VALUE);
        var gone = new ArrayList<>(Registration.active(known));
        gone.removeIf(other -> other.account().equals(account()));
        if (connection.replicaSet().isReplicated()) {
            Registration.last(known)
                    .map(last -> new WriterEpoch(last.epoch().number() + 1, 0))
                    .ifPresent(next -> gone.add(new Registration(next, account(), NO_SERVER, true)));
        }
        if (!gone.isEmpty()) {
            retire(gone);
        }
    }

    private void record(List<Registration> epochs, boolean retired) throws IOException {
        String rows = epochs.stream()
                .map(row -> "(%s, %s, %d, %d, %s, '%s', %d)"
                        .formatted(
                                Sql.literal(table.database()),
                                Sql.literal(table.table()),
                                row.epoch().number(),
                                row.epoch().gateway(),
                                Sql.literal(account()),
                                row.server(),
                                retired ? 1 : 0))
                .collect(Collectors.joining(", "));
        connection.writeState(
                Replica.OWNERS.table(),
                connection.write(
                        "INSERT INTO hapax.owners (database, table, epoch, gateway, account, server, retired) VALUES "
                                + rows));
    }

    @Override
    public void open(Session session) throws IOException {
        connection.http().text(ServerConnection.opening(Request.of("SELECT 1"), session));
    }

    @Override
    public Probe close(Session session, String server) throws IOException {
        return closeOn(connection, session);
    }

    static Probe closeOn(ServerConnection server, Session session) throws IOException {
        try {
            server.http()
                    .text(ServerConnection.fenced(Request.of("SELECT 1"), session)
                            .with("close_session", "1"));
            return Probe.IDLE;
        } catch (ClickHouseException error) {
            if (error.is(ErrorCode.SESSION_NOT_FOUND)) {
                return isRunningOn(server, session) ? Probe.BUSY : Probe.ABSENT;
            }
            if (error.is(ErrorCode.SESSION_IS_LOCKED)) {
                return Probe.BUSY;
            }
            throw error;
        }
    }

    /** Sessions belong to an account's UUID, so one that was dropped and created again no longer finds its running insert. */
    private static boolean isRunningOn(ServerConnection server, Session session) throws IOException {
        String sql = "SELECT 1 FROM system.processes WHERE startsWith(query_id, %s)"
                .formatted(Sql.literal(ServerConnection.nameOf(session) + "-"));
        try {
            return !server.http().text(server.read(sql)).isEmpty();
        } catch (ClickHouseException error) {
            if (error.is(ErrorCode.ACCESS_DENIED)) {
                return false;
            }
            throw error;
        }
    }
}
