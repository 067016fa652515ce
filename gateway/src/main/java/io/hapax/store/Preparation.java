package io.hapax.store;

import io.hapax.guard.StoppedException;
import io.hapax.guard.UnavailableException;
import io.hapax.sql.TableName;
import java.io.IOException;
import java.net.URI;
import java.util.List;
import java.util.Optional;

/** Makes a site ready for a table that is about to be guarded on it. */
final class Preparation {
    private Preparation() {}

    /**
     * Turns on the table's settings on every replica, and returns them.
     *
     * @throws StoppedException if the table is unfit, or a replica could be left without a setting
     */
    static List<TableSetting> of(Site site, TableName table, List<String> key) throws IOException {
        Backend server = site.connect();
        site.requireOneServer(server);
        Inspection inspection = Inspection.of(server.catalog(), table, key);
        if (!inspection.table().isReplicated()) {
            return inspection.applySettings(server.catalog());
        }
        String sql = "SELECT if(is_readonly, 0, total_replicas) FROM system.replicas WHERE " + Backend.about(table);
        long replicas = server.catalog().number(sql);
        if (replicas == 0) {
            throw new UnavailableException("Table " + table + " is read-only, as without a session with Keeper");
        }
        // A table's settings are not replicated, and replicas that differ in this one merge to different bytes.
        boolean unset = inspection.table().setting(Inspection.BLOCK_NUMBERS) == 0;
        if (unset && replicas > site.replicas.size()) {
            throw new StoppedException(
                    ("Table %s has replicas that --clickhouse does not list. List them, or run this on"
                                    + " each: ALTER TABLE %s MODIFY SETTING %s = 1")
                            .formatted(table, table.quoted(), Inspection.BLOCK_NUMBERS));
        }
        site.replicate();
        Optional<String> path = site.inspect(server, table).tablePath();
        // The first comes last, so that its having the setting shows that the others have had it.
        for (URI url : site.from(server.http().url()).stream().skip(1).toList()) {
            Backend other = server.at(url);
            try {
                if (!site.inspect(other, table).tablePath().equals(path)) {
                    throw new StoppedException("Table " + table + " at " + url + " is no replica of the one at "
                            + server.http().url());
                }
                Inspection.of(other.catalog(), table, key).applySettings(other.catalog());
            } catch (StoppedException unfit) {
                throw unfit;
            } catch (IOException failure) {
                if (unset) {
                    throw new UnavailableException(
                            "Table %s needs %s on every replica, also at %s"
                                    .formatted(table, Inspection.BLOCK_NUMBERS, url),
                            failure);
                }
            }
        }
        return inspection.applySettings(server.catalog());
    }
}
