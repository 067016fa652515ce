package io.hapax.store.server;

import io.hapax.api.StoppedException;
import io.hapax.clickhouse.ClickHouseException;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Brings the {@code hapax} database to the version that this release reads and writes. */
final class Migrations {
    private static final Logger LOG = LoggerFactory.getLogger(Migrations.class);

    private Migrations() {}

    static void apply(Catalog catalog) throws IOException {
        List<List<String>> known = scripts();
        boolean installed =
                catalog.number("SELECT count() FROM system.tables WHERE database = 'hapax' AND name = 'migrations'")
                        > 0;
        int version = installed ? (int) catalog.number("SELECT max(version) FROM hapax.migrations") : 0;
        if (version > known.size()) {
            throw new StoppedException("The hapax database has version %d, and this release knows only %d; upgrade it"
                    .formatted(version, known.size()));
        }
        for (List<String> script : known.subList(version, known.size())) {
            for (String statement : script) {
                catalog.execute(statement);
            }
            catalog.execute("INSERT INTO hapax.migrations (version) SELECT " + ++version);
        }
        syncInserts(catalog);
    }

    /** Earlier releases made these two tables without fsync, and did not ask for the grant that turning it on takes. */
    private static void syncInserts(Catalog catalog) throws IOException {
        String unsynced =
                "SELECT name FROM system.tables WHERE database = 'hapax' AND name IN ('dictionary', 'checkpoints')"
                        + " AND engine_full NOT LIKE '%fsync_after_insert%'";
        for (String table : catalog.strings(unsynced)) {
            String sql =
                    "ALTER TABLE hapax." + table + " MODIFY SETTING fsync_after_insert = 1, fsync_part_directory = 1";
            try {
                catalog.execute(sql);
            } catch (ClickHouseException denied) {
                LOG.warn("A power cut could cost hapax.{} its newest rows until someone runs: {}", table, sql);
            }
        }
    }

    private static List<List<String>> scripts() throws IOException {
        var scripts = new ArrayList<List<String>>();
        while (true) {
            var script = Scripts.read("migrations/" + (scripts.size() + 1) + ".sql");
            if (script.isEmpty()) {
                return scripts;
            }
            scripts.add(script.get());
        }
    }
}
