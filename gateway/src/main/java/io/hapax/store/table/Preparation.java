package io.hapax.store.table;

import io.hapax.api.StoppedException;
import io.hapax.api.UnavailableException;
import io.hapax.sql.TableName;
import io.hapax.store.server.ReplicaSet;
import io.hapax.store.server.ServerConnection;
import io.hapax.store.server.TableInfo;
import java.io.IOException;
import java.net.URI;
import java.util.List;
import java.util.Optional;

/** Makes a site ready for a table that is about to be guarded on it. The table itself is left as it is. */
public final class Preparation {
    private Preparation() {}

    /**
     * Prepares the servers.
     *
     * @param isNew whether the guard is about to drop rows that were let through so far
     * @throws StoppedException if the table is unfit
     */
    public static void prepare(ReplicaSet site, TableName table, List<String> key, boolean isNew) throws IOException {
        ServerConnection server = site.connect();
        site.requireOneServer(server);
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
        site.replicate();
        Optional<String> path = site.inspect(server, table).tablePath();
        for (URI url : site.replicas) {
            try {
                if (!site.inspect(server.at(url), table).tablePath().equals(path)) {
                    throw new StoppedException("Table " + table + " at " + url + " is no replica of the one at "
                            + server.http().url());
                }
            } catch (StoppedException unfit) {
                throw unfit;
            } catch (IOException down) {
                // A replica is checked again before anything is written through it.
            }
        }
    }
}
