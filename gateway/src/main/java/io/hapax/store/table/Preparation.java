package io.hapax.store.table;

import io.hapax.api.StoppedException;
import io.hapax.api.UnavailableException;
import io.hapax.sql.TableName;
import io.hapax.store.server.Replica;
import io.hapax.store.server.ReplicaSet;
import io.hapax.store.server.ServerConnection;
import io.hapax.store.server.TableInfo;
import java.io.IOException;
import java.net.URI;
import java.util.List;
import java.util.Optional;
import java.util.StringJoiner;

/** Makes the servers ready for a table that is about to be guarded on it. The table itself is left as it is. */
public final class Preparation {
    private Preparation() {}

    /**
     * Prepares the servers.
     *
     * @param isNew whether the guard is about to drop rows that were let through so far
     * @throws StoppedException if the table is unsupported
     */
    public static void prepare(ReplicaSet replicaSet, TableName table, List<String> key, boolean isNew)
            throws IOException {
        ServerConnection server = replicaSet.connect();
        replicaSet.requireOneServer(server);
        TableInfo info = Inspection.of(server.catalog(), table, key).table();
        if (isNew) {
            Eligibility.checkForNewGuard(info);
        }
        if (!info.isReplicated()) {
            return;
        }
        if (server.catalog().number("SELECT is_readonly FROM system.replicas WHERE " + ServerConnection.about(table))
                != 0) {
            throw new UnavailableException("Table " + table + " is read-only, as without a session with Keeper");
        }
        replicaSet.replicate();
        Optional<String> path = replicaSet.inspect(server, table).tablePath();
        for (URI url : replicaSet.replicas) {
            // A replica that is down is checked before anything is written through it.
            Optional<Replica> other =
                    replicaSet.attempt(url, new StringJoiner(""), at -> replicaSet.inspect(at, table));
            if (other.isPresent() && !other.get().tablePath().equals(path)) {
                throw new StoppedException("Table " + table + " at " + url + " is no replica of the one at "
                        + server.http().url());
            }
        }
    }
}
